"""The messages of a bag, also of one whose recorder was killed. No ROS is needed."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.typesys import Stores, get_typestore

from hand_grasp_gen.errors import HandGraspError, InputError
from hand_grasp_gen.labelling.sources import storage_files
from hand_grasp_gen.messages.typestore import typestore

_MCAP_MAGIC = b"\x89MCAP0\r\n"
_MCAP_RECORD_HEAD_BYTES = 9


class _UnclosedMcap(McapReader):
    """An MCAP without its index and footer, read up to its last whole record."""

    def open(self) -> None:
        self.bio = self.path.open("rb")
        self.data_start = self.data_end = self.bio.seek(len(_MCAP_MAGIC))
        size = self.path.stat().st_size
        while len(head := self.bio.read(_MCAP_RECORD_HEAD_BYTES)) == _MCAP_RECORD_HEAD_BYTES and head[0]:
            if (end := self.bio.tell() + int.from_bytes(head[1:], "little")) > size:
                break
            self.data_end = self.bio.seek(end)
        self.meta_scan()
        counts = self.statistics.channel_message_counts
        self.connections: list[Any] = [each._replace(msgcount=counts.get(each.id, 0)) for each in self.connections]


def is_unclosed(path: Path) -> bool:
    if path.suffix != ".mcap":
        return False
    with path.open("rb") as file:
        if file.read(len(_MCAP_MAGIC)) != _MCAP_MAGIC:
            return False
        file.seek(-len(_MCAP_MAGIC), os.SEEK_END)
        return file.read() != _MCAP_MAGIC


def _parts(path: Path) -> list[Path]:
    """A recorder writes metadata.yaml last. Without it, the storage files are read one after the other."""
    metadata = path / "metadata.yaml"
    if not path.is_dir() or (metadata.is_file() and metadata.stat().st_size):
        return [path]
    return [file for file in storage_files(path) if file.stat().st_size]


def check_completeness(path: Path) -> None:
    for file in storage_files(path) if path.is_dir() else [path]:
        journal = file.with_name(f"{file.name}-wal")
        if is_unclosed(file):
            logging.getLogger(__name__).warning("%s was not closed, and is read as far as it was written", file)
        elif journal.is_file() and journal.stat().st_size:
            raise InputError(
                f"{journal} holds messages that are not yet in the bag; "
                f'merge them with: sqlite3 {file} "PRAGMA wal_checkpoint"'
            )


@cache
def _ros1_typestore() -> Any:
    return get_typestore(Stores.ROS1_NOETIC)


class Bag:
    """Messages are read with known types, so the definitions of topics that we never use cannot fail."""

    def __init__(self, readers: list[Any], deserialise: Callable[[bytes, str], Any]) -> None:
        self._readers, self._deserialise = readers, deserialise
        self.types: dict[str, str] = {
            each.topic: each.msgtype for reader in readers for each in reader.connections if each.msgcount
        }
        """Of each topic that has messages."""

    def messages(self, topic: str | None) -> Iterator[tuple[int, Callable[[], Any]]]:
        """Each message's time in the bag, and a function that deserialises it."""
        for reader in self._readers:
            connections = [each for each in reader.connections if each.topic == topic]
            for connection, time_ns, data in reader.messages(connections) if connections else []:
                yield time_ns, partial(self._message, data, connection)

    def _message(self, data: bytes, connection: Any) -> Any:
        try:
            return self._deserialise(data, connection.msgtype)
        except Exception as cause:  # Each storage format fails in its own way.
            raise InputError(f"a message on {connection.topic} is damaged: {cause}") from cause

    def sound_messages(self, topic: str | None) -> Iterator[tuple[int, Any]]:
        """Each message's time in the bag, and the message. Damaged ones are passed over."""
        for time_ns, read in self.messages(topic):
            try:
                yield time_ns, read()
            except InputError as error:
                logging.getLogger(__name__).warning("%s", error)


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    is_ros1 = path.suffix.lower() == ".bag" and path.is_file()
    try:
        with ExitStack() as stack:
            readers = []
            for part in _parts(path):
                reader = (rosbag1.Reader if is_ros1 else _UnclosedMcap if is_unclosed(part) else rosbag2.Reader)(part)
                reader.open()
                readers.append(stack.enter_context(closing(reader)))
            yield Bag(readers, _ros1_typestore().deserialize_ros1 if is_ros1 else typestore().deserialize_cdr)
    except HandGraspError:
        raise
    except Exception as cause:  # As above.
        raise InputError(f"cannot read the bag {path}: {cause}") from cause
