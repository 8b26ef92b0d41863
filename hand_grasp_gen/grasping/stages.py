"""From a request's sampled hands to its result. A stage that lacks its input is skipped, with a note."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.robot.reach import ANYWHERE
from hand_grasp_gen.scene.observation import NO_CAMERA

_UNFITTED = "that needs a camera, depth, and hands that are fitted to it"


def finished(grasps: Grasps, request: Request) -> Grasps:
    *_, last = in_steps(grasps, request)
    return last


def in_steps(grasps: Grasps, request: Request) -> Iterator[Grasps]:
    """The human grasps; and then, with a robot, those with their picks."""
    for stage in (placed, fitted, ranked):
        grasps = stage(grasps, request)
    yield kept(grasps, request)
    if request.robot is not None:
        yield kept(with_picks(grasps, request), request)


def placed(grasps: Grasps, request: Request) -> Grasps:
    """In metres, on the pixels' rays."""
    seen = request.observation
    if seen.camera is None:
        return grasps
    if grasps.relative_depths is None:
        return grasps.noting(f"{NO_CAMERA}: the model was trained without 3D labels")
    grasps = replace(grasps, metric=grasps.lifted(seen.camera, hand_length_m=request.hand_length_m))
    if seen.depth_m is None or request.is_fitted:
        return grasps
    from hand_grasp_gen.grasping.sliding import slid

    return slid(grasps, request)


def fitted(grasps: Grasps, request: Request) -> Grasps:
    """Holding the object, and scored by the chance of a lift."""
    if not request.is_fitted or grasps.metric is None:
        return grasps if request.reach is None else grasps.noting(f"the arm's reach is not applied: {_UNFITTED}")
    # Only depth needs the compiled kernels, and Numba takes a while to import.
    from hand_grasp_gen.grasping.holding import held

    if request.reach is None:
        return held(grasps, request)
    from hand_grasp_gen.grasping.steering import steered

    return steered(grasps, request, request.reach)


def ranked(grasps: Grasps, request: Request) -> Grasps:
    keys = [-grasps.scores] if grasps.metric is None else [-grasps.scores, grasps.metric.through_table]
    return grasps[np.lexsort(keys)[: request.count]]


def with_picks(grasps: Grasps, request: Request) -> Grasps:
    assert request.robot is not None
    if not request.is_fitted or grasps.metric is None:
        return grasps.noting(f"the robot has no picks: {_UNFITTED}")
    from hand_grasp_gen.grasping.picking import picked

    return picked(grasps, request.robot, request.reach or ANYWHERE)


def kept(grasps: Grasps, request: Request) -> Grasps:
    """The one place where `min_score` applies."""
    good = grasps[grasps.scores >= request.min_score] if request.min_score else grasps
    if len(good):
        return good
    return good.noting(f"no grasp reached min_score {request.min_score:g}; the best scored {grasps.scores.max():.3f}")
