"""Ultralytics YOLO pose. The file's `download` and `flip_idx` are never acted on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.datasets.importers.labelled_photos import import_photos
from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.writer import DatasetWriter
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_text, read_yaml
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, Side, side_in_name
from hand_grasp_gen.images.frames import photos_in
from hand_grasp_gen.images.photos import photo_size

HAND_FREE_KEY = "hand_free_images"
_BOX_COLUMNS = 5
_MAX_FRACTION = 2.0


def _description_file(source: Path) -> Path:
    found = [source] if source.is_file() else sorted([*source.glob("*.yaml"), *source.glob("*.yml")])
    if len(found) != 1:
        raise InputError(f"{source} must be a YOLO data set's YAML file, or a folder with exactly one")
    return found[0]


def _images_of(entry: Any, roots: list[Path]) -> Iterator[Path]:
    """`entry` is a folder, a text file of paths, or a list of either."""
    for name in entry if isinstance(entry, list) else [entry]:
        name = str(name).replace("\\", "/")
        # Roboflow writes `../train/images` for a folder beside the file, and Ultralytics forgives it.
        places = (root / spelling for root in roots for spelling in (name, name.removeprefix("../")))
        if (path := next((place for place in places if place.exists()), None)) is None:
            raise InputError(f"the YOLO file names {name}, which is not in {roots[-1]}")
        if path.is_dir():
            yield from (path / photo for photo in photos_in(path))
        else:
            yield from (path.parent / line.strip() for line in read_text(path).splitlines() if line.strip())


def _label_file(image: Path) -> Path:
    before, found, after = image.absolute().as_posix().rpartition("/images/")
    return Path(f"{before}/labels/{after}" if found else after).with_suffix(".txt")


def _hand(line: str, size_px: tuple[int, int], sides: dict[int, Side], default_side: Side, split: str) -> Hand:
    numbers = np.array(line.split(), float)
    if len(numbers) - _BOX_COLUMNS not in (2 * JOINT_COUNT, 3 * JOINT_COUNT):
        raise ValueError(f"it has {len(numbers)} numbers, and a hand has 47 or 68")
    rows = numbers[_BOX_COLUMNS:].reshape(JOINT_COUNT, -1)
    if not abs(rows[:, :2]).max() <= _MAX_FRACTION:
        raise ValueError("its keypoints are not fractions of the image's size")
    visibility: np.ndarray = rows[:, 2] if rows.shape[1] == 3 else np.where((rows >= 0).all(1), 2.0, 0.0)
    keypoints = np.column_stack([(rows[:, :2] * size_px).round(4) * (visibility[:, None] > 0), visibility])
    return Hand(keypoints=keypoints.ravel().tolist(), side=sides.get(int(numbers[0]), default_side), split=split)


def import_yolo(source: Path, side: Side, hand_free: bool, writer: DatasetWriter, workers: int) -> None:
    file, skips = _description_file(source), Skips()
    description = {str(key).lower(): value for key, value in read_yaml(file).items()}
    if description.get("kpt_shape", [JOINT_COUNT, 3]) not in ([JOINT_COUNT, 2], [JOINT_COUNT, 3]):
        raise InputError(f"{file} has kpt_shape {description['kpt_shape']}, but a hand is [21, 3] or [21, 2]")
    names = description.get("names")
    classes = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
    sides = {
        int(number): found for number, name in classes if str(number).isdecimal() and (found := side_in_name(name))
    }
    roots = [file.parent / str(description.get("path") or "."), file.parent]
    split_of_image: dict[Path, str] = {}
    for split in ("train", "val", "test"):
        for image in _images_of(description[split], roots) if description.get(split) else []:
            split_of_image.setdefault(image, split)  # Small sets often name one folder for both.

    def pictures() -> Iterator[Picture]:
        for image, split in split_of_image.items():
            label_file = _label_file(image)
            try:
                lines = read_text(label_file).splitlines() if label_file.exists() else []
                width, height = photo_size(image)
                hands = [_hand(line, (width, height), sides, side, split) for line in lines if line.strip()]
            except InputError as error:
                skips.add("unreadable file", error)
            except (ValueError, OverflowError) as error:
                skips.add("bad label", f"{label_file}: {error}")
            else:
                yield Picture(file_name=str(image), width=width, height=height, hands=hands)

    import_photos(pictures(), skips, not (hand_free or description.get(HAND_FREE_KEY) is True), writer, workers)
