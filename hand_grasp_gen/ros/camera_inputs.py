"""The node's subscriptions to a camera: which frame a target meets, and the `Observation` of that frame."""

import time
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.messages.conversions import stamp_ns
from hand_grasp_gen.messages.observations import observation_of
from hand_grasp_gen.ros.camera_feed import CameraFeed, Frame, NoFrameError, is_foreign
from hand_grasp_gen.ros.goals import Goal
from hand_grasp_gen.ros.health import Health
from hand_grasp_gen.ros.inputs import Input
from hand_grasp_gen.ros.parameters import Parameters
from hand_grasp_gen.scene.observation import NO_CAMERA, NO_DEPTH, Observation

_SILENCE_S = 2.0
# Frames that come while the executor is held up are still wanted: a detector may name any of them.
# A longer queue delays every result once frames come faster than they can be read.
_QUEUE = 2
_IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}


class CameraInputs:
    """`frame_for` and `observe` run on the worker's thread, and the rest on the executor's."""

    def __init__(
        self, node: Node, parameters: Parameters, health: Health, on_frame: Callable[[Frame | None], None]
    ) -> None:
        """`on_frame` gets the frame that a new one has replaced."""
        self._node, self._parameters, self._health, self._on_frame = node, parameters, health, on_frame
        self.feed, self._last_frame_s, self._depth_elsewhere = CameraFeed(), time.monotonic(), ""
        self._observed: tuple[object, Observation] | None = None
        self._listen = partial(Input, node, warn=health.warn, depth=_QUEUE)
        self.image = self._listen(self._image_kind, "image", self._on_image)
        self._depth = self._listen(Image, "depth", self._on_depth)
        self._info = self._listen(CameraInfo, "camera_info", self.feed.add_camera_info)

    def close(self) -> None:
        for each in (self.image, self._depth, self._info):
            each.close()

    @property
    def _image_kind(self) -> Any:
        return CompressedImage if self._parameters.settings.compressed else Image

    def _now_ns(self) -> int:
        return self._node.get_clock().now().nanoseconds

    def _on_image(self, image: Any) -> None:
        replaced, self._last_frame_s = self.feed.newest, time.monotonic()
        self.feed.add_image(image, self._now_ns(), self._parameters.settings.max_frame_age_s)
        self._on_frame(replaced)

    def _on_depth(self, depth: Any) -> None:
        self.feed.add_depth(depth, self._now_ns(), self._parameters.settings.max_frame_age_s)

    def follow_publishers(self) -> None:
        self.image.read_as(self._image_kind)
        offered = {_IMAGE_TYPES.get(each.topic_type) for each in self._depth.publishers} - {None}
        if len(offered) == 1:
            self._depth.read_as(offered.pop())
        self._info.fetch_latched()

    def check(self) -> None:
        frame = self.feed.newest
        if time.monotonic() - self._last_frame_s > _SILENCE_S:
            self._health.warn(self.image.why_silent())
        elif frame is not None and frame.has_foreign_stamp and self._parameters.settings.max_frame_age_s:
            self._node.get_logger().warning(
                f"frames are stamped {frame.transit_s:.0f} s from this node's clock, so their age counts from their "
                "arrival; with a bag or a simulator, set use_sim_time",
                once=True,
            )
        if not self._depth.message_count:
            self._depth_elsewhere = ", ".join(
                name
                for name, kinds in self._node.get_topic_names_and_types()
                if "depth" in name.lower() and kinds[0] in _IMAGE_TYPES and self._node.count_publishers(name)
            )

    def check_fresh(self, frame: Frame) -> None:
        name = "the newest frame" if frame is self.feed.newest else "the target's frame"
        frame.check_fresh(self._now_ns(), self._parameters.settings.max_frame_age_s, name)

    def frame_for(self, goal: Goal) -> Frame | None:
        """None while it may still come."""
        newest, wanted_ns = self.feed.newest, goal.stamp_ns
        if not wanted_ns or newest is None or (nearest := self.feed.nearest_frame(wanted_ns)) is None:
            return newest
        gap_s = abs(stamp_ns(nearest.message) - wanted_ns) / 1e9
        if gap_s == 0:
            return nearest
        # The stamp may tell when somebody clicked, and then it can be on another clock than the camera's.
        if newest.has_foreign_stamp and not is_foreign(wanted_ns, self._now_ns()):
            return newest
        if not isinstance(goal.where, Target) and (
            gap_s < self._parameters.settings.target_timeout_s or is_foreign(wanted_ns, stamp_ns(newest.message))
        ):
            return newest
        if stamp_ns(newest.message) < wanted_ns:
            return None
        if gap_s > (tolerance_s := self._parameters.settings.target_tolerance_s):
            raise NoFrameError(
                f"no recent image has its stamp: the nearest is {gap_s:.3f} s off, and target_tolerance_s is "
                f"{tolerance_s:g}; a stamp of 0 means the newest image"
            )
        return nearest

    def why_no_frame(self) -> str:
        return self.image.why_silent() if self.feed.newest is None else "no image with its stamp has come"

    def observe(self, frame: Frame) -> Observation:
        """Targets on the same frame get the same object, and so share all that is worked out from it."""
        settings, notes = self._parameters.settings, []
        has_depth, has_info = (each.message_count or each.publisher_count for each in (self._depth, self._info))
        depth = self.feed.depth_for(frame, settings.depth_wait_s) if has_depth else None
        info = self.feed.camera_info_for(frame, settings.depth_wait_s) if has_info else None
        if has_info and info is None:
            notes.append(f"{NO_CAMERA}: {self._info.why_silent()}")
        elif info is not None and depth is None and (has_depth or self._depth_elsewhere):
            hint = "" if has_depth else f"; aligned depth may be among {self._depth_elsewhere}"
            notes.append(f"{NO_DEPTH}: {self._depth.why_silent()}{hint}")
        key = (frame.number, depth and depth.arrival_ns, _calibration(info), settings.sensor, notes)
        if self._observed is None or self._observed[0] != key:
            seen = observation_of(frame.received, depth, info, settings.sensor, self.image.topic, notes=notes)
            self._observed = key, seen
        return self._observed[1]


def _calibration(camera_info: Any) -> tuple[str, Any] | None:
    """All of it but the stamp."""
    if camera_info is None:
        return None
    unstamped = copy(camera_info)
    unstamped.header = Header()
    return camera_info.header.frame_id, unstamped
