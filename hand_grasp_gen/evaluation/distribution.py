"""Scores that compare a set of poses with the real ones, each with its real-against-real floor."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.evaluation.floor import MIN_POSES, frechet_floor
from hand_grasp_gen.evaluation.frechet import Gaussian, PoseStatistics, descriptor_version, rank_warning
from hand_grasp_gen.evaluation.mmd import MmdReference
from hand_grasp_gen.evaluation.scores import Score
from hand_grasp_gen.evaluation.vanilla_fid import VanillaReference
from hand_grasp_gen.geometry.descriptors import DESCRIPTORS, describe, descriptor_name, find_descriptor

_JACKKNIFE_GROUPS = 10
_MAX_INTERVAL_POSES = 20_000
VANILLA_METRICS = {"vanilla_b": False, "vanilla_c": True}
"""Whether each draws in colour."""

Metric = Callable[[np.ndarray], float]


@dataclass(frozen=True)
class MetricOptions:
    descriptors: Sequence[str] = ()
    """The user's own, beside the built-in four."""
    statistics: Path | None = None
    """A folder of saved statistics to use as the reference of every f-FID."""
    vanilla: str | None = None
    """The feature network of Vanilla-B and Vanilla-C."""
    device: str = "cpu"


def _statistics_file(folder: Path, name: str) -> Path:
    return folder / (re.sub(r"[^\w.-]", "-", name) + ".npz")


class Reference:
    """The real poses, prepared once for every metric."""

    def __init__(self, real: np.ndarray | None, frame: str, options: MetricOptions) -> None:
        self._real, self.frame, self._options = real, frame, options
        self._statistics: dict[str, PoseStatistics] = {}
        for descriptor in map(find_descriptor, [*DESCRIPTORS, *options.descriptors]):
            name = descriptor_name(descriptor)
            if options.statistics is not None:
                self._statistics[name] = PoseStatistics.load(_statistics_file(options.statistics, name), descriptor)
                if self._statistics[name].frame != frame:
                    raise InputError(
                        f"{options.statistics} is in the frame {self._statistics[name].frame}, not {frame}"
                    )
            elif real is not None:
                self._statistics[name] = PoseStatistics.of(real, descriptor, frame=frame)
        self._others: dict[str, MmdReference | VanillaReference] = {} if real is None else {"mmd": MmdReference(real)}
        if real is not None and options.vanilla and frame != "as_given":
            for name, coloured in VANILLA_METRICS.items():
                self._others[name] = VanillaReference(real, options.vanilla, coloured, options.device)

    def metrics(self) -> dict[str, Metric]:
        """Every metric that has its inputs, as a function of the poses to score."""
        f_fids = {f"{name}_fid": partial(quiet_f_fid, statistics) for name, statistics in self._statistics.items()}
        return {**f_fids, **{name: own.score for name, own in self._others.items()}}

    def descriptor_versions(self) -> dict[str, str]:
        return {name: descriptor_version(statistics.descriptor) for name, statistics in self._statistics.items()}

    def save(self, folder: Path) -> None:
        for name, statistics in self._statistics.items():
            statistics.save(_statistics_file(folder, name))

    def scores(self, poses: np.ndarray) -> dict[str, Score]:
        dimensions = {statistics.dimensions for statistics in self._statistics.values()}
        if dimensions != {poses.shape[-1]}:
            raise InputError(f"the reference poses are {dimensions.pop()}D, and the scored ones {poses.shape[-1]}D")
        scores = {f"{name}_fid": f_fid_score(statistics, poses) for name, statistics in self._statistics.items()}
        return scores | self._other_scores({name: own.score(poses) for name, own in self._others.items()})

    def _other_scores(self, values: dict[str, float]) -> dict[str, Score]:
        lacking = "real poses" if self._real is None else "a region's frame" if self._options.vanilla else "--vanilla"
        scores = {name: Score.missing(lacking) for name in ("mmd", *VANILLA_METRICS)}
        label = "on MobileNetV4 features, not Inception's" if self._options.vanilla == "mobilenet" else None
        return scores | {
            name: Score(value, note=label if name in VANILLA_METRICS else None) for name, value in values.items()
        }

    def floor(self, count: int) -> dict[str, Score]:
        """What `count` further real poses would score against this reference."""
        real = self._real
        if real is None or len(real) < MIN_POSES:
            return {name: Score.missing(f"{MIN_POSES} real poses") for name in self.metrics()}
        floors = {}
        for name, statistics in self._statistics.items():
            floors[f"{name}_fid"] = Score(
                frechet_floor(real, partial(_features, statistics), statistics.gaussian.count, count)
            )
        return floors | self._other_scores({name: own.floor(count) for name, own in self._others.items()})


def _features(statistics: PoseStatistics, poses: np.ndarray) -> np.ndarray:
    return describe(poses, statistics.descriptor)


def quiet_f_fid(statistics: PoseStatistics, poses: np.ndarray) -> float:
    """Without the warning about rank, which a report gives as a note."""
    return statistics.gaussian.distance(PoseStatistics.of(poses, statistics.descriptor).gaussian)


def f_fid_score(statistics: PoseStatistics, poses: np.ndarray) -> Score:
    """The interval is a grouped jackknife's. A bootstrap's repeats lower the rank, which shifts it off the score."""
    value, warning = quiet_f_fid(statistics, poses), rank_warning(statistics.gaussian, len(poses))
    if len(poses) < 3:
        return Score(value, note=warning)
    rows = np.random.default_rng(0).permutation(len(poses))[:_MAX_INTERVAL_POSES]
    groups = np.array_split(_features(statistics, poses[rows]), min(_JACKKNIFE_GROUPS, len(rows)))
    left_out = [statistics.gaussian.distance(Gaussian.fit(groups[:i] + groups[i + 1 :])) for i in range(len(groups))]
    variance = (len(groups) - 1) * np.var(left_out) * len(rows) / len(poses)
    return Score.with_error(value, float(variance) ** 0.5, warning)
