"""Checks that catch hands in the wrong units, joint order or side before they train a wrong model."""

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.joint_orders import JOINT_ORDERS
from hand_grasp_gen.geometry.skeleton import FINGERTIPS, HAND, WRIST

_PALM_BONES = [4, 8, 12, 16]  # From the wrist to the four fingers' knuckles.
_FINGER_BONES = [bone + step for bone in _PALM_BONES for step in (1, 2, 3)]
_MIN_2D_HANDS = 5  # A few hands may all point at the camera.
_MAX_PHALANX_SHARE = 0.55  # Real hands have 0.38, and MANO's order 0.7.
_PALM_RANGE_M = (0.02, 0.5)

# Distances that hardly change as a hand moves, the bones and then those across the palm, and an adult's in millimetres.
_SPANS = np.array([*HAND.bones, (5, 9), (9, 13), (13, 17), (1, 5), (2, 5), (1, 17), (6, 10), (10, 14), (14, 18)])
_BONES_MM = (38, 32, 28, 30, 90, 36, 22, 22, 90, 37, 25, 24, 84, 34, 24, 23, 79, 25, 19, 20)
_SPANS_MM = np.array([*_BONES_MM, 24, 24, 21, 62, 46, 72, 29, 25, 28])
_GOOD_MISFIT, _MAX_MISFIT = 0.15, 0.22  # Hands seen from all sides have 0.1, and other orders over 0.2.
_BETTER_FIT = 1.3
_CLEAR_CURL = 0.15  # Grasping fingers curl by half a palm.

_OUR_ORDER = "joints must run wrist, thumb, index, middle, ring, little, each from base to tip"


def bone_lengths(hands: np.ndarray) -> np.ndarray:
    """(..., 21, D) joints to (..., 20) lengths."""
    starts, ends = np.transpose(HAND.bones)
    return np.linalg.norm(hands[..., ends, :] - hands[..., starts, :], axis=-1)


def marked_missing(joints: np.ndarray) -> np.ndarray:
    """Which of (..., D) joints hold what tools write for none: NaN, or one of 0, -1, -999 and so on in each place."""
    first = joints[..., 0]
    is_mark = (joints == first[..., None]).all(-1) & (first <= 0) & (first == first.round())
    return np.asarray(is_mark | ~np.isfinite(joints).all(-1))


def _are_enough(hands: np.ndarray) -> bool:
    return len(hands) >= (_MIN_2D_HANDS if hands.shape[-1] == 2 else 1)


def _misfit(hands: np.ndarray, order: list[int]) -> float:
    """How far the hands' mean spans are from an adult's, as a share of them; NaN if most are missing."""
    starts, ends = np.array(order)[_SPANS].T
    lengths = np.ma.masked_invalid(np.linalg.norm(hands[:, starts] - hands[:, ends], axis=-1))
    sizes = lengths.sum(1) / (~np.ma.getmaskarray(lengths) * _SPANS_MM).sum(1)
    errors_mm = abs((lengths / sizes[:, None]).mean(0) - _SPANS_MM)
    return float(errors_mm.mean() / _SPANS_MM.mean()) if 2 * errors_mm.count() > len(_SPANS) else np.nan


def other_joint_order(hands: np.ndarray) -> str | None:
    """The name of a known order that clearly suits (N, 21, 2 or 3) hands better than ours. Missing joints are NaN."""
    if not _are_enough(hands) or not (ours := _misfit(hands, JOINT_ORDERS["standard"])) > _GOOD_MISFIT:
        return None
    misfits = {name: _misfit(hands, order) for name, order in JOINT_ORDERS.items()}
    best = min(misfits, key=misfits.__getitem__)
    return best if misfits[best] < min(_MAX_MISFIT, ours / _BETTER_FIT) else None


def have_a_hands_bones(hands: np.ndarray) -> bool:
    """False if hands typically have a phalanx far too long for the palm, as nearly any shuffle of the joints gives."""
    whole = hands[np.isfinite(hands).all((1, 2))]
    if not _are_enough(whole):
        return True
    lengths = bone_lengths(whole)
    shares = lengths[:, _FINGER_BONES].max(1) / lengths[:, _PALM_BONES].mean(1).clip(1e-9)
    # Noisy labels lengthen the longest phalanx too, but leave the mean spans right.
    return bool(np.median(shares) <= _MAX_PHALANX_SHARE) or _misfit(whole, JOINT_ORDERS["standard"]) < _MAX_MISFIT


def refuse_other_joint_order(hands: np.ndarray, source: object) -> None:
    if name := other_joint_order(hands):
        raise InputError(
            f"{source}: by their bone lengths the joints are in the order {name}, but {_OUR_ORDER}. "
            f"`prepare coco` and `prepare yolo` take --joint-order {name}; "
            f"an array needs joints[:, {JOINT_ORDERS[name]}]"
        )


def check_joint_order(hands: np.ndarray, source: object) -> None:
    """Raise unless (N, 21, 2 or 3) hands can be in our order. Missing joints are NaN."""
    refuse_other_joint_order(hands, source)
    if not have_a_hands_bones(hands):
        raise InputError(
            f"{source}: the bone lengths are not a hand's (finger bones too long for the palm); {_OUR_ORDER}. "
            "Are these in another order, such as MANO's?"
        )


def check_metric_hands(joints_m: np.ndarray, source: object) -> None:
    """Raise unless (N, 21, 3) joints look like hands in metres."""
    check_joint_order(joints_m[:: 1 + len(joints_m) // 500], source)
    palm_m = np.median(bone_lengths(joints_m)[:, _PALM_BONES])
    if not _PALM_RANGE_M[0] <= palm_m <= _PALM_RANGE_M[1]:
        raise InputError(f"{source}: the palms are {palm_m:.3g} long, where a hand's is 0.09; the units must be metres")


def check_sides(joints_m: np.ndarray, sides: np.ndarray, source: object) -> None:
    """Raise if the fingers of many of one side's (N, 21, 3) hands bend backward: they are the other side's."""
    palms_m = joints_m - joints_m[:, [WRIST]]
    out_of_right_palm = np.cross(palms_m[:, 5], palms_m[:, 17])
    reach_m = (joints_m[:, FINGERTIPS] - joints_m[:, 1::4]).mean(1)
    scale = np.linalg.norm(out_of_right_palm, axis=1) * np.linalg.norm(palms_m[:, 9], axis=1)
    curls = (reach_m * out_of_right_palm).sum(1) / scale.clip(1e-12)
    for side, other, sign in (("right", "left", 1), ("left", "right", -1)):
        backward = sign * curls[sides == side] < -_CLEAR_CURL
        if 4 * backward.sum() > len(backward):
            raise InputError(
                f"{source}: {backward.sum()} of the {len(backward)} hands with the side {side} are {other} hands, "
                "by the way their fingers bend; is the side wrong, or an axis mirrored?"
            )
