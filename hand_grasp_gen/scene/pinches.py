"""The places where a solid can be held between a thumb and fingers."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.compiled import kernel
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.scene.field import Field, read

_LEVEL_SHARE = 0.6
_INSIDE_VOXELS = 0.7


@dataclass(frozen=True)
class Pinches:
    """Pairs of opposite surface points."""

    centres_m: np.ndarray
    axes: np.ndarray
    """Unit vectors from the thumb's side to the fingers'."""
    widths_m: np.ndarray

    def __len__(self) -> int:
        return len(self.widths_m)

    def __getitem__(self, rows: np.ndarray) -> "Pinches":
        return Pinches(self.centres_m[rows], self.axes[rows], self.widths_m[rows])

    def ends_m(self, beyond_m: float = 0.0) -> np.ndarray:
        """(2, N, 3): on the thumb's side and on the fingers', this far off the surface."""
        spans_m = self.axes * (self.widths_m[:, None] / 2 + beyond_m)
        return np.stack([self.centres_m - spans_m, self.centres_m + spans_m])


def grips_between(thumbs_m: np.ndarray, fingers_m: np.ndarray, pads_m: float) -> Pinches:
    """What these points hold. They lie inside the fingers, so it is narrower by `pads_m`."""
    across_m = fingers_m - thumbs_m
    return Pinches((thumbs_m + fingers_m) / 2, unit(across_m), np.linalg.norm(across_m, axis=1) - pads_m)


def find_pinches(field: Field, count: int, max_width_m: float, rng: np.random.Generator) -> tuple[Pinches, np.ndarray]:
    """Up to `count`, by marching through the solid from random places beside it, and how squarely each one's worse
    end faces its axis, as a cosine."""
    # On a thin wall the field has no gradient, so the normal is read a little way off the surface.
    beside = np.flatnonzero((field.values_m > 0.9 * field.voxel_m) & (field.values_m < 1.9 * field.voxel_m))
    chosen = np.unravel_index(beside[rng.integers(len(beside), size=count)], field.values_m.shape)
    starts_m = np.stack(chosen[::-1], axis=1) * field.voxel_m + field.corner_m
    inward, draws = -field.normals(starts_m), rng.random((2, count, 1))
    starts_m += inward * field.values_m[chosen][:, None]
    # Sides that slope, as a dome's do, face each other only along a level line.
    axes, widths_m = unit(np.where(draws[0] < _LEVEL_SHARE, inward * [1, 1, 0], inward)), np.empty(count)
    # A cup can be held by its wall, or across its whole body.
    _march(field, starts_m, axes, draws[1, :, 0] < 0.5, 1.3 * max_width_m, widths_m)
    ends_m = starts_m + axes * widths_m[:, None]
    facings = np.minimum((inward * axes).sum(1), (field.normals(ends_m + axes * 1.4 * field.voxel_m) * axes).sum(1))
    kept = (facings > 0) & (widths_m < max_width_m) & (ends_m[:, 2] > 0)
    return Pinches((starts_m + ends_m) / 2, axes, widths_m)[kept], facings[kept]


@kernel
def _march(
    field: Field, starts_m: np.ndarray, axes: np.ndarray, goes_on: np.ndarray, limit_m: float, widths_m: np.ndarray
) -> None:
    """How far each ray stays inside; or where `goes_on`, how far away it is inside for the last time."""
    for i in range(len(starts_m)):
        along_m, widths_m[i] = 0.0, 0.0
        while along_m < limit_m:
            x, y = starts_m[i, 0] + along_m * axes[i, 0], starts_m[i, 1] + along_m * axes[i, 1]
            distance_m = read(field, x, y, starts_m[i, 2] + along_m * axes[i, 2])[0]
            if distance_m < _INSIDE_VOXELS * field.voxel_m:
                widths_m[i] = along_m - distance_m if along_m > distance_m else 0.0
            elif not goes_on[i] and along_m > field.voxel_m:
                break
            along_m += abs(distance_m) if abs(distance_m) > 0.6 * field.voxel_m else 0.6 * field.voxel_m
