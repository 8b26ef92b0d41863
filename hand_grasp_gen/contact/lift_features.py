"""What the lift score is told about a fitted human hand. Its frame keeps gravity, and follows the grip."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.contact.human import grips_of
from hand_grasp_gen.contact.solver import CM
from hand_grasp_gen.contact.surroundings import GripFrames, squashed, surroundings
from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.skeleton import FINGERTIPS, JOINT_COUNT, Side
from hand_grasp_gen.hand.model import BODY, CLOSING
from hand_grasp_gen.scene.scene import Site

# Arriving, holding, and two moments of a squeeze that nothing stops.
_CLOSURES = np.array([-0.25, 0, 0.15, 0.35])
_OUTER = [joint for joint in range(2, JOINT_COUNT) if joint % 4 != 1]
_PADS = [3, 4, 7, 8, 11, 12, 16]


@dataclass(frozen=True)
class LiftFeatures:
    values: np.ndarray
    """(B, F) float32."""
    joints_m: np.ndarray
    """(B, 21, 3) in the support's frame."""
    sunk_m: np.ndarray
    """(B,): how deep the hand's skin is in the object, an obstacle or the support."""


def lift_features(hand: Chain, side: Side, site: Site, poses: np.ndarray, angles: np.ndarray) -> LiftFeatures:
    count, radii_m = len(poses), hand.radii_m
    bent = (angles + _CLOSURES[:, None, None] * CLOSING).reshape(-1, angles.shape[1])
    centres_m = hand.posed_m(np.tile(poses, (len(_CLOSURES), 1, 1)), bent).reshape(len(_CLOSURES), count, -1, 3)
    joints_m, closing_m = centres_m[1, :, :JOINT_COUNT], centres_m[2:, :, _OUTER]
    grip = GripFrames.of(grips_of(joints_m), side)
    fields = site.solid, site.obstacles
    # (object, obstacles or support; arriving or holding; hand; sphere)
    gaps_m = np.stack([*(field.distances_m(centres_m[:2]) for field in fields), centres_m[:2, ..., 2]]) - radii_m
    least_m = gaps_m[..., BODY].min(-1)
    parts = [
        grip.points(joints_m) / (5 * CM),
        *squashed(gaps_m[0]),
        squashed(gaps_m[1, 0]),
        *squashed(gaps_m[2][..., [0, 1, 17, *FINGERTIPS, -3, -1]]),
        *squashed(least_m.reshape(-1, count)),
        *squashed(site.solid.distances_m(closing_m) - radii_m[_OUTER]),
        squashed(site.obstacles.distances_m(closing_m[1])),
        *squashed(closing_m[..., 2::3, 2]),
        grip.directions(site.solid.normals(joints_m[:, _PADS])),
        *surroundings(site, grip, joints_m[:, FINGERTIPS]),
    ]
    values = np.concatenate([part.reshape(count, -1) for part in parts], axis=1, dtype=np.float32)
    return LiftFeatures(values, joints_m, -least_m[:, 1].min(0))
