"""The fit that keeps human grasps to what an arm can reach."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from hand_grasp_gen.contact.human import grips_of
from hand_grasp_gen.geometry.skeleton import WRIST
from hand_grasp_gen.geometry.vectors import cross, unit
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.holding import FLAWED_SCORE, held
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.robot.seating import approaches_of

_CONE_SHARE = 0.4  # The fit turns a hand further, so it starts well inside.
_MAX_FITS = 3
_MISS_SCALE, _MISS_SCALE_M = 0.5, 0.05


def _angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.arctan2(np.linalg.norm(cross(first, second), axis=1), (first * second).sum(1))


def _turned_into(grasps: Grasps, reach: Reach) -> Grasps:
    """Before the fit, each sampled hand is turned about its grip, as little as brings its approach into the cone."""
    assert grasps.metric is not None
    joints_m = grasps.metric.joints_m
    approaches, grips_m = approaches_of(joints_m), grips_of(joints_m).centres_m[:, None]
    wanted = reach.nearest(approaches, _CONE_SHARE)
    turns = Rotation.from_rotvec(unit(cross(approaches, wanted)) * _angles(approaches, wanted)[:, None]).as_matrix()
    joints_m = (joints_m - grips_m) @ turns.transpose(0, 2, 1) + grips_m
    return replace(grasps, metric=replace(grasps.metric, joints_m=joints_m))


def _judged_by(grasps: Grasps, reach: Reach) -> Grasps:
    """After the fit, hands that are out of reach are flagged, and score the lower the further out they are."""
    assert grasps.metric is not None
    joints_m, flaws = grasps.metric.joints_m, np.asarray(grasps.metric.flaws)
    approaches = approaches_of(joints_m)
    misses = _angles(approaches, reach.nearest(approaches)) / _MISS_SCALE
    misses += reach.outside_m(joints_m[:, WRIST]) / _MISS_SCALE_M
    scores = grasps.scores * np.where(misses > 0, FLAWED_SCORE * np.exp(-misses), 1)
    flaws = np.where((misses > 0) & (flaws == ""), "out_of_reach", flaws)
    return replace(grasps, scores=scores, metric=replace(grasps.metric, flaws=flaws))


def steered(grasps: Grasps, request: Request, reach: Reach) -> Grasps:
    """As `held`. A fit may turn hands out of the cone, so they are turned back and fitted again until enough stay."""
    fitted = grasps
    for _ in range(_MAX_FITS):
        fitted = held(_turned_into(fitted, reach), request)
        if not np.isin(np.asarray(fitted.flaws), ["", "collides", "unlikely"]).any():
            return held(grasps, request)  # With no object to hold, the hands stay as they were sampled.
        if (judged := _judged_by(fitted, reach)).is_sound.sum() >= request.count or reach.direction is None:
            break
    return judged
