"""The human hand's way to a grasp: it opens as it reaches, and then closes. Planned by kinematics, not simulated."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from hand_grasp_gen.contact.human import OPENING
from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS, JOINT_COUNT, WRIST
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.hand.model import BODY
from hand_grasp_gen.scene.scene import Site

RATE_HZ, REACH_S, CLOSE_S = 30, 1.0, 0.4
TIMES_S = np.arange(round((REACH_S + CLOSE_S) * RATE_HZ) + 1) / RATE_HZ
MAX_GRASP_SUNK_M = 0.015
MAX_BRUSH_M = 0.003
"""How much deeper than in the grasp itself a part of the hand may seem to lie on the way. Depth is no more exact."""

_OPENING_S = 0.6
_NEAR_LEG_M, _FAR_LEG_M = 0.09, 0.12
_CLEAR_M = 0.001
_MIN_CAMERA_DISTANCE_M = 0.05
_RESTING_SHARE = 0.35  # Of each joint's range.
# Multiples of OPENING for the thumb and for the fingers, and what it costs to use them.
_OPENINGS = {(1.5, 1.5): 0.0, (1.0, 1.0): 0.1, (2.5, 2.5): 0.2, (0.3, 1.5): 0.3, (1.5, 0.3): 0.3, (0.3, 0.3): 0.5}
_DIRECTIONS = unit(np.array([way for way in product((-2, -1, 0, 1, 2), repeat=3) if 2 in np.abs(way)], float))
_WAYS_AT_ONCE = 24


def _eased(shares: np.ndarray) -> np.ndarray:
    """Minimum jerk, as people move: from 0 to 1, with no speed and no acceleration at either end."""
    shares = shares.clip(0, 1)
    return shares**3 * (10 - 15 * shares + 6 * shares**2)


_TO_GO, _OPENED, _CLOSED = (
    _eased(shares)[:, None] for shares in (1 - TIMES_S / REACH_S, TIMES_S / _OPENING_S, (TIMES_S - REACH_S) / CLOSE_S)
)


@dataclass(frozen=True)
class Motion:
    """A row for each of `TIMES_S`, in the camera's frame. The last is the grasp."""

    wrist_poses: np.ndarray
    angles: np.ndarray
    joints_m: np.ndarray
    grasp_sunk_m: float
    """How deep the grasp itself lies in the object, its neighbours or the support. NaN without a site."""
    brush_m: float
    """How much deeper than that any part of the hand lies on the way."""


def _finger_paths(hand: Chain, grasp: np.ndarray) -> np.ndarray:
    """(openings, T, 20). Every row is a blend of postures within the limits."""
    start = (grasp + hand.lower + _RESTING_SHARE * (hand.upper - hand.lower)) / 2
    multiples = np.repeat(list(_OPENINGS), [4, 16], axis=1)
    opened = (grasp + multiples * OPENING).clip(hand.lower, hand.upper)[:, None]
    return (1 - _CLOSED) * ((1 - _OPENED) * start + _OPENED * opened) + _CLOSED * grasp


def _wrist_paths(joints_m: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(ways, T, 3) offsets from the grasp along parabolas, and how unusual each way is. The first is the usual one."""
    behind = unit(joints_m[WRIST] - joints_m[GRIP_TIPS].mean(0))
    usual = unit(behind + 0.3 * up)
    near = np.vstack([usual, _DIRECTIONS[_DIRECTIONS @ usual > -0.2]])
    far = np.vstack([unit(near + behind + 0.7 * up), unit(0.3 * near + up)])
    near = np.tile(near, (2, 1))
    offsets_m = _NEAR_LEG_M * _TO_GO * (2 - _TO_GO) * near[:, None] + _FAR_LEG_M * _TO_GO**2 * far[:, None]
    return offsets_m, 1 - near @ usual + np.repeat([0, 0.25], len(near) // 2)


def _sunk_m(site: Site, centres_m: np.ndarray, radii_m: np.ndarray) -> np.ndarray:
    """(3, ...): into the support, the other things and the object, for spheres in the camera's frame."""
    own_m = transform_points(site.support_from_camera, centres_m.reshape(-1, 3)).reshape(centres_m.shape)
    fields = (site.obstacles, site.solid) if len(site.points_m) else (site.obstacles,)
    return (radii_m - np.array([own_m[..., 2], *(field.distances_m(own_m) for field in fields)])).clip(0)


def plan_motion(hand: Chain, wrist_pose: np.ndarray, angles: np.ndarray, site: Site | None) -> Motion:
    """The most usual way that is clear, or else the one that brushes least. The wrist does not turn."""
    finger_paths, poses = _finger_paths(hand, angles), np.tile(wrist_pose, (len(TIMES_S), 1, 1))
    in_place_m = np.array([hand.posed_m(poses, path)[:, BODY] for path in finger_paths])
    # Without a support, the top of the picture is the best guess at up.
    up = np.array([0.0, -1.0, 0.0]) if site is None else site.support_from_camera[2, :3]
    offsets_m, costs = _wrist_paths(in_place_m[0, -1], up)
    way, opening, grasp_sunk_m, brush_m = 0, 0, np.nan, np.nan
    if site is not None:
        radii_m, brush_m = hand.radii_m[BODY], np.inf
        at_grasp_m = _sunk_m(site, in_place_m[0, -1], radii_m)[:, None, None]
        grasp_sunk_m = float(at_grasp_m.max())
        ranking = np.argsort(np.add.outer(costs, list(_OPENINGS.values())), axis=None, kind="stable")
        for start in range(0, len(ranking), _WAYS_AT_ONCE):
            ways, openings = np.divmod(ranking[start : start + _WAYS_AT_ONCE], len(_OPENINGS))
            centres_m = in_place_m[openings] + offsets_m[ways, :, None]
            brushes_m = (_sunk_m(site, centres_m, radii_m) - at_grasp_m).max((0, 2, 3))
            brushes_m += (_MIN_CAMERA_DISTANCE_M - centres_m[..., 2].min((1, 2))).clip(0)
            if brushes_m[best := brushes_m.clip(_CLEAR_M).argmin()] < brush_m:
                way, opening, brush_m = ways[best], openings[best], float(brushes_m[best])
            if brush_m <= _CLEAR_M or grasp_sunk_m > MAX_GRASP_SUNK_M:
                break
    poses[:, :3, 3] += offsets_m[way]
    joints_m = in_place_m[opening, :, :JOINT_COUNT] + offsets_m[way, :, None]
    return Motion(poses, finger_paths[opening], joints_m, grasp_sunk_m, brush_m)
