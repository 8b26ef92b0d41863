"""The least that any Python node can do with a frame: answer with its header. Start it with `python -m`."""

import sys

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from hand_grasp_gen.memory import keep_freed_buffers
from hand_grasp_gen.ros.process import spin
from hand_grasp_gen_msgs.msg import HandGraspArray


def _echo_node() -> Node:
    node = Node("echo")
    grasps = node.create_publisher(HandGraspArray, "grasps", 10)
    reliable = node.declare_parameter("reliable", True).value
    qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(Image, "image", lambda image: grasps.publish(HandGraspArray(header=image.header)), qos)
    return node


if __name__ == "__main__":
    keep_freed_buffers()  # As the real node does.
    spin(_echo_node, sys.argv[1:])
