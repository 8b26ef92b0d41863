"""Stopwatches."""

import os
import platform
import statistics
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def machine() -> str:
    return f"Timed on {platform.machine()} with {os.cpu_count()} cores, Python {platform.python_version()}."


def timed(call: Callable[[], Result], budget_s: float = 1.0) -> tuple[Result, float]:
    """The result, and the median seconds over as many runs as fit in the budget."""
    durations_s: list[float] = []
    while not durations_s or sum(durations_s) < budget_s:
        start_s = time.perf_counter()
        result = call()
        durations_s.append(time.perf_counter() - start_s)
    return result, statistics.median(durations_s)


def side_by_side(calls: dict[str, Callable[[], object]], budget_s: float = 1.0, rounds: int = 3) -> dict[str, float]:
    """Median milliseconds of each call, after a warm-up. They take turns, so that changing load hits all alike."""
    for call in calls.values():
        call()
    turns = [{name: timed(call, budget_s / rounds)[1] for name, call in calls.items()} for _ in range(rounds)]
    return {name: 1000 * statistics.median(turn[name] for turn in turns) for name in calls}
