"""Other frames, through tf2, as they stood when an image was taken."""

import importlib.util
import time
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time

from hand_grasp_gen.errors import RegionError
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.messages.conversions import stamp_ns
from hand_grasp_gen.messages.picks import pose_matrix

_LOOKUP_TIMEOUT_S = 0.2


class NoTransformError(RegionError):
    """tf2 does not know it yet. A listener that has just started knows nothing of the frames before."""


class Transforms:
    """A look-up may wait, so it is made off the executor. One that fails raises a `RegionError`."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._buffer: Any = None

    def listen(self) -> None:
        """Start following /tf. That is costly in Python, so it waits until there is a use for it."""
        if self._buffer is None and importlib.util.find_spec("tf2_ros"):
            import tf2_ros

            buffer = tf2_ros.Buffer(node=self._node)  # With the node, it is cleared when time jumps back.
            self._listener, self._buffer = tf2_ros.TransformListener(buffer, self._node), buffer

    def point_in_image_frame(self, clicked: Any, image_header: Any) -> np.ndarray:
        """A `PointStamped` in metres, where it was at the image's stamp."""
        camera_from_frame, _ = self._look_up(clicked.header.frame_id, image_header)
        return transform_points(camera_from_frame, np.array([clicked.point.x, clicked.point.y, clicked.point.z]))

    def camera_from(self, frame: str, image_header: Any) -> np.ndarray:
        """The frame's 4 x 4 pose in the image's. An empty name means the image's own."""
        camera_from_frame, is_static = self._look_up(frame or image_header.frame_id, image_header)
        if not (Time.from_msg(image_header.stamp).nanoseconds or is_static):  # tf2 reads a stamp of 0 as "the latest".
            raise NoTransformError(
                f"no transform from {frame!r} to the camera: it can move, and the image has no stamp"
            )
        return camera_from_frame

    def _look_up(self, frame: str, image_header: Any) -> tuple[np.ndarray, bool]:
        """Also whether the answer holds at any time."""
        source, target = frame.lstrip("/"), image_header.frame_id.lstrip("/")
        if source == target:
            return np.eye(4), True
        failure = f"no transform from {source!r} to {target!r}"
        if self._buffer is None and not importlib.util.find_spec("tf2_ros"):
            raise RegionError(f"{failure}: tf2_ros is not installed")
        if not (source and target):
            raise RegionError(f"{failure}: a frame_id is empty")
        import tf2_ros

        stamp, deadline_s = Time.from_msg(image_header.stamp), time.monotonic() + _LOOKUP_TIMEOUT_S
        # tf2's own timeout may run on simulated time, and then never ends during a pause.
        while (
            not (self._buffer and self._buffer.can_transform(target, source, stamp)) and time.monotonic() < deadline_s
        ):
            time.sleep(0.01)
        if self._buffer is None:
            raise NoTransformError(f"{failure}: the node is only just starting to follow /tf")
        try:
            found = self._buffer.lookup_transform(target, source, stamp)
        except tf2_ros.TransformException as cause:
            raise NoTransformError(f"{failure}: {cause}") from cause
        return pose_matrix(found.transform.translation, found.transform.rotation), not stamp_ns(found)
