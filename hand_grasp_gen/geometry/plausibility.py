"""Checks that catch hands in the wrong units or the wrong joint order before they train a wrong model."""

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.skeleton import HAND

_PALM_BONES = [4, 8, 12, 16]  # From the wrist to the four fingers' knuckles.
_FINGER_BONES = [bone + step for bone in _PALM_BONES for step in (1, 2, 3)]
_MIN_2D_HANDS = 5
_MAX_PHALANX_SHARE = 0.55  # Real hands have 0.38, and MANO's order 0.7.
_PALM_RANGE_M = (0.02, 0.5)


def bone_lengths(hands: np.ndarray) -> np.ndarray:
    """(..., 21, D) joints to (..., 20) lengths."""
    starts, ends = np.transpose(HAND.bones)
    return np.linalg.norm(hands[..., ends, :] - hands[..., starts, :], axis=-1)


def check_joint_order(hands: np.ndarray, source: object) -> None:
    """Raise if (N, 21, 2 or 3) hands typically have a phalanx far too long for the palm, as MANO's order gives."""
    lengths = bone_lengths(hands)
    if len(hands) < _MIN_2D_HANDS and hands.shape[-1] == 2:
        return  # A few hands may all point at the camera.
    if np.median(lengths[:, _FINGER_BONES].max(1) / lengths[:, _PALM_BONES].mean(1).clip(1e-9)) > _MAX_PHALANX_SHARE:
        raise InputError(
            f"{source}: the bone lengths are not a hand's (finger bones too long for the palm). Joints must run "
            "wrist, thumb, index, middle, ring, little, each from base to tip; are these in MANO order?"
        )


def check_metric_hands(joints_m: np.ndarray, source: object) -> None:
    """Raise unless (N, 21, 3) joints look like hands in metres."""
    check_joint_order(joints_m, source)
    palm_m = np.median(bone_lengths(joints_m)[:, _PALM_BONES])
    if not _PALM_RANGE_M[0] <= palm_m <= _PALM_RANGE_M[1]:
        raise InputError(f"{source}: the palms are {palm_m:.3g} long, where a hand's is 0.09; the units must be metres")
