"""Stopping a run between two steps, whoever else the signal reaches."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch.utils.data import DataLoader

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Ctrl-C and a scheduler's SIGTERM are only noted in the list, so that the step can finish and be saved."""
    received: list[int] = []
    signals = _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in signals}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def shielded_batches(loader: DataLoader[Any]) -> Iterator[Any]:
    """A terminal or a scheduler signals the loader's workers too, and their death would end the run before it saves.

    So they are born with those signals blocked, and only their parent can end them.
    """
    if sys.platform != "linux" or not loader.num_workers:
        return iter(loader)
    loader.worker_init_fn = _obey_only_the_parent
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        return iter(loader)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _obey_only_the_parent(_worker: int) -> None:
    def listen() -> None:
        parent = multiprocessing.parent_process()
        while parent and signal.sigwaitinfo([signal.SIGTERM]).si_pid != parent.pid:
            pass
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
