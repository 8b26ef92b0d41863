"""The flat surfaces of a frame. Which of them an object stands on is decided elsewhere."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from hand_grasp_gen.compiled import kernel
from hand_grasp_gen.geometry.vectors import cross, unit
from hand_grasp_gen.scene.cloud import Cloud

_SAMPLES, _TRIALS, _MAX_PLANES = 2000, 160, 6
_MIN_SHARE, _MIN_POINTS = 0.012, 12
_TRIAL_SPAN_CELLS = (6, 24)
_PATCH_CELLS = np.array([[0, 0], [-4, 2], [0, 4]])
_MIN_NOISE_M, _FIRST_NOISE_M = 0.0007, 0.0015


@dataclass(frozen=True)
class Plane:
    normal: np.ndarray
    """A unit vector on the camera's side."""
    offset_m: float
    """The camera's height above it."""
    noise_m: float
    """The standard deviation of the heights of its points."""

    def heights_m(self, points_m: np.ndarray) -> np.ndarray:
        return points_m @ self.normal + self.offset_m

    @property
    def tolerance_m(self) -> float:
        """What rises further than this is not part of the plane."""
        return 0.002 + 2.8 * self.noise_m

    def refitted(self, points_m: np.ndarray) -> "Plane":
        """By least squares on those of (N, 3) points that lie on it, if there are enough."""
        on_m = points_m[abs(self.heights_m(points_m)) < self.tolerance_m]
        if len(on_m) < _MIN_POINTS:
            return self
        centre_m = on_m.mean(0)
        variances, axes = np.linalg.eigh((on_m - centre_m).T @ (on_m - centre_m) / len(on_m))
        if variances[1] < 25 * max(variances[0], _MIN_NOISE_M**2):  # They lie along a line.
            return self
        normal = axes[:, 0] * np.copysign(1, -axes[:, 0] @ centre_m)
        return Plane(normal, float(-normal @ centre_m), max(float(np.sqrt(abs(variances[0]))), _MIN_NOISE_M))


@cache
def _draws() -> tuple[np.ndarray, np.ndarray]:
    """Fixed, so that a frame always gives the same planes: shares of the points, and steps to two more of each."""
    rng = np.random.default_rng(0)
    turns = rng.uniform(0, 2 * np.pi, _TRIALS) + np.array([[0], [np.pi / 2]])
    steps = rng.uniform(*_TRIAL_SPAN_CELLS, (_TRIALS, 1)) * np.stack([np.cos(turns), np.sin(turns)], axis=-1)
    return (np.arange(_SAMPLES) * (np.sqrt(5) - 1) / 2) % 1, steps.astype(int)


def sparse_points(cloud: Cloud) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points from all over the frame, and their (N, 2) rows and columns."""
    measured = np.flatnonzero(cloud.points_m[..., 2] > 0)
    chosen = measured[(_draws()[0][: len(measured)] * len(measured)).astype(int)]
    return cloud.points_m.reshape(-1, 3)[chosen].astype(float), np.stack(np.divmod(chosen, cloud.points_m.shape[1]), 1)


def find_planes(cloud: Cloud, points_m: np.ndarray, cells: np.ndarray) -> list[Plane]:
    """By RANSAC on `sparse_points`, the largest first. A trial spans near points, so small planes count too."""
    if len(points_m) < _TRIALS:
        return []

    def points_at(rows_and_columns: np.ndarray) -> np.ndarray:
        flat = np.ravel_multi_index(tuple(np.moveaxis(rows_and_columns, -1, 0)), cloud.nearest_m.shape, mode="clip")
        return cloud.points_m.reshape(-1, 3).take(flat, axis=0)

    corners_m = points_at(cells[:_TRIALS] + _draws()[1])
    normals = unit(cross(*(corners_m - points_m[:_TRIALS])))
    trials = np.column_stack([normals, -(normals * points_m[:_TRIALS]).sum(1)])
    trials = (trials * np.sign(trials[:, 3:]))[corners_m[..., 2].all(0) & (abs(trials[:, 3]) > 0.01)].astype(np.float32)
    # Any slice through clutter meets many points, but few whose neighbours lie on it too.
    patches_m = np.ascontiguousarray(points_at(cells + _PATCH_CELLS[:, None]).transpose(0, 2, 1))
    planes, counts = list[Plane](), np.zeros(len(trials), np.int32)
    least = max(_MIN_SHARE * len(points_m), _MIN_POINTS)
    while len(trials) and len(planes) < _MAX_PLANES:
        _count_on(trials, patches_m, counts)
        if counts[best := counts.argmax()] < least:
            break
        plane = Plane(trials[best, :3].astype(float), float(trials[best, 3]), _FIRST_NOISE_M)
        for _ in range(2):
            plane = plane.refitted(points_m[abs(plane.normal @ patches_m + plane.offset_m).max(0) < plane.tolerance_m])
        planes.append(plane)
        is_left = abs(plane.heights_m(points_m)) > 1.3 * plane.tolerance_m
        points_m, patches_m = points_m[is_left], patches_m.compress(is_left, axis=2)
        trials = trials[(counts >= least) & (np.arange(len(trials)) != best)]
        counts = counts[: len(trials)]
    return planes


@kernel
def _count_on(trials: np.ndarray, patches_m: np.ndarray, counts: np.ndarray) -> None:
    """`patches_m` is (3 corners, 3 coordinates, N), so that the inner loop runs on whole registers."""
    p, slack_m = patches_m, np.float32(0.006)
    for trial in range(len(trials)):
        a, b, c, d, count = trials[trial, 0], trials[trial, 1], trials[trial, 2], trials[trial, 3], 0
        for i in range(p.shape[2]):
            first = abs(a * p[0, 0, i] + b * p[0, 1, i] + c * p[0, 2, i] + d) < slack_m
            second = abs(a * p[1, 0, i] + b * p[1, 1, i] + c * p[1, 2, i] + d) < slack_m
            count += first & second & (abs(a * p[2, 0, i] + b * p[2, 1, i] + c * p[2, 2, i] + d) < slack_m)
        counts[trial] = count
