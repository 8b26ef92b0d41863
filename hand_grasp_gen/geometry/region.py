"""Where the hand goes and where the arm comes from, and the coordinate frame that this defines."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from hand_grasp_gen.errors import RegionError
from hand_grasp_gen.geometry.skeleton import WRIST, Side

MIN_RADIUS_PX = 1.0
MAX_RADIUS_IMAGE_SIDES = 4.0


def finite_number(given: Any, name: str) -> float:
    try:
        value = float(given)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not math.isfinite(value):
        raise RegionError(f"{name} must be a finite number, not {given}")
    return value


@dataclass(frozen=True)
class Region:
    """The circle that the hand fills, in pixels, and the direction from its centre toward the forearm.

    `arm_angle` is in radians: 0 is to the right and pi/2 is down. The region's frame has its origin at the centre,
    the radius as its unit and the arm toward +x, with left hands mirrored.
    """

    x: float
    y: float
    radius: float
    arm_angle: float

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            object.__setattr__(self, name, finite_number(given, f"the region's {name}"))
        if self.radius <= 0:
            raise RegionError(f"the region's radius must be positive, not {self.radius:g}")

    @classmethod
    def from_keypoints(cls, keypoints_px: np.ndarray) -> "Region":
        """The smallest circle around a hand's (21, 2) keypoints, with the arm toward its wrist."""
        (x, y), radius = cv2.minEnclosingCircle(np.asarray(keypoints_px, np.float32))
        return cls(x, y, radius, math.atan2(keypoints_px[WRIST][1] - y, keypoints_px[WRIST][0] - x))

    def check_on_image(self, width: int, height: int) -> None:
        """Raise unless the centre is on the image and the radius suits it. The circle may reach over the edge."""
        if not (-0.5 <= self.x <= width and -0.5 <= self.y <= height):
            raise RegionError(f"the region's centre ({self.x:g}, {self.y:g}) lies outside the {width} x {height} image")
        limit_px = MAX_RADIUS_IMAGE_SIDES * max(width, height)
        if not MIN_RADIUS_PX <= self.radius <= limit_px:
            raise RegionError(
                f"the region's radius must be {MIN_RADIUS_PX:g} to {limit_px:g} pixels "
                f"on a {width} x {height} image, not {self.radius:g}"
            )

    def centred_on_image(self, width: int, height: int) -> "Region":
        """The nearest region whose centre is on the image."""
        return Region(min(max(self.x, 0), width - 1), min(max(self.y, 0), height - 1), self.radius, self.arm_angle)

    def pixels_from_frame(self, side: Side = "right") -> np.ndarray:
        """The 3 x 3 transform from the region's frame to pixels."""
        cos, sin = self.radius * math.cos(self.arm_angle), self.radius * math.sin(self.arm_angle)
        mirror = 1.0 if side == "right" else -1.0
        return np.array([[cos, -sin * mirror, self.x], [sin, cos * mirror, self.y], [0.0, 0.0, 1.0]])

    def to_pixels(self, points_in_frame: np.ndarray, side: Side = "right") -> np.ndarray:
        return transform_points(self.pixels_from_frame(side), points_in_frame)

    def to_frame(self, points_px: np.ndarray, side: Side = "right") -> np.ndarray:
        return transform_points(np.linalg.inv(self.pixels_from_frame(side)), points_px)

    def jittered(self, rng: np.random.Generator, looseness: float = 1.0) -> "Region":
        """This region as a person would draw it: off by about 6 % in centre and radius, and 0.1 rad in angle."""
        dx, dy, log_scale, turn = rng.normal(0, looseness * np.array([0.06, 0.06, 0.06, 0.1]))
        radius = self.radius * math.exp(log_scale)
        return Region(self.x + dx * self.radius, self.y + dy * self.radius, radius, self.arm_angle + turn)


def transform_points(affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a homogeneous affine transform to (..., D) points."""
    points = np.asarray(points)
    # One product is several times faster than one for each hand.
    return (points.reshape(-1, points.shape[-1]) @ affine[:-1, :-1].T + affine[:-1, -1]).reshape(points.shape)
