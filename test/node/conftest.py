"""The node runs as a real process. Without ROS these tests skip, unless scripts/test has set ROS up."""

import os
from contextlib import ExitStack
from itertools import count

import pytest

os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

try:
    # From the repository's root, the unbuilt source folder imports as an empty package; its classes do not.
    import rclpy

    from hand_grasp_gen_msgs.msg import HandGrasp  # noqa: F401
except ImportError:
    if os.environ.get("HAND_GRASP_GEN_REQUIRE_ROS"):
        raise
    collect_ignore_glob = ["test_*.py"]

_numbers = count()


@pytest.fixture(scope="package", autouse=True)
def ros(generator):
    """The generator comes first, so that every node finds its graph in the cache."""
    from hand_grasp_gen.ros.process import start_ros

    start_ros()
    yield
    rclpy.try_shutdown()


@pytest.fixture
def start(tmp_path):
    """Starts a node in a namespace of its own, and checks that it ends cleanly on Ctrl-C."""
    from node.rig import running

    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(running(f"/test_{next(_numbers)}", tmp_path, **options))
