"""Users' mesh files, checked, and how their objects come to rest."""

import io
import logging
from pathlib import Path

import numpy as np
import trimesh

from hand_grasp_gen.errors import InputError

_MESH_SUFFIXES = (".glb", ".obj", ".ply", ".stl")
_EXTENT_RANGE_M = (0.005, 3.0)
# Collections fit their models to a box or a sphere of one unit, or to a diagonal of one, which leaves a side of 0.577.
_MAX_UNQUESTIONED_EXTENT_M = 0.55
_MIN_THICKNESS_M = 1e-4


def load_mesh(path: Path) -> trimesh.Trimesh:
    mesh = _read(path, 1.0)
    if doubt := _doubt_of_units(path, mesh):
        logging.getLogger(__name__).warning("%s; it is taken to be in metres", doubt)
    return mesh


def load_object(path: Path, scale: float | None = None) -> trimesh.Trimesh:
    """A mesh to be grasped. One whose units are in doubt needs a `scale`, in metres for each unit."""
    mesh = _read(path, scale or 1.0)
    if scale is None and (doubt := _doubt_of_units(path, mesh)):
        raise InputError(f"{doubt}; give the metres for each unit with --mesh-scale, which is 1 if it is that large")
    return mesh


def _doubt_of_units(path: Path, mesh: trimesh.Trimesh) -> str | None:
    if (extent := mesh.extents.max()) <= _MAX_UNQUESTIONED_EXTENT_M:
        return None
    return f"the mesh {path} is {extent:.3g} across, as models that were scaled to one unit are"


def _read(path: Path, scale: float) -> trimesh.Trimesh:
    if not path.is_file():
        raise InputError(f"the mesh {path} does not exist")
    try:
        content, beside = io.BytesIO(path.read_bytes()), trimesh.resolvers.FilePathResolver(path)
        beside.file_name = "mesh"  # trimesh names parts after the file, and fails on a name that is not UTF-8.
        loaded = trimesh.load_mesh(content, path.suffix[1:].lower(), resolver=beside, process=False)
    except Exception as cause:  # trimesh's loaders share no error type.
        raise InputError(f"cannot read the mesh {path}: {cause}") from cause
    if not len(loaded.faces) or not np.isfinite(loaded.vertices).all() or loaded.faces.max() >= len(loaded.vertices):
        raise InputError(f"the mesh {path} has no triangles, or damaged ones")
    if not loaded.area > 0:
        raise InputError(f"the mesh {path} has no surface, only lines or points")
    if scale != 1:
        loaded.apply_scale(scale)
    if not _EXTENT_RANGE_M[0] <= loaded.extents.max() <= _EXTENT_RANGE_M[1]:
        raise InputError(f"the mesh {path} is {loaded.extents.max():.3g} across; its units must be metres")
    return loaded


def resting_poses(mesh: trimesh.Trimesh) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 4, 4) transforms that lay the object on z = 0, and how often a drop gives each."""
    directions = trimesh.creation.icosphere(2).vertices
    corners_m = mesh.vertices[(mesh.vertices @ directions.T).argmax(0)]
    distinct_m = np.unique(corners_m, axis=0)
    normal = np.linalg.svd(distinct_m - distinct_m.mean(0))[2][-1]
    if np.ptp(corners_m @ normal) < _MIN_THICKNESS_M:  # trimesh would search its hull's inside for ever.
        pose = trimesh.geometry.align_vectors(normal, [0, 0, 1])
        pose[2, 3] = -(mesh.vertices @ normal).min()
        return pose[None], np.ones(1)
    poses, chances = trimesh.convex.convex_hull(corners_m).compute_stable_poses()
    return poses, chances / chances.sum()


def mesh_files(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _MESH_SUFFIXES)
    if not paths:
        raise InputError(f"{folder} holds no mesh ({', '.join(_MESH_SUFFIXES)})")
    return paths
