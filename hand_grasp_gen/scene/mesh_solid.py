"""A mesh as a signed distance field, and the places where it can be held between thumb and fingers."""

import numpy as np
import trimesh
from scipy import ndimage

from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.hand.model import PADS_M
from hand_grasp_gen.scene.field import Field
from hand_grasp_gen.scene.pinches import Pinches, find_pinches

_VOXEL_M = 0.003
_MAX_VOXELS_ACROSS = 110
_MARGIN_VOXELS = 10
_MAX_OPENING_M = 0.125
_SLIDE_M, _SLIDING_WIDTH_M = 0.014, 0.03
_MIN_FACING = 0.45  # Friction lets a finger press this far off the normal, as a cosine.
_LOCAL_RADIUS_M = 0.05
_SPARSE_SAMPLES = 1500


class Solid:
    """Built from samples of the surface, so the mesh may be open or made of overlapping parts. The table is z = 0."""

    def __init__(self, mesh: trimesh.Trimesh, rng: np.random.Generator) -> None:
        voxel_m = max(_VOXEL_M, float(mesh.extents.max()) / _MAX_VOXELS_ACROSS)
        count = int(np.clip(8 * mesh.area / voxel_m**2, 5_000, 500_000))
        self.surface_m = np.asarray(trimesh.sample.sample_surface(mesh, count, seed=int(rng.integers(2**31)))[0])
        self.centre_m = self.surface_m.mean(0)
        corner_m = mesh.bounds[0] - _MARGIN_VOXELS * voxel_m
        shell = np.zeros(np.ceil(mesh.extents[::-1] / voxel_m).astype(int) + 2 * _MARGIN_VOXELS + 1, bool)
        shell[tuple(np.round((self.surface_m - corner_m) / voxel_m).astype(int).T[::-1])] = True
        # The shell is thickened for the flood, which would leak through any voxel that no sample hit.
        outside = ndimage.binary_dilation(ndimage.label(~ndimage.binary_dilation(shell))[0] == 1) & ~shell
        # Unlike `Field.of`, this does not level off: a wrist's gap of several centimetres is part of a grasp's type.
        inside_depth = ndimage.distance_transform_edt(~outside) - 1
        distances_m = voxel_m * np.where(outside, ndimage.distance_transform_edt(outside), -inside_depth)
        self.field = Field(distances_m.astype(np.float32), tuple(corner_m.tolist()), voxel_m)

    def pinches(self, count: int, rng: np.random.Generator) -> Pinches:
        pinches, facings = find_pinches(self.field, count, _MAX_OPENING_M, rng)
        pinches = pinches[facings > _MIN_FACING]
        axes, widths_m = pinches.axes, pinches.widths_m[:, None]
        # On something thin, the thumb and the fingers need not meet tip to tip.
        slides_m = rng.normal(0, _SLIDE_M, axes.shape) * np.exp(-widths_m / _SLIDING_WIDTH_M)
        spans_m = axes * (widths_m + PADS_M) + slides_m - axes * (slides_m * axes).sum(-1, keepdims=True)
        return Pinches(pinches.centres_m, unit(spans_m), np.linalg.norm(spans_m, axis=-1) - PADS_M)

    def long_axis_counts(self, centres_m: np.ndarray) -> np.ndarray:
        """In how many directions the surface goes on around each point: 1 on a bar, 2 on a wall."""
        offsets_m = self.surface_m[:_SPARSE_SAMPLES] - centres_m[:, None]
        near = (np.square(offsets_m).sum(-1) < _LOCAL_RADIUS_M**2)[..., None]
        counts = near.sum(1, keepdims=True).clip(1)
        centred_m = (offsets_m - (offsets_m * near).sum(1, keepdims=True) / counts) * near
        spreads = np.linalg.eigvalsh(centred_m.transpose(0, 2, 1) @ centred_m)
        return np.sum(spreads > 0.45 * spreads[:, 2:], axis=1)
