"""Smooth, closed surfaces in one colour each, and the surface of a distance field."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.vectors import cross, unit

_CORNERS = np.array(list(product((0, 1), repeat=3)))
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])


@dataclass(frozen=True)
class Surface:
    vertices_m: np.ndarray
    normals: np.ndarray
    faces: np.ndarray
    """Counter-clockwise from outside."""
    pallor: np.ndarray | float = 0.0
    """For each vertex, how far its colour goes toward white, from 0 to 1."""

    def moved(self, pose: np.ndarray) -> "Surface":
        return replace(self, vertices_m=transform_points(pose, self.vertices_m), normals=self.normals @ pose[:3, :3].T)


def faceted(vertices_m: np.ndarray, faces: np.ndarray) -> Surface:
    """With sharp edges, as a machine's parts have."""
    corners_m = vertices_m[faces]
    normals = unit(cross(corners_m[:, 1] - corners_m[:, 0], corners_m[:, 2] - corners_m[:, 0]))
    return Surface(corners_m.reshape(-1, 3), normals.repeat(3, 0), np.arange(faces.size, dtype=np.int32).reshape(-1, 3))


def zero_surface(distances_m: np.ndarray, corner_m: np.ndarray, voxel_m: float) -> Surface:
    """Where an (X, Y, Z) field is 0, by surface nets: a vertex in each cell that it cuts, a quad across each edge."""
    distances_m = np.pad(distances_m, 1, constant_values=voxel_m)
    is_inside, size = distances_m < 0, np.array(distances_m.shape) - 1
    inside_counts = sum(is_inside[tuple(map(slice, at, at + size))].view(np.uint8) for at in _CORNERS)
    cells = np.argwhere(inside_counts % 8)
    first_m, second_m = distances_m[tuple((cells[:, None] + _CORNERS).T)][_EDGES.T]
    is_cut = (first_m < 0) != (second_m < 0)
    shares = np.divide(first_m, first_m - second_m, out=np.zeros_like(first_m), where=is_cut)
    starts, ends = _CORNERS[_EDGES.T]
    vertices = cells + (is_cut.T @ starts + shares.T @ (ends - starts)) / is_cut.sum(0)[:, None]

    vertex_of_cell, quads = np.zeros(size, np.int32), []
    vertex_of_cell[tuple(cells.T)] = np.arange(len(cells))
    for axis in range(3):
        _, u, v = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        edges = np.argwhere(np.diff(is_inside, axis=axis))
        around = np.stack([vertex_of_cell[tuple((edges - back).T)] for back in (u + v, v, 0, u)], axis=1)
        quads.append(np.where(is_inside[tuple(edges.T)][:, None], around, around[:, ::-1]))
    corners, normals = np.vstack(quads), np.zeros_like(vertices)
    diagonals = vertices[corners[:, 2:]] - vertices[corners[:, :2]]
    np.add.at(normals, corners, cross(diagonals[:, :1], diagonals[:, 1:]))
    faces = np.ascontiguousarray(corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
    return Surface(corner_m + (vertices - 1) * voxel_m, unit(normals), faces)
