"""Square crops around a region, turned so that the arm points to the right."""

import cv2
import numpy as np

from hand_grasp_gen.geometry.region import Region, transform_points
from hand_grasp_gen.geometry.skeleton import Side

BORDER_GREY = 128
_MAX_WARP_STRIDE_PX = 1.4


def pixels_from_scaled(scale: float) -> np.ndarray:
    """From the pixels of an image that was shrunk by `scale` to the original's. Integers are pixel centres."""
    return np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])


def pixels_from_crop(region: Region, side: Side, size_px: int, span_radii: float) -> np.ndarray:
    """The 3 x 3 transform from a crop's pixels to the image's."""
    step, corner = span_radii / size_px, span_radii * (1 / size_px - 1) / 2
    return region.pixels_from_frame(side) @ np.array([[step, 0, corner], [0, step, corner], [0, 0, 1]])


def upright_ramp(region: Region, side: Side, size_px: int) -> np.ndarray:
    """What the turn hides from a crop, as a uint8 channel: 128 in the middle, and rising toward the image's top."""
    down_x, down_y = region.pixels_from_frame(side)[1, :2] / region.radius
    steps = np.linspace(-64, 64, size_px, dtype=np.float32)
    return (128.5 - float(down_x) * steps - float(down_y) * steps[:, None]).astype(np.uint8)


def crop_region(
    image: np.ndarray, region: Region, side: Side, size_px: int, span_radii: float, border: int = BORDER_GREY
) -> np.ndarray:
    """Cut a square of `span_radii` out of a uint8 image without aliasing. Only pixels under the crop are read."""
    transform = pixels_from_crop(region, side, size_px, span_radii)
    stride_px = region.radius * span_radii / size_px
    corners = transform_points(transform, np.array([[-1, -1], [-1, size_px], [size_px, -1], [size_px, size_px]]))
    limits = np.array(image.shape[1::-1])
    left, top = np.clip(np.floor(corners.min(0) - 1), 0, limits - 1).astype(int)
    right, bottom = np.clip(np.ceil(corners.max(0) + 2), 1, limits).astype(int)
    patch = image[top:bottom, left:right]
    transform[:2, 2] -= (left, top)
    # Exact halving is OpenCV's fast averaging path; the warp then reads every pixel that is left.
    while stride_px > _MAX_WARP_STRIDE_PX and min(patch.shape[:2]) >= 2:
        height, width = patch.shape[0] // 2, patch.shape[1] // 2
        patch = cv2.resize(patch[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        transform = pixels_from_scaled(0.5) @ transform
        stride_px /= 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(patch, transform[:2], (size_px, size_px), flags=flags, borderValue=(border,) * 3)
