"""`GraspGenerator`: the one way from an image to grasps, for Python, the commands and the node."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.request import Request, whole_number
from hand_grasp_gen.images.crops import BORDER_GREY
from hand_grasp_gen.models.backends import Backend, best_backend, open_backend, run_in_chunks
from hand_grasp_gen.models.config import TRAIN_TIMESTEPS, ModelConfig
from hand_grasp_gen.models.devices import resolve_device
from hand_grasp_gen.models.location import fingerprint, load_config, model_folder
from hand_grasp_gen.models.noise import draw_noise
from hand_grasp_gen.models.view import View
from hand_grasp_gen.scene.observation import Observation

# With several directions to choose from, this many hands are sampled for each that the score keeps.
_CANDIDATES_PER_GRASP = 2
_MAX_THREADS = 256


def _off_centre(poses: np.ndarray) -> np.ndarray:
    return np.square(poses - poses.mean(1, keepdims=True))[..., :2].sum((2, 3))


class GraspGenerator:
    """Make one with `load`. It may be called from several threads."""

    def __init__(self, config: ModelConfig, backend: Backend, model_id: str, device: str, backend_name: str) -> None:
        self.config, self._backend = config, backend
        self.model_id, self.device, self.backend_name = model_id, device, backend_name

    @classmethod
    def load(
        cls,
        path: str | Path | None = None,
        device: str = "auto",
        *,
        backend: str = "auto",
        steps: int | None = None,
        threads: int | None = None,
    ) -> "GraspGenerator":
        """Load a model folder, or the shipped model, on the best device and its tuned back end.

        `threads` limits ONNX Runtime's threads for one call. For throughput, set 1 and call from several threads.
        """
        folder, device = model_folder(path), resolve_device(device)
        config = load_config(folder)
        steps = config.sampling_steps if steps is None else whole_number(steps, "steps", 1, TRAIN_TIMESTEPS - 1)
        threads = None if threads is None else whole_number(threads, "threads", 1, _MAX_THREADS)
        name, model_id = best_backend(device, config, steps) if backend == "auto" else backend, fingerprint(folder)
        return cls(config, open_backend(name, folder, model_id, device, steps, threads), model_id, device, name)

    def generate(
        self,
        rgb: np.ndarray | Observation,
        region: Region | Target,
        count: int = 16,
        seed: int = 0,
        side: str = "right",
        *,
        camera: Camera | np.ndarray | None = None,
        depth: np.ndarray | None = None,
        min_score: float = 0.0,
    ) -> Grasps:
        """Sample `count` grasps on a (height, width, 3) uint8 image, best first.

        With a `camera` (or its 3 x 3 matrix) the result also holds the hands in metres. With `depth` too, an aligned
        image in metres, they are placed on the object, and those that pass through the table come last.
        """
        return self.generate_batch([Request(rgb, region, count, seed, side, camera, depth, min_score=min_score)])[0]

    def generate_batch(self, requests: Sequence[Request]) -> list[Grasps]:
        """Answer several requests at once. Each gets the grasps that it would get alone."""
        indices_by_hand_count = defaultdict(list)
        for index, request in enumerate(requests):
            indices_by_hand_count[self._hands_per_view(request)].append(index)
        results: dict[int, Grasps] = {}
        for hand_count, indices in indices_by_hand_count.items():
            results.update(zip(indices, self._sample([requests[i] for i in indices], hand_count), strict=True))
        return [results[index] for index in range(len(requests))]

    def _hands_per_view(self, request: Request) -> int:
        chooses = len(request.regions) > 1 and self.config.learned_score
        return math.ceil(request.count * (_CANDIDATES_PER_GRASP if chooses else 1) / len(request.regions))

    def _sample(self, requests: list[Request], hand_count: int) -> list[Grasps]:
        views = [[View(self.config, region, r.side, r.observation.size_px) for region in r.regions] for r in requests]
        pixels, noise = [], []
        for request, own_views in zip(requests, views, strict=True):
            pixels += [view.network_input(view.crop(request.observation.rgb, BORDER_GREY)) for view in own_views]
            # Rows are dealt to the directions in turn, so a larger count only adds hands.
            rows = draw_noise(hand_count * len(own_views), request.seed)
            noise += [rows[turn :: len(own_views)] for turn in range(len(own_views))]
        poses, scores = run_in_chunks(self._backend, np.stack(pixels), np.stack(noise))
        ends = np.cumsum([len(own_views) for own_views in views])[:-1]
        parts = zip(requests, views, np.split(poses, ends), np.split(scores, ends), strict=True)
        return [self._ranked(*part) for part in parts]

    def _ranked(self, request: Request, views: list[View], poses: np.ndarray, scores: np.ndarray) -> Grasps:
        keypoints, depths = zip(
            *(view.from_poses(hands) for view, hands in zip(views, poses, strict=True)), strict=True
        )
        grasps = Grasps(
            keypoints=np.concatenate(keypoints),
            scores=scores.ravel().astype(float),
            relative_depths=np.concatenate(depths).astype(float) if self.config.predicts_depth else None,
            regions=sum(((view.region,) * poses.shape[1] for view in views), ()),
            side=request.side,
            image_size_px=request.observation.size_px,
            notes=request.observation.notes,
        )
        keys = [-grasps.scores if self.config.learned_score else _off_centre(poses).ravel()]
        seen = request.observation
        if seen.camera is not None and not self.config.predicts_depth:
            grasps = grasps.noting("no metric joints: the model was trained without 3D labels")
        elif seen.camera is not None:
            metric = grasps.lifted(seen.camera, seen.depth_m)
            grasps, keys = replace(grasps, metric=metric), [*keys, metric.through_table]
            if seen.depth_m is not None and "depth" not in metric.distance_sources:
                grasps = grasps.noting(
                    "the distance comes from the size of a hand: the target has no depth"
                )
        return _kept(grasps[np.lexsort(keys)[: request.count]], request.min_score)


def _kept(grasps: Grasps, min_score: float) -> Grasps:
    kept = grasps[grasps.scores >= min_score] if min_score else grasps
    if len(kept):
        return kept
    return kept.noting(f"no grasp reached min_score {min_score:g}; the best scored {grasps.scores.max():.3f}")
