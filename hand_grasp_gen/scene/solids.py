"""Solids from one view. What lies under a seen point is solid, unless the camera sees through it."""

import cv2
import numpy as np

from hand_grasp_gen.compiled import kernel
from hand_grasp_gen.scene.cloud import UNSEEN, sight_m
from hand_grasp_gen.scene.field import Field

_OBJECT_VOXEL_M, _OBJECT_REACH_VOXELS, _MAX_OBJECT_VOXELS = 0.005, 9, 56
_OBSTACLE_VOXEL_M, _OBSTACLE_REACH_VOXELS = 0.01, 4
_GAP = np.ones((5, 3), np.uint8)
_TOP_SLICE_M = 0.012
_EDGE_LOSS_M = 0.007  # A camera sees little of a far edge.
_MIN_VIEW_OF_TOP = 0.2  # The slope of the line of sight, under which the top's far edge is not to be trusted.
_MAX_GUESSED_RADIUS_M = 0.035
_OBSTACLE_THICKNESS_M = (0.012, 0.024)


def object_solid(
    points_m: np.ndarray, eye_m: np.ndarray, nearest_m: np.ndarray, projection: np.ndarray
) -> tuple[Field, np.ndarray]:
    """The object's field and its centre of mass. The frame's y points away from the camera, which is at `eye_m`.

    Most things look the same from behind, so the seen points, half turned about the upright through the top, stand in
    for the hidden side.
    """
    top_m = points_m[points_m[:, 2] > points_m[:, 2].max() - _TOP_SLICE_M, :2]
    low_m, high_m = top_m.min(0), top_m.max(0)
    middle_m = (low_m + high_m) / 2
    if eye_m[2] - points_m[:, 2].max() < _MIN_VIEW_OF_TOP * (middle_m[1] - eye_m[1]):
        middle_m[1] = max(middle_m[1], low_m[1] + min((high_m[0] - low_m[0]) / 2, _MAX_GUESSED_RADIUS_M))
    turned_m = points_m * [-1, -1, 1] + [2 * middle_m[0], 2 * middle_m[1] + _EDGE_LOSS_M, 0]
    turned_m = np.vstack([turned_m, points_m + _EDGE_LOSS_M * np.array([0, 1, -0.5])]).clip([-1, -1, 0])
    voxel_m = max(_OBJECT_VOXEL_M, float(np.ptp(points_m, axis=0).max()) / _MAX_OBJECT_VOXELS)
    solid, corner_m = _solid(points_m, turned_m, nearest_m, projection, voxel_m, _OBJECT_REACH_VOXELS)
    layers, rows, columns = np.unravel_index(np.flatnonzero(solid), solid.shape)
    centre_m = corner_m + voxel_m * np.array([columns.mean(), rows.mean(), layers.mean()])
    return Field.of(solid, corner_m, voxel_m, _OBJECT_REACH_VOXELS), centre_m


def obstacle_solid(points_m: np.ndarray, eye_m: np.ndarray, nearest_m: np.ndarray, projection: np.ndarray) -> Field:
    if not len(points_m):
        return Field.empty()
    sparse_m = points_m[::2]
    away = (sparse_m - eye_m) * [1, 1, 0]
    away /= np.hypot(away[:, :1], away[:, 1:2]) + 0.1
    behind_m = np.vstack([sparse_m + thickness_m * away for thickness_m in _OBSTACLE_THICKNESS_M])
    solid, corner_m = _solid(points_m, behind_m, nearest_m, projection, _OBSTACLE_VOXEL_M, _OBSTACLE_REACH_VOXELS)
    return Field.of(solid, corner_m, _OBSTACLE_VOXEL_M, _OBSTACLE_REACH_VOXELS)


def _solid(
    seen_m: np.ndarray,
    guessed_m: np.ndarray,
    nearest_m: np.ndarray,
    projection: np.ndarray,
    voxel_m: float,
    margin: int,
) -> tuple[np.ndarray, np.ndarray]:
    """(Z, Y, X) booleans, and the centre of the first. A guessed point counts only where the view of it is blocked."""
    points_m, kept = np.vstack([seen_m, guessed_m]), np.ones(len(seen_m) + len(guessed_m), bool)
    _drop_visible(points_m, len(seen_m), nearest_m, projection, voxel_m, kept)
    coordinates_m = points_m.T.compress(kept, axis=1)
    corner_m = np.append(coordinates_m[:2].min(1) - margin * voxel_m, 0)
    x, y, z = ((coordinates_m - corner_m[:, None]) / voxel_m + 0.5).astype(int)
    solid = np.zeros((z.max() + margin + 1, y.max() + margin + 1, x.max() + margin + 1), bool)
    solid[z, y, x] = True
    # On a top that is seen at a slant, points lie further apart than voxels.
    tops = np.zeros(solid.shape[1:], np.uint8)
    np.maximum.at(tops, (y, x), z.astype(np.uint8) + 1)
    _fill_downward(solid, cv2.morphologyEx(tops, cv2.MORPH_CLOSE, _GAP), corner_m, voxel_m, nearest_m, projection)
    return solid, corner_m


@kernel
def _drop_visible(
    points_m: np.ndarray, first: int, nearest_m: np.ndarray, projection: np.ndarray, voxel_m: float, kept: np.ndarray
) -> None:
    for i in range(first, len(points_m)):
        seen_m = sight_m(nearest_m, projection, points_m[i, 0], points_m[i, 1], points_m[i, 2])
        kept[i] = seen_m > UNSEEN and seen_m < -voxel_m


@kernel
def _fill_downward(
    solid: np.ndarray, tops: np.ndarray, corner_m: np.ndarray, voxel_m: float, nearest_m: np.ndarray, p: np.ndarray
) -> None:
    for row in range(solid.shape[1]):
        for column in range(solid.shape[2]):
            x, y = corner_m[0] + column * voxel_m, corner_m[1] + row * voxel_m
            for layer in range(tops[row, column]):
                solid[layer, row, column] |= sight_m(nearest_m, p, x, y, layer * voxel_m) < 0.6 * voxel_m
