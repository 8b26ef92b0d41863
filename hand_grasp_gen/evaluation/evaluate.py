"""Scoring a model, another method's predictions, or two plain sets of poses."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from hand_grasp_gen.datasets.dataset import Dataset
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.evaluation.cases import (
    CASE_METRICS,
    Case,
    blind_hands,
    case_scores,
    default_split,
    swapped_hands,
    true_hands,
)
from hand_grasp_gen.evaluation.distribution import VANILLA_METRICS, MetricOptions, Reference
from hand_grasp_gen.evaluation.pose_files import read_poses
from hand_grasp_gen.evaluation.predictions import read_predictions
from hand_grasp_gen.evaluation.report import Report
from hand_grasp_gen.evaluation.scores import Score
from hand_grasp_gen.geometry.descriptors import DESCRIPTORS
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.images.drawing import contact_sheet, grasp_tile

SET_METRICS = (*(f"{name}_fid" for name in DESCRIPTORS), "mmd", *VANILLA_METRICS)
_SHOWN_CASES, _SHOWN_GRASPS, _TILE_PX = 12, 3, 160


@dataclass(frozen=True)
class Protocol:
    split: str | None = None
    """By default `test`, else `val`, else all."""
    samples: int = 360
    """Annotations that a model is run on. One random grasp of each enters f-FID, MMD and Vanilla."""
    count: int = 16
    seed: int = 0


class Benchmark:
    """A data set's split, ready to score any number of methods alike."""

    def __init__(self, data: Path, protocol: Protocol, options: MetricOptions) -> None:
        self._dataset, self._protocol = Dataset(data, allow_regions_alone=True), protocol
        self._split = protocol.split or default_split(self._dataset)
        self._rows = self._dataset.rows(self._split)
        self.real = true_hands(self._dataset, self._rows)
        has_real = len(self.real) > 1
        self.reference = (
            Reference(self.real if has_real else None, "region", options) if has_real or options.statistics else None
        )

    def sampled_cases(self) -> list[Case]:
        rows = np.random.default_rng(self._protocol.seed).permutation(self._rows)[: self._protocol.samples]
        return [Case(*self._dataset.sample(row)) for row in np.sort(rows)]

    def model_hands(self, generator: GraspGenerator, cases: list[Case]) -> list[np.ndarray]:
        progress = tqdm(cases, "sampling", disable=None, leave=False)
        seed, count = self._protocol.seed * len(cases), self._protocol.count
        return [
            case.region.to_frame(_generated_px(generator, case, case.region, count, seed + index), case.hand.side)
            for index, case in enumerate(progress)
        ]

    def score_model(self, generator: GraspGenerator) -> Report:
        cases = self.sampled_cases()
        return self._report(
            {"model": generator.model_id}, cases, self.model_hands(generator, cases), Skips(), generator
        )

    def score_predictions(self, path: Path) -> Report:
        cases, skips = [Case(*self._dataset.sample(row)) for row in self._rows], Skips()
        predicted = read_predictions(path, cases, skips)
        if not predicted:
            raise InputError(skips.explain(f"{path} has no usable prediction for the split {self._split}"))
        for index in set(range(len(cases))) - set(predicted):
            skips.add("annotation without a prediction", f"id {cases[index].hand.id}")
        return self._report({"predictions": str(path)}, [cases[i] for i in predicted], list(predicted.values()), skips)

    def _report(
        self,
        about: dict[str, Any],
        cases: list[Case],
        hands: list[np.ndarray],
        skips: Skips,
        generator: GraspGenerator | None = None,
    ) -> Report:
        rng, methods = np.random.default_rng(self._protocol.seed), {"method": hands}
        if blind := blind_hands(self._dataset, cases, self._protocol.count, rng):
            methods["blind"] = blind
        truths = [truth[None] for case in cases if (truth := case.truth) is not None]
        others = {"swapped": swapped} if (swapped := swapped_hands(cases, hands, self._protocol.seed)) else {}
        scores = case_scores(cases, methods | others | ({"real": truths} if len(truths) == len(cases) else {}))
        for trivial in ("energy", "variety", "first_contact"):
            scores.get("real", {}).pop(trivial, None)
        about = about | {"data": str(self._dataset.path), "split": self._split, "frame": "region"}
        about |= {"annotations": len(cases), "grasps": sum(map(len, hands)), "real_poses": len(self.real)}
        if self.reference is None or len(cases) < 2:
            scores["method"] = dict.fromkeys(SET_METRICS, Score.missing("2 true hands")) | scores["method"]
        else:
            for method, own in methods.items():
                scores[method] = self.reference.scores(one_of_each(own, rng)) | scores[method]
            scores["real"], about["floor_poses"] = self.reference.floor(len(cases)) | scores.get("real", {}), len(cases)
        skips.merge(self._dataset.skips)
        shown = np.unique(np.linspace(0, len(cases) - 1, _SHOWN_CASES).astype(int))
        rows = [(Path(cases[i].picture.file_name).name, _picture_row(cases[i], hands[i], generator)) for i in shown]
        return Report(about, scores, self.reference, skips, rows)


