"""One frame, from whatever source. It is checked here and nowhere else."""

import warnings
from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Literal

import numpy as np

from hand_grasp_gen.errors import ImageError, InputError
from hand_grasp_gen.geometry.camera import Camera, as_camera
from hand_grasp_gen.geometry.depth import DEPTH_RANGE_M
from hand_grasp_gen.images.photos import check_image_size

NO_CAMERA, NO_DEPTH = "no metric joints", "the distance comes from the size of a hand"
"""How the notes begin that say why a frame has no camera, or no depth."""

# Real lenses are within 0.05 of the image's side. A 640 x 480 calibration on 848 x 480 is 0.12 off.
_MAX_PRINCIPAL_OFFSET = 0.1
# The shortest fisheye has about 0.25. Less is a length in millimetres, or in image widths.
_MIN_FOCAL_LENGTH_SIDES = 0.15
# A frame with nothing in this range shows nothing to grasp, and far more likely has another unit.
_GRASPING_RANGE_M = (0.1, 3.0)
# With nothing in this one, it may be a room or a close-up in tenths of a millimetre, so it is used but noted.
_USUAL_RANGE_M = (0.1, 1.5)
_STRAY_DEPTH_SHARE = 0.002
_DEPTH_SAMPLES_PER_SIDE = 64


@dataclass(frozen=True, eq=False)
class Observation:
    """An image, with what else is known of its moment.

    Building one raises if its parts do not fit together. Depth that cannot be in metres is left out, and doubtful
    intrinsics are kept; a note says so in both cases.
    """

    rgb: np.ndarray
    """(height, width, 3) uint8."""
    camera: Camera | None = None
    depth_m: np.ndarray | None = None
    """Aligned to the image, with 0 or NaN for holes."""
    stamp_ns: int | None = None
    frame_id: str | None = None
    notes: tuple[str, ...] = ()
    """What the source had and could not be used, and why. They travel on with every result."""
    _: KW_ONLY
    is_depth_scale_known: bool = False
    """The user gave the unit, so depth is believed even if all of it is far away or very near."""
    source: InitVar[Literal["arrays", "files", "messages"]] = "arrays"
    """Notes on arrays are also warnings, since no log shows them. Nobody can mend a message, so a camera or depth
    that does not fit its image is left out with a note."""

    def __post_init__(self, source: str) -> None:
        object.__setattr__(self, "rgb", _checked_image(self.rgb))
        found: list[str] = []
        for part, check, loss in (("camera", self._checked_camera, NO_CAMERA), ("depth_m", self._aligned, NO_DEPTH)):
            try:
                object.__setattr__(self, part, check())
            except InputError as error:
                if source != "messages":
                    raise
                object.__setattr__(self, part, None)
                # The reason for a missing camera says all.
                if not any(note.startswith(NO_CAMERA) for note in (*self.notes, *found)):
                    found.append(f"{NO_CAMERA if self.camera is None else loss}: {error}")
        if self.camera is not None and (doubt := _camera_doubt(self.camera, self.size_px)):
            found.append(doubt)
        if self.depth_m is not None:
            if doubt := _unit_doubt(self.depth_m, DEPTH_RANGE_M if self.is_depth_scale_known else _GRASPING_RANGE_M):
                object.__setattr__(self, "depth_m", None)
                found.append(f"{NO_DEPTH}: {doubt}")
            elif not self.is_depth_scale_known and (doubt := _unit_doubt(self.depth_m, _USUAL_RANGE_M)):
                found.append(doubt)
        for note in found if source == "arrays" else ():
            if note not in self.notes:
                warnings.warn(note, stacklevel=3)
        object.__setattr__(self, "notes", tuple(dict.fromkeys([*self.notes, *found])))

    @property
    def size_px(self) -> tuple[int, int]:
        """Width and height."""
        return self.rgb.shape[1], self.rgb.shape[0]

    def _checked_camera(self) -> Camera | None:
        camera = None if self.camera is None else as_camera(self.camera)
        if camera is not None and camera.size_px is not None and tuple(camera.size_px) != self.size_px:
            raise InputError(
                "the camera's calibration is for {} x {}, but the image is {} x {}".format(
                    *camera.size_px, *self.size_px
                )
            )
        return camera

    def _aligned(self) -> np.ndarray | None:
        if self.depth_m is not None and self.camera is None:
            raise InputError("depth is of no use without the camera's intrinsics (camera_info, or a camera file)")
        return None if self.depth_m is None else _aligned_depth(self.depth_m, self.size_px)


def _checked_image(rgb: np.ndarray) -> np.ndarray:
    image = np.asarray(rgb)
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ImageError(f"the image must be a (height, width, 3) uint8 RGB array, not {image.shape} {image.dtype}")
    check_image_size(image.shape[1], image.shape[0])
    return np.broadcast_to(np.atleast_3d(image)[..., :3], (*image.shape[:2], 3))


def _aligned_depth(depth_m: np.ndarray, image_size_px: tuple[int, int]) -> np.ndarray:
    depth_m = np.asarray(depth_m)
    if depth_m.shape != image_size_px[::-1]:
        width, height = image_size_px
        raise InputError(f"depth has the shape {depth_m.shape}; it must be aligned to the {width} x {height} image")
    if depth_m.dtype.kind != "f":
        raise InputError(f"depth must be floats in metres, not {depth_m.dtype}; divide millimetres by 1000")
    return depth_m


def _camera_doubt(camera: Camera, size_px: tuple[int, int]) -> str | None:
    (x, y), (width, height) = camera.matrix[:2, 2], size_px
    if (focal_px := camera.matrix[0, 0]) < _MIN_FOCAL_LENGTH_SIDES * min(size_px):
        return f"the focal length {focal_px:g} cannot be in pixels of the {width} x {height} image, so metres are wrong"
    if camera.is_crop or max(abs(x / width - 0.5), abs(y / height - 0.5)) <= _MAX_PRINCIPAL_OFFSET:
        return None
    return (
        f"the principal point ({x:.0f}, {y:.0f}) is far from the middle of the {width} x {height} image: unless that "
        "is a crop, the calibration is for another size, and metres are wrong"
    )


def _unit_doubt(depth_m: np.ndarray, range_m: tuple[float, float]) -> str | None:
    """Said if no depth is in the range."""
    stride = max(min(depth_m.shape) // _DEPTH_SAMPLES_PER_SIDE, 1)
    samples_m = depth_m[::stride, ::stride]
    measured_m = np.sort(samples_m[(samples_m > 0) & (samples_m < np.inf)])
    if not len(measured_m):
        return None
    strays = int(_STRAY_DEPTH_SHARE * len(measured_m))
    nearest_m, furthest_m = float(measured_m[strays]), float(measured_m[-1 - strays])
    if nearest_m <= range_m[1] and furthest_m >= range_m[0]:
        return None
    return (
        f"depth runs from {nearest_m:.3g} to {furthest_m:.3g} m, so its unit may be wrong; set the depth scale in "
        "metres per unit (--depth-scale, or the node's depth_scale): 0.001 for millimetres, 0.0001 for tenths"
    )


def checked_depth(depth_m: np.ndarray, image_size_px: tuple[int, int]) -> np.ndarray:
    """For depth that comes after the grasps, where no note can travel."""
    depth_m = _aligned_depth(depth_m, image_size_px)
    if doubt := _unit_doubt(depth_m, DEPTH_RANGE_M):
        raise InputError(doubt)
    return depth_m
