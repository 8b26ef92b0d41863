"""Writing a data set from a long job that can be interrupted and resumed.

A job is a sequence of units. Each annotation file records how many units it and the earlier files cover, so progress
and data are always saved together.
"""

import io
import itertools
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.coco import Json, coco_annotation, coco_header, coco_image, info_of
from hand_grasp_gen.datasets.records import Picture
from hand_grasp_gen.datasets.resumable import Progress, ResumableWriter
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.files import read_json, write_bytes
from hand_grasp_gen.images.photos import depth_in_metres, is_plain_photo, write_depth, write_image
from hand_grasp_gen.images.tags import without_tags

MAX_IMAGES_PER_FILE = 10_000
_MAX_HANDS_PER_FILE = 4_000  # One file is held in memory.
_MAX_EXAMPLES = 48


@dataclass
class Outcome:
    """What one unit gave. The pictures' paths are relative to the data set's folder."""

    pictures: list[Picture] = field(default_factory=list)
    skips: Skips = field(default_factory=Skips)

    @classmethod
    def skipped(cls, reason: str, example: object) -> "Outcome":
        outcome = cls()
        outcome.skips.add(reason, example)
        return outcome


@dataclass
class DatasetProgress(Progress):
    images: int = 0
    hands: int = 0


def store_exact_depth(folder: Path, stem: str, depth_m: np.ndarray) -> str:
    """A 16-bit PNG if that gives the depth back bit for bit, and else a `.npy`, so that a later fit sees the same."""
    known_m = np.where((depth_m > 0) & (depth_m < 65.5), depth_m, 0)
    if np.array_equal(depth_in_metres((1000 * known_m).round().astype(np.uint16)), known_m):
        write_depth(folder / f"{stem}.png", depth_m)
        return f"{stem}.png"
    np.save(content := io.BytesIO(), depth_m.astype(np.float32))
    write_bytes(folder / f"{stem}.npy", content.getvalue(), sync=False)
    return f"{stem}.npy"


def store_images(
    folder: Path,
    name: str,
    rgb: np.ndarray,
    mask: np.ndarray | None = None,
    depth_m: np.ndarray | None = None,
    original: Path | None = None,
) -> Json:
    """Write a picture's files into a data set's folder, and return the fields of `Picture` that describe them.

    The `original` file of `rgb` is copied without its tags, which loses no detail, if every program reads it alike.
    """
    suffix = ".jpg" if original is None or original.suffix.lower() in (".jpg", ".jpeg") else ".png"
    fields: Json = {"file_name": f"images/{name}{suffix}", "width": rgb.shape[1], "height": rgb.shape[0]}
    if original is not None and is_plain_photo(original):
        write_bytes(folder / fields["file_name"], without_tags(original.read_bytes()), sync=False)
    else:
        write_image(folder / fields["file_name"], rgb, sync=False)
    if mask is not None:
        write_image(folder / fields.setdefault("mask", f"masks/{name}.png"), mask, sync=False)
    if depth_m is not None:
        write_depth(folder / fields.setdefault("depth", f"depth/{name}.png"), depth_m)
    return fields


class DatasetWriter(ResumableWriter[Outcome]):
    def __init__(self, folder: Path, job: Json, resume: bool = False) -> None:
        self.progress: DatasetProgress = DatasetProgress()
        self.examples: list[Picture] = []
        """Pictures from all over this run: every one at first, then every second, every fourth, and so on."""
        self._example_stride = 1
        self._images: list[str] = []
        self._annotations: list[str] = []
        super().__init__(folder, job, resume)
        self._file_number = self._file_count()

    def _path(self, number: int) -> Path:
        return self.folder / (f"annotations_{number:05d}.json" if number else "annotations.json")

    def _file_count(self) -> int:
        return next(number for number in itertools.count() if not self._path(number).exists())

    def _stored_state(self) -> Json | None:
        count = self._file_count()
        return info_of(read_json(self._path(count - 1))) if count else None

    def add(self, outcome: Outcome) -> None:
        is_full = len(self._images) + len(outcome.pictures) > MAX_IMAGES_PER_FILE
        if is_full or len(self._annotations) > _MAX_HANDS_PER_FILE:
            self._save()
            self._images, self._annotations, self._file_number = [], [], self._file_number + 1
        super().add(outcome)

    def _take(self, outcome: Outcome) -> None:
        progress = self.progress
        for picture in outcome.pictures:
            self._keep_as_example(picture)
            progress.images += 1
            self._images.append(json.dumps(coco_image(picture, progress.images)))
            for hand in picture.hands:
                progress.hands += 1
                self._annotations.append(json.dumps(coco_annotation(hand, progress.hands, progress.images)))

    def _keep_as_example(self, picture: Picture) -> None:
        if not self.examples or self.progress.images % self._example_stride == 0:
            self.examples.append(picture.rebased(self.folder).model_copy(update={"hands": picture.hands[:1]}))
        if len(self.examples) > _MAX_EXAMPLES:
            self.examples, self._example_stride = self.examples[::2], 2 * self._example_stride

    def _store(self, state: Json) -> None:
        header = json.dumps(coco_header(**state))
        images, annotations = (",\n".join(entries) for entries in (self._images, self._annotations))
        text = f'{header[:-1]},\n"images": [{images}],\n"annotations": [{annotations}]}}\n'
        write_bytes(self._path(self._file_number), text.encode())

    def _is_empty(self) -> bool:
        return not self.progress.images

    def _discard(self) -> None:
        for number in range(self._file_count()):
            self._path(number).unlink()
