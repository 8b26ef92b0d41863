"""What a depth image says about the place of a grasp: the object's surface, and the table under it."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.depth import points_around

_OBJECT_SPAN_RADII, _OBJECT_GRID = 1.3, 34
_TABLE_SPAN_RADII, _TABLE_GRID = 4.0, 20
_PLANE_TRIALS = 48
_MIN_TABLE_SHARE = 0.3
_PLANE_TOLERANCE_PER_M = 0.008
_MIN_OBJECT_POINTS = 5


@dataclass(frozen=True)
class Surroundings:
    object_points_m: np.ndarray
    """(N, 3) points near the grasp, without the table's unless nothing else is there."""
    table: np.ndarray | None
    """The plane (nx, ny, nz, d): n . p + d is the height of p above it, on the camera's side."""


def _tolerance_m(points_m: np.ndarray) -> float:
    return _PLANE_TOLERANCE_PER_M * float(np.median(points_m[:, 2]))


def _dominant_plane(points_m: np.ndarray) -> np.ndarray | None:
    """By RANSAC with a fixed seed, then least squares. None unless a good share of the points lie on one plane."""
    if len(points_m) < _TABLE_GRID:
        return None
    first, second, third = points_m[np.random.default_rng(0).integers(len(points_m), size=(3, _PLANE_TRIALS))]
    normals = np.cross(second - first, third - first)
    heights = points_m @ normals.T - (first * normals).sum(1)
    on_plane = abs(heights) < _tolerance_m(points_m) * np.linalg.norm(normals, axis=1)
    inliers_m = points_m[on_plane[:, on_plane.sum(0).argmax()]]
    if len(inliers_m) < _MIN_TABLE_SHARE * len(points_m):
        return None
    centre_m = inliers_m.mean(0)
    normal = np.linalg.eigh((inliers_m - centre_m).T @ (inliers_m - centre_m))[1][:, 0]
    return np.append(normal, -normal @ centre_m) * np.sign(-normal @ centre_m)


def heights_above(plane: np.ndarray, points_m: np.ndarray) -> np.ndarray:
    return points_m @ plane[:3] + plane[3]


def surroundings(depth_m: np.ndarray, camera: Camera, centre_px: tuple[float, float], radius_px: float) -> Surroundings:
    near_m = points_around(depth_m, camera, centre_px, _OBJECT_SPAN_RADII * radius_px, _OBJECT_GRID)
    table = _dominant_plane(points_around(depth_m, camera, centre_px, _TABLE_SPAN_RADII * radius_px, _TABLE_GRID))
    if table is not None and len(near_m):
        above = heights_above(table, near_m) > _tolerance_m(near_m)
        if above.sum() >= _MIN_OBJECT_POINTS:
            near_m = near_m[above]
    return Surroundings(near_m, table)
