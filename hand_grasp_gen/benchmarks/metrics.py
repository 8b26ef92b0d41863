"""f-FID beside SciPy's and torchmetrics' code."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.spatial.distance import pdist
from torchmetrics.image.fid import _compute_fid

from hand_grasp_gen.benchmarks.context import Context
from hand_grasp_gen.benchmarks.tables import Row
from hand_grasp_gen.benchmarks.timing import side_by_side
from hand_grasp_gen.evaluation.distribution import quiet_f_fid
from hand_grasp_gen.evaluation.frechet import PoseStatistics
from hand_grasp_gen.geometry.descriptors import DESCRIPTORS, describe

_MILLION_POSES = """
import numpy as np
from hand_grasp_gen.memory import resident_mb
from hand_grasp_gen import f_fid
poses = np.random.default_rng(0).standard_normal((10**6, 21, 2))
before_mb = resident_mb()
f_fid(poses, poses[:360], "denset")
print(resident_mb(peak=True) - before_mb)
"""


def _scipy_statistics(poses: np.ndarray) -> object:
    distances = np.array([pdist(pose) for pose in poses])
    return distances.mean(0), np.cov(distances.T, bias=True)


def _moments(features: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.from_numpy(features).mean(0), torch.from_numpy(features).T.cov(correction=0)


def _torchmetrics_score(reference: tuple[torch.Tensor, torch.Tensor], features: np.ndarray) -> object:
    return _compute_fid(*reference, *_moments(features))


def f_fid_times(context: Context) -> list[Row]:
    """Both sides of a score start from poses, and use our descriptor: the libraries have none."""
    rng = np.random.default_rng(0)
    real, generated = (rng.normal(size=(21, 2)) + rng.normal(0, 0.3, (count, 21, 2)) for count in (20_000, 360))
    cases: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "DenseT statistics of 20,000, SciPy": (partial(PoseStatistics.of, real), partial(_scipy_statistics, real))
    }
    for name in DESCRIPTORS:
        ours, theirs = PoseStatistics.of(real[:4000], name), _moments(describe(real[:4000], name))
        library = partial(lambda moments, name: _torchmetrics_score(moments, describe(generated, name)), theirs, name)
        cases[f"{name} score of 360, torchmetrics"] = partial(quiet_f_fid, ours, generated), library
    rows: list[Row] = []
    for case, (our_call, their_call) in cases.items():
        ours_ms, theirs_ms = side_by_side({"ours": our_call, "theirs": their_call}, context.seconds).values()
        rows.append({"case": case, "ours (ms)": ours_ms, "theirs (ms)": theirs_ms, "times faster": theirs_ms / ours_ms})
    growth_mb = float(subprocess.check_output([sys.executable, "-c", _MILLION_POSES]))
    return [*rows, {"case": "DenseT of a million poses", "memory beyond the input (MB)": growth_mb}]
