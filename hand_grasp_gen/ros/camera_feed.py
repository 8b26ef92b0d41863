"""The newest messages of a camera. They are stored as they come, and decoded only if they are used."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from hand_grasp_gen.errors import HandGraspError
from hand_grasp_gen.messages.conversions import stamp_ns

_DEPTH_HISTORY = 10
# A stamp further than this from the node's clock is on another clock: a bag's, a simulator's, or none.
_FOREIGN_CLOCK_S = 60.0
_DEPTH_SILENCE_S = 1.0


class NoFrameError(HandGraspError):
    """No frame has arrived, or the newest is stale."""


@dataclass
class Frame:
    image: Any
    arrival_ns: int
    """On the node's clock, which stands still while a simulation is paused."""
    is_used: bool = False

    @property
    def transit_s(self) -> float:
        return (self.arrival_ns - stamp_ns(self.image)) / 1e9

    @property
    def has_foreign_stamp(self) -> bool:
        return abs(self.transit_s) > _FOREIGN_CLOCK_S or stamp_ns(self.image) == 0

    def check_fresh(self, now_ns: int, max_age_s: float) -> None:
        age_s = (now_ns - self.arrival_ns) / 1e9 + (0 if self.has_foreign_stamp else max(self.transit_s, 0))
        if max_age_s and age_s > max_age_s:
            raise NoFrameError(f"the newest frame is {age_s:.1f} s old, and max_frame_age_s is {max_age_s:g}")


class CameraFeed:
    def __init__(self) -> None:
        self.frame: Frame | None = None
        self.camera_info: Any = None
        self._depths: deque[Any] = deque(maxlen=_DEPTH_HISTORY)
        self._depth_arrived, self._last_depth_s = threading.Condition(), -_DEPTH_SILENCE_S

    def add_camera_info(self, camera_info: Any) -> None:
        self.camera_info = camera_info

    def add_depth(self, depth: Any) -> None:
        with self._depth_arrived:
            self._depths.append(depth)
            self._last_depth_s = time.monotonic()
            self._depth_arrived.notify_all()

    def depth_for(self, image: Any, tolerance_s: float, wait_s: float) -> tuple[Any, float | None]:
        """The depth of the same moment or None, and the gap to the nearest depth's stamp if there is any depth."""

        def gap_s(depth: Any) -> float:
            return abs(stamp_ns(depth) - stamp_ns(image)) / 1e9

        def is_settled() -> bool:
            return min(map(gap_s, self._depths)) <= tolerance_s or stamp_ns(self._depths[-1]) > stamp_ns(image)

        with self._depth_arrived:
            if not self._depths:
                return None, None
            if time.monotonic() - self._last_depth_s < _DEPTH_SILENCE_S:
                self._depth_arrived.wait_for(is_settled, wait_s)
            nearest = min(reversed(self._depths), key=gap_s)  # Of equal stamps, the latest.
        return nearest if gap_s(nearest) <= tolerance_s else None, gap_s(nearest)
