"""Seating: each hand is moved, as a whole, onto the pinch that suits it best. The solver then only has to refine it."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.compiled import kernel
from hand_grasp_gen.contact.solver import CM
from hand_grasp_gen.geometry.chain import Vector, mapped, move_pose, row
from hand_grasp_gen.scene.field import Field, read
from hand_grasp_gen.scene.pinches import Pinches, find_pinches
from hand_grasp_gen.scene.scene import Site

_PINCH_TRIALS, _MAX_PINCHES = 500, 160
_MIN_FACING = 0.6
_SHORTLIST = 6
_ROLLS = np.radians([0.0, -25, 25, -55, 55, -90, 90])
_EASY_TWIST_M, _TWIST_COST = 0.015, 2 / CM
_TURN_LEVER_M = 0.07  # How far a turn of one radian moves a typical joint.
_ALONG_SIGHT_SHARE = 0.35  # A picture says little about distance, so a move along the line of sight counts for less.


@dataclass(frozen=True)
class Holds:
    """An object's pinches, and what speaks against each."""

    pinches: Pinches
    costs: np.ndarray


def find_holds(site: Site, max_width_m: float, finger_m: float, rng: np.random.Generator) -> Holds:
    """For a hand that opens so wide, and whose fingers are so thick."""
    pinches, facings = find_pinches(site.solid, _PINCH_TRIALS, max_width_m, rng)
    pinches, facings = pinches[facings > _MIN_FACING], facings[facings > _MIN_FACING]
    fingers_m, levers_m = pinches.ends_m(0.9 * finger_m), pinches.centres_m - site.centre_m
    rooms_m = np.minimum(site.obstacles.distances_m(fingers_m), 2 * site.solid.distances_m(fingers_m))
    # Fingers that close near the top edge slip off it.
    cover_m = site.solid.distances_m(pinches.ends_m() + np.array([0, 0, finger_m]))
    costs = (
        16 * (1 - facings)
        + 0.5 * np.hypot(levers_m[:, 0], levers_m[:, 1]) / CM
        + 1.5 * (1.2 * finger_m - rooms_m).clip(0).sum(0) / CM
        + 1.5 * cover_m.clip(0).sum(0) / CM
        + 1.0 * (pinches.widths_m - 0.6 * max_width_m).clip(0) / CM
        + 2 * np.square(pinches.axes[:, 2])
    )
    best = np.argsort(costs)[:_MAX_PINCHES]
    return Holds(pinches[best], costs[best])


def seat(
    site: Site,
    holds: Holds,
    grips: Pinches,
    probes_m: np.ndarray,
    probe_radii_m: np.ndarray,
    twists: np.ndarray,
    loyalties: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Pinches]:
    """The (B, 4, 4) moves that bring the hands' `grips` onto pinches, and those pinches, pointing the grips' way.

    The (B, Q, 3) probes are spheres of the hands that no bending will get out of the way. `loyalties` are the (B,)
    costs of moving them by a centimetre. The sum of their heights times the (Q,) `twists` is kept low.
    """
    pinches, sight = holds.pinches, site.centre_m - site.eye_m
    squash = np.eye(3) - (1 - _ALONG_SIGHT_SHARE) * np.outer(sight, sight) / (sight @ sight)
    wanted_m, offered_m = grips.centres_m @ squash, pinches.centres_m @ squash
    shifts_m2 = np.square(wanted_m).sum(1)[:, None] + np.square(offered_m).sum(1) - 2 * wanted_m @ offered_m.T
    cosines = grips.axes @ pinches.axes.T
    moves_m = np.sqrt(abs(shifts_m2) + 2 * (1 - abs(cosines)) * _TURN_LEVER_M**2 + 1e-9)
    own_costs = holds.costs + 0.15 * abs(grips.widths_m[:, None] - pinches.widths_m) / CM + rng.random(moves_m.shape)
    count = min(_SHORTLIST, len(pinches))
    shortlists = np.argpartition(own_costs + loyalties[:, None] * moves_m / CM, count - 1)[:, :count]
    rows = np.arange(len(grips))[:, None]
    axes = pinches.axes[shortlists] * np.copysign(1, cosines[rows, shortlists])[..., None]
    moves, chosen = np.tile(np.eye(4), (len(grips) + 3, 1, 1)), np.zeros(len(grips), np.int64)
    hands = (
        np.ascontiguousarray(a, float)
        for a in (grips.centres_m, grips.axes, probes_m, probe_radii_m, twists, loyalties)
    )
    offers = pinches.centres_m[shortlists], axes, own_costs[rows, shortlists]
    _seat(
        site.solid,
        site.obstacles,
        *hands,
        *map(np.ascontiguousarray, offers),
        squash[None] @ np.eye(3, 4),
        moves,
        chosen,
    )
    taken = pinches[shortlists[rows[:, 0], chosen]]
    return moves[: len(grips)], Pinches(taken.centres_m, axes[rows[:, 0], chosen], taken.widths_m)


@kernel
def _seat(
    solid: Field,
    obstacles: Field,
    grips_m: np.ndarray,
    grip_axes: np.ndarray,
    probes_m: np.ndarray,
    radii_m: np.ndarray,
    twists: np.ndarray,
    loyalties: np.ndarray,
    centres_m: np.ndarray,
    axes: np.ndarray,
    costs: np.ndarray,
    squash: np.ndarray,
    moves: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """The last three `moves` are the identity and two for scratch."""
    identity, aligned, rolled, still = len(moves) - 3, len(moves) - 2, len(moves) - 1, (0.0, 0.0, 0.0)
    for hand in range(len(grips_m)):
        best, grip, (a, b, c) = 1e9, row(grips_m, hand), row(grip_axes, hand)
        for offer in range(costs.shape[1]):
            centre, axis = row(centres_m[hand], offer), row(axes[hand], offer)
            x, y, z = b * axis[2] - c * axis[1], c * axis[0] - a * axis[2], a * axis[1] - b * axis[0]
            sin = np.sqrt(x * x + y * y + z * z) + 1e-9
            angle = np.arctan2(sin, a * axis[0] + b * axis[1] + c * axis[2])
            move_pose(moves, identity, aligned, grip, (x / sin, y / sin, z / sin), angle, _less(centre, grip))
            for roll in range(len(_ROLLS)):
                move_pose(moves, aligned, rolled, centre, axis, _ROLLS[roll], still)
                cost, twist_m = costs[hand, offer], -_EASY_TWIST_M
                for probe in range(len(radii_m)):
                    before = row(probes_m[hand], probe)
                    after = mapped(moves, rolled, before, 1.0)
                    x, y, z = mapped(squash, 0, _less(after, before), 0.0)
                    cost += loyalties[hand] * np.sqrt(x * x + y * y + z * z) / CM / len(radii_m)
                    if cost > best:
                        break
                    x, y, z = after
                    twist_m += twists[probe] * z
                    for room_m in (z, read(solid, x, y, z)[0], read(obstacles, x, y, z)[0]):
                        cost += (radii_m[probe] - room_m) / CM if room_m < radii_m[probe] else 0.0
                cost += _TWIST_COST * twist_m if twist_m > 0 else 0.0
                if cost < best:
                    best, chosen[hand] = cost, offer
                    move_pose(moves, rolled, hand, still, axis, 0.0, still)


@kernel
def _less(first: Vector, second: Vector) -> Vector:
    return first[0] - second[0], first[1] - second[1], first[2] - second[2]
