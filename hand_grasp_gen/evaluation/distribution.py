"""Scores that compare a set of poses with the real ones, each with its real-against-real floor."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.evaluation.frechet import Gaussian, PoseStatistics, descriptor_version, rank_warning
from hand_grasp_gen.evaluation.mmd import MmdReference
from hand_grasp_gen.evaluation.scores import Score
from hand_grasp_gen.evaluation.vanilla_fid import VanillaReference
from hand_grasp_gen.geometry.descriptors import DESCRIPTORS, describe, descriptor_name, find_descriptor

_JACKKNIFE_GROUPS = 10
_FLOOR_DRAWS = 3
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
        self._other_metrics = {} if real is None else self._metrics_beyond_f_fid(real)

    def _metrics_beyond_f_fid(self, real: np.ndarray) -> dict[str, Metric]:
        metrics: dict[str, Metric] = {"mmd": MmdReference(real).mmd}
        if self._options.vanilla and self.frame != "as_given":
            for name, coloured in VANILLA_METRICS.items():
                metrics[name] = VanillaReference(real, self._options.vanilla, coloured, self._options.device).fid
        return metrics

    def metrics(self) -> dict[str, Metric]:
        """Every metric that has its inputs, as a function of the poses to score."""
        f_fids = {f"{name}_fid": partial(quiet_f_fid, statistics) for name, statistics in self._statistics.items()}
        return {**f_fids, **self._other_metrics}

    def descriptor_versions(self) -> dict[str, str]:
        return {name: descriptor_version(statistics.descriptor) for name, statistics in self._statistics.items()}

    def save(self, folder: Path) -> None:
        for name, statistics in self._statistics.items():
            statistics.save(_statistics_file(folder, name))

    def scores(self, poses: np.ndarray) -> dict[str, Score]:
        dimensions = {statistics.dimensions for statistics in self._statistics.values()}
        if dimensions != {poses.shape[-1]}:
            raise InputError(f"the reference poses are {dimensions.pop()}D, and the scored ones {poses.shape[-1]}D")
        scores = {f"{name}_fid": _f_fid_score(statistics, poses) for name, statistics in self._statistics.items()}
        return scores | self._other_scores(self._other_metrics, poses)

    def _other_scores(self, metrics: dict[str, Metric], poses: np.ndarray) -> dict[str, Score]:
        lacking = "real poses" if self._real is None else "a region's frame" if self._options.vanilla else "--vanilla"
        scores = {name: Score.missing(lacking) for name in ("mmd", *VANILLA_METRICS)}
        label = "on MobileNetV4 features, not Inception's" if self._options.vanilla == "mobilenet" else None
        return scores | {
            name: Score(metric(poses), note=label if name in VANILLA_METRICS else None)
            for name, metric in metrics.items()
        }

    def floor(self, count: int) -> tuple[dict[str, Score], int]:
        """What real poses score against the other real ones, and how many of them: `count`, or half if that is less."""
        real, rng = self._real, np.random.default_rng(0)
        if real is None or len(real) < 4:
            return {name: Score.missing("4 real poses") for name in self.metrics()}, 0
        count = min(count, len(real) // 2)
        orders = [rng.permutation(len(real)) for _ in range(_FLOOR_DRAWS)]
        floors = {}
        for name, statistics in self._statistics.items():
            values = []
            for order in orders:
                rest = (
                    statistics
                    if self._options.statistics
                    else PoseStatistics.of(real[order[count:]], statistics.descriptor)
                )
                values.append(quiet_f_fid(rest, real[order[:count]]))
            floors[f"{name}_fid"] = Score(float(np.mean(values)))
        rest_metrics = self._metrics_beyond_f_fid(real[orders[0][count:]])
        return floors | self._other_scores(rest_metrics, real[orders[0][:count]]), count


def quiet_f_fid(statistics: PoseStatistics, poses: np.ndarray) -> float:
    """Without the warning about rank, which a report gives as a note."""
    return statistics.gaussian.distance(PoseStatistics.of(poses, statistics.descriptor).gaussian)


def _f_fid_score(statistics: PoseStatistics, poses: np.ndarray) -> Score:
    """The interval is a grouped jackknife's. A bootstrap's repeats lower the rank, which shifts it off the score."""
    value, warning = quiet_f_fid(statistics, poses), rank_warning(statistics.gaussian, len(poses))
    if len(poses) < 3:
        return Score(value, note=warning)
    rows = np.random.default_rng(0).permutation(len(poses))[:_MAX_INTERVAL_POSES]
    groups = np.array_split(describe(poses[rows], statistics.descriptor), min(_JACKKNIFE_GROUPS, len(rows)))
    left_out = [statistics.gaussian.distance(Gaussian.fit(groups[:i] + groups[i + 1 :])) for i in range(len(groups))]
    variance = (len(groups) - 1) * np.var(left_out) * len(rows) / len(poses)
    return Score.with_error(value, float(variance) ** 0.5, warning)
