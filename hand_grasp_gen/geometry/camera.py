"""The camera. Metres are in its optical frame: x right, y down, z forward."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.skeleton import WRIST

FISHEYE_MODELS = ("equidistant", "fisheye")
"""As ROS names them."""
_DISTORTION_LENGTHS = (0, 4, 5, 8, 12, 14)
_UNDISTORT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-3)


@dataclass(frozen=True)
class Camera:
    """A 3 x 3 camera matrix, and OpenCV's distortion coefficients (its fisheye model's if `is_fisheye`)."""

    matrix: np.ndarray
    distortion: Sequence[float] = ()
    is_fisheye: bool = False
    size_px: tuple[int, int] | None = None
    """The width and height that it was calibrated for, if known. An image of another size is refused."""
    is_crop: bool = False
    """The image is a part of the sensor's, so the principal point may lie anywhere."""

    def __post_init__(self) -> None:
        matrix, distortion = np.asarray(self.matrix, float), np.asarray(self.distortion, float).ravel()
        if matrix.size != 9 or not np.isfinite(matrix).all() or min(matrix.flat[[0, 4]]) <= 0 or matrix.flat[8] != 1:
            raise InputError("a camera matrix is [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with positive focal lengths")
        if matrix.flat[[3, 6, 7]].any():
            raise InputError("the camera matrix has numbers below its diagonal; is it transposed?")
        lengths = (4,) if self.is_fisheye else _DISTORTION_LENGTHS
        if len(distortion) not in lengths or not np.isfinite(distortion).all():
            raise InputError(f"lens distortion takes {' or '.join(map(str, lengths))} finite coefficients")
        object.__setattr__(self, "matrix", matrix.reshape(3, 3))
        object.__setattr__(self, "distortion", tuple(distortion.tolist()))

    def rays(self, points_px: np.ndarray) -> np.ndarray:
        """(..., 2) pixels to the (..., 3) points that they see at a depth of 1."""
        flat, distortion = np.array(points_px, float).reshape(-1, 1, 2), np.array(self.distortion)
        if self.is_fisheye and len(flat):
            flat = cv2.fisheye.undistortPoints(flat, self.matrix, distortion)
        elif distortion.any() and len(flat):
            flat = cv2.undistortImagePoints(flat, self.matrix, distortion, None, _UNDISTORT_CRITERIA)
        if not self.is_fisheye:
            flat = (flat - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        return np.concatenate([flat, np.ones_like(flat[..., :1])], axis=-1).reshape(*np.shape(points_px)[:-1], 3)

    def pixels(self, points_m: np.ndarray) -> np.ndarray:
        """(..., 3) points in front of the camera to (..., 2) pixels."""
        through_lens = cv2.fisheye.projectPoints if self.is_fisheye else cv2.projectPoints
        flat, distortion = np.array(points_m, float).reshape(-1, 1, 3), np.array(self.distortion or [0.0] * 4)
        return through_lens(flat, np.zeros(3), np.zeros(3), self.matrix, distortion)[0].reshape(*points_m.shape[:-1], 2)

    def unit_radius(self, x: float, y: float, radius_px: float) -> float:
        """The radius, at a depth of 1, of what a circle of pixels sees."""
        rays = self.rays(np.array([[x - 0.5, y], [x + 0.5, y], [x, y - 0.5], [x, y + 0.5]]))[:, :2]
        return float(radius_px * np.sqrt(abs(np.linalg.det(rays[1::2] - rays[::2]))))


def as_camera(camera: Camera | np.ndarray) -> Camera:
    return camera if isinstance(camera, Camera) else Camera(camera)


def camera_matrix_of(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]])


def project(points_m: np.ndarray, camera_matrix: np.ndarray) -> np.ndarray:
    """(..., 3) metres to (..., 2) pixels, without distortion."""
    homogeneous = points_m @ camera_matrix.T
    return homogeneous[..., :2] / homogeneous[..., 2:]


def radius_in_metres(radius_px: float, wrist_depth_m: float, camera_matrix: np.ndarray) -> float:
    """The unit of relative depth: a region's radius at the distance of the wrist."""
    focal_px = np.sqrt(abs(np.linalg.det(camera_matrix[:2, :2])))
    return float(radius_px * wrist_depth_m / focal_px)


def relative_depths(joints_m: np.ndarray, radius_px: float, camera_matrix: np.ndarray) -> np.ndarray:
    """Each of a hand's (21, 3) joints' depth less the wrist's, in radii."""
    wrist_depth_m = joints_m[WRIST, 2]
    return (joints_m[:, 2] - wrist_depth_m) / radius_in_metres(radius_px, wrist_depth_m, camera_matrix)
