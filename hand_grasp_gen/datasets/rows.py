"""A resumable job whose units give plain rows, stored as JSON lines."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hand_grasp_gen.datasets.resumable import Json, Progress, ResumableWriter
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.files import read_json, write_from, write_json

STATE_FILE = "job.json"
_MAX_HELD_ROWS = 10_000


@dataclass
class RowOutcome:
    """What one unit gave."""

    rows: list[Json] = field(default_factory=list)
    skips: Skips = field(default_factory=Skips)


@dataclass
class RowProgress(Progress):
    rows: int = 0


class RowWriter(ResumableWriter[RowOutcome]):
    def __init__(self, folder: Path, job: Json, resume: bool = False, file_name: str = "rows.jsonl") -> None:
        self.progress: RowProgress = RowProgress()
        self.path = folder / file_name
        super().__init__(folder, job, resume)
        self._unsaved: tuple[int, list[bytes]] = self._found.get("rows_bytes", 0), []
        """Where in the file the lines belong, and the lines. An interrupt cannot come between the two."""

    def add(self, outcome: RowOutcome) -> None:
        super().add(outcome)
        if len(self._unsaved[1]) > _MAX_HELD_ROWS:
            self._save()

    def _take(self, outcome: RowOutcome) -> None:
        self._unsaved[1].extend(f"{json.dumps(row, allow_nan=False)}\n".encode() for row in outcome.rows)
        self.progress.rows += len(outcome.rows)

    def _store(self, state: Json) -> None:
        self._unsaved = write_from(self.path, *self._unsaved), []
        write_json(self.folder / STATE_FILE, state | {"rows_bytes": self._unsaved[0]}, indent=2)

    def _stored_state(self) -> Json | None:
        return read_json(self.folder / STATE_FILE) if (self.folder / STATE_FILE).exists() else None

    def _is_empty(self) -> bool:
        return not self.progress.rows

    def _discard(self) -> None:
        for path in (self.path, self.folder / STATE_FILE):
            path.unlink(missing_ok=True)

    def rows(self) -> Iterator[Json]:
        """Every row of the finished job, also those from before a resume."""
        with self.path.open("rb") as file:
            yield from map(json.loads, file)
