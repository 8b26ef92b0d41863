"""The human hand in the solver: the pose that is nearest to 21 joints, and the nearest one that holds an object."""

import numpy as np

from hand_grasp_gen.contact.seating import Holds, seat
from hand_grasp_gen.contact.solver import CM, Goals, solve
from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.plausibility import bone_lengths
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M, GRIP_TIPS, JOINT_COUNT, WRIST, Side
from hand_grasp_gen.geometry.transforms import wrist_rotations
from hand_grasp_gen.hand.model import CLOSING, PADS_M, human_hand
from hand_grasp_gen.hand.postures import Postures
from hand_grasp_gen.scene.pinches import Pinches, grips_between
from hand_grasp_gen.scene.scene import Site

MAX_OPENING_LENGTHS = 0.66
"""The widest thing that a hand holds, in its own lengths."""
OPENING = -0.2 * CLOSING
"""Added to a grasp's angles, it gives the hand as it arrives."""

_RELAXED = np.radians([[35, 0, 15, 15], *[[5, 25, 35, 15]] * 4]).ravel()
_FIT_STEPS, _EXACT_STEPS = 8, 20
_GAP_M = 0.003  # A finger's pad is fuller than its tip's sphere.
_PROBES = [0, 1, 5, 9, 17, 6, 14, 18, 16, 20, -4, -3, -2, -1]
_ARM_PROBES, _ARM_WEIGHT = 6, 0.3 / CM**2
PALM = [WRIST, 5, 17]
_TOUCH_WEIGHTS = np.array(
    [0, *[0, 0, 0.2, 1], *[0, 0.05, 0.2, 1], *[0, 0.05, 0.2, 1], *[0, 0, 0.1, 0.7], *[0, 0, 0, 0.3]]
)
# From the object, the obstacles and the support: holding, and arriving. A fingertip's joint is on the skin's end.
_MARGINS_M = np.array([[0.001, 0.003, -0.002], [0.001, 0.001, -0.004]])


def _stiffness() -> np.ndarray:
    """A relaxed hand stays near its start; its fingers move together, and the last two joints as one."""
    each = np.eye(20).reshape(5, 4, 20)
    rows = np.vstack([*each, *np.diff(each[1:], axis=0), 2 * (each[1:, 3] - 0.6 * each[1:, 2])])
    return 1.5 * rows.T @ rows


STIFFNESS = _stiffness()


def per_sphere(hand: Chain, per_joint: np.ndarray) -> np.ndarray:
    """(..., 21) values, and 0 for the hand's other spheres."""
    return np.concatenate([per_joint, np.zeros((*per_joint.shape[:-1], len(hand.radii_m) - JOINT_COUNT))], axis=-1)


def nearest_postures(
    hand: Chain, joints_m: np.ndarray, side: Side, steps: int, stiffness: float = 0.02, start: np.ndarray = _RELAXED
) -> tuple[np.ndarray, np.ndarray]:
    """The (B, 4, 4) poses of the wrist and the (B, 20) angles that come nearest to (B, 21, 3) joints."""
    poses, angles = np.tile(np.eye(4), (len(joints_m), 1, 1)), np.tile(start, (len(joints_m), 1))
    poses[:, :3, :3], poses[:, :3, 3] = wrist_rotations(joints_m, side), joints_m[:, WRIST]
    goals = Goals.of(hand, angles, stiffness=stiffness * STIFFNESS)
    goals.anchors_m[:, :JOINT_COUNT], goals.anchor_weights[:, :JOINT_COUNT] = joints_m, 4 / CM**2
    return solve(hand, poses, angles, goals, steps)


def postures_of(joints_m: np.ndarray, side: Side) -> Postures:
    """For any (N, 21, 3) hands in metres, each at its own size."""
    hand, wrists_m = human_hand(side), joints_m[:, :1]
    scales = (bone_lengths(joints_m).sum(1) / bone_lengths(hand.centres_m[:JOINT_COUNT]).sum())[:, None]
    adult_m = (joints_m - wrists_m) / scales[..., None]
    # A thumb that is bent far one way looks much like one that is swung round and bent the other.
    starts = _RELAXED, *(hand.lower + share * (hand.upper - hand.lower) for share in (0.15, 0.8))
    tries = [nearest_postures(hand, adult_m, side, _EXACT_STEPS, 0, start) for start in starts]
    errors_m = np.array(
        [np.linalg.norm(hand.posed_m(*each)[:, :JOINT_COUNT] - adult_m, axis=-1).mean(1) for each in tries]
    )
    best = errors_m.argmin(0), np.arange(len(joints_m))
    poses, angles = (np.array(part)[best] for part in zip(*tries, strict=True))
    poses[:, :3, 3] = wrists_m[:, 0] + scales * poses[:, :3, 3]
    return Postures(poses, angles, ADULT_LENGTH_M * scales[:, 0], errors_m[best] * scales[:, 0])


def grips_of(joints_m: np.ndarray) -> Pinches:
    """Between the pads. What is held by the very tips is often squeezed out."""
    return grips_between(joints_m[:, [3, 4]].mean(1), joints_m[:, [7, 8, 11, 12]].mean(1), PADS_M)


def fit_hands(
    hand: Chain,
    site: Site,
    holds: Holds,
    poses: np.ndarray,
    angles: np.ndarray,
    loyalties: np.ndarray,
    rng: np.random.Generator,
    arm_normal: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Poses, in the support's frame, and angles that touch the object on opposite sides and clear everything else.

    With an `arm_normal`, the wrists keep near the plane through the camera that has this normal.
    """
    centres_m = hand.posed_m(poses, angles)
    probes = _PROBES if arm_normal is None else [WRIST] * _ARM_PROBES + _PROBES
    twists = np.equal(probes, 17) * 1.0 - np.equal(probes, 5)  # A forearm turns little further than palm down.
    moves, pinches = seat(
        site, holds, grips_of(centres_m), centres_m[:, probes], hand.radii_m[probes], twists, loyalties, rng
    )
    anchors_m = centres_m @ moves[:, :3, :3].transpose(0, 2, 1) + moves[:, None, :3, 3]
    # The tips keep their places across the pinch, and go to its ends along it.
    along_m = ((anchors_m[:, GRIP_TIPS] - pinches.centres_m[:, None]) * pinches.axes[:, None]).sum(-1)
    wanted_m = np.outer(pinches.widths_m + PADS_M + 2 * _GAP_M, [-0.5, 0.5, 0.5])
    anchors_m[:, GRIP_TIPS] += (wanted_m - along_m)[..., None] * pinches.axes[:, None]
    goals = Goals.of(
        hand,
        angles,
        sweeps=2,
        clearance_weight=10 / CM**2,
        anchors_m=anchors_m,
        touch_weights=per_sphere(hand, _TOUCH_WEIGHTS) * 1.5 / CM**2,
        gaps_m=_GAP_M,
        stiffness=STIFFNESS,
        sweep_bends=[0 * OPENING, OPENING],
        margins_m=_MARGINS_M,
    )
    goals.anchor_weights[:, GRIP_TIPS] = np.array([3, 1.5, 1.5]) / CM**2
    goals.anchor_weights[:, PALM] = 0.08 / CM**2
    if arm_normal is not None:
        goals.anchors_m[:, WRIST] -= np.outer((anchors_m[:, WRIST] - site.eye_m) @ arm_normal, arm_normal)
        goals.anchor_weights[:, WRIST] = _ARM_WEIGHT
    return solve(hand, moves @ poses, angles, goals, _FIT_STEPS, site.solid, site.obstacles)
