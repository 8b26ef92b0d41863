"""A mesh as a few convex pieces, which is all that MuJoCo can collide."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

TOLERANCE_M = 0.003
MAX_PIECES = 48
_SPACING_M = 0.002
_MAX_SAMPLES_ACROSS = 160
_TRIAL_POINTS = 500
_CUT_SHARES = np.array([0.15, 0.33, 0.5, 0.67, 0.85])
_FEW_DIRECTIONS, _MANY_DIRECTIONS = (np.array(trimesh.creation.icosphere(n).vertices.T, np.float32) for n in (1, 2))
_ON_TRIANGLE = np.array([[i, j, 5 - i - j] for i in range(5) for j in range(5) if 0 < i + j <= 5]) / 5


class _Material:
    """Where the object is. Built from samples of the surface, so the mesh may be made of overlapping parts."""

    def __init__(self, mesh: trimesh.Trimesh) -> None:
        self.spacing_m = max(_SPACING_M, float(mesh.extents.max()) / _MAX_SAMPLES_ACROSS)
        samples_m, faces = trimesh.sample.sample_surface(mesh, 500 + int(mesh.area / self.spacing_m**2), seed=0)[:2]
        self._normals, self._tree = mesh.face_normals[faces], KDTree(samples_m, balanced_tree=False)
        self._voxel_m = 2 * self.spacing_m
        self._origin_m = mesh.bounds[0] - 3 * self._voxel_m
        shell = np.zeros(np.ceil(mesh.extents / self._voxel_m).astype(int) + 7, bool)
        shell[self._voxels(samples_m)] = True
        # The shell is thickened for the flood, which would leak through any voxel that no sample hit.
        outside = ndimage.label(~ndimage.binary_dilation(shell))[0] == 1
        self._inside = ~ndimage.binary_dilation(outside, iterations=2)
        core_m = self._origin_m + 2 * self._voxel_m * np.argwhere(self._inside[::2, ::2, ::2])
        points_m = np.vstack([samples_m[::2], mesh.vertices[mesh.referenced_vertices], core_m])
        self.points_m = np.random.default_rng(0).permutation(points_m).astype(np.float32)

    def _voxels(self, points_m: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.round((points_m - self._origin_m) / self._voxel_m).astype(int).T)

    def farthest_outside_m(self, points_m: np.ndarray) -> float:
        points_m = points_m[~self._inside[self._voxels(points_m)]]
        distances_m, nearest = self._tree.query(points_m, eps=0.2)
        heights_m = ((points_m - self._tree.data[nearest]) * self._normals[nearest]).sum(1)
        # Near the surface, the distance to a sample is mostly the gap between samples.
        return float(np.where(distances_m > 4 * self.spacing_m, distances_m, heights_m).max(initial=0))


@dataclass(frozen=True, eq=False)
class _Piece:
    points_m: np.ndarray
    corners_m: np.ndarray
    excess_m: float
    """How far its hull stands out into the air."""


def _hull(points_m: np.ndarray, directions: np.ndarray) -> ConvexHull:
    """Of the outermost points. The directions are bent to the points' spread, so that thin things keep their rims."""
    centred_m = points_m - points_m.mean(0)
    variances, axes = np.linalg.eigh(centred_m.T @ centred_m / len(points_m))
    bent = (axes / np.sqrt(variances.clip(1e-7))) @ axes.T @ directions
    corners_m = points_m[np.unique((bent.T @ centred_m.T).argmax(1))].astype(float)
    if len(corners_m) < 4 or variances[0] < 1e-8:  # A sheet gets a thickness.
        corners_m = (corners_m[:, None] + 3e-4 * np.vstack([np.eye(3), -np.ones(3)])).reshape(-1, 3)
    return ConvexHull(corners_m, qhull_options="QJ")


def _piece(points_m: np.ndarray, material: _Material) -> _Piece:
    hull = _hull(points_m, _MANY_DIRECTIONS)
    triangles_m = hull.points[hull.simplices]
    longest_m = np.linalg.norm(triangles_m - np.roll(triangles_m, 1, 1), axis=2).max(1)
    probes_m = (_ON_TRIANGLE @ triangles_m[longest_m > 4 * TOLERANCE_M]).reshape(-1, 3)
    return _Piece(points_m, hull.points[hull.vertices], material.farthest_outside_m(probes_m))


def _cutting_places_m(along_m: np.ndarray, overlap_m: float) -> list[float]:
    """Even steps, and both sides of the largest inner face that lies across the axis, such as a mug's floor."""
    places_m = list(along_m.min() + _CUT_SHARES * np.ptp(along_m))
    counts, edges_m = np.histogram(along_m, 1 + int(np.ptp(along_m) / overlap_m))
    if len(counts) > 6 and counts[2:-2].max() > 3 * counts.mean():
        face = 2 + counts[2:-2].argmax()
        places_m += [edges_m[face] - 1.2 * overlap_m, edges_m[face + 1] + 1.2 * overlap_m]
    return places_m


def _halves(points_m: np.ndarray, overlap_m: float) -> list[np.ndarray]:
    """Cut by the plane, of a few, that leaves the least volume in the two hulls."""
    few_m = points_m[:_TRIAL_POINTS]
    level_axis = np.append(np.linalg.eigh(np.cov(few_m[:, :2].T))[1][:, 1], 0)
    cuts = []
    for axis in (*np.eye(3), level_axis):
        along_m = few_m @ axis
        for place_m in _cutting_places_m(points_m @ axis, overlap_m):
            sides = few_m[along_m < place_m + overlap_m], few_m[along_m > place_m - overlap_m]
            # A first cut through a ring frees nothing, so even cuts are favoured.
            if min(map(len, sides)):
                volume = sum(_hull(side, _FEW_DIRECTIONS).volume for side in sides)
                cuts.append((volume * (1 + 0.2 * abs(len(sides[0]) / len(few_m) - 0.5)), axis, place_m))
    _, axis, place_m = min(cuts, key=lambda cut: cut[0])
    beyond_m = points_m @ axis - place_m
    return [points_m[beyond_m < overlap_m], points_m[beyond_m > -overlap_m]]


def convex_pieces(mesh: trimesh.Trimesh) -> list[np.ndarray]:
    """Each piece's (N, 3) corners. The worst is cut in two until all are within `TOLERANCE_M`, or `MAX_PIECES`."""
    material = _Material(mesh)
    pieces = [_piece(material.points_m, material)]
    while len(pieces) < MAX_PIECES and pieces[-1].excess_m > TOLERANCE_M:
        pieces += [_piece(half, material) for half in _halves(pieces.pop().points_m, material.spacing_m / 2)]
        pieces.sort(key=lambda piece: piece.excess_m)
    return [piece.corners_m for piece in pieces]
