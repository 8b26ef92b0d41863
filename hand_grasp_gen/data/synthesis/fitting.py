"""Fitting many hands to one object at once, by gradient descent on contact, opposition, penetration and clearance."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hand_grasp_gen.data.synthesis.hand import JOINT_RADII_M, Articulation, rotated
from hand_grasp_gen.data.synthesis.solid import Solid
from hand_grasp_gen.data.synthesis.starts import Starts
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS, HAND, JOINT_COUNT

_ITERATIONS = 50
_CM = 0.01
_MAX_TIP_GAP_M, _MAX_PENETRATION_M, _MIN_OPPOSITION = 0.006, 0.006, 0.3
_FINGER_SPACING_M = 0.015
_KNUCKLE, _KNUCKLE_GAP_M = 9, 0.02  # In real grasps, the middle finger's is 2 to 4 cm from the object.
_HARMLESS_COLLISION_CM = 8


def _body_points() -> Tensor:
    """Weights that turn 21 joints into spheres that fill the hand: the joints first, then bones and palm."""
    joints = torch.eye(JOINT_COUNT)
    pairs = [*HAND.bones, (2, 5), (1, 5), (1, 13)]
    between = [
        share * joints[a] + (1 - share) * joints[b] for a, b in pairs for share in ((0.5,) if a else (0.25, 0.6))
    ]
    return torch.cat([joints, torch.stack(between)])


_BODY = _body_points()
_BODY_RADII_M = _BODY @ torch.tensor(JOINT_RADII_M, dtype=torch.float32)


def _measures(joints_m: Tensor, solid: Solid) -> tuple[Tensor, Tensor, Tensor]:
    """Each joint's gap between skin and object, each sphere's depth in the object or table, and the opposition."""
    body_m = _BODY @ joints_m
    gaps_m = solid.distances_m(body_m) - _BODY_RADII_M
    sunk_m = torch.maximum(-gaps_m, _BODY_RADII_M - body_m[..., 2]).clamp(min=0)
    tips_m = joints_m[:, GRIP_TIPS]
    normals, across = solid.normals(tips_m), functional.normalize(tips_m[:, 1:].mean(1) - tips_m[:, 0], dim=-1)
    # Near 1 when the thumb and the fingers press toward each other along the surface's normals.
    opposition = torch.minimum(-(normals[:, 0] * across).sum(-1), (normals[:, 1:].mean(1) * across).sum(-1))
    return gaps_m[:, :JOINT_COUNT], sunk_m, opposition


def most_promising(starts: Starts, solid: Solid, count: int, rng: np.random.Generator) -> Starts:
    """Starts that collide little, and hold the object near its middle and deep in the hand. Chance varies them."""
    joints_m = Articulation(starts.rest_m, starts.handedness).joints_m(starts.angles)
    off_centre_m = (joints_m[:, GRIP_TIPS].mean(1) - torch.tensor(solid.surface_m.mean(0)).float()).norm(dim=-1)
    # By collisions alone, the winners would be those that barely reach the object with their fingertips.
    knuckle_gaps_m = torch.cdist(joints_m[:, _KNUCKLE], torch.tensor(solid.sparse_surface_m).float()).amin(1)
    costs = (_measures(joints_m, solid)[1] / _CM).sum(1).clamp(min=_HARMLESS_COLLISION_CM)
    costs *= (1 + off_centre_m / (8 * _CM)) * (knuckle_gaps_m / _KNUCKLE_GAP_M).clamp(min=1)
    costs *= torch.tensor(np.exp(rng.normal(0, 0.3, len(costs))))
    return starts[costs.argsort()[:count]]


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
        gaps_m, sunk_m, opposition = _measures(joints_m, solid)
        neighbours_m = joints_m[:, 5:].unflatten(1, (4, 4)).diff(dim=1).norm(dim=-1)
        loss = (
            (starts.contact_weights * torch.log1p((gaps_m / (0.5 * _CM)).square())).sum()
            + 8 * (sunk_m / _CM).square().sum()
            + 2 * (0.8 - opposition).clamp(min=0).sum()
            + 4 * ((_FINGER_SPACING_M - neighbours_m).clamp(min=0) / _CM).square().sum()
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
    gaps_m, sunk_m, opposition = _measures(joints_m, solid)
    is_touching = gaps_m[:, GRIP_TIPS].amax(1) < _MAX_TIP_GAP_M
    return joints_m, is_touching & (sunk_m.amax(1) < _MAX_PENETRATION_M) & (opposition > _MIN_OPPOSITION)
