"""Directions."""

import numpy as np

UP = np.array([0.0, 0.0, 1.0])
"""In the frame of a table."""
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def unit(vectors: np.ndarray) -> np.ndarray:
    """(..., D) vectors scaled to length 1. A zero vector stays zero."""
    return vectors / np.maximum(np.sqrt((vectors * vectors).sum(-1, keepdims=True)), 1e-9)


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`np.cross` of (..., 3) vectors, in a fifth of its time on small arrays."""
    return first.take(_NEXT, -1) * second.take(_LAST, -1) - first.take(_LAST, -1) * second.take(_NEXT, -1)


def frames(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rotations whose columns are the unit vector `first`, the part of `second` across it, and their cross."""
    third = unit(cross(first, second))
    return np.stack(np.broadcast_arrays(first, cross(third, first), third), axis=-1)
