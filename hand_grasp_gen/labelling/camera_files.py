"""Intrinsics from a file."""

from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json, read_yaml
from hand_grasp_gen.geometry.camera import FISHEYE_MODELS, Camera, camera_matrix_of

_SIZE_NAMES = (("image_width", "image_height"), ("width", "height"), ("w", "h"))
_LENS_NAMES = ("distortion_coefficients", "distortion", "dist_coeffs", "coeffs", "d")


def _numbers(stored: Any) -> np.ndarray:
    """A list, rows, or ROS's `{rows, cols, data}`."""
    return np.array(stored["data"] if isinstance(stored, dict) else stored, float).ravel()


def _camera(values: dict[str, Any], is_rectified: bool) -> Camera:
    sizes = ((values[width], values[height]) for width, height in _SIZE_NAMES if {width, height} <= values.keys())
    size_px = next(((int(float(width)), int(float(height))) for width, height in sizes if width), None)
    if is_rectified and "projection_matrix" in values:
        matrix = _numbers(values["projection_matrix"]).reshape(3, 4)[:, :3]
    elif "camera_matrix" in values:
        matrix = _numbers(values["camera_matrix"])
    else:
        matrix = camera_matrix_of(*(float(values[name]) for name in ("fx", "fy", "cx", "cy")))
    if is_rectified:
        return Camera(matrix, size_px=size_px)
    is_fisheye = str(values.get("distortion_model")).lower() in FISHEYE_MODELS
    terms = ("k1", "k2", "k3", "k4") if is_fisheye else ("k1", "k2", "p1", "p2", "k3")
    named_lens = [values.get(term, 0) for term in terms] if "k1" in values else []
    lens = next((values[name] for name in _LENS_NAMES if name in values), named_lens)
    return Camera(matrix, _numbers(lens).tolist(), is_fisheye, size_px)


def read_camera(path: Path, is_rectified: bool = False) -> Camera:
    """From `fx`, `fy`, `cx`, `cy` and `distortion`, or from the file of ROS's camera calibration."""
    stored = read_json(path) if path.suffix.lower() == ".json" else read_yaml(path)
    try:
        values = {str(name).strip().lower(): value for name, value in stored.items() if value not in (None, "")}
        return _camera(values, is_rectified)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as cause:
        raise InputError(
            f"{path} needs the numbers fx, fy, cx and cy, or a camera_matrix as ROS saves it ({cause})"
        ) from cause
