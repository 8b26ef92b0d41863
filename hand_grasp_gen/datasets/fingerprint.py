"""Telling whether a job's inputs are still the same, wherever they now lie and however their paths are spelled."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

_MAX_READ_BYTES, _MAX_READ_FILES = 2**27, 4096
_BYSTANDERS = (".log", "nohup.out", "Thumbs.db", "desktop.ini")


def fingerprint(paths: Iterable[Path], without: Path | None = None, reads_all: bool = False) -> str:
    """A digest of files, and of all files in folders, apart from the folder `without`.

    Each counts with its size, its name inside the folder and its content. Past the limits on what is read, unless
    it `reads_all`, the time of the last change stands in for the content: a huge folder costs a `stat` for each file.
    """
    digest, bytes_left, files_left = hashlib.sha256(), _MAX_READ_BYTES, _MAX_READ_FILES
    for path in paths:
        digest.update(b"\n")
        for name, file, status in _files(str(path), "", {os.path.realpath(without)} if without else set()):
            content: object = status.st_mtime_ns
            if (reads_all or (files_left and status.st_size <= bytes_left)) and os.access(file, os.R_OK):
                bytes_left, files_left = bytes_left - status.st_size, files_left - 1
                with open(file, "rb") as opened:
                    content = hashlib.file_digest(opened, "sha256").hexdigest()
            digest.update(os.fsencode(f"{name}\0{status.st_size}\0{content}\0"))
    return digest.hexdigest()[:32]


def _files(path: str, name: str, closed: set[str]) -> Iterator[tuple[str, str, os.stat_result]]:
    """Links are followed, but not into `closed` folders. What cannot be reached counts as absent."""
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            yield name, path, status
        elif stat.S_ISDIR(status.st_mode) and (identity := os.path.realpath(path)) not in closed:
            closed.add(identity)
            for child in sorted(os.listdir(path)):
                if not child.startswith(".") and not child.endswith(_BYSTANDERS):
                    yield from _files(f"{path}/{child}", f"{name}/{child}", closed)
    except OSError:
        return
