"""The pictures of a photo, a folder of photos, or a video."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from hand_grasp_gen.errors import ImageError, InputError
from hand_grasp_gen.images.photos import PHOTO_SUFFIXES

VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg")
_SIDECAR_STEM_ENDINGS = ("_depth", ".depth", "_mask", ".mask")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def photos_in(folder: Path) -> list[str]:
    """Names relative to the folder, in natural order. Hidden files, depth images and masks are left out."""
    names = [
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.suffix.lower() in PHOTO_SUFFIXES and not path.stem.lower().endswith(_SIDECAR_STEM_ENDINGS)
    ]
    names = [name for name in names if "/." not in f"/{name}"]
    if not names:
        raise InputError(f"{folder} holds no image ({', '.join(PHOTO_SUFFIXES)})")
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))


class Video:
    """Frames are read in order: seeking lands on the wrong frame with many codecs."""

    def __init__(self, path: Path) -> None:
        # Only an existing file is opened; OpenCV would also take a URL or a pipeline.
        self._capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG) if path.is_file() else cv2.VideoCapture()
        if not self._capture.isOpened():
            raise ImageError(f"cannot open the video {path}")
        # A phone's video is stored on its side. OpenCV 4.11 leaves it so, and 4.6 reads its angle the wrong way round.
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        degrees = self._capture.get(cv2.CAP_PROP_ORIENTATION_META) * (-1 if cv2.__version__.startswith("4.6.") else 1)
        self._clockwise_turns = round(degrees / 90)
        self.frame_count = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        """As the file claims it."""

    def __iter__(self) -> Iterator[int]:
        """Frame numbers from 0. `rgb` converts the current frame."""
        number = 0
        while self._capture.grab():
            yield number
            number += 1

    def rgb(self) -> np.ndarray:
        is_decoded, bgr = self._capture.retrieve()
        if not is_decoded:
            raise ImageError("a frame of the video is damaged")
        return cv2.cvtColor(np.rot90(bgr, -self._clockwise_turns), cv2.COLOR_BGR2RGB)

    def stamp_ns(self) -> int:
        return round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
