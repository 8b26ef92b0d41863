"""The stage that runs the diffusion model: from checked requests to hands in pixels, with their looks' scores."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.images.crops import BORDER_GREY
from hand_grasp_gen.models.backends import Backend, run_in_chunks
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.noise import draw_noise
from hand_grasp_gen.models.view import View

# With several directions to choose from, this many hands are sampled for each that the score keeps. A fit
# has its own variants to choose from, but may take a hand out of a given reach.
_CANDIDATES_PER_GRASP = 2
# Few of the hands may hold, so one grasp is chosen from as many as the default count is.
_MIN_FITTED_COUNT = 16


def sample(config: ModelConfig, backend: Backend, requests: Sequence[Request]) -> list[Grasps]:
    """Each request's hands, in no order, and often more than its count. Without a learned score, central ones lead."""
    indices_by_hand_count = defaultdict(list)
    for index, request in enumerate(requests):
        indices_by_hand_count[_hands_per_view(config, request)].append(index)
    results: dict[int, Grasps] = {}
    for hand_count, indices in indices_by_hand_count.items():
        results.update(zip(indices, _sample(config, backend, [requests[i] for i in indices], hand_count), strict=True))
    return [results[index] for index in range(len(requests))]


def _hands_per_view(config: ModelConfig, request: Request) -> int:
    is_fitted = request.is_fitted and config.predicts_depth
    count = max(request.count, _MIN_FITTED_COUNT) if is_fitted else request.count
    chooses = len(request.regions) > 1 and (request.reach is not None if is_fitted else config.learned_score)
    return math.ceil(count * (_CANDIDATES_PER_GRASP if chooses else 1) / len(request.regions))


def _sample(config: ModelConfig, backend: Backend, requests: list[Request], hand_count: int) -> list[Grasps]:
    views = [[View(config, region, r.side, r.observation.size_px) for region in r.regions] for r in requests]
    pixels, noise = [], []
    for request, own_views in zip(requests, views, strict=True):
        pixels += [view.network_input(view.crop(request.observation.rgb, BORDER_GREY)) for view in own_views]
        # Rows are dealt to the directions in turn, so a larger count only adds hands.
        rows = draw_noise(hand_count * len(own_views), request.seed)
        noise += [rows[turn :: len(own_views)] for turn in range(len(own_views))]
    poses, scores = run_in_chunks(backend, np.stack(pixels), np.stack(noise))
    ends = np.cumsum([0, *map(len, views)]).tolist()
    return [
        _in_pixels(config, request, own_views, poses[start:end], scores[start:end])
        for request, own_views, start, end in zip(requests, views, ends, ends[1:], strict=False)
    ]


def _in_pixels(
    config: ModelConfig, request: Request, views: list[View], poses: np.ndarray, scores: np.ndarray
) -> Grasps:
    keypoints, depths = zip(*(view.from_poses(hands) for view, hands in zip(views, poses, strict=True)), strict=True)
    grasps = Grasps(
        keypoints=np.concatenate(keypoints),
        scores=scores.ravel().astype(float),
        relative_depths=np.concatenate(depths).astype(float) if config.predicts_depth else None,
        regions=sum(((view.region,) * poses.shape[1] for view in views), ()),
        side=request.side,
        image_size_px=request.observation.size_px,
        notes=request.observation.notes,
    )
    if config.learned_score:
        return grasps
    off_centre = np.square(poses - poses.mean(1, keepdims=True))[..., :2].sum((2, 3))
    return grasps[np.argsort(off_centre.ravel(), kind="stable")]
