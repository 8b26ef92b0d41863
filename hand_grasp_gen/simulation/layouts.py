"""Where the furniture and the neighbours stand, for each kind of scene. The target is above the origin."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.rendering.staging import affine
from hand_grasp_gen.simulation.kinds import SceneKind
from hand_grasp_gen.simulation.objects import MeshFile, StagedObject, resting_object

_BOARD_M = 0.02
_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_COMPASS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_MIN_GAP_M = 0.01
_PLACING_TRIALS = 12


@dataclass(frozen=True, eq=False)
class Layout:
    furniture_m: np.ndarray
    """(N, 2, 3) low and high corners of boxes: the support, the floor, then any walls."""
    room_m: np.ndarray
    """(2, 3): the box in which objects may stand."""
    elevation_deg: tuple[float, float] = (15, 88)
    azimuth_deg: float = 180
    """How far to either side of -y the camera may be."""


def _wall(room_m: np.ndarray, axis: int, end: int, thickness_m: float = _BOARD_M) -> np.ndarray:
    """A board against the low (0) or high (1) end of the room."""
    board_m = room_m + np.outer([-1, 1], [thickness_m, thickness_m, 0])
    board_m[:, axis] = room_m[end, axis] + thickness_m * (np.arange(2) + end - 1)
    return board_m


def furnished(kind: SceneKind, target: StagedObject, rng: np.random.Generator) -> Layout:
    corners_m = target.corners_world_m

    def room(margins_m: tuple[float, float], top_m: float = 1.0) -> np.ndarray:
        level_m = [corners_m.min(0)[:2], corners_m.max(0)[:2]] + rng.uniform(*margins_m, (2, 2)) * [[-1], [1]]
        return np.column_stack([level_m, [0, top_m]])

    table_m, floor_z_m = room((0.3, 0.8)), -rng.uniform(0.45, 0.9)
    room_m, walls_m, elevation_deg, azimuth_deg = table_m, [], (15.0, 88.0), 180.0
    if kind == "wall":
        room_m[1, 1] = corners_m[:, 1].max() + rng.uniform(0.05, 0.15)
        walls_m = [np.array([[-2, room_m[1, 1], floor_z_m], [2, room_m[1, 1] + 0.1, 1.5]])]
        elevation_deg, azimuth_deg = (15, 65), 55
    elif kind == "shelf":
        room_m = table_m = room((0.12, 0.4), corners_m[:, 2].max() + rng.uniform(0.1, 0.28))
        room_m[:, 1] = corners_m[:, 1].min() - rng.uniform(0.02, 0.1), corners_m[:, 1].max() + rng.uniform(0.04, 0.2)
        walls_m = [_wall(room_m, axis, end) for axis, end in ((0, 0), (0, 1), (1, 1), (2, 1))]
        elevation_deg, azimuth_deg = (15, 38), 30
    elif kind == "stool":
        room_m = table_m = room((0.03, 0.13))
    elif kind == "bin":
        room_m = room((0.05, 0.2), rng.uniform(0.06, 0.18))
        walls_m = [_wall(room_m, axis, end, thickness_m=0.012) for axis in (0, 1) for end in (0, 1)]
        room_m[1, 2], elevation_deg = 1, (45, 88)
    floor_m = np.array([[-3, -3, floor_z_m - 0.1], [3, 3, floor_z_m]])
    return Layout(np.array([_wall(table_m, 2, 0, 0.04), floor_m, *walls_m]), room_m, elevation_deg, azimuth_deg)


def _reach_m(thing: StagedObject) -> np.ndarray:
    """How far its footprint reaches in each direction of the compass."""
    return (thing.corners_world_m[:, :2] @ _COMPASS.T).max(0)


def neighbours(
    kind: SceneKind, target: StagedObject, layout: Layout, meshes: Sequence[MeshFile], rng: np.random.Generator
) -> list[StagedObject]:
    """Gaps are between the footprints' convex outlines. An object that finds no room is left out."""
    counts, gaps_m = {"apart": ((0, 3), (0.12, 0.25)), "crowded": ((3, 6), (0.025, 0.1))}.get(
        kind, ((0, 4), (0.03, 0.15))
    )
    placed, reaches_m = [], [_reach_m(target)]
    for _ in range(rng.integers(*counts)):
        other = resting_object(rng, meshes, is_target=False)
        reach_m, corners_m = _reach_m(other), other.corners_world_m
        # The places where it would touch each earlier object, as the reaches of a convex outline.
        touching_m = np.array(reaches_m) + np.roll(reach_m, len(_COMPASS) // 2)
        for direction in rng.permutation(_COMPASS)[:_PLACING_TRIALS]:
            distance_m = ((touching_m[0] + rng.uniform(*gaps_m)) / (_COMPASS @ direction).clip(1e-9)).min()
            shift_m = np.append(distance_m * direction, 0)
            low_m, high_m = corners_m.min(0) + shift_m, corners_m.max(0) + shift_m
            has_room = (low_m[:2] > layout.room_m[0, :2]).all() and (high_m < layout.room_m[1]).all()
            if has_room and (_COMPASS @ shift_m[:2] - touching_m).max(1).min() > _MIN_GAP_M:
                placed.append(other.moved(affine(np.eye(3), shift_m) @ other.world_from_object))
                reaches_m.append(reach_m + _COMPASS @ shift_m[:2])
                break
    return placed
