"""Which of many starts a person would choose. A cost of 1 makes a start e times less likely."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hand_grasp_gen.data.synthesis.contact import CM, MIN_OPPOSITION, measure_contact
from hand_grasp_gen.data.synthesis.hand import Articulation
from hand_grasp_gen.data.synthesis.solid import Solid
from hand_grasp_gen.data.synthesis.starts import Starts
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS, WRIST


def most_promising(starts: Starts, solid: Solid, count: int, rng: np.random.Generator) -> Starts:
    """Draw starts that the object fills as they want, that collide little, and that bear its weight easily."""
    joints_m, wanted_m = Articulation(starts.rest_m, starts.handedness).joints_m(starts.angles), starts.wanted_gaps_m
    gaps_m, sunk_m, opposition = measure_contact(joints_m, starts.floors_m, solid)
    costs = (
        5 * ((gaps_m - wanted_m) / (CM + wanted_m / 2)).square().mean(1)
        # A loose hand fits anywhere, so the winners would be those that barely reach the object with their tips.
        + 3 * wanted_m.mean(1) / CM
        + 0.1 * sunk_m.sum(1) / CM
        + 8 * (MIN_OPPOSITION - opposition).clamp(min=0)
        + _strains_m(joints_m, solid) / CM
    )
    return starts[(costs - torch.tensor(rng.gumbel(size=len(costs)))).argsort()[:count]]


def _strains_m(joints_m: Tensor, solid: Solid) -> Tensor:
    """The weight's lever about the grip. A thumb on top bears it well, and people seldom reach across an object."""
    tips_m = joints_m[:, GRIP_TIPS]
    levers_m = torch.tensor(solid.surface_m[:, :2].mean(0)) - tips_m[..., :2].mean(1)
    thumb_on_top = functional.normalize(tips_m[:, 0] - tips_m[:, 1:].mean(1), dim=-1)[:, 2]
    forward = functional.normalize(tips_m.mean(1) - joints_m[:, WRIST], dim=-1)[:, :2]
    behind_m = (-(levers_m * forward).sum(-1)).clamp(min=0)
    return levers_m.norm(dim=-1) * (1 - thumb_on_top) + 2 * behind_m
