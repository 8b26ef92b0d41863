"""Starts the node, and on request a stand-in camera and RViz."""

from pathlib import Path

import yaml
from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

PACKAGE = "hand_grasp_gen"
CONFIG = Path(get_package_share_directory(PACKAGE), "config")
CAMERA_TOPICS = ("image", "camera_info", "depth")
TARGET_TOPICS = ("target_region", "target_pixel", "target_pixel_stamped", "clicked_point")
RESULT_TOPICS = ("grasps", "grasp_notes", "wrist_pose", "overlay", "markers")
PICK_TOPICS = ("picks", "pick_poses", "pick_markers")
NAMES = (*CAMERA_TOPICS, *TARGET_TOPICS, *RESULT_TOPICS, *PICK_TOPICS, "generate_grasps")
# From the file and not from the package, because `ros2 launch` runs outside the venv.
DEFAULTS = yaml.safe_load((CONFIG / "grasp_generator.yaml").read_text("utf-8"))["/**"]["ros__parameters"]
PARAMETERS = {name: type(default) for name, default in DEFAULTS.items()} | {"use_sim_time": bool}
CAMERA_PARAMETERS = {"frame_id": str, "rate_hz": float}
ARGUMENTS = {
    "namespace": ("", "Namespace of the node and its topics."),
    "params_file": (str(CONFIG / "grasp_generator.yaml"), "The node's parameter file."),
    "camera": ("", "A photo, a folder or a video to play in place of a real camera."),
    **{f"camera_{name}": ("", f"Overrides that camera's parameter `{name}`.") for name in CAMERA_PARAMETERS},
    "rviz": ("false", "true also starts RViz."),
    "fixed_frame": ("camera_optical_frame", "RViz's fixed frame."),
    **{name: (name, f"The name to use for `{name}`.") for name in NAMES},
    **{name: ("", f"Overrides the parameter `{name}`.") for name in PARAMETERS},
}


def overrides(context: LaunchContext, kinds: dict[str, type], prefix: str = "") -> dict[str, ParameterValue]:
    """An empty argument leaves the parameter to the file."""
    return {
        name: ParameterValue(LaunchConfiguration(prefix + name), value_type=kind)
        for name, kind in kinds.items()
        if context.launch_configurations[prefix + name]
    }


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    if not Path(given["params_file"]).is_file():  # launch_ros would only warn, and go on with the defaults.
        raise FileNotFoundError(f"params_file {given['params_file']} does not exist")
    clock = overrides(context, {"use_sim_time": bool})
    shared = {
        "namespace": given["namespace"],
        "remappings": [(name, given[name]) for name in NAMES],
        "output": "screen",
    }
    shared_parameters = [given["params_file"], overrides(context, PARAMETERS)]
    parameters = {"grasp_generator": shared_parameters}
    if given["camera"]:
        source = {"source": ParameterValue(LaunchConfiguration("camera"), value_type=str)}
        parameters["camera_player"] = [*shared_parameters, source | overrides(context, CAMERA_PARAMETERS, "camera_")]
    # A played camera and its node are of no use without each other. Alone, the node leaves a robot's launch running.
    started = [
        Node(
            package=PACKAGE, executable=name, parameters=own, on_exit=Shutdown() if given["camera"] else None, **shared
        )
        for name, own in parameters.items()
    ]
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
