"""The paper's Table 1: the time to prepare each metric's reference, and to score 360 poses against it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from hand_grasp_gen.benchmarks.tables import Row, publish, result_files, vanilla_notes
from hand_grasp_gen.benchmarks.timing import machine, timed
from hand_grasp_gen.datasets.dataset import Dataset
from hand_grasp_gen.evaluation.cases import true_hands
from hand_grasp_gen.evaluation.distribution import Metric, MetricOptions, quiet_f_fid
from hand_grasp_gen.evaluation.frechet import PoseStatistics
from hand_grasp_gen.evaluation.mmd import MmdReference
from hand_grasp_gen.evaluation.vanilla_fid import VanillaReference
from hand_grasp_gen.files import refuse_existing
from hand_grasp_gen.geometry.descriptors import DESCRIPTORS

_SCORED_POSES = 360


def _f_fid_metric(descriptor: str, real: np.ndarray) -> Metric:
    statistics = PoseStatistics.of(real, descriptor)
    _ = statistics.gaussian.factor  # Part of the preparation, though it is computed on first use.
    return partial(quiet_f_fid, statistics)


def time_metrics(data: Path, sizes: list[int], options: MetricOptions, folder: Path) -> str:
    refuse_existing(*result_files(folder, "table1"))
    dataset, rng = Dataset(data), np.random.default_rng(0)
    pool = true_hands(dataset, rng.permutation(dataset.rows("all"))[: max(sizes)])

    def poses(count: int) -> np.ndarray:
        """A small data set is repeated, with a little noise so that the rank stays full."""
        return np.resize(pool, (count, *pool.shape[1:])) + rng.normal(0, 0.01, (count, *pool.shape[1:]))

    preparations: dict[str, Callable[[np.ndarray], Metric]] = {
        f"{name}_fid": partial(_f_fid_metric, name) for name in [*DESCRIPTORS, *options.descriptors]
    }
    preparations["mmd"] = lambda real: MmdReference(real).score
    if network := options.vanilla:
        preparations["vanilla_c"] = lambda real: VanillaReference(real, network, True, options.device).score
    rows = []
    for name, prepare in preparations.items():
        row: Row = {"metric": name}
        prepare(poses(8))  # Loads whatever is loaded once.
        for size in sizes:
            metric, row[f"prepare {size} (s)"] = timed(partial(prepare, poses(size)))
        rows.append(row | {f"score {_SCORED_POSES} (s)": timed(partial(metric, poses(_SCORED_POSES)))[1]})
    return publish(folder, "table1", rows, [machine(), *vanilla_notes(options.vanilla)])
