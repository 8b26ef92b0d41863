"""What the node publishes about a result's human grasps."""

from array import array
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from hand_grasp_gen.messages.conversions import flaws_of, grasp_messages
from hand_grasp_gen.rendering.grasp_pictures import draw_overlay
from hand_grasp_gen.ros.goals import MAX_WAITING_TARGETS
from hand_grasp_gen.ros.markers import hand_markers
from hand_grasp_gen.ros.sampling import Result
from hand_grasp_gen_msgs.msg import GraspNotes, HandGraspArray

_QUEUE = MAX_WAITING_TARGETS


@cache
def message_type(name: str) -> Any:
    module, _, kind = name.rpartition("/")
    return getattr(import_module(module.replace("/", ".")), kind)


def grasp_array(result: Result) -> HandGraspArray:
    return HandGraspArray(header=result.header, grasps=grasp_messages(message_type, result.header, result.grasps))


def image_message(header: Any, values: np.ndarray, encoding: str = "rgb8") -> Image:
    data = array("B")  # rclpy copies any other kind of buffer one element at a time.
    data.frombytes(np.ascontiguousarray(values).data.cast("B"))
    height, width = values.shape[:2]
    return Image(header=header, height=height, width=width, encoding=encoding, step=len(data) // height, data=data)


class Outputs:
    def __init__(self, node: Node) -> None:
        self._notes = node.create_publisher(GraspNotes, "grasp_notes", _QUEUE)
        self._grasps = node.create_publisher(HandGraspArray, "grasps", _QUEUE)
        self._overlay = node.create_publisher(Image, "overlay", 1)
        self._markers = node.create_publisher(MarkerArray, "markers", 1)

    def publish(self, result: Result) -> None:
        message, is_sound = grasp_array(result), result.grasps.is_sound.tolist()
        notes, flaws = list(result.grasps.notes), flaws_of(result.grasps)
        self._notes.publish(GraspNotes(header=result.header, notes=notes, is_sound=is_sound, flaws=flaws))
        self._grasps.publish(message)

    def show(self, result: Result) -> None:
        if self._markers.get_subscription_count():
            self._markers.publish(hand_markers(result.header, result.grasps))
        if self._overlay.get_subscription_count():
            overlay = draw_overlay(result.seen, result.grasps, result.target)
            self._overlay.publish(image_message(result.header, overlay))
