"""A scripted human pick from above, to compare the model with. It is given the target's true mask and the table."""

import cv2
import numpy as np
from scipy.optimize import minimize_scalar

from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.vectors import UP, unit
from hand_grasp_gen.simulation.scenes import StagedScene

# An adult's bones, from the wrist to each tip.
_DIGITS_M = np.array([[38, 32, 28, 33], [90, 33, 22, 23], [94, 32, 24, 25], [86, 29, 25, 24], [81, 22, 19, 21]]) / 1000
_TIP_OFFSETS_M = (0.004, 0.022, 0.002, -0.018, -0.036)  # Along the object.
_THUMB_REACH_M, _MAX_HALF_GAP_M, _PAD_M = 0.121, 0.08, 0.012
_GRIP_DEPTH_M, _MIN_TIP_HEIGHT_M = 0.04, 0.006
_MIN_POINTS = 10


def _arched(lengths_m: np.ndarray, tip_m: np.ndarray, outward: np.ndarray) -> np.ndarray:
    """A digit's four joints, from a wrist at the origin to a tip. It bends most at its first joint."""

    def chain(bend: float) -> np.ndarray:
        return np.cumsum(lengths_m * np.exp(-1j * bend * np.array([0, 1, 1.15, 1.25])))

    reach_m = np.linalg.norm(tip_m)
    points = chain(minimize_scalar(lambda bend: abs(abs(chain(bend)[-1]) - reach_m), bounds=(0, 2)).x)
    points *= abs(points[-1]) / points[-1]
    along = unit(tip_m)
    return np.outer(points.real, along) + np.outer(points.imag, unit(outward - along * (outward @ along)))


def pinch_from_above(centre_m: np.ndarray, closing: np.ndarray, gap_m: float) -> np.ndarray:
    """A right hand's joints in the world, with its tips around `centre_m`. `closing` points from thumb to fingers."""
    half_m, toward_index = min(gap_m / 2, _MAX_HALF_GAP_M), np.cross(UP, closing)
    wrist_m = centre_m + UP * np.sqrt(_THUMB_REACH_M**2 - half_m**2)
    digits_m = [
        _arched(lengths_m, centre_m + half_m * sign * closing + offset_m * toward_index - wrist_m, sign * closing)
        for lengths_m, offset_m, sign in zip(_DIGITS_M, _TIP_OFFSETS_M, (-1, 1, 1, 1, 1), strict=True)
    ]
    return wrist_m + np.vstack([np.zeros(3), *digits_m])


def top_down_hands(scene: StagedScene) -> np.ndarray:
    """(1, 21, 3) joints in the camera's frame, across the narrow side of the target's points; none without depth."""
    camera, depth_m = Camera(scene.view.camera_matrix), scene.depth_m
    inner = cv2.erode((scene.labels == 1).view(np.uint8), np.ones((5, 5), np.uint8))
    rows, columns = np.nonzero(inner * depth_m)
    if len(rows) < _MIN_POINTS:
        return np.empty((0, 21, 3))
    points_m = camera.rays(np.column_stack([columns, rows])) * depth_m[rows, columns, None]
    points_m = transform_points(scene.world_from_camera, points_m)
    turns = np.radians(np.arange(0, 180, 5))
    directions = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    ends_m = np.percentile(points_m @ directions.T, [2, 98], axis=0)
    narrow = int(np.ptp(ends_m, axis=0).argmin())
    both = [narrow, (narrow + len(turns) // 2) % len(turns)]
    height_m = max(np.percentile(points_m[:, 2], 98) - _GRIP_DEPTH_M, _MIN_TIP_HEIGHT_M)
    centre_m = ends_m.mean(0)[both] @ directions[both] + height_m * UP
    joints_m = pinch_from_above(centre_m, directions[narrow], np.ptp(ends_m[:, narrow]) + 2 * _PAD_M)
    return transform_points(np.linalg.inv(scene.world_from_camera), joints_m)[None]
