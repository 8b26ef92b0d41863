"""Targets that say less than a region does: a point, a detector's box, or a circle without a direction."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from hand_grasp_gen.errors import RegionError
from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.depth import points_around
from hand_grasp_gen.geometry.region import MIN_RADIUS_PX, Region, finite_number
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M

DIRECTION_COUNT = 8
# Medians over real grasps, seen from random cameras.
_HAND_RADIUS_M = 0.069
_RADIUS_PER_BOX_SIDE = 0.6
GRIP_TO_CENTRE_RADII = 0.6
_RADIUS_PER_IMAGE_SIDE = 0.2


@dataclass(frozen=True)
class Target:
    """What to grasp, in pixels.

    With a `radius`, (x, y) is the centre of the hand's circle. Without one it is a point on the object, or the centre
    of its box, and the circle is placed so that the fingertips come there. Without an `arm_angle`, several are tried.
    """

    x: float
    y: float
    radius: float | None = None
    arm_angle: float | None = None
    box_width: float | None = None
    box_height: float | None = None
    mask: np.ndarray | None = field(default=None, repr=False, compare=False)
    """With depth, exactly these pixels are the object. See `from_mask`."""

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            if (given is not None and name != "mask") or name in ("x", "y"):
                object.__setattr__(self, name, finite_number(given, f"the region's {name}"))
        box = (self.box_width, self.box_height)
        if box != (None, None) and not all(side is not None and side > 0 for side in box):
            raise RegionError(f"a box needs a positive width and height, not {self.box_width} x {self.box_height}")

    @classmethod
    def from_box(cls, left: float, top: float, right: float, bottom: float, arm_angle: float | None = None) -> "Target":
        return cls((left + right) / 2, (top + bottom) / 2, None, arm_angle, right - left, bottom - top)

    @classmethod
    def from_mask(cls, mask: np.ndarray, arm_angle: float | None = None) -> "Target":
        """The object whose pixels are not 0 in a (height, width) array."""
        mask = np.asarray(mask) != 0
        if mask.ndim != 2 or not mask.any():
            raise RegionError(
                f"a mask is a (height, width) array that marks some pixels; this has the shape {mask.shape}"
            )
        (left, right), (top, bottom) = (np.flatnonzero(mask.any(axis))[[0, -1]] for axis in (0, 1))
        return replace(cls.from_box(left - 0.5, top - 0.5, right + 0.5, bottom + 0.5, arm_angle), mask=mask)

    def regions(
        self,
        image_size_px: tuple[int, int],
        camera: Camera | None = None,
        depth_m: np.ndarray | None = None,
        hand_length_m: float = ADULT_LENGTH_M,
        direction_count: int = DIRECTION_COUNT,
    ) -> list[Region]:
        """The regions to try: one for each direction."""
        if self.mask is not None and self.mask.shape[::-1] != image_size_px:
            raise RegionError(
                "the mask is {} x {}, but the image is {} x {}".format(*self.mask.shape[::-1], *image_size_px)
            )
        angles = [self.arm_angle]
        if self.arm_angle is None:
            angles = [2 * math.pi * turn / direction_count for turn in range(direction_count)]
        Region(self.x, self.y, MIN_RADIUS_PX if self.radius is None else self.radius, 0).check_on_image(*image_size_px)
        if self.radius is not None:
            return [Region(self.x, self.y, self.radius, angle or 0) for angle in angles]
        radius_px = self._radius_px(image_size_px, camera, depth_m, _HAND_RADIUS_M * hand_length_m / ADULT_LENGTH_M)
        radius_px = float(np.clip(radius_px, MIN_RADIUS_PX, max(image_size_px)))
        return [self._region_toward(angle or 0, radius_px, image_size_px) for angle in angles]

    def _radius_px(
        self, image_size_px: tuple[int, int], camera: Camera | None, depth_m: np.ndarray | None, radius_m: float
    ) -> float:
        box_side_px = math.sqrt((self.box_width or 0) * (self.box_height or 0))
        if camera is not None and depth_m is not None:
            # Shiny and dark spots leave holes, so look further out until there is depth.
            for span_px in np.array([1, 4, 12]) * max(box_side_px / 4, min(image_size_px) / 200):
                depths_m = points_around(depth_m, camera, (self.x, self.y), span_px, grid=9)[:, 2]
                if len(depths_m):
                    return radius_m / float(np.quantile(depths_m, 0.3)) / camera.unit_radius(self.x, self.y, 1)
        return _RADIUS_PER_BOX_SIDE * box_side_px or _RADIUS_PER_IMAGE_SIDE * min(image_size_px)

    def _region_toward(self, angle: float, radius_px: float, image_size_px: tuple[int, int]) -> Region:
        direction = np.array([math.cos(angle), math.sin(angle)])
        # Fingers cannot reach the middle of a large object, so they take its side that faces the arm.
        to_box_edge_px = np.hypot(*(direction * [self.box_width or 0, self.box_height or 0])) / 2
        offset_px = max(to_box_edge_px - radius_px / 2, 0) + GRIP_TO_CENTRE_RADII * radius_px
        x, y = np.add([self.x, self.y], offset_px * direction)
        return Region(x, y, radius_px, angle).centred_on_image(*image_size_px)


def as_target(target: Region | Target) -> Target:
    if isinstance(target, Region):
        return Target(target.x, target.y, target.radius, target.arm_angle)
    if not isinstance(target, Target):
        raise RegionError(f"the region must be a Region or a Target, not {type(target).__name__}")
    return target
