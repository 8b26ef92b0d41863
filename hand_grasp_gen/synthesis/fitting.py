"""Fitting starts to their object, with the solver that fits sampled hands to a depth image."""

import numpy as np

from hand_grasp_gen.contact.human import PALM, STIFFNESS, per_sphere
from hand_grasp_gen.contact.solver import CM, Goals, solve
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS, JOINT_COUNT
from hand_grasp_gen.hand.model import FOREARM, chain_of
from hand_grasp_gen.scene.mesh_solid import Solid
from hand_grasp_gen.synthesis.measures import MIN_OPPOSITION, measure_contact, pierces
from hand_grasp_gen.synthesis.starts import Starts

_STEPS = 24
_MAX_TIP_GAP_M, _MAX_PENETRATION_M = 0.006, 0.006


def _fitted_m(starts: Starts, row: int, solid: Solid) -> np.ndarray:
    hand = chain_of(starts.rest_m[row], starts.sides[row], starts.lower[row], starts.upper[row])
    hand.radii_m[FOREARM] = -1  # Grasps are also made as they are after the lift, when the arm may be low.
    angles = starts.angles[row].reshape(1, -1)
    goals = Goals.of(
        hand,
        angles,
        clearance_weight=10 / CM**2,
        gaps_m=per_sphere(hand, starts.wanted_gaps_m[row]),
        touch_weights=per_sphere(hand, starts.contact_weights[row]) * 3 / CM**2,
        stiffness=STIFFNESS,
        margins_m=[0, 0, starts.floors_m[row]],
    )
    # A start lies on a pinch, so tips that stay near it stay opposite each other.
    goals.anchors_m[:, :JOINT_COUNT], goals.anchor_weights[:, [*PALM, *GRIP_TIPS]] = starts.joints_m[row], 0.05 / CM**2
    return hand.posed_m(*solve(hand, np.eye(4)[None], angles, goals, _STEPS, solid.field))[0, :JOINT_COUNT]


def fit(starts: Starts, solid: Solid) -> tuple[np.ndarray, np.ndarray]:
    """(B, 21, 3) fitted joints, and which of them are sound grasps."""
    joints_m = np.array([_fitted_m(starts, row, solid) for row in range(len(starts.types))])
    gaps_m, sunk_m, opposition = measure_contact(joints_m, starts.floors_m, solid.field)
    is_touching = gaps_m[:, GRIP_TIPS].max(1) < _MAX_TIP_GAP_M
    is_outside = (sunk_m.max(1) < _MAX_PENETRATION_M) & ~pierces(joints_m, solid.field)
    return joints_m, is_touching & is_outside & (opposition > MIN_OPPOSITION)
