"""What a bulk job walks through: moments of a folder or a video, each read only when it is needed."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json, read_yaml
from hand_grasp_gen.geometry.camera import Camera, camera_matrix_of
from hand_grasp_gen.images.frames import Video, photos_in
from hand_grasp_gen.images.photos import read_depth, read_photo
from hand_grasp_gen.labelling.region_table import NamedTarget

_DEPTH_ENDINGS = ("_depth.png", ".depth.png", "_depth.npy", ".depth.npy", "_depth.tif", "_depth.tiff")
_CAMERA_NAMES = ("camera.json", "camera.yaml", "camera_info.yaml")


@dataclass(frozen=True)
class Exposure:
    rgb: np.ndarray
    camera: Camera | None = None
    depth_m: np.ndarray | None = None
    original: Path | None = None
    """The file that holds exactly this picture."""


@dataclass(frozen=True)
class Capture:
    name: str
    """The image's name or the frame's number. With the job's seed, it decides each target's seed."""
    targets: list[NamedTarget]
    read: Callable[[], Exposure]
    """Valid until the next capture is taken."""
    fields: dict[str, Any] = field(default_factory=dict)
    """More fields of its `Picture`."""


class Targets:
    """The same targets for every image, or each image's own."""

    def __init__(self, shared: list[NamedTarget], by_image: dict[str, list[NamedTarget]] | None = None) -> None:
        self.shared, self.by_image = shared, by_image

    def numbered(self, frames: Iterator[tuple[int, Callable[[], Exposure], dict[str, Any]]]) -> Iterator[Capture]:
        """Captures of a video's or a bag's frames. Rows for frames that never come are reported at the end."""
        by_number: dict[int, list[NamedTarget]] = defaultdict(list)
        for name, targets in (self.by_image or {}).items():
            if not name.removesuffix(".0").isdecimal():
                raise InputError(f"for a video or a bag, regions name frames by their number from 0, not as {name!r}")
            by_number[int(name.removesuffix(".0"))] += targets
        for number, read, fields in frames:
            if targets := by_number.pop(number, self.shared):
                yield Capture(str(number), targets, read, fields)
        yield from (Capture(str(n), own, partial(_missing, f"there is no frame {n}")) for n, own in by_number.items())


def _missing(message: str) -> Exposure:
    raise InputError(message)


def read_camera(path: Path) -> Camera:
    """From `fx`, `fy`, `cx`, `cy` and `distortion`, or from the file of ROS's camera calibration."""
    stored = read_json(path) if path.suffix.lower() == ".json" else read_yaml(path)
    try:
        values = {str(name).strip().lower(): value for name, value in stored.items()}
        lens = values.get("distortion_coefficients", {}).get("data") or values.get("distortion") or ()
        is_fisheye = values.get("distortion_model") in ("equidistant", "fisheye")
        if "camera_matrix" in values:
            return Camera(values["camera_matrix"]["data"], lens, is_fisheye)
        return Camera(camera_matrix_of(*(float(values[name]) for name in ("fx", "fy", "cx", "cy"))), lens, is_fisheye)
    except (KeyError, TypeError, ValueError, AttributeError) as cause:
        raise InputError(
            f"{path} needs the numbers fx, fy, cx and cy, or a camera_matrix as ROS saves it ({cause})"
        ) from cause


def read_exposure(path: Path, camera: Camera | None, depth_file: Path | None = None) -> Exposure:
    """A photo, with the depth and intrinsics that lie beside it unless they are given."""
    rgb = read_photo(path)
    depth_file = depth_file or next(
        (file for end in _DEPTH_ENDINGS if (file := path.with_name(path.stem + end)).is_file()), None
    )
    names = (*(f"{path.stem}_{name}" for name in _CAMERA_NAMES), *_CAMERA_NAMES)
    camera = camera or next((read_camera(file) for name in names if (file := path.with_name(name)).is_file()), None)
    if depth_file is not None and camera is None:
        raise InputError(f"{depth_file} needs intrinsics: put a camera.json beside the image, or pass --camera")
    return Exposure(rgb, camera, read_depth(depth_file) if depth_file else None, path)


def _matching_names(folder: Path, wanted: list[str]) -> dict[str, str]:
    """Tables often hold a name in another letter case, or with more or fewer of its folders."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold()

    inexact = [name for name in wanted if not (folder / name).is_file()]
    files_by_base = defaultdict(list)
    for file in photos_in(folder) if inexact else []:
        files_by_base[key(Path(file).name)].append(file)
    matches = {}
    for name in inexact:
        ends = f"/{key(name)}"
        fits = [
            f for f in files_by_base[key(Path(name).name)] if ends.endswith(f"/{key(f)}") or f"/{key(f)}".endswith(ends)
        ]
        if len(fits) > 1:
            raise InputError(f"the image name {name!r} fits both {fits[0]} and {fits[1]}; give its folder too")
        matches[name] = fits[0] if fits else name
    return matches


def folder_captures(folder: Path, targets: Targets, camera: Camera | None) -> list[Capture]:
    by_file: dict[str, list[NamedTarget]] = defaultdict(list)
    if targets.by_image is None:
        by_file |= dict.fromkeys(photos_in(folder), targets.shared)
    else:
        matches = _matching_names(folder, list(targets.by_image))
        for name, own in targets.by_image.items():
            by_file[matches.get(name, name)] += own
    return [Capture(name, own, partial(read_exposure, folder / name, camera)) for name, own in by_file.items()]


def video_captures(path: Path, targets: Targets, camera: Camera | None) -> Iterator[Capture]:
    video = Video(path)
    return targets.numbered(
        (number, lambda: Exposure(video.rgb(), camera), {"stamp_ns": video.stamp_ns()}) for number in video
    )
