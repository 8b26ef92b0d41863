"""Photos, with the depth and intrinsics that lie beside them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.images.frames import files_in, is_photo_name, photos_in
from hand_grasp_gen.images.label_pictures import holds_labels
from hand_grasp_gen.images.photos import PHOTO_SUFFIXES, read_depth, read_photo
from hand_grasp_gen.labelling.camera_files import read_camera
from hand_grasp_gen.labelling.captures import Capture, SkippedError, Targets
from hand_grasp_gen.labelling.region_table import NamedTarget
from hand_grasp_gen.messages.observations import SensorSettings
from hand_grasp_gen.scene.observation import Observation

_DEPTH_ENDINGS = ("_depth.png", ".depth.png", "_depth.npy", ".depth.npy", "_depth.tif", "_depth.tiff")
_CAMERA_NAMES = ("camera.json", "camera.yaml", "camera_info.yaml")
_NOT_A_PHOTO, _LABEL_PICTURE = "not a photo", "depth picture or mask"


def _beside(path: Path, names: Iterable[str]) -> Path | None:
    return next((file for name in names if (file := path.with_name(name)).is_file()), None)


def read_observation(
    path: Path, camera: Camera | None, settings: SensorSettings, depth_file: Path | None = None
) -> Observation:
    """A photo, with the depth and intrinsics that lie beside it unless they are given."""
    rgb = read_photo(path)
    depth_file = depth_file or _beside(path, (path.stem + ending for ending in _DEPTH_ENDINGS))
    if camera is None and (file := _beside(path, (*(f"{path.stem}_{n}" for n in _CAMERA_NAMES), *_CAMERA_NAMES))):
        camera = read_camera(file, settings.is_rectified())
    if depth_file is not None and camera is None:
        raise InputError(f"{depth_file} needs intrinsics: put a camera.json beside the image, or pass --camera")
    depth_m = read_depth(depth_file, settings.depth_scale) if depth_file else None
    try:
        return Observation(rgb, camera, depth_m, is_depth_scale_known=bool(settings.depth_scale), source="files")
    except InputError as cause:
        raise InputError(f"{path}: {cause}") from cause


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


def _files_left_out(names: list[str]) -> Skips:
    """All but photos, and what is read with them."""
    stems = {name.rpartition(".")[0] for name in names if is_photo_name(name)}
    skips = Skips()
    for name in names:
        is_depth_of_photo = any(name.endswith(end) and name.removesuffix(end) in stems for end in _DEPTH_ENDINGS)
        if not (is_photo_name(name) or is_depth_of_photo or name.endswith(_CAMERA_NAMES)):
            skips.add(_LABEL_PICTURE if name.lower().endswith(PHOTO_SUFFIXES) else _NOT_A_PHOTO, name)
    return skips


def _shot_key(name: str) -> str:
    """What a photo and its depth picture have in common: their number, or else their name."""
    return " ".join(re.findall(r"\d+", stem := Path(name).stem)) or stem


def folder_captures(
    folder: Path, targets: Targets, camera: Camera | None, settings: SensorSettings
) -> tuple[list[Capture], Skips]:
    """With the files that their names rule out. A picture that a table names is always taken for a photo."""
    by_file: dict[str, list[NamedTarget]] = defaultdict(list)
    same_shot: dict[str, list[str]] = defaultdict(list)

    def read(name: str) -> Observation:
        twins = (folder / other for other in same_shot[_shot_key(name)] if other != name)
        if targets.by_image is None and holds_labels(folder / name, twins):
            raise SkippedError(_LABEL_PICTURE, name)
        return read_observation(folder / name, camera, settings)

    if targets.by_image is None:
        by_file |= dict.fromkeys(photos_in(folder), targets.shared)
        for name in by_file:
            same_shot[_shot_key(name)].append(name)
        skips = _files_left_out(files_in(folder))
    else:
        matches, skips = _matching_names(folder, list(targets.by_image)), Skips()
        for name, own in targets.by_image.items():
            by_file[matches.get(name, name)] += own
    return [Capture(name, own, partial(read, name), folder / name) for name, own in by_file.items()], skips
