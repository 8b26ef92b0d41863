"""Telling depth pictures and masks from the photos that they lie among."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np

from hand_grasp_gen.errors import ImageError
from hand_grasp_gen.images.photos import is_deep_grey, opened_picture

_LABEL_WORD = re.compile(r"(depth|mask|seg|segmentation|disparity|confidence)(map)?s?")
_FILLER_WORD = re.compile(r"(map|image|img|frame)s?|vis|visib|raw|gt|class|object|aligned|registered|to|colou?r|rgb")
_MAX_MASK_VALUES, _MAX_TWINS = 32, 8
_MIN_HOLE_SHARE, _MIN_DEPTH_UNITS = 0.001, 100


def _words(name: str) -> list[str]:
    words = (word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))
    return [word for word in words if not _FILLER_WORD.fullmatch(word)]


def is_named_as_labels(name: str) -> bool:
    """Such as `0001_depth.png` or `masks/0001.png`, but not `depth_of_field.jpg` or `rgb_depth/0001.png`."""
    path = PurePosixPath(name)
    in_stem, in_folder = _words(path.stem)[-1:], _words(path.parent.name)
    if re.match(r"rgb|colou?r", path.parent.name, re.IGNORECASE):
        in_folder = []
    return any(words and all(map(_LABEL_WORD.fullmatch, words)) for words in (in_stem, in_folder))


def holds_labels(path: Path, twins: Iterable[Path]) -> bool:
    """By content. One channel with a few values is a mask. Deep grey is depth if it has a sensor's holes, or if one of
    its `twins`, the other pictures of the same shot, is an ordinary photo."""
    with opened_picture(path) as stored:
        if stored.mode in ("1", "L", "P") and stored.format != "JPEG":
            return len(stored.getcolors(_MAX_MASK_VALUES) or ()) > 1
        if not is_deep_grey(stored):
            return False
        values = np.asarray(stored)
    measured = values[values > 0]
    has_holes = 0 < measured.size < (1 - _MIN_HOLE_SHARE) * values.size and measured.min() >= _MIN_DEPTH_UNITS
    return has_holes or "depth" in path.stem.lower() or any(map(_is_ordinary, islice(twins, _MAX_TWINS)))


def _is_ordinary(path: Path) -> bool:
    with suppress(ImageError), opened_picture(path) as stored:
        return not is_deep_grey(stored)
    return False
