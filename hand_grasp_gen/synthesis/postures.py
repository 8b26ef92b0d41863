"""The kinematic hand's own starts: power, pinch, rim and handle postures, held as an arm finds comfortable."""

import numpy as np

from hand_grasp_gen.geometry.skeleton import JOINT_COUNT
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.hand.model import LOWER_LIMITS, PADS_M, UPPER_LIMITS, flat_hand_m, human_hand
from hand_grasp_gen.scene.mesh_solid import Solid
from hand_grasp_gen.scene.pinches import Pinches, grips_between
from hand_grasp_gen.synthesis.starts import HANDLE, PINCH, POWER, RIM, Starts, paired, placed_on

# Tables have a row for each type. A power grasp cups the object and a pinch holds it by the tips. On a rim the thumb
# presses against the side of the index finger, and the fingers wrap round a handle.

# Degrees for each finger, thumb first. Flexion grows from the index to the little finger, as in a hand at rest.
_TIP_TO_TIP = [[25, 15, 15, 15], [5, 25, 50, 15], [5, 40, 50, 20], [5, 45, 50, 20], [5, 55, 40, 15]]
_KEY_GRIP = [[12, 20, 20, 10], [5, 20, 40, 5], [10, 45, 45, 10], [10, 60, 45, 10], [5, 65, 35, 10]]
_FIST = [[25, 15, 15, 25], [5, 25, 60, 25], [10, 50, 65, 30], [10, 55, 65, 30], [10, 60, 50, 25]]
_CLOSED = np.radians([_TIP_TO_TIP, _TIP_TO_TIP, _KEY_GRIP, _FIST])
_OPEN = np.radians([[50, -20, 10, 15], [0, -5, 25, 5], [10, 0, 40, 5], [15, 5, 40, 5], [18, 25, 25, 0]])
_OPEN_WIDTH_M = 0.1
_SHARED_SPREADS, _OWN_SPREAD = np.radians([[8, 5, 7, 9], [3, 11, 12, 8]]), np.radians(5)

# For the wrist, then each finger from base to tip: how far its skin would like to be from the object, and how much.
_CUPPED_MM = [60, 45, 20, 7, 0, *[18, 10, 4, 0] * 4]
_WANTED_GAPS_M = 0.001 * np.array(
    [
        _CUPPED_MM,
        [75, *[55, 35, 15, 0], *[25, 15, 5, 0], *[30, 20, 10, 0], *[40, 25, 15, 5], *[50, 35, 25, 15]],
        [80, *[55, 30, 12, 0], *[20, 10, 0, 0], *[25, 15, 5, 0], *[40, 25, 15, 15], *[50, 40, 30, 25]],
        [40, *[25, 12, 2, 0], *[6, 6, 2, 0] * 4],
    ]
)
_CONTACT_WEIGHTS = np.array(
    [
        [0, *[0, 0.1, 0.3, 1], *[0, 0.1, 0.3, 1], *[0, 0.1, 0.3, 1], *[0, 0.1, 0.3, 1], *[0, 0.1, 0.2, 0.8]],
        [0, *[0, 0, 0, 1], *[0, 0, 0, 1], *[0, 0, 0, 1], *[0, 0, 0, 0.3], *[0, 0, 0, 0.1]],
        [0, *[0, 0, 0.2, 1], *[0, 0, 0.5, 1], *[0, 0, 0.2, 1], *[0, 0, 0, 0.1], *[0, 0, 0, 0]],
        [0, *[0, 0, 0.3, 1], *[0.3, 0.4, 0.5, 1], *[0.3, 0.4, 0.5, 1], *[0.2, 0.3, 0.4, 0.8], *[0, 0.1, 0.2, 0.6]],
    ]
)
# The joints between which the object lies: a fist holds it well behind the tips.
_THUMB_PADS = np.array([[4, 4], [4, 4], [4, 4], [2, 3]])
_FINGER_PADS = np.array([[8, 12], [8, 12], [8, 12], [7, 11]])
# A forearm turns from palm down to thumb up, and hardly further. This is up in a flat right hand's axes.
_EASY_UPS, _UP_SPREAD = np.array([[-0.8, 0.4, -0.2], [-0.8, 0.3, -0.2], [-0.3, 0.9, -0.25], [-0.5, 0.7, -0.1]]), 0.42
_THIN_M, _BAR_M, _SMALL_M = 0.021, 0.048, (0.03, 0.045)
# On a bar, a wall and a lump.
_HANDLE_CHANCES, _RIM_CHANCES = np.array([[0.6, 0, 0.1], [0.5, 0.9, 0.5]])


