"""How hands, as spheres, lie against an object and the table."""

import numpy as np

from hand_grasp_gen.geometry.skeleton import GRIP_TIPS, HAND, JOINT_COUNT
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.hand.model import BODY_FROM_JOINTS, JOINT_RADII_M
from hand_grasp_gen.scene.field import Field

MIN_OPPOSITION = 0.3
_BONE_SAMPLES, _BONE_CLEARANCE_M = 32, 0.0015


def grip_axes(joints_m: np.ndarray) -> np.ndarray:
    """(B, 3) unit vectors from the thumb's tip to those of the fingers that it opposes."""
    return unit(joints_m[:, GRIP_TIPS[1:]].mean(1) - joints_m[:, GRIP_TIPS[0]])


def measure_contact(
    joints_m: np.ndarray, floors_m: np.ndarray, field: Field
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each joint's gap between skin and object, each sphere's depth in the object or table, and the opposition."""
    body_m, radii_m = BODY_FROM_JOINTS @ joints_m, BODY_FROM_JOINTS @ JOINT_RADII_M
    gaps_m = field.distances_m(body_m) - radii_m
    sunk_m = np.maximum(-gaps_m, floors_m[:, None] + radii_m - body_m[..., 2]).clip(0)
    normals, across = field.normals(joints_m[:, GRIP_TIPS]), grip_axes(joints_m)
    # Near 1 when the thumb and the fingers press toward each other along the surface's normals.
    opposition = np.minimum(-(normals[:, 0] * across).sum(-1), (normals[:, 1:].mean(1) * across).sum(-1))
    return gaps_m[:, :JOINT_COUNT], sunk_m, opposition


def pierces(joints_m: np.ndarray, field: Field) -> np.ndarray:
    """Whether any bone passes through the object. A thin wall can slip between the spheres."""
    starts, ends = np.transpose(HAND.bones)
    along_m = np.linspace(joints_m[:, starts], joints_m[:, ends], _BONE_SAMPLES)
    return field.distances_m(along_m).min((0, 2)) < _BONE_CLEARANCE_M
