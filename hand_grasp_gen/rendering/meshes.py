"""Textured triangle meshes, as the rasteriser takes them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import trimesh

from hand_grasp_gen.scene.mesh_files import load_mesh

TEXTURE_SIZE_PX = 256
_COARSE_CELL_M = 0.009


@dataclass(frozen=True)
class Mesh:
    vertices_m: np.ndarray
    normals: np.ndarray
    faces: np.ndarray
    texture_coordinates: np.ndarray
    """(V, 2), from 0 to 1 across the texture, y down."""
    texture: np.ndarray | None

    @cached_property
    def coarse(self) -> tuple[np.ndarray, np.ndarray]:
        """Vertices and faces with near vertices merged: enough for shadows, extents and clearances."""
        cells = np.round(self.vertices_m / _COARSE_CELL_M).astype(int)
        _, kept, cell_of_vertex = np.unique(cells, axis=0, return_index=True, return_inverse=True)
        faces = cell_of_vertex.ravel()[self.faces].astype(np.int32)
        return self.vertices_m[kept], faces[(faces != np.roll(faces, 1, axis=1)).all(1)]

    @classmethod
    def from_trimesh(cls, mesh: trimesh.Trimesh) -> "Mesh":
        material = getattr(mesh.visual, "material", None)
        image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        uv = getattr(mesh.visual, "uv", None)
        if image is None or uv is None:
            uv, texture = np.zeros((len(mesh.vertices), 2)), None
        else:
            texture = np.array(image.convert("RGB").resize((TEXTURE_SIZE_PX, TEXTURE_SIZE_PX)))
        vertices, normals, uv = (
            np.array(values, np.float32) for values in (mesh.vertices, mesh.vertex_normals, uv * [1, -1] + [0, 1])
        )
        return cls(vertices, normals, np.array(mesh.faces, np.int32), uv, texture)


def read_mesh(path: Path) -> Mesh:
    return Mesh.from_trimesh(load_mesh(path))
