"""Counting and listing what a job leaves out."""

import csv
import io
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from hand_grasp_gen.files import atomic_path, write_from

SKIPS_FILE = "skipped.csv"
SKIPS_HEADER = b"reason,item,count\r\n"
_MAX_HELD_BYTES = 2**20
_FORMULA_STARTS = ("=", "+", "-", "@")


def _cell(text: str) -> str:
    """A spreadsheet would run a file's name that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _printable(text: object) -> str:
    return str(text).encode(errors="backslashreplace").decode()


@dataclass
class Skips:
    """For each reason, a count and one example. The list of them all moves to a temporary file as it grows."""

    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._listing: IO[bytes] | None = None

    def add(self, reason: str, example: object, count: int = 1) -> None:
        reason, item, row = _printable(reason), _printable(example), io.StringIO()
        self._count(reason, item, count)
        csv.writer(row).writerow([_cell(reason), _cell(item), count])
        self._list(row.getvalue().encode())

    def merge(self, other: "Skips") -> None:
        for reason, count in other.counts.items():
            self._count(reason, other.examples[reason], count)
        for chunk in other.listing():
            self._list(chunk)

    def _count(self, reason: str, example: str, count: int) -> None:
        self.counts[reason] = self.counts.get(reason, 0) + count
        self.examples.setdefault(reason, example)

    def _list(self, rows: bytes) -> None:
        if self._listing is None:
            self._listing = SpooledTemporaryFile(_MAX_HELD_BYTES)  # noqa: SIM115
            weakref.finalize(self, self._listing.close)
        self._listing.seek(0, io.SEEK_END)
        self._listing.write(rows)

    def listing(self, offset: int = 0) -> Iterator[bytes]:
        """The CSV rows of every skip from a byte on, in chunks."""
        if self._listing is not None:
            self._listing.seek(offset)
            while chunk := self._listing.read(_MAX_HELD_BYTES):
                yield chunk

    def write(self, folder: Path) -> None:
        """List every skip in the folder's `SKIPS_FILE`, if there is any. A resumable job's writer does this itself."""
        if self.counts:
            with atomic_path(folder / SKIPS_FILE) as partial:
                write_from(partial, write_from(partial, 0, [SKIPS_HEADER]), self.listing())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_listing": b"".join(self.listing())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _listing=None)
        if state["_listing"]:
            self._list(state["_listing"])

    def lines(self) -> list[str]:
        return [f"skipped {count}: {reason} (such as {self.examples[reason]})" for reason, count in self.counts.items()]

    def summary(self, folder: Path) -> list[str]:
        """`lines`, and where the job that wrote `folder` listed them all."""
        return self.lines() + [f"every skip is listed in {folder / SKIPS_FILE}"] * bool(self.counts)

    def explain(self, headline: str) -> str:
        return "; ".join([headline, *self.lines()])
