"""A hand's skin on any 21 joints. It is modelled once, on a relaxed hand, and then follows the bones."""

from functools import cache

import numpy as np

from hand_grasp_gen.geometry.skeleton import JOINT_COUNT, Side
from hand_grasp_gen.geometry.transforms import wrist_rotations
from hand_grasp_gen.geometry.vectors import cross, frames, unit
from hand_grasp_gen.grasping.placing import MetricHands
from hand_grasp_gen.hand.model import human_hand
from hand_grasp_gen.rendering.surfaces import Surface, zero_surface

SKIN_RGB, FLAWED_RGB = (232, 172, 138), (168, 172, 180)
FINE_M, COARSE_M = 0.003, 0.006
"""Sizes of the triangles."""

# The fingers are spread, so that their skins do not join, and half bent, so that no pose is far from this one.
_RELAXED_DEG = [[25, 0, 15, 15], [-16, 20, 30, 15], [-3, 20, 30, 15], [12, 20, 30, 15], [26, 20, 30, 15]]
# At each finger's four joints.
_RADII_M = np.array([[16, 12, 10, 8], [12, 9, 8, 6.8], [12, 9.3, 8, 7], [11.5, 8.8, 7.7, 6.6], [10.5, 8, 7, 6]]) / 1000
_PULP_M = 0.002  # The skin ends this far short of a ball around the fingertip's joint.
# Two cones side by side make an oval forearm. Each row is a centre in the wrist's frame, and a radius.
_FOREARM_M = np.array([[0, 9, 0, 17], [-18, 9, -70, 20]]) / 1000
_HEEL_M = np.array([[5, -17, 18, 15], [8, -36, 58, 11]]) / 1000
_THENAR_M = np.array([[9, 6, 18, 15], [11, 12, 42, 14]]) / 1000
_PALM_BLEND_M, _WEB_BLEND_M, _JOINT_BLEND_M = 0.003, 0.002, 0.0018
_NAIL_PALLOR = 0.45
_PALM = [0, 1, 5, 9, 13, 17]
_MIRROR = np.array([1.0, -1.0, 1.0])


