"""Choosing the device."""

import ctypes
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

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


@contextmanager
def device_errors(device: str) -> Iterator[None]:
    """Whatever goes wrong on a GPU becomes a `DeviceError` with torch's reason."""
    import torch

    try:
        yield
    except torch.OutOfMemoryError as cause:
        raise DeviceError(f"{device} ran out of memory; free some, lower count, or set device to cpu") from cause
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as cause:
        if device == "cpu":
            raise
        reason = str(cause).strip().partition("\n")[0]
        raise DeviceError(f"torch {torch.__version__} failed on {device}: {reason}") from cause


def _run_one_kernel(device: str) -> None:
    """torch lists a card even if it has no kernels for it, or another process holds all its memory."""
    import torch

    with device_errors(device):
        torch.ones(1, device=device).add(1).item()


def resolve_device(name: str | None) -> str:
    """`auto`, `cpu`, `gpu`, `cuda` or `cuda:N` to `cpu` or a `cuda:N` that works."""
    name = str(name or "auto").lower()
    if name == "cpu":
        return name
    gpus = [f"cuda:{index}" for index in range(_gpu_count())]
    if name == "auto" and not gpus:
        return "cpu"
    # Under a launcher each process takes its own card: trying the first would leave a context there for each.
    rank = os.environ.get("LOCAL_RANK", "")
    is_free_choice = gpus and name in ("auto", "gpu", "cuda")
    wanted = gpus[int(rank) % len(gpus) if rank.isdecimal() else 0] if is_free_choice else name
    if wanted not in gpus:
        raise DeviceError(f"there is no device {name!r}; this machine has: {', '.join([*gpus, 'cpu'])}")
    try:
        _run_one_kernel(wanted)
    except DeviceError as error:
        if name != "auto":
            raise
        logging.getLogger(__name__).warning("using the CPU: %s", error)
        return "cpu"
    return wanted
