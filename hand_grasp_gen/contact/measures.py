"""How hands, as spheres, lie against an object and the table."""

import torch
from torch import Tensor
from torch.nn import functional

from hand_grasp_gen.geometry.skeleton import GRIP_TIPS, HAND, JOINT_COUNT
from hand_grasp_gen.hand.kinematics import JOINT_RADII_M
from hand_grasp_gen.scene.solid import Solid

CM = 0.01
MIN_OPPOSITION = 0.3
_BONE_SAMPLES, _BONE_CLEARANCE_M = 32, 0.0015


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


def grip_axes(joints_m: Tensor) -> Tensor:
    """(B, 3) unit vectors from the thumb's tip to those of the fingers that it opposes."""
    tips_m = joints_m[:, GRIP_TIPS]
    return functional.normalize(tips_m[:, 1:].mean(1) - tips_m[:, 0], dim=-1)


def measure_contact(joints_m: Tensor, floors_m: Tensor, solid: Solid) -> tuple[Tensor, Tensor, Tensor]:
    """Each joint's gap between skin and object, each sphere's depth in the object or table, and the opposition."""
    body_m = _BODY @ joints_m
    gaps_m = solid.distances_m(body_m) - _BODY_RADII_M
    sunk_m = torch.maximum(-gaps_m, floors_m[:, None] + _BODY_RADII_M - body_m[..., 2]).clamp(min=0)
    normals, across = solid.normals(joints_m[:, GRIP_TIPS]), grip_axes(joints_m)
    # Near 1 when the thumb and the fingers press toward each other along the surface's normals.
    opposition = torch.minimum(-(normals[:, 0] * across).sum(-1), (normals[:, 1:].mean(1) * across).sum(-1))
    return gaps_m[:, :JOINT_COUNT], sunk_m, opposition


def pierces(joints_m: Tensor, solid: Solid) -> Tensor:
    """Whether any bone passes through the object. A thin wall can slip between the spheres."""
    starts_m, ends_m = joints_m[:, HAND.bones].unbind(2)
    along_m = torch.lerp(starts_m, ends_m, torch.linspace(0, 1, _BONE_SAMPLES)[:, None, None, None])
    return solid.distances_m(along_m).amin((0, 2)) < _BONE_CLEARANCE_M
