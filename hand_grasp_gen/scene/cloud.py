"""A depth image as a grid of points a few millimetres apart, seen through an ideal lens."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from hand_grasp_gen.compiled import kernel
from hand_grasp_gen.geometry.camera import Camera, camera_matrix_of
from hand_grasp_gen.geometry.depth import DEPTH_RANGE_M

UNSEEN = -100.0
"""What `sight_m` gives off the image and in its holes."""
_SPACING_M = 0.004
_MAX_POINTS = 120_000
_MAX_SLOPE = 1.5  # Of a ray, against the axis. A fisheye sees further than a plane can hold.
_EDGE_STEPS, _EDGE_M = 3.0, 0.008


@dataclass(frozen=True)
class Cloud:
    points_m: np.ndarray
    """(H, W, 3) in the camera's frame, and 0 where nothing was measured."""
    nearest_m: np.ndarray
    """(H, W): the least depth around each point. Space in front of it is known to be free."""
    matrix: np.ndarray
    """The camera matrix of the grid."""
    pixels: np.ndarray
    """(H, W, 2): the image's pixel for each point."""

    @classmethod
    def of(cls, depth_m: np.ndarray, camera: Camera) -> "Cloud":
        sparse_m = depth_m[:: len(depth_m) // 24 + 1, :: depth_m.shape[1] // 24 + 1].ravel()
        sparse_m = np.sort(sparse_m[(sparse_m > DEPTH_RANGE_M[0]) & (sparse_m < DEPTH_RANGE_M[1])])
        near_m = float(sparse_m[len(sparse_m) // 3]) if len(sparse_m) else 1.0
        stride = max(_SPACING_M * camera.matrix[0, 0] / near_m, np.sqrt(depth_m.size / _MAX_POINTS), 1)
        lens = (tuple(camera.matrix.flat), tuple(camera.distortion), camera.is_fisheye)
        matrix, pixels = _grid(lens, depth_m.shape, round(stride))
        points_m, nearest_m = np.zeros((*pixels.shape[:2], 3), np.float32), np.zeros(pixels.shape[:2], np.float32)
        _sample(
            np.require(depth_m, np.float32, ["C", "W"]), pixels, max(round(stride / 3), 1), matrix, points_m, nearest_m
        )
        return cls(points_m, nearest_m, matrix, pixels)

    def sight_m(self, points_m: np.ndarray) -> np.ndarray:
        """How far past each of (..., 3) points the camera sees; negative where something is in front, or `UNSEEN`."""
        flat_m = np.ascontiguousarray(points_m, np.float64).reshape(-1, 3)
        sights_m = np.empty(len(flat_m))
        _sights(self.nearest_m, self.matrix @ np.eye(3, 4), flat_m, sights_m)
        return sights_m.reshape(points_m.shape[:-1])


@lru_cache(maxsize=4)
def _grid(lens: tuple[tuple, tuple, bool], shape: tuple[int, int], stride: int) -> tuple[np.ndarray, np.ndarray]:
    camera, (height, width) = Camera(np.array(lens[0]), *lens[1:]), shape
    border = camera.rays(np.stack(np.meshgrid(np.linspace(0, width - 1, 3), np.linspace(0, height - 1, 3)), -1))
    low, high = (np.clip(end(border[..., :2], axis=(0, 1)), -_MAX_SLOPE, _MAX_SLOPE) for end in (np.min, np.max))
    focals = camera.matrix.flat[[0, 4]] / stride
    matrix, size = camera_matrix_of(*focals, *(-low * focals)), ((high - low) * focals).astype(int) + 1
    rectify = cv2.fisheye.initUndistortRectifyMap if camera.is_fisheye else cv2.initUndistortRectifyMap
    maps = rectify(camera.matrix, np.array(camera.distortion or [0.0] * 4), np.eye(3), matrix, size, cv2.CV_32FC1)
    return matrix, np.stack(maps, axis=-1).round().clip(-1, max(shape)).astype(np.int32)


@kernel(fastmath=False)  # Holes may be NaN.
def _sample(
    depth_m: np.ndarray, pixels: np.ndarray, step: int, matrix: np.ndarray, points_m: np.ndarray, nearest_m: np.ndarray
) -> None:
    """Each point is the mean of nine pixels. On an edge it moves onto the nearer surface, or goes: none flies."""
    height, width = depth_m.shape
    for row in range(pixels.shape[0]):
        for column in range(pixels.shape[1]):
            x, y = pixels[row, column, 0], pixels[row, column, 1]
            if x < step or y < step or x >= width - step or y >= height - step:
                continue
            count, total_m, low_m, high_m, low_down, low_right = 0, 0.0, DEPTH_RANGE_M[1], 0.0, 1, 1
            for down in range(3):
                for right in range(3):
                    value_m = depth_m[y + (down - 1) * step, x + (right - 1) * step]
                    if value_m > DEPTH_RANGE_M[0] and value_m < DEPTH_RANGE_M[1]:
                        count, total_m = count + 1, total_m + value_m
                        high_m = value_m if value_m > high_m else high_m
                        if value_m < low_m:
                            low_m, low_down, low_right = value_m, down, right
            if count < 4:
                continue
            z_m, nearest_m[row, column] = total_m / count, low_m
            if high_m - low_m > _EDGE_M + _EDGE_STEPS * low_m / matrix[0, 0]:
                # Where an edge is smeared, the nearest pixel may itself be in the air. Then one further out is nearer.
                outer_m = depth_m[
                    min(max(y + 2 * (low_down - 1) * step, 0), height - 1),
                    min(max(x + 2 * (low_right - 1) * step, 0), width - 1),
                ]
                if z_m - low_m > 0.75 * (high_m - low_m) or (outer_m > 0 and low_m - outer_m > _EDGE_M):
                    continue
                z_m = low_m
            points_m[row, column, 0] = (column - matrix[0, 2]) / matrix[0, 0] * z_m
            points_m[row, column, 1] = (row - matrix[1, 2]) / matrix[1, 1] * z_m
            points_m[row, column, 2] = z_m


@kernel
def sight_m(nearest_m: np.ndarray, projection: np.ndarray, x: float, y: float, z: float) -> float:
    """`Cloud.sight_m` for one point of any frame, with the 3 x 4 projection from that frame to the grid."""
    p = projection
    depth_m = p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3]
    if depth_m < DEPTH_RANGE_M[0]:
        return UNSEEN
    column = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) / depth_m + 0.5
    row = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) / depth_m + 0.5
    if column < 0 or row < 0 or row >= nearest_m.shape[0] or column >= nearest_m.shape[1]:
        return UNSEEN
    seen_m = nearest_m[int(row), int(column)]
    return seen_m - depth_m if seen_m > 0 else UNSEEN


@kernel
def _sights(nearest_m: np.ndarray, projection: np.ndarray, points_m: np.ndarray, sights_m: np.ndarray) -> None:
    for i in range(len(points_m)):
        sights_m[i] = sight_m(nearest_m, projection, points_m[i, 0], points_m[i, 1], points_m[i, 2])
