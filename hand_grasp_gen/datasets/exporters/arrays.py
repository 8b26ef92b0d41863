"""Grasps as NumPy arrays: one row for each, in one `.npz` file that needs no pickle."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.datasets.exporters.space import UNKNOWN_OBJECT, Sites
from hand_grasp_gen.datasets.records import Hand, Picture
from hand_grasp_gen.datasets.writer import store_images
from hand_grasp_gen.files import write_arrays

ARRAYS_FORMAT_VERSION = 1


def array_row(picture: Picture, hand: Hand) -> dict[str, Any]:
    """What is unknown is NaN, -1 or empty."""
    return {
        "keypoints": np.where(hand.labelled[:, None], hand.keypoints_px, np.nan).astype(np.float32),
        **hand.metric_row(),
        "relative_depths": picture.depths_in_radii(hand, hand.as_region().radius).astype(np.float32),
        "region": astuple(hand.as_region()),
        "intrinsics": picture.intrinsics or (np.nan,) * 4,
        "score": np.nan if hand.score is None else hand.score,
        "seed": -1 if hand.seed is None else hand.seed,
        "stamp_ns": -1 if picture.stamp_ns is None else picture.stamp_ns,
        "image": str(Path(picture.file_name).resolve()),
        "source": picture.source or "",
        "notes": "\n".join(picture.notes or ()),
        **{name: getattr(hand, name) or "" for name in ("side", "model", "split", "sequence", "object")},
        "target": "" if hand.target is None else str(hand.target),
    }


def image_column(picture: Picture, folder: Path, number: int, copy: bool) -> dict[str, str]:
    """The picture's path from the folder of the arrays, into which it may be copied."""
    path = Path(picture.file_name)
    if copy:
        return {"image_relative": store_images(folder, f"{number:07d}", picture.read_rgb(), original=path)["file_name"]}
    return {"image_relative": os.path.relpath(path.resolve(), folder)}


def write_rows(path: Path, rows: Iterable[dict[str, Any]], **shared: Any) -> bool:
    """Whether there were any."""
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    write_arrays(path, {"format_version": ARRAYS_FORMAT_VERSION, **columns, **shared})
    return bool(columns)


def export_npz(pictures: Iterable[Picture], folder: Path, copy_images: bool = False) -> None:
    def rows() -> Iterator[dict[str, Any]]:
        for number, picture in enumerate(pictures, 1):
            image, sites = image_column(picture, folder, number, copy_images), Sites(picture)
            for hand in picture.hands:
                yield array_row(picture, hand) | image | (sites.of(hand)[1] if hand.question else UNKNOWN_OBJECT)

    write_rows(folder / "grasps.npz", rows())