def posture_starts(
    solid: Solid, pinches: Pinches, count: int, rng: np.random.Generator, floor_m: float = 0.0
) -> Starts:
    """One hand is shaped for each pinch, and then tried on the pinches of its type.

    Rim and handle grasps may reach down to `floor_m`, as they do once the object is lifted.
    """
    types = _types(solid, pinches, rng)
    angles, hand_count = _angles(types, pinches.widths_m, rng), len(types)
    sides = rng.choice(["left", "right"], hand_count)
    mirrors = np.where((sides == "left")[:, None], [1, -1, 1], 1)
    scales = rng.normal(1, 0.04, (hand_count, 1, 1)) * mirrors[:, None]
    bent_m = human_hand().posed_m(np.tile(np.eye(4), (hand_count, 1, 1)), angles.reshape(hand_count, -1))
    flat_m, bent_m = flat_hand_m() * scales, bent_m[:, :JOINT_COUNT] * scales
    thumbs_m, fingers_m = (
        np.take_along_axis(bent_m, pads[types, :, None], 1).mean(1) for pads in (_THUMB_PADS, _FINGER_PADS)
    )
    grips, ups = grips_between(thumbs_m, fingers_m, PADS_M), unit(rng.normal(_EASY_UPS[types], _UP_SPREAD)) * mirrors
    # A type with few pinches, such as a handle, still gets enough starts for some to fit.
    same_type = types[:, None] == types
    hands, places = paired(grips, ups, pinches, count, rng, weights=same_type / same_type.sum(1) ** 1.7)
    rest_m, joints_m = placed_on(np.stack([flat_m, bent_m])[:, hands], grips[hands], ups[hands], pinches[places])
    types = types[hands]
    lower, upper = (np.tile(limits, (count, 1, 1)) for limits in (LOWER_LIMITS, UPPER_LIMITS))
    contacts = _WANTED_GAPS_M[types], _CONTACT_WEIGHTS[types], np.where(np.isin(types, [RIM, HANDLE]), floor_m, 0)
    return Starts(rest_m, joints_m, sides[hands], angles[hands], lower, upper, *contacts, types)


def _types(solid: Solid, pinches: Pinches, rng: np.random.Generator) -> np.ndarray:
    widths_m, long_axes = pinches.widths_m, solid.long_axis_counts(pinches.centres_m)
    types = np.where(widths_m < rng.uniform(*_SMALL_M, len(widths_m)), PINCH, POWER)
    for grasp_type, max_width_m, chances in ((HANDLE, _BAR_M, _HANDLE_CHANCES), (RIM, _THIN_M, _RIM_CHANCES)):
        types[(widths_m < max_width_m) & (rng.random(len(widths_m)) < chances[long_axes - 1])] = grasp_type
    return types


def _angles(types: np.ndarray, widths_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # A fist opens less for the same width, because the palm takes most of it.
    openings = (widths_m - np.where(types == HANDLE, 0.028, 0.005)) / _OPEN_WIDTH_M
    angles = _CLOSED[types] + openings[:, None, None] * (_OPEN - _CLOSED[types])
    angles[types == HANDLE, 0] = _CLOSED[HANDLE, 0]
    shared = rng.normal(0, _SHARED_SPREADS, (len(types), 2, 4))[:, [0, 1, 1, 1, 1]]
    return (angles + shared + rng.normal(0, _OWN_SPREAD, angles.shape)).clip(LOWER_LIMITS, UPPER_LIMITS)
