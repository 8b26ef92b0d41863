"""One frame, from whatever source. It is checked here and nowhere else."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.errors import ImageError, InputError
from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.images.photos import check_image_size


@dataclass(frozen=True, eq=False)
class Observation:
    """An image, with what else is known of its moment. Building one raises if its parts do not fit together."""

    rgb: np.ndarray
    """(height, width, 3) uint8."""
    camera: Camera | None = None
    depth_m: np.ndarray | None = None
    """Aligned to the image, with 0 or NaN for holes."""
    stamp_ns: int | None = None
    frame_id: str | None = None
    notes: tuple[str, ...] = ()
    """What the source had and could not be used, and why. They travel on with every result."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "rgb", _checked_image(self.rgb))
        if self.depth_m is not None:
            if self.camera is None:
                raise InputError("depth is of no use without the camera's intrinsics")
            object.__setattr__(self, "depth_m", checked_depth(self.depth_m, self.size_px))

    @property
    def size_px(self) -> tuple[int, int]:
        """Width and height."""
        return self.rgb.shape[1], self.rgb.shape[0]


def _checked_image(rgb: np.ndarray) -> np.ndarray:
    image = np.asarray(rgb)
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ImageError(f"the image must be a (height, width, 3) uint8 RGB array, not {image.shape} {image.dtype}")
    check_image_size(image.shape[1], image.shape[0])
    return np.broadcast_to(np.atleast_3d(image)[..., :3], (*image.shape[:2], 3))


def checked_depth(depth_m: np.ndarray, image_size_px: tuple[int, int]) -> np.ndarray:
    depth_m = np.asarray(depth_m)
    if depth_m.shape != image_size_px[::-1]:
        width, height = image_size_px
        raise InputError(f"depth has the shape {depth_m.shape}; it must be aligned to the {width} x {height} image")
    if depth_m.dtype.kind != "f":
        raise InputError(f"depth must be floats in metres, not {depth_m.dtype}; divide millimetres by 1000")
    return depth_m
