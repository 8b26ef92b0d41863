"""A thread for slow work, so that the executor's thread only ever stores messages."""

import threading
from collections import deque
from collections.abc import Callable

MAX_WAITING_JOBS = 32


class Worker:
    """Queued jobs take turns with one repeatable job, for which any number of wake-ups count as one."""

    def __init__(self, repeatable: Callable[[], None], name: str) -> None:
        self._repeatable, self._is_due, self._is_closing = repeatable, False, False
        self._jobs: deque[Callable[[], None]] = deque()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        with self._changed:
            self._is_due = True
            self._changed.notify()

    def submit(self, job: Callable[[], None]) -> bool:
        """False if too many jobs are waiting."""
        with self._changed:
            if len(self._jobs) >= MAX_WAITING_JOBS:
                return False
            self._jobs.append(job)
            self._changed.notify()
            return True

    def close(self) -> None:
        """Finish the job in hand, and drop the rest."""
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_due or self._jobs or self._is_closing)
                if self._is_closing:
                    return
                jobs = [self._jobs.popleft()] if self._jobs else []
                jobs += [self._repeatable] * self._is_due
                self._is_due = False
            while jobs:
                jobs.pop(0)()
