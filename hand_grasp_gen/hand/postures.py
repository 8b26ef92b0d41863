"""Hands as poses of the kinematic hand."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hand_grasp_gen.geometry.skeleton import FINGER_NAMES


@dataclass(frozen=True)
class Postures:
    wrist_poses: np.ndarray
    """(N, 4, 4), in the frame of the joints."""
    angles: np.ndarray
    """(N, 20), in the order of `angle_names`."""
    lengths_m: np.ndarray
    errors_m: np.ndarray
    """The mean distance of its joints from the given ones. A fitted grasp is exact."""
    angle_names: ClassVar[tuple[str, ...]] = tuple(
        f"{finger}_{part}" for finger in FINGER_NAMES for part in ("spread", "flex1", "flex2", "flex3")
    )

    def __getitem__(self, rows: np.ndarray | slice) -> "Postures":
        return Postures(*(array[rows] for array in vars(self).values()))
