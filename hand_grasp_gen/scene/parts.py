"""What rises from a support, sorted into parts that do not touch each other."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.compiled import kernel
from hand_grasp_gen.scene.cloud import Cloud
from hand_grasp_gen.scene.planes import Plane

REACH_M, HEIGHT_M = 0.34, 0.48
"""How far to each side of the frame's origin, and how high, anything matters to a hand and its forearm."""
FURNITURE = 0
# Cells are tall because a camera that looks down sees few points on an upright side.
_CELL_M, _CELL_HEIGHT_M = 0.0075, 0.02
_SHAPE = (int(HEIGHT_M / _CELL_HEIGHT_M) + 3, int(2 * REACH_M / _CELL_M) + 3, int(2 * REACH_M / _CELL_M) + 3)
_NEIGHBOURS = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ [_SHAPE[1] * _SHAPE[2], _SHAPE[2], 1]


@dataclass(frozen=True)
class Parts:
    points_m: np.ndarray
    """(N, 3) in the support's frame."""
    cells: np.ndarray
    """(N,): each point's place in the flattened cloud."""
    numbers: np.ndarray
    """(N,): each point's part, from 1. Walls are `FURNITURE`, so that what touches one is still a part of its own."""


def find_parts(cloud: Cloud, support_from_camera: np.ndarray, min_height_m: float, walls: list[Plane]) -> Parts:
    flat_m = cloud.points_m.reshape(-1, 3)
    points_m, cells = np.empty(flat_m.shape), np.empty(len(flat_m), np.int64)
    count = _gather(flat_m, support_from_camera, min_height_m, points_m, cells)
    points_m, cells = points_m[:count], cells[:count]
    is_loose = np.ones(count, bool)
    for wall in walls:
        is_loose &= abs(wall.heights_m(flat_m[cells])) > wall.tolerance_m
    x, y, z = ((points_m[is_loose] + [REACH_M, REACH_M, 0]) / [_CELL_M, _CELL_M, _CELL_HEIGHT_M] + 1).astype(int).T
    voxels, numbers = (z * _SHAPE[1] + y) * _SHAPE[2] + x, np.full(count, FURNITURE)
    grid = np.zeros(np.prod(_SHAPE), np.int16)
    grid[voxels] = -1
    _flood(grid, voxels, _NEIGHBOURS, np.empty_like(voxels))
    numbers[is_loose] = grid[voxels]
    return Parts(points_m, cells, numbers)


@kernel
def _gather(flat_m: np.ndarray, t: np.ndarray, min_height_m: float, points_m: np.ndarray, cells: np.ndarray) -> int:
    count = 0
    for cell in range(len(flat_m)):
        a, b, c = flat_m[cell, 0], flat_m[cell, 1], flat_m[cell, 2]
        z = t[2, 0] * a + t[2, 1] * b + t[2, 2] * c + t[2, 3]
        if c > 0 and z > min_height_m and z < HEIGHT_M:
            x, y = t[0, 0] * a + t[0, 1] * b + t[0, 2] * c + t[0, 3], t[1, 0] * a + t[1, 1] * b + t[1, 2] * c + t[1, 3]
            if abs(x) < REACH_M and abs(y) < REACH_M:
                points_m[count, 0], points_m[count, 1], points_m[count, 2], cells[count] = x, y, z, cell
                count += 1
    return count


@kernel
def _flood(grid: np.ndarray, voxels: np.ndarray, neighbours: np.ndarray, stack: np.ndarray) -> None:
    """Number the connected voxels that hold -1. It visits only those, where a library's labelling visits all."""
    number = 0
    for i in range(len(voxels)):
        if grid[voxels[i]] >= 0:
            continue
        number, size = number + 1, 1
        stack[0], grid[voxels[i]] = voxels[i], number
        while size:
            size -= 1
            here = stack[size]
            for k in range(len(neighbours)):
                if grid[here + neighbours[k]] < 0:
                    grid[here + neighbours[k]], stack[size] = number, here + neighbours[k]
                    size += 1
