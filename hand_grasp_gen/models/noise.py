"""The noise that a seed stands for."""

import numpy as np

from hand_grasp_gen.geometry.skeleton import JOINT_COUNT


def draw_noise(count: int, seed: int) -> np.ndarray:
    """Grasp i's noise is row i of one stream on the host, whatever the count, chunking or back end."""
    return np.random.default_rng(seed).standard_normal((count, JOINT_COUNT, 3), np.float32)
