"""One checked question to the generator."""

import numbers

import numpy as np

from hand_grasp_gen.errors import ImageError, InputError
from hand_grasp_gen.geometry.camera import Camera, as_camera
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import checked_side
from hand_grasp_gen.geometry.targets import Target, as_target
from hand_grasp_gen.images.photos import check_image_size
from hand_grasp_gen.scene.surfaces import checked_depth

MAX_COUNT = 100_000
MAX_SEED = 2**64 - 1


def whole_number(value: object, name: str, lowest: int, highest: int) -> int:
    if not isinstance(value, numbers.Integral) or not lowest <= int(value) <= highest:
        raise InputError(f"{name} must be a whole number from {lowest} to {highest}, not {value!r}")
    return int(value)


class Request:
    """The arguments of `GraspGenerator.generate`. Building one raises if any of them is wrong."""

    def __init__(
        self,
        rgb: np.ndarray,
        region: Region | Target,
        count: int = 16,
        seed: int = 0,
        side: str = "right",
        camera: Camera | np.ndarray | None = None,
        depth: np.ndarray | None = None,
    ) -> None:
        self.rgb = _checked_image(rgb)
        self.image_size_px = (self.rgb.shape[1], self.rgb.shape[0])
        self.count = whole_number(count, "count", 1, MAX_COUNT)
        self.seed = whole_number(seed, "seed", 0, MAX_SEED)
        self.side = checked_side(side)
        if depth is not None and camera is None:
            raise InputError("depth is of no use without the camera's intrinsics")
        self.camera = None if camera is None else as_camera(camera)
        self.depth_m = None if depth is None else checked_depth(depth, self.image_size_px)
        self.regions = as_target(region).regions(self.image_size_px, self.camera, self.depth_m)


def _checked_image(rgb: np.ndarray) -> np.ndarray:
    image = np.asarray(rgb)
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ImageError(f"the image must be a (height, width, 3) uint8 RGB array, not {image.shape} {image.dtype}")
    check_image_size(image.shape[1], image.shape[0])
    return np.broadcast_to(np.atleast_3d(image)[..., :3], (*image.shape[:2], 3))
