"""What the node does while it is active: it listens to targets, and brings each together with its frame."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from geometry_msgs.msg import Point, PointStamped
from rclpy.clock import Clock, ClockType, JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node

from hand_grasp_gen.errors import HandGraspError, ImageError
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.messages.conversions import stamp_ns
from hand_grasp_gen.ros.camera_feed import Frame, NoFrameError
from hand_grasp_gen.ros.camera_inputs import CameraInputs
from hand_grasp_gen.ros.goals import Goal, Goals, region_goal
from hand_grasp_gen.ros.health import Health
from hand_grasp_gen.ros.inputs import Input
from hand_grasp_gen.ros.parameters import Parameters
from hand_grasp_gen.ros.transforms import NoTransformError, Transforms
from hand_grasp_gen_msgs.msg import TargetRegion

_FIRST_REMINDER_S, _TARGET_REMINDER_S = 2.0, 30.0
_POLL_S = 0.2
# So that a burst overflows our own queue, where drops are counted, and not the middleware's.
_TARGET_QUEUE = 1000
# Less than a frame, and more than a clock's jitter.
_CLOCK_RESET = JumpThreshold(min_forward=None, min_backward=Duration(seconds=-0.01), on_clock_change=False)


class Session:
    """Its callbacks run on the executor's thread; `work`, `settle` and `frame_for_call` on the worker's."""

    def __init__(
        self, node: Node, parameters: Parameters, health: Health, transforms: Transforms, wake: Callable[[], None]
    ) -> None:
        self._node, self._parameters, self._health = node, parameters, health
        self._transforms, self._wake = transforms, wake
        self._goals = Goals(health.count_dropped_target)
        self._remind_at_s: float | None = time.monotonic() + _FIRST_REMINDER_S
        self.camera = CameraInputs(node, parameters, health, self._on_frame)

        def listen(kind: Any, name: str, goal_of: Callable[[Any], Goal | None]) -> Input:
            return Input(node, kind, name, partial(self._on_target, goal_of), health.warn, _TARGET_QUEUE)

        self._regions = listen(TargetRegion, "target_region", lambda m: None if m.clear else region_goal(m))
        self._clicks = listen(PointStamped, "clicked_point", self._metric_goal)
        self._pixels = [
            listen(Point, "target_pixel", self._pixel_goal),
            listen(
                PointStamped,
                "target_pixel_stamped",
                lambda m: self._pixel_goal(m.point, stamp_ns(m), m.header.frame_id),
            ),
        ]
        self._timer = node.create_timer(_POLL_S, self._poll, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._reset_watch = node.get_clock().create_jump_callback(_CLOCK_RESET, pre_callback=self._on_clock_reset)
        if parameters.settings.needs_tf:
            transforms.listen()

    def close(self) -> None:
        self._reset_watch.unregister()
        self._node.destroy_timer(self._timer)
        self._goals.drop_waiting("the node was deactivated")
        self.camera.close()
        for each in (self._regions, self._clicks, *self._pixels):
            each.close()

    def _poll(self) -> None:
        self.camera.follow_publishers()
        if self._clicks.publisher_count or self._parameters.settings.needs_tf:
            self._transforms.listen()
        if self._goals.waiting:
            self._wake()

    def check_inputs(self) -> None:
        self.camera.check()
        if self._remind_at_s is not None and time.monotonic() > self._remind_at_s:
            self._remind_at_s = time.monotonic() + _TARGET_REMINDER_S
            self._health.warn(f"no target yet: {self._regions.why_silent()}")

    def _on_clock_reset(self) -> None:
        self.camera.feed.forget_frames()
        self._goals.drop_waiting("the clock was set back")

    def _on_frame(self, replaced: Frame | None) -> None:
        self._health.dropped_frames += bool(self._goals.standing and replaced and not replaced.is_used)
        if self._goals:
            self._wake()

    def _pixel_goal(self, pixel: Point, image_stamp_ns: int = 0, frame_id: str = "") -> Goal:
        return Goal(Target(pixel.x, pixel.y), self._parameters.settings.click_side, image_stamp_ns, frame_id)

    def _metric_goal(self, clicked: PointStamped) -> Goal:
        self._transforms.listen()
        where = partial(self._transforms.point_in_image_frame, clicked)
        return Goal(where, self._parameters.settings.click_side, stamp_ns(clicked))

    def _on_target(self, goal_of: Callable[[Any], Goal | None], message: Any) -> None:
        self._remind_at_s = None
        try:
            goal = goal_of(message)
        except HandGraspError as error:
            self._goals.stop_standing()  # The sender has moved on, so more results for the old target would mislead.
            self._health.count_dropped_target(str(error))
            return
        if goal is None:
            self._goals.stop_standing()
            self._goals.drop_waiting("it was cleared")
        else:
            self._goals.add(goal, self._parameters.settings.continuous)
            self._wake()

    def work(self) -> Iterator[tuple[Goal, Frame]]:
        """Each goal that has a frame to meet. They are paired first, so that those sent together share one."""
        pairs = [(goal, frame) for goal in self._goals.waiting if (frame := self._untried_frame(goal))]
        for goal, frame in pairs:
            if self._goals.claim(goal):
                goal.tried_on, frame.is_used = frame.number, True
                yield goal, frame
        standing, newest = self._goals.standing, self.camera.feed.newest
        if standing is not None and not self._parameters.settings.continuous:
            self._goals.stop_standing()
        elif standing is not None and newest is not None and standing.tried_on != newest.number:
            standing.tried_on, newest.is_used = newest.number, True
            yield standing, newest

    def _untried_frame(self, goal: Goal) -> Frame | None:
        try:
            if time.monotonic() - goal.arrival_s > (timeout_s := self._parameters.settings.target_timeout_s):
                cause = goal.setback or self._why_not_served(goal)
                raise NoFrameError(f"it expired after target_timeout_s ({timeout_s:g} s); {cause}")
            frame = self.camera.frame_for(goal)
        except NoFrameError as error:
            if self._goals.claim(goal):
                self._health.count_dropped_target(str(error))
            return None
        return frame if frame is not None and frame.number != goal.tried_on else None

    def _why_not_served(self, goal: Goal) -> str:
        return self.camera.why_no_frame() if self.camera.frame_for(goal) is None else "the node was busy"

    def settle(self, goal: Goal, error: Exception | None) -> None:
        """A goal ends with its result or its own fault. After a bad or stale frame it waits for another."""
        if error is None:
            if self._parameters.settings.continuous:
                self._goals.let_stand(goal)
            return
        goal.setback = self._health.explained(error)
        self._health.count_failure(f"no grasps: {goal.setback}")
        if goal.has_stood:
            return
        if isinstance(error, NoTransformError):
            goal.tried_on, goal.stamp_ns = None, 0  # It may still come, for this frame or a later one.
        if isinstance(error, ImageError | NoFrameError | NoTransformError):
            self._goals.put_back(goal)
        else:
            self._health.count_dropped_target(goal.setback)

    def frame_for_call(self, goal: Goal) -> Frame:
        self._remind_at_s = None
        if goal.stamp_ns and self.camera.frame_for(goal) is None:
            left_s = goal.arrival_s + self._parameters.settings.target_timeout_s - time.monotonic()
            self.camera.feed.wait_for_stamp(goal.stamp_ns, left_s)
        if (frame := self.camera.frame_for(goal)) is None:
            raise NoFrameError(self.camera.why_no_frame())
        return frame
