"""The recent messages of a camera. They are stored as they come, and decoded only if they are used."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from hand_grasp_gen.errors import HandGraspError
from hand_grasp_gen.messages.conversions import stamp_ns
from hand_grasp_gen.messages.observations import Received, is_depth_settled, is_same_frame, nearest_depth

# For each of colour and depth. A detector's box comes that long after its image, if frames of any age are taken.
_HISTORY_S, _HISTORY_BYTES, _HISTORY_LENGTH = 2.0, 256 * 2**20, 256
# So that a frame's depth is still there when the frame is sampled.
_MIN_HISTORY_S = 0.25
# A stamp further than this from the node's clock is on another clock: a bag's, a simulator's, or none.
_FOREIGN_CLOCK_S = 60.0
_MAX_SENSORS = 4


class NoFrameError(HandGraspError):
    """No frame has arrived, or the one that is needed is stale or gone."""


def is_foreign(stamp_ns: int, now_ns: int) -> bool:
    return stamp_ns == 0 or abs(now_ns - stamp_ns) / 1e9 > _FOREIGN_CLOCK_S


@dataclass(eq=False)
class Frame:
    received: Received
    """It arrives on the steady clock, as depth does."""
    node_time_ns: int
    """Its arrival on the node's clock, which stands still while a simulation is paused."""
    number: int = field(default_factory=count().__next__)
    is_used: bool = False

    @property
    def message(self) -> Any:
        return self.received.message

    @property
    def transit_s(self) -> float:
        return (self.node_time_ns - stamp_ns(self.message)) / 1e9

    @property
    def has_foreign_stamp(self) -> bool:
        return is_foreign(stamp_ns(self.message), self.node_time_ns)

    def check_fresh(self, now_ns: int, max_age_s: float, name: str) -> None:
        age_s = abs(now_ns - self.node_time_ns) / 1e9 + (0 if self.has_foreign_stamp else max(self.transit_s, 0))
        if max_age_s and age_s > max_age_s:
            raise NoFrameError(f"{name} is {age_s:.1f} s old, and max_frame_age_s is {max_age_s:g}")


class _History:
    """Oldest first. The newest item stays, however old or large it is."""

    def __init__(self) -> None:
        self._entries: deque[tuple[Any, int, int]] = deque()
        self._bytes = 0

    def add(self, item: Frame | Received, now_ns: int, keep_s: float) -> None:
        self._entries.append((item, now_ns, size := len(item.message.data)))
        self._bytes += size
        while len(self._entries) > 1 and (
            self._bytes > _HISTORY_BYTES
            or len(self._entries) > _HISTORY_LENGTH
            or (now_ns - self._entries[0][1]) / 1e9 > max(keep_s or _HISTORY_S, _MIN_HISTORY_S)
        ):
            self._bytes -= self._entries.popleft()[2]

    def items(self) -> list[Any]:
        return [item for item, _, _ in self._entries]


class CameraFeed:
    """The executor adds, and the worker looks up."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._camera_infos: list[Any] = []
        self._first_image_ns = math.inf
        self.forget_frames()

    def forget_frames(self) -> None:
        with self._changed:
            self.newest: Frame | None = None
            self._frames, self._depths = _History(), _History()
            self._without_depth_since_ns = math.inf

    def add_image(self, image: Any, now_ns: int, keep_s: float) -> None:
        with self._changed:
            self.newest = Frame(received := Received(image, time.monotonic_ns()), now_ns)
            self._frames.add(self.newest, now_ns, keep_s)
            self._first_image_ns = min(self._first_image_ns, received.arrival_ns)
            self._without_depth_since_ns = min(self._without_depth_since_ns, received.arrival_ns)
            self._changed.notify_all()

    def add_depth(self, depth: Any, now_ns: int, keep_s: float) -> None:
        with self._changed:
            self._depths.add(Received(depth, time.monotonic_ns()), now_ns, keep_s)
            self._without_depth_since_ns = math.inf
            self._changed.notify_all()

    def add_camera_info(self, camera_info: Any) -> None:
        """One for each sensor, since some drivers send several on one topic."""
        with self._changed:
            others = [each for each in self._camera_infos if each.header.frame_id != camera_info.header.frame_id]
            self._camera_infos = [*others, camera_info][-_MAX_SENSORS:]
            self._changed.notify_all()

    def nearest_frame(self, wanted_ns: int) -> Frame | None:
        """Of equal stamps, the latest."""
        with self._changed:
            frames = self._frames.items()
        return min(reversed(frames), key=lambda frame: abs(stamp_ns(frame.message) - wanted_ns), default=None)

    def wait_for_stamp(self, wanted_ns: int, timeout_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.newest and stamp_ns(self.newest.message) >= wanted_ns, timeout_s)

    def depth_for(self, frame: Frame, wait_s: float) -> Received | None:
        """The nearest, however far off. Once depth has stopped, only the first frame waits for it."""
        with self._changed:
            since_ns = min(frame.received.arrival_ns, self._without_depth_since_ns)
            # While depth is on time, the first that is looked at settles it.
            self._changed.wait_for(
                lambda: is_depth_settled(frame.received, reversed(self._depths.items())), _left_s(since_ns, wait_s)
            )
            return nearest_depth(frame.received, self._depths.items())

    def camera_info_for(self, frame: Frame, wait_s: float) -> Any:
        """That of the image's sensor, or else any, whose refusal then names both."""
        with self._changed:
            self._changed.wait_for(lambda: self._camera_infos, _left_s(self._first_image_ns, wait_s))
            return max(reversed(self._camera_infos), key=lambda info: is_same_frame(info, frame.message), default=None)


def _left_s(since_ns: float, wait_s: float) -> float:
    return wait_s - (time.monotonic_ns() - since_ns) / 1e9
