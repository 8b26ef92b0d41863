"""What the node does while it is active: it listens to the camera and to targets, and samples for them."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from hand_grasp_gen.errors import HandGraspError, ImageError
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.messages.conversions import target_of
from hand_grasp_gen.ros.camera_feed import CameraFeed, Frame, NoFrameError
from hand_grasp_gen.ros.health import Health
from hand_grasp_gen.ros.inputs import Input
from hand_grasp_gen.ros.parameters import Parameters
from hand_grasp_gen.ros.sampling import Goal, Shot
from hand_grasp_gen.ros.transforms import Transforms
from hand_grasp_gen_msgs.msg import TargetRegion

_SILENCE_S = 2.0
_TARGET_REMINDER_S = 30.0


class Session:
    """Its callbacks run on the executor's thread; `next_work`, `newest_shot` and `settle` on the worker's."""

    def __init__(
        self, node: Node, parameters: Parameters, health: Health, transforms: Transforms, wake: Callable[[], None]
    ) -> None:
        self._node, self._parameters, self._health, self._transforms, self._wake = (
            node,
            parameters,
            health,
            transforms,
            wake,
        )
        self._feed, self._lock = CameraFeed(), threading.Lock()
        self._goal: Goal | None = None
        self._tried: tuple[Goal, Frame] | None = None
        self._last_frame_s = time.monotonic()
        self._remind_at_s: float | None = time.monotonic() + _SILENCE_S
        listen = partial(Input, node, warn=health.warn)
        self._image = self._image_input()
        self._target = listen(TargetRegion, "target_region", partial(self._on_target, self._region_goal), depth=10)
        self._clicked = listen(PointStamped, "clicked_point", partial(self._on_target, self._metric_goal))
        self._others = [
            listen(Image, "depth", self._feed.add_depth, depth=2),
            listen(CameraInfo, "camera_info", self._feed.add_camera_info),
            listen(Point, "target_pixel", partial(self._on_target, self._pixel_goal)),
            listen(PointStamped, "target_pixel_stamped", partial(self._on_target, lambda m: self._pixel_goal(m.point))),
        ]

    def _image_input(self) -> Input:
        kind = CompressedImage if self._parameters.settings.compressed else Image
        return Input(self._node, kind, "image", self._on_image, self._health.warn)

    def resubscribe_to_image(self) -> None:
        self._image.close()
        self._image = self._image_input()

    def close(self) -> None:
        for each in (self._image, self._target, self._clicked, *self._others):
            each.close()

    @property
    def frame_count(self) -> int:
        return self._image.message_count

    def _on_image(self, image: Any) -> None:
        with self._lock:
            replaced, self._feed.frame = self._feed.frame, Frame(image, self._node.get_clock().now().nanoseconds)
            self._last_frame_s = time.monotonic()
            if self._goal is None:
                return
            self._health.dropped_frames += self._parameters.settings.continuous and bool(
                replaced and not replaced.is_used
            )
        self._wake()

    def _region_goal(self, region: TargetRegion) -> Goal | None:
        return None if region.clear else Goal(*target_of(region))

    def _pixel_goal(self, pixel: Point) -> Goal:
        return Goal(Target(pixel.x, pixel.y), self._parameters.settings.click_side)

    def _metric_goal(self, clicked: PointStamped) -> Goal:
        self._transforms.listen()
        return Goal(partial(self._transforms.point_in_image_frame, clicked), self._parameters.settings.click_side)

    def _on_target(self, goal_of: Callable[[Any], Goal | None], message: Any) -> None:
        try:
            goal = goal_of(message)
        except HandGraspError as error:
            goal = None  # The sender has moved on, so results for the old target would mislead.
            self._health.count_failure(f"the target is refused: {error}")
        with self._lock:
            self._goal, self._remind_at_s = goal, None
        self._wake()

    def next_work(self) -> Goal | None:
        """The goal, unless there is no frame that it has not been tried on."""
        with self._lock:
            goal, frame = self._goal, self._feed.frame
            if goal is None or frame is None or (self._tried and self._tried[0] is goal and self._tried[1] is frame):
                return None
            return goal

    def newest_shot(self, goal: Goal | None = None) -> Shot:
        settings = self._parameters.settings
        with self._lock:
            self._remind_at_s, frame = None, self._feed.frame
            if frame is not None and goal is not None:
                self._tried, frame.is_used = (goal, frame), True
        if frame is None:
            raise NoFrameError(self._image.why_silent())
        frame.check_fresh(self._node.get_clock().now().nanoseconds, settings.max_frame_age_s)
        depth, gap_s = self._feed.depth_for(frame.image, settings.depth_tolerance_s, settings.depth_wait_s)
        return Shot(frame.image, depth, self._feed.camera_info, gap_s)

    def settle(self, goal: Goal, error: Exception | None) -> None:
        """A goal ends with its result or its own fault. After a bad or stale frame it waits for the next."""
        with self._lock:
            if self._goal is goal and not (
                self._parameters.settings.continuous or isinstance(error, ImageError | NoFrameError)
            ):
                self._goal = None

    def check_inputs(self) -> None:
        now_s, frame = time.monotonic(), self._feed.frame
        if now_s - self._last_frame_s > _SILENCE_S:
            self._health.warn(self._image.why_silent())
        elif frame is not None and frame.has_foreign_stamp and self._parameters.settings.max_frame_age_s:
            self._node.get_logger().warning(
                f"frames are stamped {frame.transit_s:.0f} s from this node's clock, so their age counts from their "
                "arrival; with a bag or a simulator, set use_sim_time",
                once=True,
            )
        if self._remind_at_s is not None and now_s > self._remind_at_s:
            self._remind_at_s = now_s + _TARGET_REMINDER_S
            self._health.warn(f"no target yet: {self._target.why_silent()}")
        if self._node.count_publishers(self._clicked.topic):
            self._transforms.listen()
