"""A process's memory: how much it holds, and how it gives it back."""

import ctypes
import gc
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_buffers() -> None:
    """glibc hands each large buffer back to the kernel, so every frame and batch would pay for fresh pages.

    Only our own processes call this; the library never changes it for a caller.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


@contextmanager
def without_collection() -> Iterator[None]:
    """Importing torch makes countless objects and frees none, so the collector's sweeps only cost time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def resident_mb(process: int | str = "self", peak: bool = False) -> float:
    """On Linux; 0 once the process has ended. Unlike `ru_maxrss`, the peak does not inherit the parent's."""
    found = re.search(rf"Vm{'HWM' if peak else 'RSS'}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0.0
