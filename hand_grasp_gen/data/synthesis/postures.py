"""The kinematic hand's own starts: power, pinch, rim and handle postures, held as an arm finds comfortable."""

import numpy as np
import torch

from hand_grasp_gen.data.synthesis.hand import LOWER_LIMITS, UPPER_LIMITS, Articulation, flat_hand_m
from hand_grasp_gen.data.synthesis.solid import PADS_M, Pinches, Solid
from hand_grasp_gen.data.synthesis.starts import (
    HANDLE,
    PINCH,
    POWER,
    RIM,
    Starts,
    grips_between,
    paired,
    placed_on,
    units,
)

# For each type, how hard each joint is drawn to the surface: wrist, then each finger from base to tip.
_CONTACT_WEIGHTS = np.array(
    [
        [0, *[0, 0.1, 0.3, 1], *[0, 0.1, 0.3, 1], *[0, 0.1, 0.3, 1], *[0, 0.1, 0.3, 1], *[0, 0.1, 0.2, 0.8]],
        [0, *[0, 0, 0, 1], *[0, 0, 0, 1], *[0, 0, 0, 1], *[0, 0, 0, 0.3], *[0, 0, 0, 0.1]],
        [0, *[0, 0, 0.2, 1], *[0, 0, 0.2, 1], *[0, 0, 0.2, 1], *[0, 0, 0, 0.6], *[0, 0, 0, 0.3]],
        [0, *[0, 0, 0.3, 1], *[0, 0.4, 0.5, 1], *[0, 0.4, 0.5, 1], *[0, 0.3, 0.4, 0.8], *[0, 0.1, 0.2, 0.6]],
    ]
)
# A cupped hand: the gap closes from the wrist to the tips.
_CUPPED_GAPS_M = np.array([60, 45, 20, 7, 0, *[18, 10, 4, 0] * 4]) / 1000
# Degrees of the thumb's four angles and the fingers' three, closed on nothing and opened to 10 cm.
_CLOSED = np.array([[45, 5, 12, 12, 42, 38, 22]] * 3 + [[40, 8, 20, 20, 40, 65, 35]])
_OPEN = np.array([50, -18, 5, 12, 5, 25, 18])
_THIN_M, _BAR_M, _SMALL_M = 0.014, 0.042, 0.03
# A forearm turns from palm down to thumb up, and hardly further. This is up in a flat right hand's axes.
_EASY_UP, _UP_SPREAD = (-0.8, 0.45, -0.25), 0.45


def posture_starts(solid: Solid, pinches: Pinches, count: int, rng: np.random.Generator) -> Starts:
    widths_m, hand_count = pinches.widths_m, len(pinches.widths_m)
    shape = solid.long_axis_counts(pinches.centres_m)
    types = np.where((widths_m < _SMALL_M) | (rng.random(hand_count) < 0.2), PINCH, POWER)
    types[(shape == 1) & (widths_m < _BAR_M) & (rng.random(hand_count) < 0.75)] = HANDLE
    types[(shape == 2) & (widths_m < _THIN_M)] = RIM
    angles = _angles(types, widths_m, rng)

    handedness = rng.choice([-1.0, 1.0], hand_count)
    mirrors = np.where([False, True, False], handedness[:, None], 1)
    flat_m = flat_hand_m() * rng.normal(1, 0.04, (hand_count, 1, 1)) * mirrors[:, None]
    bent_m = Articulation(torch.tensor(flat_m), torch.tensor(handedness)).joints_m(torch.tensor(angles)).numpy()
    grips = grips_between(bent_m[:, 4], bent_m[:, [8, 12]].mean(1), PADS_M)
    ups = units(rng.normal(_EASY_UP, _UP_SPREAD, (hand_count, 3))) * mirrors
    hands, places = paired(grips, ups, pinches, count, rng)
    rest_m = placed_on(flat_m[hands], grips[hands], ups[hands], pinches[places])
    lower, upper = (np.tile(limits, (count, 1, 1)) for limits in (LOWER_LIMITS, UPPER_LIMITS))
    contacts = np.tile(_CUPPED_GAPS_M, (count, 1)), _CONTACT_WEIGHTS[types[hands]]
    return Starts.of(rest_m, handedness[hands], angles[hands], lower, upper, *contacts, np.zeros(count), types[hands])


def _angles(types: np.ndarray, widths_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count, opening = len(types), ((widths_m + 0.01) / 0.1)[:, None]
    degrees = _CLOSED[types] + opening * (_OPEN - _CLOSED[types]) + rng.normal(0, [6, 4, 6, 8, 9, 9, 5], (count, 7))
    angles = np.zeros((count, 5, 4))
    angles[:, 0], angles[:, 1:, 1:] = np.radians(degrees[:, :4]), np.radians(degrees[:, None, 4:])
    angles[:, 1:] += rng.normal(0, 0.05, (count, 4, 4))
    angles[:, 1:, 0] += rng.normal(0.02, 0.05, (count, 1)) * [-1, 0, 1, 2]
    return angles.clip(LOWER_LIMITS, UPPER_LIMITS)
