"""Writing files so that earlier work survives a crash, and reading stored documents with one-line errors."""

import json
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml
from pydantic import BaseModel, ValidationError

from hand_grasp_gen.errors import BusyError, HandGraspError, InputError

PARTIAL_PREFIX, LOCK_FILE = ".partial-", ".lock"
MAX_JSON_BYTES = 2**30
MAX_TEXT_BYTES = 2**28
MAX_YAML_BYTES = 2**20
_MAX_YAML_NESTING = 20
MAX_ARRAYS_BYTES = 2**32

Document = TypeVar("Document", bound=BaseModel)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at. It becomes `path` in one step if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(4)}{path.suffix}")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        _remove(partial)


@contextmanager
def _holding(lock_path: Path, output: Path) -> Iterator[None]:
    """The lock is the kernel's, so it ends with its process. A file that a kill leaves behind blocks nothing."""
    from filelock import FileLock, Timeout  # It imports asyncio, which readers need not wait for.

    lock = FileLock(lock_path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BusyError(f"another job is writing {output}; wait until it ends, or choose another --out") from None
    try:
        yield
    finally:
        lock_path.unlink(missing_ok=True)
        lock.release()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only job in `folder`, or raise. A folder that was made for this and stays empty is removed."""
    if folder.is_file():
        refuse_existing(folder)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with _holding(folder / LOCK_FILE, folder):
            yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def remove_partials(folder: Path) -> None:
    """Clear away what a killed job left half written. The caller holds the folder's lock."""
    for leftover in list(folder.rglob(f"{PARTIAL_PREFIX}*")):
        _remove(leftover)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """For a job that cannot resume: yield an empty folder, which becomes the new `path` if the block ends well.

    A second job for the same `path` is refused, and what killed jobs left beside it is removed.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    for lock_path in target.parent.glob(f"{PARTIAL_PREFIX}*{LOCK_FILE}"):
        with suppress(BusyError, OSError), _holding(lock_path, path):
            _remove(lock_path.with_suffix(""))
    partial = target.with_name(f"{PARTIAL_PREFIX}{zlib.crc32(os.fsencode(target.name)):08x}")
    with _holding(partial.with_suffix(LOCK_FILE), path):
        refuse_existing(path)
        try:
            _remove(partial)
            partial.mkdir()
            yield partial
            os.replace(partial, target)
        finally:
            _remove(partial)


@contextmanager
def all_or_none(*paths: Path) -> Iterator[None]:
    """For the parts of one result, which must all be new. Half a result would only block the next attempt."""
    refuse_existing(*paths)
    try:
        yield
    except BaseException:
        for path in paths:
            _remove(path)
        raise


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes, *, sync: bool = True) -> None:
    """Write atomically. Without `sync` the file survives a kill but not a power cut, and is much faster."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(content)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def write_json(path: Path, document: object, *, indent: int | None = None) -> None:
    write_bytes(path, (json.dumps(document, indent=indent, allow_nan=False) + "\n").encode())


def write_from(path: Path, offset: int, chunks: Iterable[bytes]) -> int:
    """Replace all from `offset` on, and return the new size. Whoever stores that size can undo a later, torn write."""
    with path.open("ab") as file:
        if file.tell() < offset:
            raise InputError(f"{path} is shorter than the job left it; restore it, or choose another --out")
        file.truncate(offset)
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
        return os.fstat(file.fileno()).st_size


def holds_work(path: Path) -> bool:
    """An empty folder holds none, and nor does one with only a lock and half-written files."""
    if not path.is_dir():
        return path.is_file()
    return any(not child.name.startswith((LOCK_FILE, PARTIAL_PREFIX)) for child in path.iterdir())


def refuse_existing(*paths: Path, remedy: str = "choose another --out") -> None:
    for path in paths:
        if holds_work(path):
            raise InputError(f"{path} already exists; {remedy}")


def read_limited(path: Path, limit_bytes: int, error: type[HandGraspError] = InputError) -> bytes:
    try:
        if path.stat().st_size > limit_bytes:
            raise error(f"{path} is larger than the limit of {limit_bytes >> 20} MiB for such a file")
        return path.read_bytes()
    except OSError as cause:
        raise error(f"cannot read {path}: {cause.strerror}") from cause


def read_json(path: Path, error: type[HandGraspError] = InputError) -> Any:
    content = read_limited(path, MAX_JSON_BYTES, error)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as cause:
        raise error(f"{path} is not valid JSON: {cause}") from cause


def read_text(path: Path) -> str:
    try:
        return read_limited(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as cause:
        raise InputError(f'{path} is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")') from cause


def read_yaml(path: Path, loader: type[yaml.SafeLoader] = yaml.SafeLoader) -> dict[str, Any]:
    """A YAML or JSON file of names and values."""
    content = read_limited(path, MAX_YAML_BYTES)
    try:
        # Aliases that nest can stand for billions of values, and the parser slows with the square of the depth.
        aliases = depth = 0
        for event in yaml.parse(content, loader):
            aliases += isinstance(event, yaml.AliasEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if max(aliases, depth) > _MAX_YAML_NESTING:
                raise ValueError(f"it has more than {_MAX_YAML_NESTING} aliases or levels")
        document = yaml.load(content, loader)
    except (yaml.YAMLError, RecursionError, ValueError) as cause:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(cause).split())}") from cause
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold names and values, one `name: value` to a line")
    return document


def read_array(path: Path) -> np.ndarray:
    """A `.npy` file, mapped and not read, so that a damaged header cannot claim memory."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as cause:
        raise InputError(f"cannot read the array {path}: {getattr(cause, 'strerror', None) or cause}") from cause
    if not isinstance(array, np.ndarray):
        raise InputError(f"{path} must be a single array (.npy), not an archive")
    return array


def read_arrays(path: Path, only: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """A `.npz` file. Arrays of Python objects are refused, not run."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARRAYS_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_ARRAYS_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays if only is None or name in only}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as cause:
        raise InputError(f"cannot read {path}: {getattr(cause, 'strerror', None) or cause}") from cause


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def validated(
    kind: type[Document], values: object, source: object, error: type[HandGraspError] = InputError
) -> Document:
    """Build `kind` from `values`, or raise `error` with the source and the first wrong field."""
    try:
        return kind.model_validate(values)
    except ValidationError as cause:
        first = cause.errors()[0]
        field = ".".join(map(str, first["loc"]))
        reason = first["msg"].removeprefix("Value error, ")
        raise error(": ".join(part for part in (str(source), field, reason) if part)) from cause
