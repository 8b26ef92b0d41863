"""Throttled warnings, and `/diagnostics`."""

import statistics
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from hand_grasp_gen.errors import HandGraspError

_WINDOW_S = 5.0


class Health:
    def __init__(self, node: Node) -> None:
        self._node, self._publisher = node, node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.result_count = self.dropped_frames = self.dropped_targets = self.failure_count = 0
        self._lock = threading.Lock()
        self._recent: deque[tuple[float, float]] = deque(maxlen=10_000)
        self._warnings: dict[str, tuple[float, str]] = {}

    def warn(self, text: str) -> None:
        """Log at most once in a while. Texts that differ only in their numbers count as the same."""
        kind, now_s = "".join(letter for letter in text if not letter.isdigit()), time.monotonic()
        with self._lock:
            self._warnings = {k: entry for k, entry in self._warnings.items() if now_s - entry[0] < _WINDOW_S}
            if kind in self._warnings:
                return
            self._warnings[kind] = now_s, text
        self._node.get_logger().warning(text)

    def count_failure(self, text: str) -> None:
        self.failure_count += 1
        self.warn(text)

    def count_dropped_target(self, reason: str) -> None:
        with self._lock:
            self.dropped_targets += 1
        self.warn(f"a target is dropped: {reason}")

    def explained(self, error: Exception) -> str:
        """One line for the user. What is not their doing is also logged in full."""
        if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
            return "out of memory; lower `count`, or use a smaller image"
        if not isinstance(error, HandGraspError):
            self._node.get_logger().error("".join(traceback.format_exception(error)), throttle_duration_sec=5.0)
        return str(error) or type(error).__name__

    def count_result(self, latency_s: float, notes: Iterable[str]) -> None:
        for note in notes:
            self.warn(note)
        with self._lock:
            self.result_count += 1
            self._recent.append((time.monotonic(), latency_s))

    def publish(self, state: str, device: str, frame_count: int) -> None:
        now_s = time.monotonic()
        with self._lock:
            latencies_s = [latency_s for at_s, latency_s in self._recent if now_s - at_s < _WINDOW_S]
            # A little longer than the throttle, so that a lasting fault never flickers to OK.
            problems = [text for at_s, text in self._warnings.values() if now_s - at_s < _WINDOW_S + 1.5]
        values = {
            "state": state,
            "device": device,
            "rate_hz": f"{len(latencies_s) / _WINDOW_S:.1f}",
            "latency_ms": f"{1000 * statistics.median(latencies_s):.1f}" if latencies_s else "",
            "frames": frame_count,
            "dropped_frames": self.dropped_frames,
            "dropped_targets": self.dropped_targets,
            "results": self.result_count,
            "failures": self.failure_count,
        }
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name(),
            message="; ".join(problems) or state,
            hardware_id=device,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
