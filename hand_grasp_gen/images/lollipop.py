"""The paper's "lollipop": a region as a mask, and as Affordance Diffusion's five numbers."""

import math

import numpy as np

from hand_grasp_gen.geometry.region import Region, transform_points


def lollipop_mask(pixels_from_frame: np.ndarray, size_px: int) -> np.ndarray:
    """A square uint8 mask: 255 on the hand's disc and on a stick one radius wide, with edges one pixel soft."""
    pixels = np.stack(np.meshgrid(np.arange(size_px), np.arange(size_px)), axis=-1)
    along, across = np.moveaxis(transform_points(np.linalg.inv(pixels_from_frame), pixels), -1, 0)
    inside_radii = np.maximum(1 - np.hypot(along, across), np.minimum(along, 0.5 - abs(across)))
    radius_px = np.linalg.norm(pixels_from_frame[:2, 0])
    return (255 * np.clip(0.5 + inside_radii * radius_px, 0, 1)).round().astype(np.uint8)


# Their disc is half the longer side of the keypoints' box, which is a little less than the enclosing circle.
_RADIUS_PER_LOLLIPOP_RADIUS = 1.07


def region_from_lollipop(lollipop: np.ndarray | list[float], image_side_px: int) -> Region:
    """Affordance Diffusion's (x, y, s, b1, b2) on a square image. The direction need not have unit length."""
    x, y, s, b1, b2 = lollipop
    radius_px = _RADIUS_PER_LOLLIPOP_RADIUS * s * s * image_side_px / 4
    return Region((x + 1) * image_side_px / 2, (y + 1) * image_side_px / 2, radius_px, math.atan2(b2, b1))


def lollipop_from_region(region: Region, image_side_px: int) -> np.ndarray:
    x, y = (2 * value / image_side_px - 1 for value in (region.x, region.y))
    s = math.sqrt(4 * region.radius / _RADIUS_PER_LOLLIPOP_RADIUS / image_side_px)
    return np.array([x, y, s, math.cos(region.arm_angle), math.sin(region.arm_angle)])
