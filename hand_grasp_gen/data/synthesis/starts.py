"""First guesses for the optimiser: a hand of some grasp type, or a recorded hand, put around a pinch."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from hand_grasp_gen.data.grasps3d import Grasps3d
from hand_grasp_gen.data.synthesis.hand import LOWER_LIMITS, UPPER_LIMITS, Articulation, flat_hand_m
from hand_grasp_gen.data.synthesis.solid import Pinches, Solid

GRASP_TYPES = ("power", "pinch", "rim", "handle", "carried")
_POWER, _PINCH, _RIM, _HANDLE, _CARRIED = range(5)
# For each type, how hard each joint is drawn to the surface: wrist, then each finger from base to tip.
_CONTACT_WEIGHTS = np.array(
    [
        [0, *[0, 0, 0.3, 1], *[0, 0.1, 0.3, 1], *[0, 0.1, 0.3, 1], *[0, 0.1, 0.2, 0.7], *[0, 0, 0, 0.2]],
        [0, *[0, 0, 0, 1], *[0, 0, 0, 1], *[0, 0, 0, 1], *[0, 0, 0, 0.1], *[0, 0, 0, 0]],
        [0, *[0, 0, 0.2, 1], *[0, 0, 0.2, 1], *[0, 0, 0.2, 1], *[0, 0, 0, 0.4], *[0, 0, 0, 0]],
        [0, *[0, 0, 0.3, 1], *[0, 0.4, 0.5, 1], *[0, 0.4, 0.5, 1], *[0, 0.2, 0.3, 0.6], *[0, 0, 0.1, 0.2]],
        [0, *[0, 0, 0, 1], *[0, 0, 0, 1], *[0, 0, 0, 1], *[0, 0, 0, 0.3], *[0, 0, 0, 0]],
    ]
)
# Degrees of the thumb's four angles and the fingers' three, closed on nothing and opened to 10 cm.
_CLOSED = np.array([[45, 5, 12, 12, 42, 38, 22]] * 3 + [[40, 8, 20, 20, 40, 65, 35]])
_OPEN = np.array([50, -18, 5, 12, 5, 25, 18])
_CARRIED_FREEDOM_RAD = np.radians([8, 22, 18, 12])
_THIN_M, _BAR_M, _SMALL_M = 0.014, 0.042, 0.03
_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Starts:
    """B hands in the object's frame. `angles` bend them from `rest_m`, within `lower` and `upper`."""

    rest_m: Tensor
    handedness: Tensor
    angles: Tensor
    lower: Tensor
    upper: Tensor
    contact_weights: Tensor
    types: Tensor

    @classmethod
    def of(cls, *arrays: np.ndarray) -> "Starts":
        return cls(*(torch.tensor(array, dtype=torch.float32) for array in arrays))

    @classmethod
    def joined(cls, parts: list["Starts"]) -> "Starts":
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, rows: Tensor) -> "Starts":
        return Starts(*(getattr(self, field.name)[rows] for field in fields(self)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def _grips(joints_m: np.ndarray) -> Pinches:
    thumbs_m, fingers_m = joints_m[:, 4], joints_m[:, [8, 12]].mean(1)
    return Pinches(
        (thumbs_m + fingers_m) / 2, _unit(fingers_m - thumbs_m), np.linalg.norm(fingers_m - thumbs_m, axis=1)
    )


def _frames(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rotations whose columns are `first`, the part of `second` that is perpendicular to it, and their cross."""
    third = _unit(np.cross(first, second))
    return np.stack([first, np.cross(third, first), third], axis=-1)


def synthetic_starts(solid: Solid, pinches: Pinches, rng: np.random.Generator) -> Starts:
    count, widths_m = len(pinches.widths_m), pinches.widths_m
    shape = solid.long_axis_counts(pinches.centres_m)
    types = np.where((widths_m < _SMALL_M) | (rng.random(count) < 0.2), _PINCH, _POWER)
    types[(shape == 1) & (widths_m < _BAR_M) & (rng.random(count) < 0.75)] = _HANDLE
    types[(shape == 2) & (widths_m < _THIN_M)] = _RIM

    opening = ((widths_m + 0.01) / 0.1)[:, None]
    degrees = _CLOSED[types] + opening * (_OPEN - _CLOSED[types]) + rng.normal(0, [6, 4, 6, 8, 9, 9, 5], (count, 7))
    angles = np.zeros((count, 5, 4))
    angles[:, 0], angles[:, 1:, 1:] = np.radians(degrees[:, :4]), np.radians(degrees[:, None, 4:])
    angles[:, 1:] += rng.normal(0, 0.05, (count, 4, 4))
    angles[:, 1:, 0] += rng.normal(0.02, 0.05, (count, 1)) * [-1, 0, 1, 2]
    angles = angles.clip(LOWER_LIMITS, UPPER_LIMITS)

    handedness = rng.choice([-1.0, 1.0], count)
    flat_m = flat_hand_m() * rng.normal(1, 0.04, (count, 1, 1))
    flat_m[..., 1] *= handedness[:, None]
    bent_m = Articulation(torch.tensor(flat_m), torch.tensor(handedness)).joints_m(torch.tensor(angles)).numpy()
    grips = _grips(bent_m)
    # People reach from above and from the side, and seldom from below.
    approaches = _unit(rng.normal(size=(count, 3))) - 0.8 * _UP
    rotations = _frames(pinches.axes, approaches) @ _frames(grips.axes, grips.centres_m).transpose(0, 2, 1)
    rest_m = (flat_m - grips.centres_m[:, None]) @ rotations.transpose(0, 2, 1) + pinches.centres_m[:, None]
    lower, upper = (np.broadcast_to(limits, angles.shape) for limits in (LOWER_LIMITS, UPPER_LIMITS))
    return Starts.of(rest_m, handedness, angles, lower, upper, _CONTACT_WEIGHTS[types], types)


def carried_starts(real: Grasps3d, pinches: Pinches, rng: np.random.Generator) -> Starts:
    """For each pinch, a recorded hand of a like opening and tilt. It stays as upright as the pinch allows."""
    grips, count = _grips(real.joints), len(pinches.widths_m)
    options = rng.integers(len(real), size=(count, 24))
    tilts = (grips.axes * real.up).sum(1)
    mismatch = abs(grips.widths_m[options] - pinches.widths_m[:, None] - 0.008) / 0.015
    mismatch += abs(tilts[options] - pinches.axes[:, 2:]) / 0.35
    rows = options[np.arange(count), mismatch.argmin(1)]
    recorded_frames = _frames(grips.axes[rows], real.up[rows])
    rotations = _frames(pinches.axes, np.tile(_UP, (count, 1))) @ recorded_frames.transpose(0, 2, 1)
    rotations = Rotation.from_rotvec(rng.normal(0, 0.12, (count, 1)) * _UP).as_matrix() @ rotations
    rest_m = (real.joints[rows] - grips.centres_m[rows, None]) @ rotations.transpose(0, 2, 1) + pinches.centres_m[
        :, None
    ]
    freedom, types = np.broadcast_to(_CARRIED_FREEDOM_RAD, (count, 5, 4)), np.full(count, _CARRIED)
    handedness = np.where(real.side[rows] == "right", 1.0, -1.0)
    return Starts.of(rest_m, handedness, 0 * freedom, -freedom, freedom, _CONTACT_WEIGHTS[types], types)
