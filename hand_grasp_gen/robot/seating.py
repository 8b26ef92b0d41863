"""Where a robot's pinch could go near a human grasp: onto which of the object's holds, and from which side."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.contact.human import grips_of
from hand_grasp_gen.contact.seating import Holds
from hand_grasp_gen.contact.solver import CM
from hand_grasp_gen.geometry.vectors import UP, cross, unit
from hand_grasp_gen.robot.body import Body, spread_out
from hand_grasp_gen.robot.picks import APPROACH_M
from hand_grasp_gen.robot.pinching import PinchTable, pinch_axes
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.scene.pinches import Pinches
from hand_grasp_gen.scene.scene import Site

# Each grasp is tried with these of the hand's styles, each on a seat of its own.
_STYLES, _LOW_STYLES = (1, 0, 3, 0, 1), (2, 3, 2, 0, 3)
VARIANTS = len(_STYLES)
_SHORTLIST = 8
_ROLLS = np.array([0, -0.25, 0.25, -0.55, 0.55, -1, 1])  # As shares of the widest.
_MAX_ROLL = np.radians(85)
_PROBE_COUNT, _PROBE_OPENING = 12, 0.4
# What it costs to leave the human's grip: for each centimetre, and each radian of its line and of its approach.
_SHIFT_COST, _TURN_COST, _ROLL_COST = 0.6, 3.0, 0.6
_LEVEL_COST, _LOW_TILT_COST, _LOW_M = 1.0, 4.0, 0.02
_REPEAT_COSTS = 1.5, 1.0  # Of a hold, and of an approach, that is like an earlier variant's.


@dataclass(frozen=True)
class Seats:
    pinches: Pinches
    approaches: np.ndarray
    """Unit vectors across the pinches' axes."""
    styles: np.ndarray


def approaches_of(joints_m: np.ndarray) -> np.ndarray:
    """The way in which human hands come onto their grips: from the roots of the three fingers that make them."""
    return unit(grips_of(joints_m).centres_m - joints_m[:, [1, 5, 9]].mean(1))