def one_of_each(hands: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A random grasp of each annotation: the first would be the best, which is no fair sample."""
    return np.array([own[rng.integers(len(own))] for own in hands])


def _generated_px(generator: GraspGenerator, case: Case, region: Region, count: int, seed: int = 0) -> np.ndarray:
    rgb = case.picture.read_rgb()
    return generator.generate(rgb, region.centred_on_image(*rgb.shape[1::-1]), count, seed, case.hand.side).keypoints


def _picture_row(case: Case, hands: np.ndarray, generator: GraspGenerator | None) -> np.ndarray:
    region = case.region
    shown = [] if case.hand.keypoints is None else [("true", region, case.hand.keypoints_px)]
    shown += [
        (f"grasp {n}", region, region.to_pixels(h, case.hand.side)) for n, h in enumerate(hands[:_SHOWN_GRASPS], 1)
    ]
    if generator is not None:
        moved_x, moved_y = region.to_pixels(np.array([0, 0.5]))
        others = {
            f"turned {turn}": replace(region, arm_angle=region.arm_angle + math.radians(turn)) for turn in (90, 180)
        }
        others["moved"] = replace(region, x=moved_x, y=moved_y)
        shown += [(label, other, _generated_px(generator, case, other, 4)[0]) for label, other in others.items()]
    rgb = case.picture.read_rgb()
    return contact_sheet(
        [grasp_tile(rgb, where, hand[None], label, _TILE_PX) for label, where, hand in shown], len(shown)
    )


def score_pose_files(real_path: Path | None, generated_path: Path, frame: str, options: MetricOptions) -> Report:
    """`own_region` puts each 2D hand in the frame of its own enclosing circle, with left hands mirrored."""
    skips = Skips()

    def framed(path: Path) -> np.ndarray:
        poses, are_left = read_poses(path, skips)
        if len(poses) < 2:
            raise InputError(skips.explain(f"{path} has {len(poses)} usable poses, and f-FID needs at least 2"))
        if frame == "as_given":
            return poses
        if poses.shape[2] != 2:
            raise InputError(f"{path} holds 3D poses, which have no region; pass --frame as_given")
        hands = (
            Region.from_keypoints(pose).to_frame(pose, "left" if is_left else "right")
            for pose, is_left in zip(poses, are_left, strict=True)
        )
        return np.fromiter(hands, (float, (21, 2)), len(poses))

    real, generated = None if real_path is None else framed(real_path), framed(generated_path)
    reference = Reference(real, frame, options)
    scores = reference.scores(generated) | dict.fromkeys(CASE_METRICS[:4], Score.missing("a data set"))
    floors = reference.floor(len(generated))
    about = {"generated": str(generated_path), "real": str(real_path or options.statistics), "frame": frame}
    counts = {"grasps": len(generated), "real_poses": 0 if real is None else len(real), "floor_poses": len(generated)}
    return Report(about | counts, {"method": scores, "real": floors}, reference, skips)
