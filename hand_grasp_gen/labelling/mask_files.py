"""A target from the mask that a segmenter or a paint program saved."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ImageOps

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_array
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.images.photos import opened_picture

_MAX_BORDER_SHARE = 0.75
_MIN_LABEL_SHARE = 0.02


def _values(path: Path) -> np.ndarray:
    """One number for each pixel, which is 0 off the object."""
    if path.suffix.lower() == ".npy":
        values = np.squeeze(read_array(path))
        if values.ndim != 2 or values.dtype.kind not in "buif":
            raise InputError(f"the mask {path} must be one (height, width) array of numbers, not {values.shape}")
        return values > 0.5 if values.dtype.kind == "f" and (values % 1).any() else values
    with opened_picture(path) as opened:
        stored = ImageOps.exif_transpose(opened)
        if stored.has_transparency_data and (alpha := np.asarray(stored.convert("RGBA"))[..., 3]).min() == 0:
            return alpha > alpha.max() // 2
        if opened.format == "JPEG":
            grey = np.asarray(stored.convert("L"))
            return grey > grey.max() // 2
        if stored.mode != "P" and len(stored.getbands()) == 1:
            return np.asarray(stored)
        return np.asarray(stored.convert("RGB")) @ np.array([1, 2**8, 2**16], np.int32)


def read_mask_target(path: Path, arm_angle: float | None = None) -> Target:
    values = _values(path).astype(np.float32)
    if not (mask := values > 0).any():
        raise InputError(f"the mask {path} marks no pixel")
    if np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > _MAX_BORDER_SHARE:
        raise InputError(f"the mask {path} marks the picture's border; it must be black or transparent off the object")
    # A soft edge has many values too, but no area of any one.
    is_flat = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) == 0
    _, areas = np.unique(values[mask & is_flat], return_counts=True)
    if (count := (areas > _MIN_LABEL_SHARE * mask.sum()).sum()) > 1:
        raise InputError(f"the mask {path} labels {count} objects with different values; keep one")
    return Target.from_mask(mask, arm_angle)
