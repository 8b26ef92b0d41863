"""Reading a data set: a folder of COCO keypoints files. Only one file is in memory at a time."""

import logging
import os
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.coco import is_coco, pictures_of
from hand_grasp_gen.datasets.grasps3d import holds_grasps3d, refuse_exported_arrays
from hand_grasp_gen.datasets.picture_store import PictureStore
from hand_grasp_gen.datasets.records import CHECKED_HANDS, Hand, Picture, check_hands
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.splits import Twins, validating
from hand_grasp_gen.errors import InputError, unknown_name
from hand_grasp_gen.files import read_json

UNFINISHED_FILE = ".unfinished"
_TWIN_TOLERANCE = 0.025  # Copies that were rounded to whole pixels differ by about 0.015.
_ROBOFLOW_COPY = ".rf."

Sample = tuple[Picture, Hand]


def annotation_files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return [path] if path.is_file() else sorted(file for file in path.glob("*.json") if not file.name.startswith("."))


def read_pictures(path: Path, skips: Skips | None = None) -> Iterator[Picture]:
    """Every picture of a data set, or of one COCO file."""
    if (path / UNFINISHED_FILE).exists():
        raise InputError(f"the data set {path} is unfinished; run the command that makes it again, with --resume")
    found = False
    for file in annotation_files(path):
        document = read_json(file)
        if is_coco(document) or file == path:
            found = True
            yield from (picture.rebased(file.parent) for picture in pictures_of(document, file, skips=skips))
        del document
    if not found:
        refuse_exported_arrays(path)
    if not found and holds_grasps3d(path):
        raise InputError(f"{path} holds 3D grasps and no pictures; `render` makes a data set of them")
    if not found:
        raise InputError(f"{path} is not a data set: it holds no COCO keypoints file, such as annotations.json")


def usable_samples(path: Path, skips: Skips, allow_regions_alone: bool = False) -> Iterator[Sample]:
    """Each sound hand beside its picture. The picture's own list of hands is left empty."""
    for picture in read_pictures(path, skips):
        bare = picture.model_copy(update={"hands": []})
        for hand in picture.hands:
            flaw = hand.flaw()
            if flaw is None or (allow_regions_alone and hand.keypoints is None and hand.region):
                yield bare, hand
            else:
                skips.add(flaw, picture.file_name)


def twin_ranks(samples: Iterable[Sample]) -> np.ndarray:
    """The group of each sample: its sequence, its picture, that picture's augmented copies, and copies of its pose."""
    twins = Twins(_TWIN_TOLERANCE)
    for picture, hand in samples:
        name = os.path.basename(picture.file_name)
        original, is_copy, _ = name.partition(_ROBOFLOW_COPY)
        keys = [("picture", original if is_copy else os.path.abspath(picture.file_name))]
        keys += [("sequence", hand.sequence)] if hand.sequence else []
        twins.add(hand.sequence or original, keys, hand.filled_keypoints_px if hand.keypoints else None)
    return twins.ranks()


class Dataset:
    """A data set's usable samples, and the rows of each split."""

    def __init__(self, path: Path, allow_regions_alone: bool = False) -> None:
        self.path, self._store, self.skips = path, PictureStore(), Skips()
        self._rows: dict[str | None, array[int]] = {}
        for row, (picture, hand) in enumerate(usable_samples(path, self.skips, allow_regions_alone)):
            self._store.append(picture.model_copy(update={"hands": [hand]}))
            self._rows.setdefault(hand.split, array("q")).append(row)
        if not len(self._store):
            raise InputError(self.skips.explain(f"the data set {path} has no usable hand"))
        spread = (self.sample(row)[1] for row in range(0, len(self._store), 1 + len(self._store) // CHECKED_HANDS))
        check_hands([hand for hand in spread if hand.keypoints], path)
        for line in self.skips.lines():
            logging.getLogger(__name__).warning(line)

    def sample(self, row: int) -> Sample:
        picture = self._store[row]
        return picture, picture.hands[0]

    @property
    def splits(self) -> list[str]:
        return sorted(split for split in self._rows if split)

    def rows(self, split: str) -> np.ndarray:
        """The rows of a split, or of `all`."""
        if split == "all":
            return np.arange(len(self._store))
        if split not in self._rows:
            raise InputError(unknown_name("split", split, [*self.splits, "all"]))
        return np.array(self._rows[split])

    def training_and_validation_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Without a `val` split, some sequences of the training rows are held out. `test` is in neither."""
        training = np.sort([*self._rows.get("train", []), *self._rows.get(None, [])]).astype(int)
        if not len(training):
            raise InputError(f"the data set {self.path} has no hands to train on, only {', '.join(self.splits)}")
        if "val" in self._rows:
            return training, self.rows("val")
        validates = validating(twin_ranks(map(self.sample, training)))
        if not validates.any():
            raise InputError(f"the data set {self.path} needs a second sequence, or a val split, to validate on")
        return training[~validates], training[validates]
