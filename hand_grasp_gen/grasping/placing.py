"""From pixels and relative depths to metres. They fix a hand up to one number, its distance, which is found here."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.plausibility import bone_lengths
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import FINGERTIPS
from hand_grasp_gen.scene.surfaces import Surroundings, heights_above, surroundings

DistanceSource = Literal["hand_size", "depth"]

TOTAL_BONE_LENGTH_M = 0.784
"""The 20 bones of an average adult hand, as DexYCB has them."""
_TABLE_MARGIN_M = 0.01
_TIP_WEIGHTS = np.array([1.5, 1.0, 1.0, 0.6, 0.2], np.float32)
_TOUCH_SCALE_M = 0.04
# Fingers close around the sides of an object, a little behind the face that the camera sees.
_BEHIND_FACE_M = 0.015
_SIZE_WEIGHT, _SIZE_SCALE = 1.6, 0.2
_MAX_SURFACE_POINTS = 128
# Factors on the hand-size distance: regions are often drawn several times too large or too small.
_COARSE_FACTORS = np.geomspace(1 / 4, 4, 25, dtype=np.float32)
_FINE_FACTORS = np.geomspace(0.92, 1 / 0.92, 17, dtype=np.float32)
_CHUNK = 32


@dataclass(frozen=True)
class MetricHands:
    """N hands in the camera's optical frame."""

    joints_m: np.ndarray
    """(N, 21, 3)."""
    distance_sources: np.ndarray
    """(N,): "depth", or "hand_size" where there was no depth around the region."""
    through_table: np.ndarray
    """(N,): whether a joint lies more than 1 cm under the table. Always False without depth."""

    def __getitem__(self, rows: np.ndarray | slice) -> "MetricHands":
        return MetricHands(self.joints_m[rows], self.distance_sources[rows], self.through_table[rows])


def lift(
    keypoints_px: np.ndarray,
    relative_depths: np.ndarray,
    regions: tuple[Region, ...],
    camera: Camera,
    depth_m: np.ndarray | None,
) -> MetricHands:
    """Joints stay on their pixels' rays. With depth, a hand slides along them until its fingertips meet the object."""
    unit_radius_of = {region: camera.unit_radius(region.x, region.y, region.radius) for region in set(regions)}
    unit_radii = np.array([unit_radius_of[region] for region in regions])
    at_unit_distance = camera.rays(keypoints_px) * (1 + relative_depths * unit_radii[:, None]).clip(0.1)[..., None]
    joints_m = at_unit_distance * (TOTAL_BONE_LENGTH_M / bone_lengths(at_unit_distance).sum(1))[:, None, None]
    sources, through_table = np.full(len(regions), "hand_size"), np.zeros(len(regions), bool)
    if depth_m is None:
        return MetricHands(joints_m, sources, through_table)
    for region in unit_radius_of:
        around = surroundings(depth_m, camera, (region.x, region.y), region.radius)
        if not len(around.object_points_m):
            continue
        rows = np.flatnonzero([other is region or other == region for other in regions])
        for chunk in np.split(rows, range(_CHUNK, len(rows), _CHUNK)):
            joints_m[chunk] *= _distance_factors(joints_m[chunk], around)[:, None, None]
        sources[rows] = "depth"
        if around.table is not None:
            through_table[rows] = heights_above(around.table, joints_m[rows]).min(1) < -_TABLE_MARGIN_M
    return MetricHands(joints_m, sources, through_table)


def _distance_factors(joints_m: np.ndarray, around: Surroundings) -> np.ndarray:
    """For each hand, the factor on its distance that brings the fingertips nearest to the surface."""
    points_m, tips_m = around.object_points_m, joints_m[:, FINGERTIPS].astype(np.float32)
    points_m = points_m[np.linspace(0, len(points_m) - 1, min(len(points_m), _MAX_SURFACE_POINTS)).astype(int)]
    points_m = points_m * (1 + _BEHIND_FACE_M / np.linalg.norm(points_m, axis=1, keepdims=True))
    # |factor * tip - point|^2 as products, with the points on an outer axis, where a minimum is fast. There is one
    # product for each hand: a single large one would wake BLAS's threads, which then spin against the sampler's.
    point_terms = np.column_stack([-2 * points_m, (points_m**2).sum(1)]).astype(np.float32)
    best = np.ones((len(tips_m), 1), np.float32)
    for steps in (_COARSE_FACTORS, _FINE_FACTORS):
        factors = best * steps
        moved_m = factors[..., None, None] * tips_m[:, None]
        tip_terms = np.concatenate([moved_m, np.ones_like(moved_m[..., :1])], axis=-1).reshape(len(tips_m), -1, 4)
        squares = (point_terms @ tip_terms.transpose(0, 2, 1).copy()).min(1).reshape(moved_m.shape[:-1]) + (
            moved_m**2
        ).sum(-1)
        # The logarithm forgives a fingertip that is hidden behind the object or stands off it.
        costs = np.log1p(squares.clip(0) / _TOUCH_SCALE_M**2) @ _TIP_WEIGHTS
        costs += _SIZE_WEIGHT * np.log1p((np.log(factors) / _SIZE_SCALE) ** 2)
        best = np.take_along_axis(factors, costs.argmin(1, keepdims=True), axis=1)
    return best[:, 0]
