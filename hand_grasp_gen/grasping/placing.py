"""From pixels and relative depths to metres. They fix a hand up to one number, its distance, which is found here."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.plausibility import bone_lengths
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M, FINGERTIPS, WRIST
from hand_grasp_gen.hand.postures import Postures

DistanceSource = Literal["hand_size", "depth"]
Flaw = Literal["", "no_depth", "no_support", "no_object", "too_large", "collides", "unlikely", "out_of_reach"]

_TOTAL_BONE_LENGTH_M = 0.784  # The 20 bones of an average adult hand, as DexYCB has them.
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
    """(N,): "depth", or "hand_size" where there was no depth on the target."""
    through_table: np.ndarray
    """(N,): whether a joint lies more than 1 cm under the object's support. Always False without depth."""
    flaws: np.ndarray | None = None
    """(N,): each hand's `Flaw`, which is empty if it is sound. None unless the hands were fitted to depth."""
    postures: Postures | None = None
    """Of hands that were made as poses of the kinematic hand."""

    def __getitem__(self, rows: np.ndarray | slice) -> "MetricHands":
        return MetricHands(*(None if part is None else part[rows] for part in vars(self).values()))  # type: ignore[arg-type]


def _unit_radii(regions: tuple[Region, ...], camera: Camera) -> np.ndarray:
    unit_radius_of = {region: camera.unit_radius(region.x, region.y, region.radius) for region in set(regions)}
    return np.array([unit_radius_of[region] for region in regions])[:, None]


def at_hand_size(
    keypoints_px: np.ndarray, relative_depths: np.ndarray, regions: tuple[Region, ...], camera: Camera, length_m: float
) -> MetricHands:
    """Joints stay on their pixels' rays, at the distance that makes the hand this long."""
    at_unit_distance = (
        camera.rays(keypoints_px) * (1 + relative_depths * _unit_radii(regions, camera)).clip(0.1)[..., None]
    )
    distances_m = _TOTAL_BONE_LENGTH_M * length_m / ADULT_LENGTH_M / bone_lengths(at_unit_distance).sum(1)
    joints_m = at_unit_distance * distances_m[:, None, None]
    return MetricHands(joints_m, np.full(len(regions), "hand_size"), np.zeros(len(regions), bool))


def as_seen(joints_m: np.ndarray, regions: tuple[Region, ...], camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The way back: pixels and relative depths."""
    in_front_m = np.concatenate([joints_m[..., :2], joints_m[..., 2:].clip(0.01)], axis=-1)
    depths = (in_front_m[..., 2] / in_front_m[:, WRIST, 2:] - 1) / _unit_radii(regions, camera)
    return camera.pixels(in_front_m), depths


def distance_factors(joints_m: np.ndarray, points_m: np.ndarray, is_rough: bool = False) -> np.ndarray:
    """For each hand, the factor on its distance that brings the fingertips nearest to the surface's (M, 3) points."""
    kept = min(len(points_m), _MAX_SURFACE_POINTS // (3 if is_rough else 1))
    points_m = points_m[np.linspace(0, len(points_m) - 1, kept).astype(int)]
    points_m = points_m * (1 + _BEHIND_FACE_M / np.linalg.norm(points_m, axis=1, keepdims=True))
    point_terms = np.column_stack([-2 * points_m, (points_m**2).sum(1)]).astype(np.float32)
    chunks = np.split(joints_m[:, FINGERTIPS].astype(np.float32), range(_CHUNK, len(joints_m), _CHUNK))
    return np.concatenate([_best_factors(tips_m, point_terms) for tips_m in chunks])


def _best_factors(tips_m: np.ndarray, point_terms: np.ndarray) -> np.ndarray:
    # |factor * tip - point|^2 as products, with the points on an outer axis, where a minimum is fast. There is one
    # product for each hand: a single large one would wake BLAS's threads, which then spin against the sampler's.
    best = np.ones((len(tips_m), 1), np.float32)
    for steps in (_COARSE_FACTORS, _FINE_FACTORS):
        factors = best * steps
        tip_terms = np.ones((len(tips_m), 4, len(steps), len(FINGERTIPS)), np.float32)
        tip_terms[:, :3] = factors[:, None, :, None] * tips_m.transpose(0, 2, 1)[:, :, None]
        squares = (point_terms @ tip_terms.reshape(len(tips_m), 4, -1)).min(1).reshape(*factors.shape, -1)
        squares += np.square(tip_terms[:, :3]).sum(1)
        # The logarithm forgives a fingertip that is hidden behind the object or stands off it.
        costs = np.log1p(squares.clip(0) / _TOUCH_SCALE_M**2) @ _TIP_WEIGHTS
        costs += _SIZE_WEIGHT * np.log1p((np.log(factors) / _SIZE_SCALE) ** 2)
        best = np.take_along_axis(factors, costs.argmin(1, keepdims=True), axis=1)
    return best[:, 0]
