"""A list of pictures that lives in a temporary file, at 8 bytes of memory for each."""

import os
import pickle
import tempfile
import weakref
from array import array

from hand_grasp_gen.datasets.records import Picture


class PictureStore:
    """Worker processes can read it, whether they are forked or given a pickle of it."""

    def __init__(self) -> None:
        descriptor, self._path = tempfile.mkstemp(prefix="hand_grasp_gen-")
        self._descriptor, self._offsets = descriptor, array("q", [0])
        weakref.finalize(self, _remove_if_owner, descriptor, self._path, os.getpid())

    def append(self, picture: Picture) -> None:
        with open(self._descriptor, "ab", closefd=False) as file:
            # Only this process writes the file. Pydantic's JSON has no form for a file name that is not UTF-8.
            self._offsets.append(self._offsets[-1] + file.write(pickle.dumps(picture)))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, row: int) -> Picture:
        with open(self._path, "rb") as file:
            file.seek(self._offsets[row])
            return pickle.loads(file.read(self._offsets[row + 1] - self._offsets[row]))


def _remove_if_owner(descriptor: int, path: str, owner: int) -> None:
    if os.getpid() == owner:
        os.close(descriptor)
        os.unlink(path)
