"""Signed distance fields on a grid of voxels. Their frame has z up and the support at z = 0."""

from typing import NamedTuple

import numpy as np

from hand_grasp_gen.compiled import kernel
from hand_grasp_gen.geometry.vectors import unit

MAX_REACH_VOXELS = 12  # Squared distances must fit in a byte.
_INSIDE_REACH_VOXELS = 5
_STENCIL = np.vstack([np.eye(3), -np.eye(3)])


class Field(NamedTuple):
    values_m: np.ndarray
    """(Z, Y, X) float32 distances from the voxels' centres to the surface, negative inside."""
    corner_m: tuple[float, float, float]
    """The centre of the first voxel."""
    voxel_m: float

    @classmethod
    def of(cls, solid: np.ndarray, corner_m: np.ndarray, voxel_m: float, reach_voxels: int) -> "Field":
        """From (Z, Y, X) booleans, whose outermost voxels lie on the surface.

        Distances are exact up to `reach_voxels`, and level off there. So many must be empty on each side in x and y.
        """
        outside, inside = _squared_distances(solid, reach_voxels), _squared_distances(~solid, _INSIDE_REACH_VOXELS)
        values_m = np.sqrt(outside, dtype=np.float32) - np.sqrt(inside, dtype=np.float32) + solid
        x, y, z = map(float, corner_m)
        return cls(values_m * np.float32(voxel_m), (x, y, z), float(voxel_m))

    @classmethod
    def empty(cls) -> "Field":
        return cls(np.ones((2, 2, 2), np.float32), (0.0, 0.0, 0.0), 1.0)

    def distances_m(self, points_m: np.ndarray) -> np.ndarray:
        flat_m = np.ascontiguousarray(points_m, np.float64).reshape(-1, 3)
        distances_m = np.empty(len(flat_m))
        _read_all(self, flat_m, distances_m)
        return distances_m.reshape(points_m.shape[:-1])

    def normals(self, points_m: np.ndarray) -> np.ndarray:
        """Unit vectors away from the surface, over a span that hides the voxels' steps."""
        around_m = self.distances_m(points_m[..., None, :] + 1.5 * self.voxel_m * _STENCIL)
        return unit(around_m[..., :3] - around_m[..., 3:])


def _squared_distances(marked: np.ndarray, reach: int) -> np.ndarray:
    """A square is the sum of the odd numbers, so the transform is `reach` steps of one voxel along each axis.

    On bytes this is about thirty times as fast as SciPy's exact transform.
    """
    squares = (~marked).view(np.uint8).ravel() * np.uint8(reach**2)
    stepped = np.empty_like(squares)
    for stride in (1, marked.shape[2], marked.shape[2] * marked.shape[1]):
        ahead, behind, from_behind, from_ahead = (
            squares[stride:],
            squares[:-stride],
            stepped[:-stride],
            stepped[stride:],
        )
        for step in range(reach):
            np.add(squares, 2 * step + 1, out=stepped)
            np.minimum(ahead, from_behind, out=ahead)
            np.minimum(behind, from_ahead, out=behind)
    return squares.reshape(marked.shape)


@kernel(inline="never")
def read(field: Field, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """The distance at a point, and its gradient. Past the grid, the way back to it is added."""
    values, per_m = field.values_m, 1 / field.voxel_m
    u, v, w = (x - field.corner_m[0]) * per_m, (y - field.corner_m[1]) * per_m, (z - field.corner_m[2]) * per_m
    a, b, c = (
        within(u, 0.0, values.shape[2] - 1.001),
        within(v, 0.0, values.shape[1] - 1.001),
        within(w, 0.0, values.shape[0] - 1.001),
    )
    i, j, k = np.uint64(np.int64(a)), np.uint64(np.int64(b)), np.uint64(np.int64(c))
    one = np.uint64(1)  # Unsigned indices spare Numba's check for negative ones.
    u, v, w, a, b, c = u - a, v - b, w - c if w > 0 else 0.0, a - i, b - j, c - k
    v00, v01, v10, v11 = values[k, j, i], values[k, j + one, i], values[k + one, j, i], values[k + one, j + one, i]
    d00, d01 = values[k, j, i + one] - v00, values[k, j + one, i + one] - v01
    d10, d11 = values[k + one, j, i + one] - v10, values[k + one, j + one, i + one] - v11
    near_low, far_low, near_high, far_high = v00 + a * d00, v01 + a * d01, v10 + a * d10, v11 + a * d11
    low, high = near_low + b * (far_low - near_low), near_high + b * (far_high - near_high)
    distance_m, beyond = low + c * (high - low), u * u + v * v + w * w
    if beyond > 0:
        beyond = np.sqrt(beyond)
        return distance_m + beyond * field.voxel_m, u / beyond, v / beyond, w / beyond
    along_x = (1 - c) * (d00 + b * (d01 - d00)) + c * (d10 + b * (d11 - d10))
    along_y = (1 - c) * (far_low - near_low) + c * (far_high - near_high)
    return distance_m, along_x * per_m, along_y * per_m, (high - low) * per_m


@kernel
def within(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@kernel
def _read_all(field: Field, points_m: np.ndarray, distances_m: np.ndarray) -> None:
    for i in range(len(points_m)):
        distances_m[i] = read(field, points_m[i, 0], points_m[i, 1], points_m[i, 2])[0]
