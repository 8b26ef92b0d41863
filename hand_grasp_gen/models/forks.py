"""What a forked child must not take over from its parent: locks, thread pools and CUDA's context."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_FIRST_PROCESS = os.getpid()
_instances: "weakref.WeakSet[PerProcess[Any]]" = weakref.WeakSet()


class PerProcess(Generic[Value]):
    """A value that each process builds for itself, on first use. A pickle holds only the way to build it."""

    def __init__(self, build: Callable[[], Value]) -> None:
        self._build, self._lock = build, threading.Lock()
        self._value: Value | None = None
        _instances.add(self)

    def get(self) -> Value:
        with self._lock:
            if self._value is None:
                self._value = self._build()
            return self._value

    def __reduce__(self) -> tuple[type, tuple[Callable[[], Value]]]:
        return PerProcess, (self._build,)

    def abandon(self) -> None:
        """The value is never freed, not even at exit: that would wait for threads that only the parent has."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._value))
        self._value, self._lock = None, threading.Lock()


def _abandon_all() -> None:
    for instance in _instances:
        instance.abandon()


def avoid_inherited_torch_threads() -> None:
    """In a forked child, OpenMP waits for ever for the threads that the parent started."""
    if os.getpid() != _FIRST_PROCESS:
        import torch

        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
