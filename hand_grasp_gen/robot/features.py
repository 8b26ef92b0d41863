"""What the pick score is told. Nothing in it depends on a hand's number of joints, links or fingers."""

from dataclasses import dataclass

import numpy as np

from hand_grasp_gen.contact.solver import CM
from hand_grasp_gen.contact.surroundings import GripFrames, squashed, surroundings
from hand_grasp_gen.geometry.vectors import unit
from hand_grasp_gen.robot.body import Body, pair_gaps_m
from hand_grasp_gen.robot.fitting import Attempts
from hand_grasp_gen.robot.pinching import PinchTable
from hand_grasp_gen.scene.pinches import Pinches, grips_between
from hand_grasp_gen.scene.scene import Site

_WAY_BACK = np.array([0, 0.2, 0.45, 0.7, 1])
_SLOTS = 4  # The thumb, the index and middle fingers, and the next one. Other fingers count with the last.


@dataclass(frozen=True)
class PickFeatures:
    values: np.ndarray
    """(B, F) float32."""
    grips: Pinches
    sunk_m: np.ndarray
    """(B,): how deep the open hand goes into the object, an obstacle or the support on its way in."""
    crossed_m: np.ndarray
    """(B,): how deep it is in itself, open or holding."""


def pick_features(body: Body, table: PinchTable, site: Site, attempts: Attempts) -> PickFeatures:
    chain, count, poses = table.chain, len(attempts.poses), attempts.poses
    postures = np.vstack([attempts.opened, attempts.angles, (attempts.angles + attempts.closed) / 2, attempts.closed])
    # (open, holding, or half or fully through a squeeze that nothing stops; hand; sphere)
    centres_m = chain.posed_m(np.tile(poses, (4, 1, 1)), postures).reshape(4, count, -1, 3)
    way_m = centres_m[0] - _WAY_BACK[:, None, None, None] * attempts.approaches_m[:, None]
    places_m, fingers = np.concatenate([way_m, centres_m[1:3]]), np.minimum(np.arange(_SLOTS), len(body.pads) - 1)
    # (object, obstacles or support; on the way, holding or squeezing; hand; finger or palm)
    gaps_m = np.stack([site.solid.distances_m(places_m), site.obstacles.distances_m(places_m), places_m[..., 2]])
    gaps_m = np.minimum.reduceat(gaps_m - chain.radii_m, body.starts[[*fingers[: len(body.pads)], -1]], axis=-1)
    gaps_m, way = gaps_m[..., [*fingers, -1]], len(_WAY_BACK)
    pads, radii_m = body.pads[fingers], chain.radii_m[body.pads[fingers]]
    pads_m = centres_m[:, :, pads]
    grips = grips_between(pads_m[1, :, 0], pads_m[1, :, 1:3].mean(1), radii_m[:2].sum())
    grip = GripFrames.of(grips, body.layout.side)
    crossed_m = -pair_gaps_m(chain, centres_m[:2]).min((0, 2), initial=CM)
    # Where the pads land if the object is a little higher, lower, nearer or further than it seems.
    nudges_m = grip.placed(1.2 * CM * np.array([[1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 0, -1]])) - grip.origins_m
    own = [len(body.pads) > 3, len(body.pads) > 4, radii_m[1] / CM, body.layout.finger_length_m / (5 * CM)]
    parts = [
        *squashed(gaps_m[:2, [0, way, way + 1]]).reshape(-1, count, _SLOTS + 1),
        *squashed(gaps_m[:2, 1:way].min(1)),
        *squashed(gaps_m[2, [0, way, way + 1]]),
        *squashed(gaps_m[:, way - 1].min(-1)),
        *squashed(site.solid.distances_m(pads_m) - radii_m),
        squashed(site.solid.distances_m(pads_m[1, :, :3, None] + nudges_m[:, None]) - radii_m[:3, None]),
        grip.points(pads_m[1]) / (3 * CM),
        *grip.directions(pads_m[[0, 3]] - pads_m[1]) / (2 * CM),
        grip.directions(unit(pads_m[1] - centres_m[1][:, pads + 1])),
        grip.directions(site.solid.normals(pads_m[1])),
        grip.directions(unit(attempts.approaches_m)[:, None]) * 2,
        grip.points(centres_m[1][:, body.starts[-1] + np.arange(3)]) / (10 * CM),
        np.c_[np.log(attempts.forces), grips.widths_m / (3 * CM), squashed(crossed_m)],
        np.broadcast_to(own, (count, len(own))),
        *surroundings(site, grip, pads_m[1]),
    ]
    values = np.concatenate([part.reshape(count, -1) for part in parts], axis=1, dtype=np.float32)
    return PickFeatures(values, grips, -gaps_m[:, :way].min((0, 1, 3)), crossed_m)
