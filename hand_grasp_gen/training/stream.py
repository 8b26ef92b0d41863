"""The stream of training items. Item i depends on the seed and on i alone, so a run resumes exactly."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.skeleton import JOINT_COUNT
from hand_grasp_gen.models.config import TRAIN_TIMESTEPS
from hand_grasp_gen.training.examples import ExampleSource

_TYPICAL_POSE_COUNT, _POSES_PER_ROW = 4096, 8
_ORDER, _ITEM, _TYPICAL = range(3)  # Keep the random streams apart.

Batch = dict[str, Tensor]


def typical_poses(source: ExampleSource, seed: int) -> np.ndarray:
    """Random poses of the source, to fit the prior with and to show the critic as decoys."""
    rng = np.random.default_rng([seed, _TYPICAL])
    rows = rng.integers(len(source), size=min(_TYPICAL_POSE_COUNT, _POSES_PER_ROW * len(source)))
    return np.array([source.pose(row, rng) for row in rows], np.float32)


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, _ORDER, epoch]).permutation(count)


class ItemStream(Dataset[Batch | InputError]):
    """Examples in shuffled epochs without end, each with its own noise, timesteps and decoy hands."""

    def __init__(self, source: ExampleSource, decoys: np.ndarray, seed: int, noise_draws: int, may_miss: bool) -> None:
        self._source, self._decoys = source, decoys
        self._seed, self._noise_draws, self._may_miss = seed, noise_draws, may_miss

    def __getitem__(self, index: int) -> Batch | InputError:
        """A bad file's error is handed on as a value: raised in a worker, it would come back as a traceback."""
        try:
            return self._item(index)
        except InputError as error:
            return error

    @staticmethod
    def collate(items: list[Batch | InputError]) -> Batch | InputError:
        return next((item for item in items if isinstance(item, InputError)), None) or default_collate(items)

    def _item(self, index: int) -> Batch:
        epoch, place = divmod(index, len(self._source))
        rng = np.random.default_rng([self._seed, _ITEM, index])
        example = self._source.example(_epoch_order(self._seed, epoch, len(self._source))[place], rng, self._may_miss)
        # One timestep from each equal part of the schedule: the loss is less noisy than with independent ones.
        draws = self._noise_draws
        timesteps = ((np.arange(draws) + rng.random(draws)) * TRAIN_TIMESTEPS / draws).astype(np.int64)
        turn = rng.uniform(0, 2 * np.pi)
        shifted = example.pose + rng.uniform(0.2, 0.7) * np.array([np.cos(turn), np.sin(turn), 0])
        floats = {
            "pose": example.pose,
            "surface": example.surface,
            "layout": example.layout,
            "is_grasp": example.is_grasp,
            "noise": rng.standard_normal((draws, JOINT_COUNT, 3)),
            "decoys": np.stack([shifted, *self._decoys[rng.integers(len(self._decoys), size=2)]]),
        }
        item = {name: torch.tensor(values, dtype=torch.float32) for name, values in floats.items()}
        return {**item, "pixels": torch.from_numpy(example.encoder_input), "timesteps": torch.from_numpy(timesteps)}
