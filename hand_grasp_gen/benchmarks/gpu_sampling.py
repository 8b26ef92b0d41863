"""The parts of `benchmark gpu` that sample: the tuned back end against eager float32 on the CPU, and its speed."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np
import torch

from hand_grasp_gen.benchmarks.context import HD, REGION, UHD, VGA, Context, textured_image
from hand_grasp_gen.benchmarks.tables import FAILED
from hand_grasp_gen.benchmarks.timing import side_by_side, timed
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.request import Request

Finding = tuple[str, str]
"""A result in one word, and the figures behind it."""

_GOAL_MS, _GOAL_GRASPS_PER_S = 1.0, 300_000
_MAX_ERROR_RADII, _MAX_SCORE_ERROR = 0.01, 0.02


def verdict(is_right: bool) -> str:
    return "ok" if is_right else FAILED


def _agreement(ours: list[Grasps], exact: list[Grasps]) -> Finding:
    """Near ties may swap places, so each exact hand is held against our nearest."""
    errors = []
    for some, others in zip(ours, exact, strict=True):
        for hand_px, score, region in zip(others.keypoints, others.scores, others.regions, strict=True):
            distances = abs(some.keypoints - hand_px).max((1, 2)) / region.radius
            errors.append((distances.min(), abs(some.scores[distances.argmin()] - score)))
    error_radii, score_error = np.max(errors, axis=0)
    details = f"{len(errors):,} grasps: joints within {error_radii:.2%} of the radius, scores within {score_error:.4f}"
    return verdict(error_radii <= _MAX_ERROR_RADII and score_error <= _MAX_SCORE_ERROR), details


class Sampling:
    def __init__(self, context: Context, device: str) -> None:
        self._context, self._device, self._on_gpu = context, device, device != "cpu"
        self._image, self._many = textured_image(VGA), 1024 if self._on_gpu else 70

    @cached_property
    def _eager(self) -> GraspGenerator:
        return GraspGenerator.load(self._context.model, "cpu", backend="torch", steps=self._context.steps)

    def _held(self) -> str:
        return f"; torch holds {torch.cuda.memory_reserved(self._device) >> 20} MB" if self._on_gpu else ""

    def _against_goal(self, is_reached: bool) -> str:
        return ("ok" if is_reached else "slow") if self._on_gpu else "timed"

    def _milliseconds(self, target: Region | Target, count: int) -> float:
        call = partial(self._context.generator.generate, self._image, target, count)
        return side_by_side({"": call}, self._context.seconds)[""]

    def load(self) -> Finding:
        grasps, duration_s = timed(lambda: self._context.generator.generate(self._image, REGION), budget_s=0)
        details = f"{duration_s:.2f} s to the first grasps{self._held()}"
        return verdict(bool(np.isfinite(grasps.keypoints).all())), details

    def delay(self) -> Finding:
        time_ms = self._milliseconds(REGION, 16)
        return self._against_goal(time_ms <= _GOAL_MS), f"{time_ms:.2f} ms; a GPU's goal is {_GOAL_MS:g}"

    def throughput(self) -> Finding:
        rate = 1000 * self._many / self._milliseconds(REGION, self._many)
        details = f"{rate:,.0f} grasps a second, {self._many:,} a call; a GPU's goal is {_GOAL_GRASPS_PER_S:,}"
        return self._against_goal(rate >= _GOAL_GRASPS_PER_S), details

    def point_delay(self) -> Finding:
        return "timed", f"{self._milliseconds(Target(REGION.x, REGION.y), 16):.2f} ms for 16 grasps"

    def against_eager(self) -> Finding:
        requests = [Request(textured_image(VGA, seed), REGION, 16, seed) for seed in range(self._many // 14)]
        return _agreement(self._context.generator.generate_batch(requests), self._eager.generate_batch(requests))

    def changing_shapes(self) -> Finding:
        counts, sizes_px = (1, self._many + 5, 3, 17, 64, 1, 16, 5, 17), (VGA, HD, UHD if self._on_gpu else VGA)
        images = [textured_image(size_px) for size_px in sizes_px]
        batches = [
            [Request(images[number % 3], Region(320, 240, 90, view), count, number) for view in range(1 + number % 4)]
            for number, count in enumerate(counts)
        ]
        ours, exact = (
            [grasps for batch in batches for grasps in generator.generate_batch(batch)]
            for generator in (self._context.generator, self._eager)
        )
        result, details = _agreement(ours, exact)
        return result, details + self._held()

    def two_threads(self) -> Finding:
        """Some counts are new, so a graph is recorded while the other thread calls."""
        counts = (2, 7, 16, 33, 100, 200) * 10 if self._on_gpu else (2, 7, 16, 33)
        call = partial(self._context.generator.generate, self._image, REGION)
        with ThreadPoolExecutor(2) as pool:
            together = list(pool.map(call, counts, range(len(counts))))
        return _agreement(together, list(map(call, counts, range(len(counts)))))
