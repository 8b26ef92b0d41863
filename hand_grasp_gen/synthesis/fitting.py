"""Fitting many hands to one object at once, by gradient descent on contact, opposition, penetration and clearance."""

import torch
from torch import Tensor

from hand_grasp_gen.contact.measures import CM, MIN_OPPOSITION, measure_contact, pierces
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS
from hand_grasp_gen.hand.kinematics import Articulation, rotated
from hand_grasp_gen.scene.solid import Solid
from hand_grasp_gen.synthesis.starts import Starts

_ITERATIONS = 50
_MAX_TIP_GAP_M, _MAX_PENETRATION_M = 0.006, 0.006
_FINGER_SPACING_M = 0.015


@torch.enable_grad()  # type: ignore[no-untyped-call]
def fit(starts: Starts, solid: Solid) -> tuple[Tensor, Tensor]:
    """(B, 21, 3) fitted joints, and which of them are sound grasps."""
    hand, count = Articulation(starts.rest_m, starts.handedness), len(starts.rest_m)
    pivots_m = hand.joints_m(starts.angles)[:, GRIP_TIPS].mean(1, keepdim=True)
    angles, turns, shifts_m = (
        t.requires_grad_() for t in (starts.angles.clone(), *torch.zeros(2, count, 1, 3).clone())
    )
    rates = ((angles, 0.03), (turns, 0.02), (shifts_m, 0.0015))
    optimiser = torch.optim.Adam([{"params": [value], "lr": rate} for value, rate in rates], betas=(0.8, 0.95))
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, _ITERATIONS)

    def posed() -> Tensor:
        turn_angles = (turns.square().sum(-1) + 1e-8).sqrt()
        turned_m = rotated(hand.joints_m(angles) - pivots_m, turns / turn_angles[..., None], turn_angles)
        return turned_m + pivots_m + shifts_m

    for _ in range(_ITERATIONS):
        joints_m, bends = posed(), angles - starts.angles
        gaps_m, sunk_m, opposition = measure_contact(joints_m, starts.floors_m, solid)
        neighbours_m = joints_m[:, 5:].unflatten(1, (4, 4)).diff(dim=1).norm(dim=-1)
        loss = (
            (starts.contact_weights * torch.log1p(((gaps_m - starts.wanted_gaps_m) / (0.5 * CM)).square())).sum()
            + 8 * (sunk_m / CM).square().sum()
            + 2 * (0.5 - opposition).clamp(min=0).sum()
            + 4 * ((_FINGER_SPACING_M - neighbours_m).clamp(min=0) / CM).square().sum()
            # A relaxed hand stays near its start; its fingers move together, and the last two joints as one.
            + 1.5 * (bends.square().sum() + bends[:, 1:].diff(dim=1).square().sum() + turns.square().sum())
            + 6 * (bends[:, 1:, 3] - 0.6 * bends[:, 1:, 2]).square().sum()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        with torch.no_grad():
            angles.clamp_(starts.lower, starts.upper)

    joints_m = posed().detach()
    gaps_m, sunk_m, opposition = measure_contact(joints_m, starts.floors_m, solid)
    is_touching = gaps_m[:, GRIP_TIPS].amax(1) < _MAX_TIP_GAP_M
    is_outside = (sunk_m.amax(1) < _MAX_PENETRATION_M) & ~pierces(joints_m, solid)
    return joints_m, is_touching & is_outside & (opposition > MIN_OPPOSITION)
