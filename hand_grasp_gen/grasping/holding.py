"""The stages that depth allows: sampled hands are placed on the object, fitted to it, and judged by physics."""

from dataclasses import dataclass, replace

import numpy as np

from hand_grasp_gen.contact.human import MAX_OPENING_LENGTHS, fit_hands, nearest_postures
from hand_grasp_gen.contact.lift_features import LiftFeatures, lift_features
from hand_grasp_gen.contact.seating import Holds, find_holds
from hand_grasp_gen.contact.solver import CM
from hand_grasp_gen.geometry.chain import Chain
from hand_grasp_gen.geometry.region import transform_points
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS, JOINT_COUNT, Side
from hand_grasp_gen.geometry.vectors import cross, unit
from hand_grasp_gen.grasping.finding import NOTES, Finding, finding_of
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.placing import MetricHands, as_seen, distance_factors
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.hand.model import human_hand
from hand_grasp_gen.hand.postures import Postures
from hand_grasp_gen.models.lift_score import load_lift_score
from hand_grasp_gen.scene.scene import Site

FLAWED_SCORE = 0.3
"""No flawed hand scores more, and every sound one does."""
_UNFITTED_SHARE = 0.1
_POSTURE_STEPS = 3
_FINGER_LENGTHS = 0.05  # A finger's radius, in lengths of the hand.
_MAX_SUNK_M = 0.015
_CHUNK = 128
# Each sampled hand is fitted once for each of these costs of a move, and the score chooses. A region says where the
# hand should be, so there a move also counts against the choice, in logits for each centimetre.
_FREE_LOYALTIES, _REGION_LOYALTIES = (0.7, 0.25), (4.0, 2.0, 1.2, 0.8)
_FREE_MOVE_COST, _REGION_MOVE_COST = 0.1, 0.5


@dataclass(frozen=True)
class Fits:
    """Several fits of each of N hands, side by side: row `n * variants + v`."""

    joints_m: np.ndarray
    """In the camera's frame, as are the wrists' poses."""
    poses: np.ndarray
    angles: np.ndarray
    features: LiftFeatures
    moves_m: np.ndarray
    """The mean distance of the joints from where the model put them."""


def _placed(hand: Chain, joints_m: np.ndarray, side: Side, surface_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Poses and angles. Each hand keeps its size, and moves along its grip's line of sight to the surface."""
    poses, angles = nearest_postures(hand, joints_m, side, _POSTURE_STEPS)
    factors = distance_factors(joints_m, surface_m, is_rough=True)
    poses[:, :3, 3] += (factors[:, None] - 1) * joints_m[:, GRIP_TIPS].mean(1)
    return poses, angles


def holds_of(site: Site, request: Request, rng: np.random.Generator) -> Holds | None:
    """None if the object is too large to be held anywhere."""
    if site.is_furniture:
        return None
    holds = find_holds(site, MAX_OPENING_LENGTHS * request.hand_length_m, _FINGER_LENGTHS * request.hand_length_m, rng)
    return holds if len(holds.costs) else None


def _arm_normal(request: Request, site: Site) -> np.ndarray | None:
    """Of the plane that the camera sees as the line of the arm, if the request gives its direction."""
    if request.target.arm_angle is None or request.observation.camera is None:
        return None
    rays = request.observation.camera.rays(request.regions[0].to_pixels(np.array([[0, 0], [1, 0]])))
    return site.support_from_camera[:3, :3] @ unit(cross(*rays))


def fits_of(joints_m: np.ndarray, request: Request, finding: Finding, holds: Holds, rng: np.random.Generator) -> Fits:
    site, hand = finding.site, human_hand(request.side, request.hand_length_m)
    assert site is not None
    loyalties = _FREE_LOYALTIES if request.target.radius is None else _REGION_LOYALTIES
    poses, angles = _placed(hand, joints_m, request.side, finding.surface_m)
    poses = site.support_from_camera @ poses
    sampled_m, poses, angles = (a.repeat(len(loyalties), 0) for a in (hand.posed_m(poses, angles), poses, angles))
    poses, angles = fit_hands(
        hand, site, holds, poses, angles, np.tile(loyalties, len(joints_m)), rng, _arm_normal(request, site)
    )
    features = lift_features(hand, request.side, site, poses, angles)
    moves_m = np.linalg.norm(features.joints_m - sampled_m[:, :JOINT_COUNT], axis=-1).mean(1)
    joints_m = transform_points(site.camera_from_support, features.joints_m)
    return Fits(joints_m, site.camera_from_support @ poses, angles, features, moves_m)


def _best_fits(fits: Fits, count: int, request: Request) -> tuple[np.ndarray, ...]:
    """Poses, angles, chances and flaws."""
    logits, collides = load_lift_score().logits(fits.features.values), fits.features.sunk_m > _MAX_SUNK_M
    move_cost = _FREE_MOVE_COST if request.target.radius is None else _REGION_MOVE_COST
    merits = (logits - 5 * collides - move_cost * fits.moves_m / CM).reshape(count, -1)
    rows = merits.argmax(1) + merits.shape[1] * np.arange(count)
    chances = (1 + np.tanh(logits[rows] / 2)) / 2
    flaws = np.select([collides[rows], chances <= FLAWED_SCORE], ["collides", "unlikely"], "")
    return fits.poses[rows], fits.angles[rows], np.where(collides[rows], FLAWED_SCORE * chances, chances), flaws


def held(grasps: Grasps, request: Request) -> Grasps:
    """`grasps` have hands at their size's distance. They come back in the same order."""
    camera, finding = request.observation.camera, finding_of(request)
    assert grasps.metric is not None
    assert camera is not None
    rng, site, flaw = np.random.default_rng(request.seed), finding.site, finding.flaw
    joints_m, count, hand = grasps.metric.joints_m, len(grasps), human_hand(request.side, request.hand_length_m)
    if site is not None and not flaw and (holds := holds_of(site, request, rng)):
        chunks = np.split(joints_m, range(_CHUNK, count, _CHUNK))
        parts = [_best_fits(fits_of(own, request, finding, holds, rng), len(own), request) for own in chunks]
        poses, angles, scores, flaws = map(np.concatenate, zip(*parts, strict=True))
    else:
        flaw = flaw or "too_large"
        scores, flaws = _UNFITTED_SHARE * grasps.scores, np.full(count, flaw)
        grasps = replace(grasps.noting(NOTES[flaw]), scores=scores, metric=replace(grasps.metric, flaws=flaws))
        if flaw == "no_depth":
            return grasps
        poses, angles = _placed(hand, joints_m, request.side, finding.surface_m)
    joints_m = hand.posed_m(poses, angles)[:, :JOINT_COUNT]
    postures = Postures(poses, angles, np.full(count, request.hand_length_m), np.zeros(count))
    keypoints, depths = as_seen(joints_m, grasps.regions, camera)
    metric = MetricHands(joints_m, np.full(count, "depth"), finding.through_table(joints_m), flaws, postures)
    return replace(grasps, keypoints=keypoints, relative_depths=depths, scores=scores, metric=metric, site=site)