def _cone_m(points_m: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Distances from a rounded cone between two balls, each (x, y, z, radius)."""
    offsets_m, step = points_m - start[:3].astype(np.float32), (end - start).astype(np.float32)
    shares = np.einsum("pi,i->p", offsets_m, step[:3] / (step[:3] @ step[:3])).clip(0, 1)
    offsets_m -= shares[:, None] * step[:3]
    return np.sqrt(np.einsum("pi,pi->p", offsets_m, offsets_m)) - float(start[3]) - shares * step[3]


def _blended(distances_m: list[np.ndarray] | np.ndarray, blend_m: float) -> np.ndarray:
    """A smooth union. Where parts meet, it swells by about `blend_m`."""
    nearest_m = np.min(distances_m, axis=0)
    return nearest_m - blend_m * np.log(np.exp((nearest_m - distances_m) / blend_m).sum(0))


def _parts_m(points_m: np.ndarray, joints_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distances from the palm with its forearm, and (5, 3, P) from each finger's bones."""
    balls = np.concatenate([joints_m[1:].reshape(5, 4, 3), _RADII_M[..., None]], axis=-1)
    balls[:, 3, :3] -= _PULP_M * unit(balls[:, 3, :3] - balls[:, 2, :3])
    bones_m = np.array([[_cone_m(points_m, *finger[at : at + 2]) for at in range(3)] for finger in balls])
    cones = [(base * [0, 0.45, 0.15, 1.15], base * [1, 1, 1, 0.85]) for base in balls[1:, 0]]
    cones += [tuple(_FOREARM_M), tuple(_FOREARM_M * [1, -1, 1, 1]), tuple(_HEEL_M), tuple(_THENAR_M)]
    cones += [
        ((balls[0, 0] + balls[0, 1]) * [0.5, 0.5, 0.5, 0.36], balls[1, 0] * [1, 1, 0.8, 0.85])
    ]  # The thumb's web.
    return _blended([_cone_m(points_m, *cone) for cone in cones], _PALM_BLEND_M), bones_m


def _bone_poses(joints_m: np.ndarray) -> np.ndarray:
    """(16, 4, 4) for a right hand: the palm's, then each finger's three. They stretch with the bones."""
    wrist = wrist_rotations(joints_m[None], "right")[0]
    size_m = np.linalg.norm(joints_m[_PALM] - joints_m[0], axis=1).mean()
    fingers_m = joints_m[1:].reshape(5, 4, 3)
    bones_m, axes = np.diff(fingers_m, axis=1), np.empty((5, 3, 3, 3))
    # Each bone takes its hinge from the one before, so that no finger twists.
    hinges = np.vstack([cross(wrist[:, 1], bones_m[0, 0]), np.tile(wrist[:, 1], (4, 1))])
    for at in range(3):
        axes[:, at] = frames(unit(bones_m[:, at]), hinges)
        hinges = axes[:, at, :, 1]
    axes *= size_m
    axes[..., 0] = bones_m
    poses = np.tile(np.eye(4), (16, 1, 1))
    poses[0, :3, :3], poses[0, :3, 3] = size_m * wrist, joints_m[0]
    poses[1:, :3, :3], poses[1:, :3, 3] = axes.reshape(-1, 3, 3), fingers_m[:, :3].reshape(-1, 3)
    return poses


@cache
def _relaxed(voxel_m: float) -> tuple[Surface, np.ndarray, np.ndarray]:
    """The skin, each vertex's weights on the bones, and the inverses of the bones' poses."""
    joints_m = human_hand().posed_m(np.eye(4)[None], np.radians(_RELAXED_DEG).reshape(1, -1))[0, :JOINT_COUNT]
    ends_m = np.vstack([joints_m, _FOREARM_M[:, :3]])
    low_m, high_m = ends_m.min(0) - 0.026, ends_m.max(0) + 0.016
    grid_m = np.stack([*np.mgrid[tuple(map(slice, low_m, high_m, [voxel_m] * 3))]], -1).astype(np.float32)
    palm_m, bones_m = _parts_m(grid_m.reshape(-1, 3), joints_m)
    fingers_m = bones_m.min(1)
    with_thumb_m = _blended([palm_m, fingers_m[0]], _PALM_BLEND_M)
    distances_m = _blended([with_thumb_m, fingers_m[1:].min(0)], _WEB_BLEND_M)
    skin = zero_surface(distances_m.reshape(grid_m.shape[:3]), low_m, voxel_m)

    palm_m, bones_m = _parts_m(skin.vertices_m, joints_m)
    weights = np.exp(-np.vstack([palm_m, *bones_m]).T / _JOINT_BLEND_M)
    bones_from_hand = np.linalg.inv(_bone_poses(joints_m))
    along, across, back = np.einsum("fij,vj->ifv", bones_from_hand[3::3, :3, :3], skin.vertices_m)
    along, across, back = np.array([along, across, back]) + bones_from_hand[3::3, :3, 3].T[..., None]
    is_near_back = (back * np.array([[1], [-1], [-1], [-1], [-1]]) > 0) & (bones_m[:, 2] < 0.002)
    nails = (is_near_back * (3.5 - 3 * np.hypot((along - 0.76) / 0.28, across / 0.068)).clip(0, 1)).max(0)
    skin = Surface(skin.vertices_m, skin.normals, skin.faces, _NAIL_PALLOR * nails)
    return skin, (weights / weights.sum(1, keepdims=True)).astype(np.float32), bones_from_hand


def colour_of(hands: MetricHands, row: int) -> tuple[int, int, int]:
    """Grey if depth shows a flaw."""
    return FLAWED_RGB if hands.through_table[row] or (hands.flaws is not None and hands.flaws[row]) else SKIN_RGB


def skin_of(joints_m: np.ndarray, side: Side, triangle_m: float = FINE_M) -> Surface:
    """For (21, 3) joints of any size, in their frame."""
    mirror = np.ones(3) if side == "right" else _MIRROR
    skin, weights, bones_from_hand = _relaxed(triangle_m)
    moves = (_bone_poses(joints_m * mirror) @ bones_from_hand)[:, :3] * mirror[:, None]
    # No matrix product: one of this size wakes BLAS's threads, which then spin against the sampler's.
    moves = np.einsum("vb,bk->vk", weights, moves.reshape(-1, 12).astype(np.float32)).reshape(-1, 3, 4)
    vertices_m, normals = (np.einsum("vij,vj->vi", moves[..., :3], v) for v in (skin.vertices_m, skin.normals))
    faces = skin.faces if side == "right" else skin.faces[:, ::-1].copy()
    return Surface(vertices_m + moves[..., 3], unit(normals), faces, skin.pallor)
