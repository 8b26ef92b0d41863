"""Choosing the device."""

import ctypes
import os
import sys

from hand_grasp_gen.errors import DeviceError


def usable_cores() -> int:
    """Those that this process may use: in a container, the host has more."""
    threads = os.environ.get("OMP_NUM_THREADS", "")
    if threads.isdecimal() and int(threads):
        return int(threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _gpu_count() -> int:
    if sys.platform == "linux":
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:  # No driver, no GPU: the answer need not wait a second for torch.
            return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def resolve_device(name: str | None) -> str:
    """`auto`, `cpu`, `gpu`, `cuda` or `cuda:N` to `cpu` or `cuda:N`."""
    name = str(name or "auto").lower()
    if name == "cpu":
        return name
    present = [*(f"cuda:{index}" for index in range(_gpu_count())), "cpu"]
    wanted = {"auto": present[0], "gpu": "cuda:0", "cuda": "cuda:0"}.get(name, name)
    if wanted not in present:
        raise DeviceError(f"there is no device {name!r}; this machine has: {', '.join(present)}")
    return wanted
