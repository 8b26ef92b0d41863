"""Directions."""

import numpy as np

UP = np.array([0.0, 0.0, 1.0])
"""In the frame of a table."""


def unit(vectors: np.ndarray) -> np.ndarray:
    """(..., D) vectors scaled to length 1. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
