"""Starts the node, and on request a stand-in camera and RViz."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

PACKAGE = "hand_grasp_gen"
CONFIG = Path(get_package_share_directory(PACKAGE), "config")
TOPICS = ("image", "camera_info", "depth", "target_region", "clicked_point", "grasps")
# An empty argument leaves the parameter to the file.
PARAMETERS = {"model": str, "device": str, "compressed": bool, "continuous": bool, "use_sim_time": bool}
ARGUMENTS = {
    "namespace": ("", "Namespace of the node and its topics."),
    "params_file": (str(CONFIG / "grasp_generator.yaml"), "The node's parameter file."),
    "camera": ("", "A photo, a folder or a video to play in place of a real camera."),
    "rviz": ("false", "true also starts RViz."),
    "fixed_frame": ("camera_optical_frame", "RViz's fixed frame."),
    **{name: (name, f"The topic to use as `{name}`.") for name in TOPICS},
    **{name: ("", f"Overrides the parameter `{name}`.") for name in PARAMETERS},
}


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    if not Path(given["params_file"]).is_file():  # launch_ros would only warn, and go on with the defaults.
        raise FileNotFoundError(f"params_file {given['params_file']} does not exist")
    values = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, kind in PARAMETERS.items()
        if given[name]
    }
    clock = {name: value for name, value in values.items() if name == "use_sim_time"}
    shared = {
        "namespace": given["namespace"],
        "remappings": [(name, given[name]) for name in TOPICS],
        "output": "screen",
    }
    started = [Node(package=PACKAGE, executable="grasp_generator", parameters=[given["params_file"], values], **shared)]
    if given["camera"]:
        source = {"source": ParameterValue(LaunchConfiguration("camera"), value_type=str)}
        started.append(Node(package=PACKAGE, executable="camera_player", parameters=[source | clock], **shared))
    if IfCondition(LaunchConfiguration("rviz")).evaluate(context):
        arguments = ["-d", str(CONFIG / "grasps.rviz"), "-f", given["fixed_frame"]]
        started.append(Node(package="rviz2", executable="rviz2", arguments=arguments, parameters=[clock], **shared))
    return started


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=nodes)])
