"""Starts a RealSense with depth aligned to colour, and the node on its topics. Needs realsense2_camera."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import GroupAction, IncludeLaunchDescription, SetEnvironmentVariable
from launch.launch_description_sources import PythonLaunchDescriptionSource

from launch import LaunchDescription

CAMERA = "/camera/camera"  # realsense-ros's default namespace and node name.
# Jazzy reads the first, and later distributions the second.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


def included(package: str, file: str, arguments: dict[str, str]) -> IncludeLaunchDescription:
    source = PythonLaunchDescriptionSource(str(Path(get_package_share_directory(package), "launch", file)))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())


def generate_launch_description() -> LaunchDescription:
    profile = str(Path(get_package_share_directory("hand_grasp_gen"), "config", "fastdds.xml"))
    has_own_transport = any(name in os.environ for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))
    camera = included("realsense2_camera", "rs_launch.py", {"align_depth.enable": "true", "enable_sync": "true"})
    wiring = {
        "image": f"{CAMERA}/color/image_raw",
        "camera_info": f"{CAMERA}/color/camera_info",
        "depth": f"{CAMERA}/aligned_depth_to_color/image_raw",
        "fixed_frame": "camera_link",
    }
    return LaunchDescription(
        [
            *(SetEnvironmentVariable(name, profile) for name in PROFILE_VARIABLES if not has_own_transport),
            GroupAction([camera]),
            included("hand_grasp_gen", "grasp_generator.launch.py", wiring),
        ]
    )
