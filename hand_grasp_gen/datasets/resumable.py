"""The output of a long job that can be interrupted and resumed: its lock, its inputs, its progress and its skips.

A job is a sequence of units. Its state says how many are done and how long its growing files are, and is stored in one
atomic write, so a kill at any moment loses only the units since the last save.
"""

import json
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from types import TracebackType
from typing import Any, Generic, Protocol, Self, TypeVar

from hand_grasp_gen.datasets.dataset import UNFINISHED_FILE
from hand_grasp_gen.datasets.fingerprint import fingerprint
from hand_grasp_gen.datasets.skips import SKIPS_FILE, SKIPS_HEADER, Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import holds_work, locked, read_json, refuse_existing, remove_partials, write_from, write_json

RESUME_NOTE = "what was finished is saved, and --resume continues the job"
_SAVE_INTERVAL_S = 30.0
_FINGERPRINTS = "fingerprints"

Json = dict[str, Any]


class _HasSkips(Protocol):
    skips: Skips


UnitOutcome = TypeVar("UnitOutcome", bound=_HasSkips)


@dataclass
class Progress:
    units: int = 0


def job_record(settings: Json, folder: Path) -> Json:
    """The settings as JSON. Each `Path`, or list of them, is an input: it also gets a fingerprint."""
    fingerprints = {}
    for name, value in settings.items():
        paths = value if isinstance(value, list | tuple) else [value]
        if paths and all(isinstance(path, Path) for path in paths):
            fingerprints[name] = fingerprint(paths, without=folder)
    text = json.dumps(settings, default=lambda value: str(value.resolve() if isinstance(value, Path) else value))
    return json.loads(text) | {_FINGERPRINTS: fingerprints}


def refuse_other_job(folder: Path, before: Json, now: Json) -> None:
    """Inputs may have moved, if `before` has their fingerprints. A setting that it does not know is newer than it."""
    if before.keys() - now.keys():
        raise InputError(f"cannot resume {folder}: another command began it")
    known, found = before.get(_FINGERPRINTS, {}), now[_FINGERPRINTS]
    for name in (name for name in now if name in before and name != _FINGERPRINTS):
        if name in known and name in found:
            if known[name] != found[name]:
                raise InputError(
                    f"cannot resume {folder}: the files of its {name} ({now[name]}) are not those that it began with; "
                    "restore them, or choose another --out"
                )
        elif before[name] != now[name]:
            raise InputError(f"cannot resume {folder}: its {name} was {before[name]}, not {now[name]}")


class ResumableWriter(ABC, Generic[UnitOutcome]):
    """Use it in a `with` block, which holds the lock: add one outcome for each unit from `progress.units` on."""

    progress: Progress

    def __init__(self, folder: Path, job: Json, resume: bool = False) -> None:
        """`job` holds the settings that decide the result; a resumed job must have the same."""
        self.folder, self._resume, self._held = folder, resume, ExitStack()
        # Asked now and again on entry, so that a refusal is quick, and a caller that fails in between leaves no lock.
        with locked(folder):
            self._found = self._state_to_resume()
        self._job = job_record(job, folder)
        if self._found:
            refuse_other_job(folder, self._found["job"], self._job)
        self.progress = replace(self.progress, **self._found.get("progress", {}))
        self.skips = Skips(**self._found.get("skipped", {}))
        self._skips_bytes = self._earlier_skips_bytes = self._found.get("skips_bytes", 0)
        self._saved_at_s, self._is_saved = time.monotonic(), True

    @property
    def inputs(self) -> dict[str, list[Path]]:
        """The absolute paths of each setting that counts by its content."""
        places = {name: self._job[name] for name in self._job[_FINGERPRINTS]}
        return {name: list(map(Path, [own] if isinstance(own, str) else own)) for name, own in places.items()}

    @abstractmethod
    def _take(self, outcome: UnitOutcome) -> None:
        """Hold a unit's results until the next save, and count them in `progress`."""

    @abstractmethod
    def _store(self, state: Json) -> None:
        """Write the results that are held and, last and atomically, the state."""

    @abstractmethod
    def _stored_state(self) -> Json | None: ...

    @abstractmethod
    def _is_empty(self) -> bool: ...

    @abstractmethod
    def _discard(self) -> None:
        """Remove what `_store` wrote."""

    def _state_to_resume(self) -> Json:
        marker = self.folder / UNFINISHED_FILE
        if not (self._resume and holds_work(self.folder)):
            refuse_existing(
                self.folder, remedy="choose another --out" + ", or finish it with --resume" * marker.exists()
            )
            return {}
        state = self._stored_state() or {"job": marker.exists() and read_json(marker)}
        if not isinstance(state.get("job"), dict):
            raise InputError(f"{self.folder} holds no job to resume; choose another --out")
        return state

    def __enter__(self) -> Self:
        with ExitStack() as held:
            held.enter_context(locked(self.folder))
            if self._state_to_resume() != self._found:
                raise InputError(f"another job wrote to {self.folder} while this one was starting; try again")
            remove_partials(self.folder)
            if self._skips_bytes:
                write_from(self.folder / SKIPS_FILE, self._skips_bytes, [])
            else:
                (self.folder / SKIPS_FILE).unlink(missing_ok=True)
            write_json(self.folder / UNFINISHED_FILE, self._job)
            self._held = held.pop_all()
        return self

    def add(self, outcome: UnitOutcome) -> None:
        self._is_saved = True  # Until the unit is in whole, an interrupt must not save half of it.
        self._take(outcome)
        self.skips.merge(outcome.skips)
        self.progress.units += 1
        self._is_saved = False
        if time.monotonic() - self._saved_at_s > _SAVE_INTERVAL_S:
            self._save()

    def _save(self) -> None:
        if self.skips.counts:
            path = self.folder / SKIPS_FILE
            start = self._earlier_skips_bytes or len(SKIPS_HEADER)  # Where the rows of this run begin.
            end = self._skips_bytes or write_from(path, 0, [SKIPS_HEADER])
            self._skips_bytes = write_from(path, end, self.skips.listing(end - start))
        counts = {"progress": asdict(self.progress), "skipped": asdict(self.skips), "skips_bytes": self._skips_bytes}
        self._store({"job": self._job} | counts)
        self._saved_at_s, self._is_saved = time.monotonic(), True

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._held:
            if self._is_empty() and (error is None or isinstance(error, InputError)):
                self._discard()
                for name in (SKIPS_FILE, UNFINISHED_FILE):
                    (self.folder / name).unlink(missing_ok=True)
                if error is None:
                    raise InputError(self.skips.explain("nothing usable was found"))
                return
            # Skips may be added after the last unit.
            if not self._is_saved or (error is None and asdict(self.skips) != self._found.get("skipped")):
                self._save()
            if error is None:
                (self.folder / UNFINISHED_FILE).unlink()
            elif isinstance(error, KeyboardInterrupt):
                error.add_note(RESUME_NOTE)

    def skip_lines(self) -> list[str]:
        return self.skips.summary(self.folder)