@dataclass(frozen=True, eq=False)
class Probes:
    """A few spheres of the half open hand in its pinch's frame, for each width; at the grasp, and on the way there."""

    centres_m: np.ndarray
    radii_m: np.ndarray

    @classmethod
    def of(cls, body: Body, table: PinchTable) -> "Probes":
        centres_m = body.chain.posed_m(table.poses[0], table.angles[0] + _PROBE_OPENING * table.openings[0])
        radii_m, middling_m = body.chain.radii_m, centres_m[len(centres_m) // 2]
        others = spread_out(middling_m, _PROBE_COUNT, (radii_m > 0) & (middling_m[:, 2] > 2 * CM))
        # The top of a tall object meets what lies over the pinch.
        over_m = np.hypot(middling_m[:, 0], middling_m[:, 1]) - radii_m + 0.3 * middling_m[:, 2]
        roof = np.argsort(np.where(body.fingers == len(body.pads), over_m, 1))[:3]
        there, early = [*body.pads, *roof, *others], [*body.pads[:2], *others[:3]]
        centres_m = np.concatenate([centres_m[:, there], centres_m[:, early] + 0.7 * APPROACH_M * UP], axis=1)
        return cls(centres_m, radii_m[there + early])


def _rolled(axes: np.ndarray, reach: Reach) -> np.ndarray:
    """(..., R, 3) approaches across (..., 3) axes: a fan that lies in the cone, as near to straight down as it can."""
    allowed = np.pi if reach.axis is None else np.radians(reach.cone_deg)
    cone = min(allowed, _MAX_ROLL)
    wanted = reach.nearest(-UP, 1 - cone / allowed if allowed else 0)
    sideways = unit(cross(wanted + 1e-4 * np.arange(3), axes))
    middle = cross(axes, sideways)
    rolls = np.arccos((np.cos(cone) / (middle @ wanted).clip(1e-3)).clip(max=1))[..., None, None] * _ROLLS[:, None]
    return np.cos(rolls) * middle[..., None, :] + np.sin(rolls) * sideways[..., None, :]


def _shortlists(holds: Holds, grips: Pinches, reach: Reach) -> tuple[Pinches, np.ndarray]:
    """(N, K) pinches that point the grips' way, and their costs."""
    offered, cosines = holds.pinches, grips.axes @ holds.pinches.axes.T
    costs = holds.costs + _SHIFT_COST * np.linalg.norm(grips.centres_m[:, None] - offered.centres_m, axis=-1) / CM
    costs += _TURN_COST * np.arccos(abs(cosines).clip(max=1))
    if reach.axis is not None:
        costs += 12 * (np.arcsin(abs(offered.axes @ reach.axis).clip(max=1)) - np.radians(reach.cone_deg)).clip(0)
    # Holds come in clusters, and the list should not fill with one.
    likeness = np.exp(-np.square(offered.centres_m[:, None] - offered.centres_m).sum(-1) / (1.2 * CM) ** 2)
    likeness *= np.square(offered.axes @ offered.axes.T) ** 8
    rows, left, chosen = np.arange(len(grips))[:, None], costs.copy(), []
    for _ in range(_SHORTLIST):
        chosen.append(left.argmin(1))
        left += 2.5 * likeness[chosen[-1]]
    pinches = offered[columns := np.column_stack(chosen)]
    axes = pinches.axes * np.copysign(1, cosines[rows, columns])[..., None]
    return Pinches(pinches.centres_m, axes, pinches.widths_m), costs[rows, columns]


def seats_near(
    joints_m: np.ndarray, site: Site, holds: Holds, table: PinchTable, probes: Probes, reach: Reach
) -> Seats:
    """`VARIANTS` unlike seats for each human hand, side by side. All is in the support's frame."""
    pinches, costs = _shortlists(holds, grips_of(joints_m), reach)
    pinches.centres_m[..., 2] = pinches.centres_m[..., 2].clip(probes.radii_m[:3].max())
    approaches, columns = _rolled(pinches.axes, reach), table.column(pinches.widths_m)
    turns = pinch_axes(pinches.axes[:, :, None], approaches).swapaxes(-1, -2)
    # (hand, pinch, roll, probe)
    centres_m = probes.centres_m[columns][:, :, None] @ turns + pinches.centres_m[:, :, None, None]
    sunk_m = sum(
        (probes.radii_m - room_m).clip(0, 3 * CM).sum(-1)
        for room_m in (centres_m[..., 2], site.solid.distances_m(centres_m), site.obstacles.distances_m(centres_m))
    )
    # Near the table, all pads must come down equally far.
    tilts = np.hypot(approaches[..., 0], approaches[..., 1]) * (pinches.centres_m[..., 2:] < _LOW_M)
    costs = costs[..., None] + sunk_m / CM + _LEVEL_COST * (1 + approaches[..., 2]) + _LOW_TILT_COST * tilts
    costs += _ROLL_COST * np.arccos((approaches * approaches_of(joints_m)[:, None, None]).sum(-1).clip(-1, 1))
    if reach.box_m is not None:
        bases_m = (table.poses[0, columns, None, None, :3, 3] @ turns)[..., 0, :] + pinches.centres_m[:, :, None]
        outside_m = np.maximum(reach.outside_m(bases_m), reach.outside_m(bases_m - APPROACH_M * approaches))
        costs += 2 * outside_m / CM + 4 * (outside_m > 0)
    rows, chosen = np.arange(len(joints_m)), []
    for _ in range(VARIANTS):
        pinch, roll = np.divmod(costs.reshape(len(rows), -1).argmin(1), len(_ROLLS))
        chosen.append((pinch, roll))
        costs[rows, pinch] += _REPEAT_COSTS[0]
        costs += _REPEAT_COSTS[1] * ((approaches * approaches[rows, None, None, pinch, roll]).sum(-1) > 0.96)
    pinch, roll = np.array(chosen).transpose(1, 2, 0).reshape(2, -1)
    own: tuple[np.ndarray, ...] = rows.repeat(VARIANTS), pinch
    seated = Pinches(pinches.centres_m[own], pinches.axes[own], pinches.widths_m[own])
    styles = np.where(seated.centres_m[:, 2] < _LOW_M, *np.tile([_LOW_STYLES, _STYLES], len(rows)))
    return Seats(seated, approaches[*own, roll], styles)
