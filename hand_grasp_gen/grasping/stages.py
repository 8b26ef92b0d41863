"""From a request's sampled hands to its result. A stage that lacks its input is skipped, with a note."""

from dataclasses import replace

import numpy as np

from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.scene.observation import NO_CAMERA


def finished(grasps: Grasps, request: Request) -> Grasps:
    for stage in (placed, fitted, ranked, kept):
        grasps = stage(grasps, request)
    return grasps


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
        return grasps
    # Only depth needs the compiled kernels, and Numba takes a while to import.
    from hand_grasp_gen.grasping.holding import held

    return held(grasps, request)


def ranked(grasps: Grasps, request: Request) -> Grasps:
    keys = [-grasps.scores] if grasps.metric is None else [-grasps.scores, grasps.metric.through_table]
    return grasps[np.lexsort(keys)[: request.count]]


def kept(grasps: Grasps, request: Request) -> Grasps:
    """The one place where `min_score` applies."""
    good = grasps[grasps.scores >= request.min_score] if request.min_score else grasps
    if len(good):
        return good
    return good.noting(f"no grasp reached min_score {request.min_score:g}; the best scored {grasps.scores.max():.3f}")
