"""The paper's claim of stability, tested: a good metric rises steadily as real poses are made worse."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hand_grasp_gen.benchmarks.tables import Row, publish, result_files, vanilla_notes
from hand_grasp_gen.datasets.dataset import Dataset
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.evaluation.cases import true_hands
from hand_grasp_gen.evaluation.distribution import MetricOptions, Reference
from hand_grasp_gen.files import refuse_existing

_SCORED_POSES, _MAX_REFERENCE_POSES = 360, 5000
_DEGREES = (0.25, 0.5, 1.0)


def _first_share(changed: np.ndarray, hands: np.ndarray, share: float) -> np.ndarray:
    return np.where(np.arange(len(hands))[:, None, None] < share * len(hands), changed, hands)


_SWAPPED_FINGERS = np.r_[0:5, 17:21, 9:17, 5:9]
# Each takes hands in the region's frame, a degree from 0 to 1, and unit noise of their shape.
CORRUPTIONS: dict[str, Callable[[np.ndarray, float, np.ndarray], np.ndarray]] = {
    "joint noise, to 0.1 radii": lambda hands, degree, noise: hands + 0.1 * degree * noise,
    "shrunk, to 70 %": lambda hands, degree, noise: hands * (1 - 0.3 * degree),
    "variety lost, to 80 %": lambda hands, degree, noise: hands + 0.8 * degree * (hands.mean(0) - hands),
    "index and little swapped, to all": lambda hands, degree, noise: _first_share(
        hands[:, _SWAPPED_FINGERS], hands, degree
    ),
    "moved, to 0.5 radii": lambda hands, degree, noise: hands + np.array([0, 0.5 * degree]),
    "mirrored, to all": lambda hands, degree, noise: _first_share(hands * [1, -1], hands, degree),
}


def corruption_study(data: Path, options: MetricOptions, folder: Path) -> str:
    refuse_existing(*result_files(folder, "stability"))
    dataset, rng = Dataset(data), np.random.default_rng(0)
    real = true_hands(dataset, rng.permutation(dataset.rows("all"))[: _SCORED_POSES + _MAX_REFERENCE_POSES])
    if len(real) < 4:
        raise InputError(f"{data} has {len(real)} hands, and this needs at least 4")
    hands, rest = np.split(real, [min(_SCORED_POSES, len(real) // 2)])
    metrics, noise = Reference(rest, "region", options).metrics(), rng.normal(size=hands.shape)
    floors = {name: metric(hands) for name, metric in metrics.items()}
    rows: list[Row] = [{"corruption": "none (the floor itself)", "degree": 0, **floors}]
    for label, corrupt in CORRUPTIONS.items():
        for degree in _DEGREES:
            corrupted = corrupt(hands, degree, noise)
            ratios = {name: metric(corrupted) / max(floors[name], 1e-12) for name, metric in metrics.items()}
            rows.append({"corruption": label, "degree": degree, **ratios})
    note = f"{len(hands)} poses against {len(rest)} others. Rows after the first are multiples of the floor."
    return publish(folder, "stability", rows, [note, *vanilla_notes(options.vanilla)])
