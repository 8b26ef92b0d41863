"""Needs `launch`, which comes with a ROS install and is not among the wheels."""

import subprocess
import sys

import pytest
from support import PHOTO, REGION, ROOT

from hand_grasp_gen.benchmarks.ros.client import spin_until
from hand_grasp_gen.benchmarks.ros.probe import Probe
from hand_grasp_gen_msgs.srv import GenerateGrasps
from node.rig import ROBOT, region_message

# Plain `launch` would find this repository's folder of that name.
actions = pytest.importorskip("launch.actions", reason="launch is not installed")
launch_pytest = pytest.importorskip("launch_pytest")


@launch_pytest.fixture
def launched():
    from launch.launch_description import LaunchDescription

    arguments = {
        "namespace": "launched",
        "camera": str(PHOTO),
        "image": "colour",
        "device": "cpu",
        "continuous": "true",
        "count": "3",
        "min_score": "0",
        "target_pixel": "colour_mouse_left",
        "camera_frame_id": "played",
        "approach_direction": "[0, 0.5, 1]",
        "picks": "for_the_arm",
        **ROBOT,
    }
    file = str(ROOT / "launch/grasp_generator.launch.py")
    return LaunchDescription(
        [
            actions.IncludeLaunchDescription(file, launch_arguments=arguments.items()),
            launch_pytest.actions.ReadyToTest(),
        ]
    )


@pytest.mark.launch(fixture=launched)
def test_the_launch_file_starts_a_camera_and_the_node():
    probe = Probe("/launched")
    spin_until(probe, lambda: probe.targets.get_subscription_count() and probe.service.service_is_ready(), "the node")
    probe.targets.publish(region_message(REGION))
    spin_until(probe, lambda: len(probe.delays_ms) > 2, "a stream of grasps")
    assert probe.count_publishers("colour") == probe.count_publishers("for_the_arm") == 1
    response = probe.call(GenerateGrasps.Request(region=region_message(REGION)))
    assert (len(response.result.grasps), "reach" in response.message, "no picks" in response.message) == (3, True, True)
    assert (probe.count_subscribers("colour_mouse_left"), probe.newest.header.frame_id) == (1, "played")
    probe.destroy_node()


def test_a_dead_camera_ends_the_launch(tmp_path):
    program = """if True:
        import sys
        from launch import LaunchDescription, LaunchService, actions
        service = LaunchService()
        included = actions.IncludeLaunchDescription(sys.argv[1], launch_arguments=[("camera", "nope.jpg")])
        service.include_launch_description(LaunchDescription([included]))
        service.run()
    """
    command = [sys.executable, "-P", "-c", program, ROOT / "launch/grasp_generator.launch.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120).stdout
    assert ("nope.jpg" in said, "shutting down launched system" in said) == (True, True)
