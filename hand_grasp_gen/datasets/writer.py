"""Writing a data set from a long job that can be interrupted and resumed.

A job is a sequence of units. Each annotation file records how many units it and the earlier files cover, so progress
and data are always saved together.
"""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import TracebackType

import numpy as np

from hand_grasp_gen.datasets.coco import Json, coco_annotation, coco_header, coco_image, info_of
from hand_grasp_gen.datasets.dataset import UNFINISHED_FILE
from hand_grasp_gen.datasets.records import Picture
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json, refuse_existing, write_bytes, write_json
from hand_grasp_gen.images.photos import is_plain_photo, write_depth, write_image
from hand_grasp_gen.images.tags import without_tags

MAX_IMAGES_PER_FILE = 10_000
_MAX_HANDS_PER_FILE = 4_000  # One file is held in memory.
_SAVE_INTERVAL_S = 30.0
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
class Progress:
    units: int = 0
    images: int = 0
    hands: int = 0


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


class DatasetWriter:
    """Use it in a `with` block: add one outcome for each unit from `progress.units` on."""

    def __init__(self, folder: Path, job: Json, resume: bool = False) -> None:
        """`job` holds the settings that decide the result; a resumed job must have the same."""
        self.folder, self._job = folder, json.loads(json.dumps(job, default=str))
        self.progress, self.skips, self._file_number = Progress(), Skips(), 0
        self.examples: list[Picture] = []
        """Pictures from all over this run: every one at first, then every second, every fourth, and so on."""
        self._example_stride = 1
        self._images: list[str] = []
        self._annotations: list[str] = []
        self._saved_at_s, self._is_saved = time.monotonic(), True
        if resume and folder.is_dir() and any(folder.iterdir()):
            self._restore()
        else:
            unfinished = (folder / UNFINISHED_FILE).exists()
            refuse_existing(folder, remedy="choose another --out" + ", or finish it with --resume" * unfinished)

    def _path(self) -> Path:
        return self.folder / (f"annotations_{self._file_number:05d}.json" if self._file_number else "annotations.json")

    def _restore(self) -> None:
        while self._path().exists():
            last, self._file_number = self._path(), self._file_number + 1
        marker = self.folder / UNFINISHED_FILE
        info: Json = info_of(read_json(last)) if self._file_number else {"job": marker.exists() and read_json(marker)}
        if not isinstance(info.get("job"), dict):
            raise InputError(f"{self.folder} holds no job to resume; choose another --out")
        for name, value in self._job.items():
            if info["job"].get(name) != value:
                raise InputError(f"cannot resume {self.folder}: its {name} was {info['job'].get(name)}, not {value}")
        self.progress, self.skips = Progress(**info.get("progress", {})), Skips(**info.get("skipped", {}))

    def __enter__(self) -> "DatasetWriter":
        write_json(self.folder / UNFINISHED_FILE, self._job)
        return self

    def add(self, outcome: Outcome) -> None:
        if (
            len(self._images) + len(outcome.pictures) > MAX_IMAGES_PER_FILE
            or len(self._annotations) > _MAX_HANDS_PER_FILE
        ):
            self._save()
            self._images, self._annotations, self._file_number = [], [], self._file_number + 1
        self._is_saved = True  # Until the unit is in whole, an interrupt must not save half of it.
        progress = self.progress
        for picture in outcome.pictures:
            self._keep_as_example(picture)
            progress.images += 1
            self._images.append(json.dumps(coco_image(picture, progress.images)))
            for hand in picture.hands:
                progress.hands += 1
                self._annotations.append(json.dumps(coco_annotation(hand, progress.hands, progress.images)))
        self.skips.merge(outcome.skips)
        progress.units += 1
        self._is_saved = False
        if time.monotonic() - self._saved_at_s > _SAVE_INTERVAL_S:
            self._save()

    def _keep_as_example(self, picture: Picture) -> None:
        if not self.examples or self.progress.images % self._example_stride == 0:
            self.examples.append(picture.rebased(self.folder).model_copy(update={"hands": picture.hands[:1]}))
        if len(self.examples) > _MAX_EXAMPLES:
            self.examples, self._example_stride = self.examples[::2], 2 * self._example_stride

    def _save(self) -> None:
        header = json.dumps(coco_header(job=self._job, progress=asdict(self.progress), skipped=asdict(self.skips)))
        images, annotations = (",\n".join(entries) for entries in (self._images, self._annotations))
        write_bytes(self._path(), f'{header[:-1]},\n"images": [{images}],\n"annotations": [{annotations}]}}\n'.encode())
        self._saved_at_s, self._is_saved = time.monotonic(), True

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if not self.progress.images and (error is None or isinstance(error, InputError)):
            for leftover in (self._path(), self.folder / UNFINISHED_FILE):
                leftover.unlink(missing_ok=True)
            if error is None:
                raise InputError(self.skips.explain("nothing usable was found"))
            return
        if not self._is_saved:
            self._save()
        if error is None:
            (self.folder / UNFINISHED_FILE).unlink()
