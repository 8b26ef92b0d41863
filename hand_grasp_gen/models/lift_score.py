"""The chance of a lift: a small network over a fitted hand's features, which learned from simulated lifts."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from hand_grasp_gen.compiled import kernel
from hand_grasp_gen.files import write_bytes
from hand_grasp_gen.models.location import SHIPPED_MODEL

LIFT_SCORE_FILE = "lift_score.safetensors"
SHIPPED_LIFT_SCORE = SHIPPED_MODEL / LIFT_SCORE_FILE


@dataclass(frozen=True)
class LiftScore:
    layers: tuple[tuple[np.ndarray, np.ndarray], ...]
    """(inputs, outputs) weights, and biases. A ReLU follows each but the last."""

    def logits(self, features: np.ndarray) -> np.ndarray:
        values = np.zeros((-(-len(features) // 4) * 4, features.shape[1]), np.float32)
        values[: len(features)] = features
        for number, (weights, biases) in enumerate(self.layers):
            inputs, values = values.clip(0) if number else values, np.tile(biases, (len(values), 1))
            _add_product(inputs, weights, values)
        return values[: len(features), 0].astype(float)

    def save(self, path: Path) -> None:
        arrays = {
            f"{n}.{kind}": array for n, layer in enumerate(self.layers) for kind, array in zip("wb", layer, strict=True)
        }
        write_bytes(
            path, safetensors.numpy.save({name: np.array(a, np.float16, order="C") for name, a in arrays.items()})
        )


@cache
def load_lift_score(path: Path = SHIPPED_LIFT_SCORE) -> LiftScore:
    arrays = {name: array.astype(np.float32) for name, array in safetensors.numpy.load_file(path).items()}
    return LiftScore(tuple((arrays[f"{n}.w"], arrays[f"{n}.b"]) for n in range(len(arrays) // 2)))


@kernel
def _add_product(inputs: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Four rows at a time. BLAS would wake its threads, which then spin against the sampler's."""
    for row in range(0, len(inputs), 4):
        for i in range(len(weights)):
            a, b, c, d = inputs[row, i], inputs[row + 1, i], inputs[row + 2, i], inputs[row + 3, i]
            first, second, third, fourth, own = sums[row], sums[row + 1], sums[row + 2], sums[row + 3], weights[i]
            for k in range(len(own)):
                weight = own[k]
                first[k] += a * weight
                second[k] += b * weight
                third[k] += c * weight
                fourth[k] += d * weight
