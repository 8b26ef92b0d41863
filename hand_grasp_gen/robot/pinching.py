"""A hand's own pinches: for each style and width, how it holds a slab that stands on a table, and how it opens.

They are solved once for each hand. In a pinch's frame the origin is between the pads, x runs from the thumb to the
fingers, and the hand comes in along -z.
"""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.contact.solver import CM, Goals, solve
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.vectors import frames, unit
from hand_grasp_gen.robot.body import Body, pair_gaps_m
from hand_grasp_gen.robot.urdf import in_base_m
from hand_grasp_gen.scene.field import Field


@dataclass(frozen=True)
class Style:
    thumb_place: float
    """The finger that the thumb opposes: 0 for the index, and 1 for the middle finger."""
    spacing: float
    """Of the pads, as a share of the knuckles'."""
    tilt_deg: float
    """How far the last links point inward."""
    depth: float
    """How far the slab reaches into the hand, in lengths of a finger."""


# Three pads flat on the sides; the same with a fourth; and two claws, for what lies low on the table.
STYLES = (Style(0.5, 0.75, 20, 0.55), Style(0.9, 0.85, 20, 0.5), Style(0.5, 0.6, 50, 0.2), Style(1, 0.7, 45, 0.25))
OPENING_M = 0.035
"""On each side, if the hand can."""
_OPENING_RISE_M = 0.006  # The pads open along arcs, which must stay above the table.
_WIDTHS = np.linspace(0.04, 1.32, 17)  # In lengths of a finger.
_FIRST_WIDTH = 5
_STARTS, _FINALISTS = 48, 6
_PAD_WEIGHTS = np.array([3, 2, 2, 0.4, 0.15]) / CM**2
_TILT_WEIGHT, _CLEARANCE_WEIGHT, _STIFFNESS = 0.3 / CM**2, 3 / CM**2, 1.0
_MAX_MISS_M, _MIN_OPENING_M = 0.008, 0.012
_NEAR_M = 0.015


@dataclass(frozen=True, eq=False)
class PinchTable:
    """Its arrays start with (styles, widths)."""

    chain: Chain
    """The body's, with only the pairs of spheres that come near each other in a pinch."""
    widths_m: np.ndarray
    poses: np.ndarray
    """Of the base, in the pinch's frame."""
    angles: np.ndarray
    openings: np.ndarray
    """Added to the angles, they open the hand."""
    shares: np.ndarray
    """(styles, F): the force on each pad."""

    def column(self, widths_m: np.ndarray) -> np.ndarray:
        return np.searchsorted((self.widths_m[1:] + self.widths_m[:-1]) / 2, widths_m)


def _slab(width_m: float, height_m: float) -> Field:
    z, _, x = np.meshgrid(np.arange(26) * CM, np.arange(31) * CM, (np.arange(41) - 20) * CM, indexing="ij", sparse=True)
    beside_m, above_m = abs(x) - width_m / 2, z - height_m
    values_m = np.hypot(beside_m.clip(0), above_m.clip(0)) + np.maximum(beside_m, above_m).clip(max=0)
    return Field(np.repeat(values_m, 31, axis=1).astype(np.float32), (-20 * CM, -15 * CM, 0.0), CM)


