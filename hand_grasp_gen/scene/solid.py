"""An object as a signed distance field, and the places where it can be held between thumb and fingers."""

from dataclasses import dataclass

import numpy as np
import torch
import trimesh
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

_VOXEL_M = 0.003
_MAX_VOXELS_ACROSS = 110
_MARGIN_VOXELS = 10
PADS_M = 0.012  # From the two fingertips' joints to their skin, together.
_MAX_OPENING_M = 0.125
_SLIDE_M, _SLIDING_WIDTH_M = 0.014, 0.03
_MIN_FACING = 0.45  # Friction lets a finger press this far off the normal, as a cosine.
_LOCAL_RADIUS_M = 0.05
_SPARSE_SAMPLES = 1500


@dataclass(frozen=True)
class Pinches:
    """Pairs of opposite surface points."""

    centres_m: np.ndarray
    axes: np.ndarray
    """Unit vectors from the thumb's side to the fingers'."""
    widths_m: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Pinches":
        return Pinches(self.centres_m[rows], self.axes[rows], self.widths_m[rows])


class Solid:
    """Built from samples of the surface, so the mesh may be open or made of overlapping parts. The table is z = 0."""

    def __init__(self, mesh: trimesh.Trimesh, rng: np.random.Generator) -> None:
        self._voxel_m = max(_VOXEL_M, float(mesh.extents.max()) / _MAX_VOXELS_ACROSS)
        count = int(np.clip(8 * mesh.area / self._voxel_m**2, 5_000, 500_000))
        self.surface_m = np.asarray(trimesh.sample.sample_surface(mesh, count, seed=int(rng.integers(2**31)))[0])
        self.centre_m = torch.tensor(self.surface_m.mean(0), dtype=torch.float32)
        origin_m = mesh.bounds[0] - _MARGIN_VOXELS * self._voxel_m
        shell = np.zeros(np.ceil(mesh.extents / self._voxel_m).astype(int) + 2 * _MARGIN_VOXELS + 1, bool)
        shell[tuple(np.round((self.surface_m - origin_m) / self._voxel_m).astype(int).T)] = True
        self._corners_m = torch.tensor(origin_m + np.outer([0, self._voxel_m], np.array(shell.shape) - 1)).float()
        # The shell is thickened for the flood, which would leak through any voxel that no sample hit.
        outside = ndimage.binary_dilation(ndimage.label(~ndimage.binary_dilation(shell))[0] == 1) & ~shell
        inside_depth = ndimage.distance_transform_edt(~outside) - 1
        distances_m = self._voxel_m * np.where(outside, ndimage.distance_transform_edt(outside), -inside_depth)
        gradient = np.gradient(ndimage.uniform_filter(distances_m, 3), self._voxel_m)
        self._distances, self._gradients = (
            torch.tensor(np.array(f), dtype=torch.float32) for f in ([distances_m], gradient)
        )

    def _read(self, field: Tensor, points_m: Tensor) -> Tensor:
        low_m, high_m = self._corners_m
        grid = ((points_m - low_m) * (2 / (high_m - low_m)) - 1).flip(-1)
        values = functional.grid_sample(
            field[None], grid.reshape(1, 1, 1, -1, 3), padding_mode="border", align_corners=True
        )
        return values.reshape(len(field), -1).T.unflatten(0, points_m.shape[:-1])

    def distances_m(self, points_m: Tensor) -> Tensor:
        """Negative inside. Past the field's margin of about 3 cm, they may be too large."""
        beyond_m = (points_m - points_m.clamp(*self._corners_m)).detach().norm(dim=-1)
        return self._read(self._distances, points_m)[..., 0] + beyond_m

    def normals(self, points_m: Tensor) -> Tensor:
        return functional.normalize(self._read(self._gradients, points_m), dim=-1)

    def pinches(self, count: int, rng: np.random.Generator) -> Pinches:
        """Up to `count`, found by marching through the object from random points of its surface."""
        samples = torch.tensor(self.surface_m[rng.integers(len(self.surface_m), size=count)], dtype=torch.float32)
        # On a thin wall the field has no gradient, so the normal is read a little way off the surface.
        nearby = samples + self._voxel_m * torch.tensor(rng.normal(size=(count, 3)), dtype=torch.float32)
        inward = -self.normals(nearby)
        starts = nearby + inward * self.distances_m(nearby)[:, None]
        # Sides that slope, as a dome's do, face each other only along a level line.
        axes = functional.normalize(inward * torch.tensor(np.where(rng.random((count, 1)) < 0.4, [1, 1, 0], 1)), dim=-1)
        steps_m = torch.arange(0, 1.5 * _MAX_OPENING_M, self._voxel_m / 2)
        inside = self.distances_m(starts[:, None] + steps_m[:, None] * axes[:, None]) < 0.6 * self._voxel_m
        first_exit, last_exit = (~inside).int().argmax(1), len(steps_m) - 1 - inside.flip(1).int().argmax(1)
        # A cup can be held by its wall, or across its whole body.
        widths_m = steps_m[torch.where(torch.tensor(rng.random(count) < 0.5), first_exit, last_exit)]
        ends = starts + axes * widths_m[:, None]
        facing = torch.stack([inward, self.normals(ends + axes * self._voxel_m)]) * axes
        opposed = (facing.sum(-1) > _MIN_FACING).all(0)
        kept = opposed & (widths_m > 0) & (widths_m < _MAX_OPENING_M) & (self.distances_m(nearby) > 0)
        # On something thin, the thumb and the fingers need not meet tip to tip.
        slides_m = torch.tensor(rng.normal(0, _SLIDE_M, (count, 3))) * (-widths_m / _SLIDING_WIDTH_M).exp()[:, None]
        spans_m = axes * (widths_m[:, None] + PADS_M) + slides_m - axes * (slides_m * axes).sum(-1, keepdim=True)
        axes, widths_m = functional.normalize(spans_m, dim=-1), spans_m.norm(dim=-1) - PADS_M
        return Pinches(((starts + ends) / 2)[kept].numpy(), axes[kept].numpy(), widths_m[kept].numpy())

    def long_axis_counts(self, centres_m: np.ndarray) -> np.ndarray:
        """In how many directions the surface goes on around each point: 1 on a bar, 2 on a wall."""
        offsets_m = self.surface_m[:_SPARSE_SAMPLES] - centres_m[:, None]
        near = (np.square(offsets_m).sum(-1) < _LOCAL_RADIUS_M**2)[..., None]
        counts = near.sum(1, keepdims=True).clip(1)
        centred_m = (offsets_m - (offsets_m * near).sum(1, keepdims=True) / counts) * near
        spreads = np.linalg.eigvalsh(centred_m.transpose(0, 2, 1) @ centred_m)
        return np.sum(spreads > 0.45 * spreads[:, 2:], axis=1)
