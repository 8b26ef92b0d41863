"""Users' mesh files, checked, and how their objects come to rest."""

from pathlib import Path

import numpy as np
import trimesh

from hand_grasp_gen.errors import InputError

_MESH_SUFFIXES = (".glb", ".obj", ".ply", ".stl")

_EXTENT_RANGE_M = (0.005, 3.0)


def load_mesh(path: Path) -> trimesh.Trimesh:
    if not path.is_file():
        raise InputError(f"the mesh {path} does not exist")
    try:
        loaded = trimesh.load_mesh(path, process=False)
    except Exception as cause:  # trimesh's loaders share no error type.
        raise InputError(f"cannot read the mesh {path}: {cause}") from cause
    if not len(loaded.faces) or not np.isfinite(loaded.vertices).all() or loaded.faces.max() >= len(loaded.vertices):
        raise InputError(f"the mesh {path} has no triangles, or damaged ones")
    if not _EXTENT_RANGE_M[0] <= loaded.extents.max() <= _EXTENT_RANGE_M[1]:
        raise InputError(f"the mesh {path} is {loaded.extents.max():.3g} across; its units must be metres")
    return loaded


def resting_poses(mesh: trimesh.Trimesh) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 4, 4) transforms that lay the object on z = 0, and how often a drop gives each."""
    directions = trimesh.creation.icosphere(2).vertices
    hull = trimesh.convex.convex_hull(mesh.vertices[(mesh.vertices @ directions.T).argmax(0)])
    poses, chances = hull.compute_stable_poses()
    return poses, chances / chances.sum()


def mesh_files(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _MESH_SUFFIXES)
    if not paths:
        raise InputError(f"{folder} holds no mesh ({', '.join(_MESH_SUFFIXES)})")
    return paths
