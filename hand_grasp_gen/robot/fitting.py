"""From seats to picks: the hand is fitted along its whole way in, opened as far as there is room, and squeezed."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.contact.solver import CM, Goals, solve
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.robot.body import Body
from hand_grasp_gen.robot.picks import APPROACH_M
from hand_grasp_gen.robot.pinching import PinchTable, pinch_axes
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.robot.seating import Seats
from hand_grasp_gen.scene.scene import Site

_STEPS = 5
_PAD_ANCHORS, _PAD_TOUCHES = np.array([[2, 1, 1, 0.1, 0.05], [3, 3, 3, 1, 0.3]]) / CM**2
_PALM_ANCHOR, _CLEARANCE_WEIGHT, _STIFFNESS = 0.1 / CM**2, 6 / CM**2, 4.0
_PAD_GAP_M = 0.001
# Holding, and then half open at these shares of the way back; with margins to the object, obstacles and support.
_SWEEP_OPENINGS, _SWEEP_BACK = np.array([0, 0.4, 0.4, 0.4]), np.array([0, 0, 0.35, 0.85])
_MARGINS_M = np.array([[0, 0.002, 0], [0.003, 0.004, -0.001], [0.003, 0.004, 0], [0.003, 0.004, 0]])
_OPENINGS = np.array([0.25, 0.55, 1.0])
_WAY_BACK = np.array([0, 0.25, 0.6])
# A squeeze bends the most loaded joint so far past its place, after each pad has travelled a little.
_SQUEEZE, _TRAVEL_M = 0.27, 0.01
_SLIDE_PER_BEND_M = 0.05


@dataclass(frozen=True)
class Attempts:
    """B picks in the support's frame, with the chain's angles."""

    poses: np.ndarray
    approaches_m: np.ndarray
    opened: np.ndarray
    angles: np.ndarray
    closed: np.ndarray
    forces: np.ndarray
    """(B,): the thumb's, for drives that give 1 N m for each radian."""


def _seated(table: PinchTable, seats: Seats) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table's poses, angles and openings."""
    entries, moves = (seats.styles, table.column(seats.pinches.widths_m)), np.tile(np.eye(4), (len(seats.styles), 1, 1))
    moves[:, :3, :3], moves[:, :3, 3] = pinch_axes(seats.pinches.axes, seats.approaches), seats.pinches.centres_m
    return moves @ table.poses[entries], table.angles[entries], table.openings[entries]


def _opened(
    body: Body, site: Site, poses: np.ndarray, angles: np.ndarray, openings: np.ndarray, ways_m: np.ndarray
) -> np.ndarray:
    """The thumb, and the fingers together, each open as far as is best for the room on their way in."""
    chain, outer = body.chain, body.outer
    tried = (angles + _OPENINGS[:, None, None] * openings).clip(chain.lower, chain.upper)
    centres_m = outer.posed_m(np.tile(poses, (len(tried), 1, 1)), np.vstack(tried))
    centres_m = centres_m.reshape(len(tried), len(poses), -1, 3)
    way_m = centres_m - _WAY_BACK[:, None, None, None, None] * ways_m[:, None]
    # Room beside the object counts for more, since its hidden side is a guess.
    rooms_m = np.minimum(site.solid.distances_m(way_m).min(0), 2.5 * CM + outer.radii_m) - outer.radii_m
    rooms_m = np.minimum(rooms_m, 2 * (site.obstacles.distances_m(way_m).min(0) - outer.radii_m) + 0.5 * CM)
    rooms_m += 2 * (centres_m[..., 2] - outer.radii_m + 0.001).clip(max=0)
    is_thumb = outer.links == outer.links[0]
    best = [(rooms_m[..., own].min(-1) + 0.002 * _OPENINGS[:, None]).argmax(0) for own in (is_thumb, ~is_thumb)]
    rows = np.arange(len(poses))
    return np.where(body.finger_angles[0], tried[best[0], rows], tried[best[1], rows])


def squeezed(body: Body, poses: np.ndarray, angles: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Angles at which position-controlled joints press the pads toward each other in balance, and the force."""
    chain, pads_m = body.chain, body.chain.posed_m(poses, angles)[:, body.pads]
    axes = unit((shares[:, 1:, None] * pads_m[:, 1:]).sum(1) - pads_m[:, 0])
    levers_m = body.torques(poses, angles, -body.sides[:, None] * axes[:, None])
    units = np.ones(len(chain.lower))
    units[chain.drivers[chain.slides]] = _SLIDE_PER_BEND_M
    levers_m *= units * (chain.lower < chain.upper)
    loads_m = (shares[..., None] * levers_m).sum(1)
    forces = _SQUEEZE / abs(loads_m).max(1).clip(CM)
    travels = (_TRAVEL_M * levers_m / (np.square(levers_m).sum(-1, keepdims=True) + (2 * CM) ** 2)).sum(1)
    return (angles + units * (travels + forces[:, None] * loads_m)).clip(chain.lower, chain.upper), forces


def unfitted(body: Body, table: PinchTable, seats: Seats, reach: Reach) -> Attempts:
    poses, angles, openings = _seated(table, seats)
    ways_m = APPROACH_M * reach.nearest(seats.approaches)
    return Attempts(
        poses, ways_m, angles + openings, angles, *squeezed(body, poses, angles, table.shares[seats.styles])
    )


def fitted(body: Body, table: PinchTable, site: Site, seats: Seats, reach: Reach) -> Attempts:
    chain, pads, pinches = table.chain, body.pads, seats.pinches
    poses, angles, openings = _seated(table, seats)
    ways_m, anchors_m = APPROACH_M * reach.nearest(seats.approaches, 0.999), chain.posed_m(poses, angles)
    along_m = ((anchors_m[:, pads] - pinches.centres_m[:, None]) * pinches.axes[:, None]).sum(-1)
    wanted_m = (pinches.widths_m[:, None] / 2 + chain.radii_m[pads]) * body.sides
    anchors_m[:, pads] += (wanted_m - along_m)[..., None] * pinches.axes[:, None]
    goals = Goals.of(
        chain,
        angles,
        sweeps=len(_MARGINS_M),
        clearance_weight=_CLEARANCE_WEIGHT,
        anchors_m=anchors_m,
        gaps_m=_PAD_GAP_M,
        stiffness=_STIFFNESS * np.eye(angles.shape[1]),
        sweep_bends=_SWEEP_OPENINGS[:, None] * openings[:, None],
        sweep_shifts_m=-_SWEEP_BACK[:, None] * ways_m[:, None],
        margins_m=_MARGINS_M,
    )
    goals.anchor_weights[:, pads], goals.touch_weights[:, pads] = _PAD_ANCHORS[: len(pads)], _PAD_TOUCHES[: len(pads)]
    goals.anchor_weights[:, body.palm] = _PALM_ANCHOR
    poses, angles = solve(chain, poses, angles, goals, _STEPS, site.solid, site.obstacles)
    opened = _opened(body, site, poses, angles, openings, ways_m)
    return Attempts(poses, ways_m, opened, angles, *squeezed(body, poses, angles, table.shares[seats.styles]))
