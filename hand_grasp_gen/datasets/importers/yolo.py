"""Ultralytics YOLO pose. The file's `download` and `flip_idx` are never acted on."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.datasets.hand_labels import HandClass
from hand_grasp_gen.datasets.importers.labelled_photos import WriterOpener, import_photos
from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.splits import SPLIT_SPELLINGS
from hand_grasp_gen.datasets.writer import DatasetWriter
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import MAX_TEXT_BYTES, read_limited, read_text, read_yaml
from hand_grasp_gen.geometry.plausibility import marked_missing
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, Side
from hand_grasp_gen.images.frames import photos_in
from hand_grasp_gen.images.photos import photo_size

HAND_FREE_KEY = "hand_free_images"
_BOX_COLUMNS = 5
_MAX_FRACTION = 2.0


def _description_file(source: Path) -> Path:
    found = [source] if source.is_file() else sorted([*source.glob("[!.]*.yaml"), *source.glob("[!.]*.yml")])
    if len(found) != 1:
        raise InputError(f"{source} must be a YOLO data set's YAML file, or a folder with exactly one")
    return found[0]


def _located(name: str, roots: list[Path]) -> Path | None:
    """Roboflow writes `../train/images` and CVAT `data/images/train/NAME` for what lies beside the file."""
    name = name.strip().replace("\\", "/")
    places = (root / name.removeprefix(prefix) for root in roots for prefix in ("", "../", "data/"))
    return next((place for place in places if place.exists()), None)


def _images_of(entry: Any, roots: list[Path]) -> Iterator[Path]:
    """`entry` is a folder, a text file of paths, or a list of either."""
    for name in entry if isinstance(entry, list) else [entry]:
        if (path := _located(str(name), roots)) is None:
            raise InputError(f"the YOLO file names {name}, which is not in {roots[-1]}")
        if path.is_dir():
            yield from (path / photo for photo in photos_in(path))
            continue
        # A list of names is in the file system's own bytes, whatever they spell.
        names = os.fsdecode(read_limited(path, MAX_TEXT_BYTES)).removeprefix("\ufeff").splitlines()
        if any("\0" in line for line in names):
            raise InputError(f"{path} is not UTF-8 text; save it as UTF-8")
        for line in filter(str.strip, names):
            yield _located(line, [path.parent, *roots]) or path.parent / line.strip()


def _label_file(image: Path) -> Path:
    before, found, after = image.as_posix().rpartition("/images/")
    return Path(f"{before}/labels/{after}" if found else after).with_suffix(".txt")


def _by_number(values: object) -> dict[str, Any]:
    pairs = values.items() if isinstance(values, dict) else enumerate(values if isinstance(values, list) else [])
    return {str(number): value for number, value in pairs}


@dataclass(frozen=True)
class _LabelReader:
    classes: dict[str, HandClass]
    undeclared: HandClass
    default_side: Side
    skips: Skips

    def picture(self, image: Path, split: str) -> Picture | None:
        label_file = _label_file(image)
        try:
            lines = list(filter(str.strip, read_text(label_file).splitlines())) if label_file.exists() else []
            width, height = photo_size(image)
            hands = [self._hand(line, (width, height), split, label_file) for line in lines]
        except InputError as error:
            self.skips.add("unreadable file", error)
        except (ValueError, OverflowError) as error:
            self.skips.add("bad label", f"{label_file}: {error}")
        else:
            return Picture(file_name=str(image), width=width, height=height, hands=list(filter(None, hands)))
        return None

    def _hand(self, line: str, size_px: tuple[int, int], split: str, source: Path) -> Hand | None:
        numbers = np.array(line.split(), float)
        hand_class = self.classes.get(str(int(numbers[0])), self.undeclared)
        if not hand_class.is_hand or (hand_class.has_other_name and len(numbers) == _BOX_COLUMNS):
            self.skips.add(f"the keypoints of the class {hand_class.name} are not the 21 of a hand", source)
            return None
        if len(numbers) - _BOX_COLUMNS not in (2 * JOINT_COUNT, 3 * JOINT_COUNT):
            raise ValueError(f"it has {len(numbers)} numbers, and a hand has 47 or 68")
        rows = numbers[_BOX_COLUMNS:].reshape(JOINT_COUNT, -1)
        visibility: np.ndarray = rows[:, 2] if rows.shape[1] == 3 else np.where((rows >= 0).all(1), 2.0, 0.0)
        keypoints = np.column_stack([(rows[:, :2] * size_px).round(4), visibility])
        keypoints[marked_missing(rows[:, :2]) | ~(visibility > 0)] = 0
        if not (abs(keypoints[:, :2]) <= np.multiply(_MAX_FRACTION, size_px)).all():
            raise ValueError("its keypoints are not fractions of the image's size")
        hand = Hand(keypoints=keypoints.ravel().tolist(), side=hand_class.side or self.default_side, split=split)
        return hand_class.standardised(hand)


def import_yolo(
    source: Path, side: Side, joint_order: str | None, hand_free: bool, open_writer: WriterOpener, workers: int
) -> DatasetWriter:
    file, skips = _description_file(source), Skips()
    description = {str(key).lower(): value for key, value in read_yaml(file).items()}
    if description.get("kpt_shape", [JOINT_COUNT, 3]) not in ([JOINT_COUNT, 2], [JOINT_COUNT, 3]):
        raise InputError(f"{file} has kpt_shape {description['kpt_shape']}, but a hand is [21, 3] or [21, 2]")
    joint_names = _by_number(description.get("kpt_names"))
    classes = {
        number: HandClass.declared(name, joint_names.get(number), joint_order)
        for number, name in _by_number(description.get("names")).items()
    }
    reader = _LabelReader(classes, HandClass.declared("", None, joint_order), side, skips)
    roots = [file.parent / str(description.get("path") or "."), file.parent]
    split_of_image: dict[Path, str] = {}
    for key, split in SPLIT_SPELLINGS.items():
        for image in _images_of(description[key], roots) if description.get(key) else []:
            split_of_image.setdefault(Path(os.path.abspath(image)), split)  # Small sets name one folder for both.
    if not split_of_image:
        raise InputError(f"{file} names no picture under train, val or test")
    pictures = (
        (f"{file}, {split}", picture)
        for image, split in split_of_image.items()
        if (picture := reader.picture(image, split))
    )
    return import_photos(
        pictures, skips, not (hand_free or description.get(HAND_FREE_KEY) is True), open_writer, workers
    )