class _Search:
    """For one style. Here the table is at z = 0, and the pads just above it."""

    def __init__(self, body: Body, style: Style) -> None:
        self.body, self.style, layout, chain = body, style, body.layout, body.chain
        self.rest = layout.bent(0.3).clip(chain.lower, chain.upper)
        self.radii_m, self.sides = chain.radii_m[body.pads], body.sides
        self.height_m = self.radii_m.max() + 0.002
        straight_m = in_base_m(chain, layout.bent(0)[None])[0, body.pads]
        spacing_m = max(style.spacing * np.linalg.norm(straight_m[1] - straight_m[2]), 2.2 * self.radii_m[1])
        places = np.r_[0, min(style.thumb_place, (len(body.pads) - 2) / 2) - np.arange(len(body.pads) - 1)]
        self.across_m = places * spacing_m * (1 if layout.side == "right" else -1)
        self.shares = np.r_[1, np.exp(-np.square(places[1:] / 1.25))]
        self.shares[1:] /= self.shares[1:].sum()

    def goals(self, width_m: float, count: int) -> Goals:
        chain, pads, tilt = self.body.chain, self.body.pads, np.radians(self.style.tilt_deg)
        stiffness = _STIFFNESS * np.eye(len(self.rest))
        goals = Goals.of(chain, np.tile(self.rest, (count, 1)), 1, _CLEARANCE_WEIGHT, stiffness=stiffness)
        pads_m = np.c_[self.sides * (width_m / 2 + self.radii_m), self.across_m, np.full(len(pads), self.height_m)]
        links_m = np.linalg.norm(chain.centres_m[pads] - chain.centres_m[pads + 1], axis=1)
        backward = np.c_[self.sides * np.sin(tilt), 0 * pads, np.full(len(pads), np.cos(tilt))]
        goals.anchors_m[:, pads], goals.anchors_m[:, pads + 1] = pads_m, pads_m + links_m[:, None] * backward
        goals.anchor_weights[:, pads], goals.anchor_weights[:, pads + 1] = _PAD_WEIGHTS[: len(pads)], _TILT_WEIGHT
        return goals

    def solved(self, width_m: float, poses: np.ndarray, angles: np.ndarray, steps: int) -> tuple[np.ndarray, ...]:
        """Poses, angles and costs."""
        chain, goals = self.body.chain, self.goals(width_m, len(poses))
        slab = _slab(width_m, self.height_m + self.style.depth * self.body.layout.finger_length_m)
        poses, angles = solve(chain, poses, angles, goals, steps, slab)
        centres_m = chain.posed_m(poses, angles)
        gaps_m = np.minimum(slab.distances_m(centres_m), centres_m[..., 2]) - chain.radii_m
        costs = (np.square(centres_m - goals.anchors_m).sum(-1) * goals.anchor_weights).sum(1)
        costs += _CLEARANCE_WEIGHT * np.square(np.c_[gaps_m, pair_gaps_m(chain, centres_m)].clip(max=0)).sum(1)
        return poses, angles, costs + _STIFFNESS * np.square(angles - self.rest).sum(1)

    def starts(self) -> tuple[np.ndarray, np.ndarray]:
        chain, rng = self.body.chain, np.random.default_rng(0)
        angles = (self.rest + rng.uniform(chain.lower, chain.upper, (_STARTS, len(self.rest)))) / 2
        pads_m = in_base_m(chain, angles)[:, self.body.pads]
        thumbs_m, fingers_m = pads_m[:, 0], pads_m[:, 1:3].mean(1)
        middles_m, poses = (thumbs_m + fingers_m) / 2, np.tile(np.eye(4), (_STARTS, 1, 1))
        poses[:, :3, :3] = pinch_axes(unit(fingers_m - thumbs_m), middles_m - self.body.layout.roots_m[:3].mean(0))
        poses[:, :3, 3] = middles_m
        return np.linalg.inv(poses), angles

    def over_widths(self, widths_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best of several starts, each of which is followed from a middling width to all others."""
        first = self.solved(widths_m[_FIRST_WIDTH], *self.starts(), steps=30)
        found = {_FIRST_WIDTH: tuple(array[np.argsort(first[2])[:_FINALISTS]] for array in first)}
        for column in [*range(_FIRST_WIDTH + 1, len(widths_m)), *range(_FIRST_WIDTH - 1, -1, -1)]:
            poses, angles, _ = found[column - np.sign(column - _FIRST_WIDTH)]
            found[column] = self.solved(widths_m[column], poses, angles, steps=12)
        poses, angles, costs = map(np.array, zip(*(found[column] for column in sorted(found)), strict=True))
        best = costs[: 2 * _FIRST_WIDTH].sum(0).argmin()
        return poses[:, best], angles[:, best]

    def opened(self, poses: np.ndarray, angles: np.ndarray) -> np.ndarray:
        body, chain = self.body, self.body.chain
        stiffness, anchors_m = _STIFFNESS * np.eye(len(self.rest)), chain.posed_m(poses, angles)
        goals = Goals.of(chain, angles, 1, _CLEARANCE_WEIGHT, stiffness=stiffness, anchors_m=anchors_m)
        for spheres, weight, share in ((body.pads, 1 / CM**2, 1), (body.pads + 1, _TILT_WEIGHT, 0.7)):
            goals.anchors_m[:, spheres, 0] += share * OPENING_M * self.sides
            goals.anchors_m[:, spheres, 2] += _OPENING_RISE_M
            goals.anchor_weights[:, spheres] = weight
        goals.anchor_weights[:, body.palm] = 1000 / CM**2
        return solve(chain, poses, angles, goals, steps=15)[1]


def pinch_axes(closing: np.ndarray, approach: np.ndarray) -> np.ndarray:
    """The rotations of pinches' frames, from unit closing directions."""
    return frames(closing, -approach)[..., [0, 2, 1]] * [1, -1, 1]


def pinch_table(body: Body) -> PinchTable:
    chain, widths_m, rows = body.chain, _WIDTHS * body.layout.finger_length_m, []
    for search in (_Search(body, style) for style in STYLES):
        poses, angles = search.over_widths(widths_m)
        opened = search.opened(poses, angles)
        poses[:, 2, 3] -= search.height_m
        rows.append((poses, angles, opened, search.shares, chain.posed_m(poses, angles), chain.posed_m(poses, opened)))
    poses, angles, opened, shares, holding_m, open_m = map(np.array, zip(*rows, strict=True))
    skins_m = np.stack([holding_m, open_m])[..., body.pads[:3], 0] * [-1, 1, 1] - chain.radii_m[body.pads[:3]]
    held_m, open_widths_m = skins_m @ [1, 0.5, 0.5]
    works = ((abs(held_m - widths_m) < _MAX_MISS_M) & (open_widths_m > widths_m + _MIN_OPENING_M)).any(0)
    if not works.any():
        raise InputError(f"the thumb of {body.layout.urdf.path} cannot oppose its first two fingers")
    kept = slice(np.flatnonzero(works)[-1] + 1)
    is_near = pair_gaps_m(chain, np.stack([holding_m, open_m])[:, :, kept]).min((0, 1, 2)) < _NEAR_M
    near = chain._replace(pairs=chain.pairs[is_near])
    return PinchTable(near, widths_m[kept], poses[:, kept], angles[:, kept], (opened - angles)[:, kept], shares)
