"""The pictures of a photo, a folder of photos, or a video."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from hand_grasp_gen.errors import ImageError, InputError
from hand_grasp_gen.images.label_pictures import is_named_as_labels
from hand_grasp_gen.images.photos import PHOTO_SUFFIXES

VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg")
# OpenCV tells a damaged frame from the end only by what comes after it.
_MAX_FAILURES_IN_A_ROW = 1000


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def natural_key(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def files_in(folder: Path) -> list[str]:
    """Names relative to the folder, in natural order. Hidden files are left out."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())
    return sorted((name for name in names if "/." not in f"/{name}"), key=natural_key)


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES) and not is_named_as_labels(name)


def photos_in(folder: Path) -> list[str]:
    """As `files_in`. Pictures that are named as depth or as masks are left out."""
    names = list(filter(is_photo_name, files_in(folder)))
    if not names:
        raise InputError(f"{folder} holds no image ({', '.join(PHOTO_SUFFIXES)}) other than depth pictures and masks")
    return names


def _open_capture(path: Path) -> cv2.VideoCapture:
    if not path.is_file():  # OpenCV would also take a URL or a pipeline.
        return cv2.VideoCapture()
    name = str(path.resolve())
    if name.isprintable():
        return cv2.VideoCapture(name, cv2.CAP_FFMPEG)
    with path.open("rb") as file:  # OpenCV crashes on a name that is not UTF-8.
        return cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG)


class Video:
    """Frames are read in order: seeking lands on the wrong frame with many codecs."""

    def __init__(self, path: Path) -> None:
        self._capture = _open_capture(path)
        if not self._capture.isOpened():
            raise ImageError(f"cannot open the video {path}")
        # A phone's video is stored on its side. OpenCV 4.11 leaves it so, and 4.6 reads its angle the wrong way round.
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        degrees = self._capture.get(cv2.CAP_PROP_ORIENTATION_META) * (-1 if cv2.__version__.startswith("4.6.") else 1)
        self._clockwise_turns = round(degrees / 90)
        self.frame_count = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        """As the file claims it."""
        self.seen_count = 0
        """The frames so far, with the damaged ones."""
        self.damaged_numbers: list[int] = []

    def __iter__(self) -> Iterator[int]:
        """Frame numbers from 0, without those of damaged frames. `rgb` converts the current frame."""
        number = 0
        while number - self.seen_count < _MAX_FAILURES_IN_A_ROW:
            if self._capture.grab():
                self.damaged_numbers += range(self.seen_count, number)
                self.seen_count = number + 1
                yield number
            elif 0 < self.frame_count <= number:
                return
            number += 1

    def rgb(self) -> np.ndarray:
        is_decoded, bgr = self._capture.retrieve()
        if not is_decoded:
            raise ImageError("a frame of the video is damaged")
        return cv2.cvtColor(np.rot90(bgr, -self._clockwise_turns), cv2.COLOR_BGR2RGB)

    def stamp_ns(self) -> int:
        return round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
