"""Maximum mean discrepancy with a Gaussian kernel, in blocks, so that memory stays bounded.

The paper names the Euclidean distance as its kernel, and no width. The Gaussian of that distance is our choice.
"""

import numpy as np
import torch
from torch import Tensor

from hand_grasp_gen.errors import InputError

MAX_POSES = 20_000
"""Time grows with the square of the count, so a larger set is sampled down to this."""
_MEDIAN_POSES = 2_000
_BLOCK = 512


def _rows(poses: np.ndarray, limit: int) -> Tensor:
    if len(poses) > limit:
        poses = poses[np.sort(np.random.default_rng(0).choice(len(poses), limit, replace=False))]
    return torch.from_numpy(np.array(poses, np.float64).reshape(len(poses), -1))


class MmdReference:
    """The kernel's width is the reference set's median Euclidean distance."""

    def __init__(self, real_poses: np.ndarray) -> None:
        self.width = float(np.median(torch.pdist(_rows(real_poses, _MEDIAN_POSES)))) if len(real_poses) > 1 else 0.0
        if not self.width > 0:
            raise InputError("MMD needs reference poses that differ from each other")
        self._centre = _rows(real_poses, _MEDIAN_POSES).mean(0)
        self._real = self._scaled(real_poses)
        self._within_real = _mean_kernel(self._real, self._real)

    def _scaled(self, poses: np.ndarray) -> Tensor:
        return (_rows(poses, MAX_POSES) - self._centre) / self.width

    def floor(self, count: int) -> float:
        """The root of the estimate's expected square, for `count` further poses of the same data."""
        size = len(self._real)
        return float(max(1 - self._within_real, 0) * size / (size - 1) * (1 / size + 1 / min(count, MAX_POSES))) ** 0.5

    def score(self, poses: np.ndarray) -> float:
        """The root of the biased estimate: 0 for the reference itself, and never negative."""
        other = self._scaled(poses)
        return max(self._within_real + _mean_kernel(other, other) - 2 * _mean_kernel(self._real, other), 0) ** 0.5


def _mean_kernel(first: Tensor, second: Tensor) -> float:
    total = 0.0
    for rows in first.split(_BLOCK):
        row_terms = -rows.square().sum(1, keepdim=True) / 2
        for columns in second.split(_BLOCK):
            total += float((rows @ columns.T).add_(row_terms).sub_(columns.square().sum(1) / 2).exp_().sum())
    return total / (len(first) * len(second))
