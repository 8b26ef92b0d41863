"""First guesses for the optimiser: hands around an object's pinches, and how each would like to lie on it."""

from dataclasses import dataclass, fields

import numpy as np

from hand_grasp_gen.geometry.vectors import UP, frames
from hand_grasp_gen.scene.pinches import Pinches

GRASP_TYPES = ("power", "pinch", "rim", "handle", "carried")
POWER, PINCH, RIM, HANDLE, CARRIED = range(len(GRASP_TYPES))
_WIDTH_SLACK_M, _TILT_SLACK = 0.008, 0.2


@dataclass(frozen=True)
class Starts:
    """B hands in the table's frame. `angles` bend them from `rest_m` to `joints_m`, within `lower` and `upper`."""

    rest_m: np.ndarray
    joints_m: np.ndarray
    sides: np.ndarray
    angles: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    wanted_gaps_m: np.ndarray
    """(B, 21): from the skin at each joint to the object."""
    contact_weights: np.ndarray
    """(B, 21): how hard each joint is drawn to its wanted gap."""
    floors_m: np.ndarray
    """How low the skin may go. The table is at 0."""
    types: np.ndarray

    @classmethod
    def joined(cls, parts: list["Starts"]) -> "Starts":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, rows: np.ndarray) -> "Starts":
        return Starts(*(getattr(self, field.name)[rows] for field in fields(self)))


def placed_on(joints_m: np.ndarray, grips: Pinches, ups: np.ndarray, pinches: Pinches) -> np.ndarray:
    """Hands moved so that their grips lie along the pinches, and their `ups` are as near up as that allows."""
    rotations = frames(pinches.axes, UP) @ frames(grips.axes, ups).transpose(0, 2, 1)
    return (joints_m - grips.centres_m[:, None]) @ rotations.transpose(0, 2, 1) + pinches.centres_m[:, None]


def paired(
    grips: Pinches,
    ups: np.ndarray,
    pinches: Pinches,
    count: int,
    rng: np.random.Generator,
    weights: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """`count` rows of hands and of pinches that suit each other in width and tilt. `weights` scale the pairs' chances.

    Pairs are drawn, not a hand for each pinch: so a pinch that few hands suit, such as one thumb down, stays rare.
    """
    misfits = np.square((grips.widths_m[:, None] - pinches.widths_m) / _WIDTH_SLACK_M)
    misfits += np.square(((grips.axes * ups).sum(1)[:, None] - pinches.axes[:, 2]) / _TILT_SLACK)
    chances = (weights * np.exp((misfits.min() - misfits) / 2)).ravel()
    return np.divmod(rng.choice(len(chances), count, p=chances / chances.sum()), len(pinches.widths_m))
