"""The Fréchet distance that two samples of the same data have, from one sample of it."""

from collections.abc import Callable

import numpy as np

from hand_grasp_gen.evaluation.frechet import Gaussian

MIN_POSES = 8
_MAX_POSES = 5_000
_SMALL_RANK = 100


def frechet_floor(
    real: np.ndarray, features_of: Callable[[np.ndarray], np.ndarray], reference_count: int, scored_count: int
) -> float:
    """For sets of these sizes. `real` is too small for both, so smaller pairs are measured and their trend is followed.

    The distance goes with a power of 1/n + 1/m: the first once the covariances have full rank, and less before.
    """
    rng = np.random.default_rng(0)
    features = features_of(real[rng.permutation(len(real))[:_MAX_POSES]])
    scored = max(min(scored_count, len(features) // 2), MIN_POSES // 2)
    reference = len(features) - scored
    # Few poses or features give a distance that varies much, and costs little.
    distances, draws = np.zeros(2), 16 if min(scored, features.shape[1]) < _SMALL_RANK else 3
    for _ in range(draws):
        first, second = np.split(rng.permutation(features), [reference])
        distances += [Gaussian.fit([first[::step]]).distance(Gaussian.fit([second[::step]])) for step in (1, 2)]
    whole, halved = distances / draws
    power = np.clip(np.log2(halved / whole), 0, 1) if min(whole, halved) > 0 else 1
    return float(whole * ((1 / reference_count + 1 / scored_count) / (1 / reference + 1 / scored)) ** power)
