"""The stage that turns human grasps into a robot's picks, ordered by the robot's own chance of a lift."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from hand_grasp_gen.contact.human import grips_of
from hand_grasp_gen.contact.seating import Holds, find_holds
from hand_grasp_gen.contact.solver import CM
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.vectors import cross, unit
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.holding import FLAWED_SCORE
from hand_grasp_gen.robot.features import PickFeatures, pick_features
from hand_grasp_gen.robot.fitting import Attempts, fitted, unfitted
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.robot.picks import Picks
from hand_grasp_gen.robot.reach import ANYWHERE, Reach
from hand_grasp_gen.robot.seating import VARIANTS, Seats, approaches_of, seats_near
from hand_grasp_gen.scene.scene import Site

_SHIFT_COST, _TURN_COST = 0.1, 0.5  # In logits, for each centimetre and each radian away from the human's grip.
_MAX_SUNK_M, _MAX_CROSSED_M = 0.006, 0.006
_UNFITTED_SCORE = 0.01
_CHUNK = 64


@dataclass(frozen=True)
class Variants:
    """Several picks for each of N grasps, side by side: row `n * variants + v`."""

    attempts: Attempts
    features: PickFeatures
    flaws: np.ndarray
    costs: np.ndarray
    """Of leaving the human's grip, in logits."""


def robot_holds(site: Site | None, robot: RobotHand) -> Holds | None:
    """None if there is no object, or if it is too large to be held anywhere."""
    if site is None or not len(site.points_m) or site.is_furniture:
        return None
    # A fixed seed, so that a pick depends on its grasp and the scene alone.
    finger_m, rng = 0.1 * robot.layout.finger_length_m, np.random.default_rng(0)
    holds = find_holds(site, robot.gripper.table.widths_m[-1], finger_m, rng)
    return holds if len(holds.costs) else None


def variants_of(joints_camera_m: np.ndarray, site: Site, holds: Holds, robot: RobotHand, reach: Reach) -> Variants:
    body, table = robot.gripper.body, robot.gripper.table
    joints_m, reach = (
        transform_points(site.support_from_camera, joints_camera_m),
        reach.seen_from(site.support_from_camera),
    )
    seats = seats_near(joints_m, site, holds, table, robot.gripper.probes, reach)
    attempts = fitted(body, table, site, seats, reach)
    features, grips = pick_features(body, table, site, attempts), grips_of(joints_m.repeat(VARIANTS, 0))
    bases_m = attempts.poses[:, :3, 3]
    is_outside = reach.outside_m(np.stack([bases_m, bases_m - attempts.approaches_m])).any(0)
    collides = (features.sunk_m > _MAX_SUNK_M) | (features.crossed_m > _MAX_CROSSED_M)
    costs = _SHIFT_COST * np.linalg.norm(features.grips.centres_m - grips.centres_m, axis=1) / CM
    costs += _TURN_COST * np.arccos((features.grips.axes * grips.axes).sum(1).clip(-1, 1))
    return Variants(attempts, features, np.select([is_outside, collides], ["out_of_reach", "collides"], ""), costs)


def as_picks(attempts: Attempts, flaws: np.ndarray, robot: RobotHand, camera_from_frame: np.ndarray) -> Picks:
    postures = map(robot.named_angles, (attempts.opened, attempts.angles, attempts.closed))
    poses, approaches_m = camera_from_frame @ attempts.poses, attempts.approaches_m @ camera_from_frame[:3, :3].T
    return Picks(robot, poses, approaches_m, *postures, flaws)  # type: ignore[call-arg]


def _best(variants: Variants, site: Site, robot: RobotHand) -> tuple[Picks, np.ndarray]:
    logits, is_flawed = robot.score.logits(variants.features.values), variants.flaws != ""
    chances = expit(logits) * np.where(is_flawed, FLAWED_SCORE, 1)
    merits = (logits - variants.costs - 100 * (chances <= FLAWED_SCORE)).reshape(-1, VARIANTS)
    rows = merits.argmax(1) + VARIANTS * np.arange(len(merits))
    flaws = np.where(~is_flawed & (chances <= FLAWED_SCORE), "unlikely", variants.flaws)
    return as_picks(variants.attempts, flaws, robot, site.camera_from_support)[rows], chances[rows]


def _on_the_grips(joints_m: np.ndarray, robot: RobotHand, reach: Reach, flaw: str) -> Picks:
    """With no object to fit them to, the robot's pinches are only put where the human's are."""
    grips = grips_of(joints_m)
    approaches = unit(cross(grips.axes, cross(reach.nearest(approaches_of(joints_m)), grips.axes)))
    attempts = unfitted(
        robot.gripper.body, robot.gripper.table, Seats(grips, approaches, np.zeros(len(grips), int)), reach
    )
    return as_picks(attempts, np.full(len(joints_m), flaw), robot, np.eye(4))


def picks_for(
    joints_m: np.ndarray, site: Site | None, flaw: str, robot: RobotHand, reach: Reach = ANYWHERE
) -> tuple[Picks, np.ndarray]:
    """One for each of the (N, 21, 3) hands, and its chance. `flaw` is that of a finding without an object."""
    if site is None or (holds := robot_holds(site, robot)) is None:
        flaw = flaw if site is None or not len(site.points_m) else "too_large"
        return _on_the_grips(joints_m, robot, reach, flaw), np.full(len(joints_m), _UNFITTED_SCORE)
    chunks = np.split(joints_m, range(_CHUNK, len(joints_m), _CHUNK))
    parts, chances = zip(*(_best(variants_of(c, site, holds, robot, reach), site, robot) for c in chunks), strict=True)
    return Picks.joined(parts), np.concatenate(chances)


def picked(grasps: Grasps, robot: RobotHand, reach: Reach = ANYWHERE) -> Grasps:
    """Fitted grasps with their picks and the robot's scores, best first."""
    assert grasps.metric is not None
    assert grasps.metric.flaws is not None
    picks, scores = picks_for(grasps.metric.joints_m, grasps.site, grasps.metric.flaws[0], robot, reach)
    return replace(grasps, robot=picks, scores=scores)[np.argsort(-scores, kind="stable")]
