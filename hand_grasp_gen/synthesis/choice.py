"""Which of many starts a person would choose. A cost of 1 makes a start e times less likely."""

import numpy as np

from hand_grasp_gen.contact.solver import CM
from hand_grasp_gen.geometry.skeleton import WRIST
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.scene.mesh_solid import Solid
from hand_grasp_gen.synthesis.measures import MIN_OPPOSITION, grip_axes, measure_contact, pierces
from hand_grasp_gen.synthesis.starts import Starts

# By grasp type. A rim is held loosely and a fist fits few places; without these, a mug would be held by its body only.
_TYPE_COSTS = np.array([0, -1, -2.5, -3.5, 0])
_SHORTLIST = 3


def most_promising(starts: Starts, solid: Solid, count: int, rng: np.random.Generator) -> Starts:
    """Draw starts that the object fills as they want, that collide little, and that bear its weight easily."""
    joints_m, wanted_m = starts.joints_m, starts.wanted_gaps_m
    gaps_m, sunk_m, opposition = measure_contact(joints_m, starts.floors_m, solid.field)
    costs = (
        5 * np.square((gaps_m - wanted_m) / (CM + wanted_m / 2)).mean(1)
        # A loose hand fits anywhere, so the winners would be those that barely reach the object with their tips.
        + 3 * wanted_m.mean(1) / CM
        + 0.1 * sunk_m.sum(1) / CM
        + 8 * (MIN_OPPOSITION - opposition).clip(0)
        + _strains_m(joints_m, starts.contact_weights, solid) / CM
        + _TYPE_COSTS[starts.types]
    )
    rows = (costs - rng.gumbel(size=len(costs))).argsort()[: _SHORTLIST * count]
    # The optimiser cannot pull a finger back through a wall. The check is too slow for all starts.
    return starts[rows[pierces(joints_m[rows], solid.field).argsort(kind="stable")[:count]]]


def _strains_m(joints_m: np.ndarray, contact_weights: np.ndarray, solid: Solid) -> np.ndarray:
    """The weight's lever about the grip. A thumb on top bears it well, and people reach for an object's near side."""
    grips_m = (contact_weights[..., None] * joints_m).sum(1) / contact_weights.sum(1, keepdims=True)
    levers_m, forward = (solid.centre_m - grips_m)[:, :2], unit(grips_m - joints_m[:, WRIST])
    lengths_m, ahead_m = np.linalg.norm(levers_m, axis=-1), (levers_m * forward[:, :2]).sum(-1)
    return 0.6 * lengths_m * (1 + grip_axes(joints_m)[:, 2]) + (lengths_m - ahead_m)
