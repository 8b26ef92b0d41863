"""Targets from messages, and the queue in which they wait for their frames. Nothing here needs rclpy."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hand_grasp_gen.errors import RegionError
from hand_grasp_gen.geometry.skeleton import Side
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.messages.conversions import stamp_ns, target_of

MAX_WAITING_TARGETS = 32

PointInFrame = Callable[[Any], np.ndarray]
"""From an image's header to a point in metres in that image's frame."""


@dataclass(eq=False)
class Goal:
    where: Target | PointInFrame
    side: Side
    stamp_ns: int = 0
    """Of the image that it is meant for. 0 means the newest."""
    frame_id: str = ""
    """Of the image that its pixels belong to. Empty means any."""
    arrival_s: float = field(default_factory=time.monotonic)
    tried_on: int | None = None
    """The number of the frame that it last met."""
    setback: str = ""
    """Why that frame gave no result."""
    has_stood: bool = False

    def check_frame(self, frame_id: str) -> None:
        own, seen = self.frame_id.lstrip("/"), frame_id.lstrip("/")
        if own and seen and own != seen:
            raise RegionError(f"the target is for an image in frame {own!r}, but the image is in frame {seen!r}")


def region_goal(region: Any) -> Goal:
    if region.clear:  # Only a call gets here with it.
        raise RegionError("the region has `clear` set, which asks for nothing")
    return Goal(*target_of(region), stamp_ns(region), region.header.frame_id)


class Goals:
    """Each goal leaves with a result, or through `drop` with a reason."""

    def __init__(self, drop: Callable[[str], None]) -> None:
        self._drop, self._lock = drop, threading.RLock()
        self._latest: Goal | None = None
        self._cleared_s = -math.inf
        self.waiting: tuple[Goal, ...] = ()
        self.standing: Goal | None = None
        """With `continuous`, the goal that meets every frame."""

    def __bool__(self) -> bool:
        return bool(self.waiting or self.standing)

    def add(self, goal: Goal, is_continuous: bool) -> None:
        with self._lock:
            self.stop_standing()
            self._latest = goal
            if is_continuous and not goal.stamp_ns:
                self.standing, goal.has_stood = goal, True
            else:
                self.put_back(goal)

    def claim(self, goal: Goal) -> bool:
        """Take it out of the queue. False if it has been dropped meanwhile."""
        with self._lock:
            is_there, self.waiting = goal in self.waiting, tuple(each for each in self.waiting if each is not goal)
        return is_there

    def put_back(self, goal: Goal) -> None:
        with self._lock:
            if goal.arrival_s < self._cleared_s:
                self._drop("it was cleared")
                return
            self.waiting = tuple(sorted([*self.waiting, goal], key=lambda each: each.arrival_s))
            if len(self.waiting) > MAX_WAITING_TARGETS:
                self.waiting = self.waiting[1:]
                self._drop(f"{MAX_WAITING_TARGETS} newer targets are waiting")

    def let_stand(self, goal: Goal) -> None:
        """A stamped goal meets later frames only once it has met its own."""
        with self._lock:
            if goal is self._latest:
                self.standing, goal.has_stood = goal, True

    def stop_standing(self) -> None:
        with self._lock:
            goal, self.standing, self._latest = self.standing, None, None
        if goal is not None and goal.tried_on is None:
            self._drop("it was replaced or cleared before it met a frame")

    def drop_waiting(self, reason: str) -> None:
        with self._lock:
            dropped, self.waiting, self._cleared_s = self.waiting, (), time.monotonic()
        for _ in dropped:
            self._drop(reason)
