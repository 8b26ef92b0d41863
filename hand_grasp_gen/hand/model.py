"""The kinematic human hand, with an adult's bones and joint limits.

Its frame is the wrist's: x out of the palm, z toward the middle knuckle, y toward a right hand's thumb. It has 20
angles, in radians: for each finger, thumb first, its spread and the flexion of its three joints. All 0 is flat.
"""

from functools import lru_cache

import numpy as np

from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M, JOINT_COUNT, Side
from hand_grasp_gen.geometry.vectors import cross, unit

_BASES_MM = np.array([[10, 24, 28], [0, 23, 87], [0, 0, 94], [3, -22, 83], [8, -40, 70]])
_DIRECTIONS = np.array([[0.3, 0.7, 0.65], [0, 0.08, 1], [0, 0, 1], [0, -0.08, 1], [0, -0.2, 1]])
_PHALANGES_MM = np.array([[32, 28, 33], [33, 22, 23], [32, 24, 25], [29, 25, 24], [22, 19, 21]])

# Each finger bends in a plane that is turned about its own length, so that the tips converge as the hand closes.
_CONVERGENCE = np.radians([-12, -5, 10, 20])

LOWER_LIMITS = np.radians([[-15, -25, -5, -15], *[[-18, -15, 0, 0]] * 4])
UPPER_LIMITS = np.radians([[65, 45, 55, 70], *[[18, 85, 100, 75]] * 4])
JOINT_RADII_M = np.array([18, 14, 10, 8, 5, *[11, 8, 7, 5] * 4]) / 1000
"""From each joint to the skin."""
PADS_M = 0.012
"""From the two fingertips' joints to their skin, together."""
CLOSING = np.tile([0, 1, 0.7, 0.4], 5)
"""How the angles grow together as the hand closes."""

# Spheres fill the hand: the 21 joints first, then these places between two joints, then the forearm.
_BETWEEN = [*((j, j + 1) for j in range(1, JOINT_COUNT) if j % 4), (0, 5), (0, 9), (0, 17), (1, 5), (1, 13)]
BODY_FROM_JOINTS = np.vstack([np.eye(JOINT_COUNT), np.eye(JOINT_COUNT)[_BETWEEN].mean(1)])
BODY = slice(0, JOINT_COUNT + len(_BETWEEN))
FOREARM = slice(BODY.stop, None)
# The wrist is bent back a little, as in most grasps. It could bend further, so the far spheres count for less.
_FOREARM_M = np.outer([0.05, 0.11, 0.18, 0.25], [-np.sin(0.25), 0, -np.cos(0.25)])
_FOREARM_RADII_M = [0.022, 0.018, 0.012, 0.006]
_NEIGHBOURS = [(joint, joint + 4) for joint in range(6, 17) if joint % 4 != 1]


def flat_hand_m(side: Side = "right", length_m: float = ADULT_LENGTH_M) -> np.ndarray:
    along_mm = np.column_stack([np.zeros(5), _PHALANGES_MM.cumsum(1)])
    fingers_mm = _BASES_MM[:, None] + along_mm[..., None] * unit(_DIRECTIONS)[:, None]
    mirror = np.array([1, 1 if side == "right" else -1, 1])
    return np.vstack([np.zeros(3), fingers_mm.reshape(-1, 3)]) * mirror * length_m / ADULT_LENGTH_M / 1000


@lru_cache(maxsize=8)
def human_hand(side: Side = "right", length_m: float = ADULT_LENGTH_M) -> Chain:
    return chain_of(flat_hand_m(side, length_m), side, LOWER_LIMITS, UPPER_LIMITS, length_m / ADULT_LENGTH_M)


def chain_of(rest_m: np.ndarray, side: Side, lower: np.ndarray, upper: np.ndarray, scale: float = 1.0) -> Chain:
    """The hand whose angles are 0 at these (21, 3) joints, so that a recorded hand can be adjusted too."""
    sign, along = 1 if side == "right" else -1, unit(rest_m[9] - rest_m[0])
    out_of_palm = sign * unit(cross(rest_m[5] - rest_m[13], along))
    toward_thumb = sign * cross(along, out_of_palm)
    # Fingers bend toward the palm. The thumb bends across it, and its "spread" swings it out in front of the palm.
    axes = np.empty((5, 4, 3))
    axes[0, 0], axes[1:, 0] = -sign * along, sign * out_of_palm
    axes[0, 1:] = unit(cross(rest_m[2] - rest_m[1], 0.35 * out_of_palm - toward_thumb))
    axes[1:, 1:] = (
        sign * (np.outer(np.cos(_CONVERGENCE), toward_thumb) - np.outer(np.sin(_CONVERGENCE), out_of_palm))[:, None]
    )
    joints = np.arange(20)
    joint_links = np.where(np.arange(JOINT_COUNT) % 4 == 1, 0, np.arange(JOINT_COUNT))
    wrist_axes = np.stack([out_of_palm, toward_thumb, along])
    return Chain.of(
        parents=np.where(joints % 4, joints, 0),
        pivots_m=rest_m[1:].reshape(5, 4, 3)[:, [0, 0, 1, 2]].reshape(-1, 3),
        axes=axes.reshape(-1, 3),
        slides=0 * joints,
        drivers=joints,
        gains=np.ones(20),
        offsets=np.zeros(20),
        lower=lower.ravel(),
        upper=upper.ravel(),
        links=[*joint_links, *joint_links[_BETWEEN].max(1), *[0] * len(_FOREARM_M)],
        centres_m=np.vstack([BODY_FROM_JOINTS @ rest_m, rest_m[0] + scale * _FOREARM_M @ wrist_axes]),
        radii_m=scale * np.array([*BODY_FROM_JOINTS @ JOINT_RADII_M, *_FOREARM_RADII_M]),
        pairs=_NEIGHBOURS,
    )
