"""Points from other frames, through tf2."""

import importlib.util
import time
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation

from hand_grasp_gen.errors import RegionError

_LOOKUP_TIMEOUT_S = 0.2


class NoTransformError(RegionError):
    """tf2 does not know it yet. A listener that has just started knows nothing of the frames before."""


class Transforms:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._buffer: Any = None

    def listen(self) -> None:
        """Start following /tf. That is costly in Python, so it waits until something can publish a 3D point."""
        if self._buffer is None and importlib.util.find_spec("tf2_ros"):
            import tf2_ros

            buffer = tf2_ros.Buffer(node=self._node)  # With the node, it is cleared when time jumps back.
            self._listener, self._buffer = tf2_ros.TransformListener(buffer, self._node), buffer

    def point_in_image_frame(self, clicked: Any, image_header: Any) -> np.ndarray:
        """A `PointStamped` in metres, where it was at the image's stamp. It may wait, so call it off the executor."""
        source, target = clicked.header.frame_id, image_header.frame_id
        point_m = np.array([clicked.point.x, clicked.point.y, clicked.point.z])
        if source == target:
            return point_m
        if self._buffer is None:
            raise RegionError(f"no transform from {source!r} to {target!r}: tf2_ros is not installed")
        import tf2_ros

        stamp, deadline_s = Time.from_msg(image_header.stamp), time.monotonic() + _LOOKUP_TIMEOUT_S
        # tf2's own timeout may run on simulated time, and then never ends during a pause.
        while not self._buffer.can_transform(target, source, stamp) and time.monotonic() < deadline_s:
            time.sleep(0.01)
        try:
            found = self._buffer.lookup_transform(target, source, stamp).transform
        except tf2_ros.TransformException as cause:
            raise NoTransformError(f"no transform from {source!r} to {target!r}: {cause}") from cause
        turn, shift = found.rotation, found.translation
        return np.add(Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply(point_m), [shift.x, shift.y, shift.z])
