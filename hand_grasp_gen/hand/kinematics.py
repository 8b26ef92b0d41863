"""A kinematic hand with an adult's proportions and joint limits.

Angles are (..., 5, 4): for each finger, thumb first, its spread and the flexion of its three joints, in radians.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# A flat right hand in millimetres: x out of the palm, y toward the thumb, z along the middle finger.
_BASES_MM = np.array([[10, 24, 28], [0, 23, 87], [0, 0, 94], [3, -22, 83], [8, -40, 70]])
_DIRECTIONS = np.array([[0.3, 0.7, 0.65], [0, 0.08, 1], [0, 0, 1], [0, -0.08, 1], [0, -0.2, 1]])
_PHALANGES_MM = np.array([[32, 28, 33], [33, 22, 23], [32, 24, 25], [29, 25, 24], [22, 19, 21]])

# Each finger bends in a plane that is turned about its own length, so that the tips converge as the hand closes.
_CONVERGENCE = np.radians([-12, -5, 10, 20])

LOWER_LIMITS = np.radians([[-15, -25, -5, -15], *[[-18, -15, 0, 0]] * 4])
UPPER_LIMITS = np.radians([[65, 45, 55, 70], *[[18, 85, 100, 75]] * 4])
JOINT_RADII_M = np.array([18, 14, 10, 8, 5, *[11, 8, 7, 5] * 4]) / 1000
"""From each joint to the skin."""


def flat_hand_m() -> np.ndarray:
    directions = _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)
    along_mm = np.column_stack([np.zeros(5), _PHALANGES_MM.cumsum(1)])
    fingers_mm = _BASES_MM[:, None] + along_mm[..., None] * directions[:, None]
    return np.vstack([np.zeros(3), fingers_mm.reshape(-1, 3)]) / 1000


def rotated(vectors: Tensor, axes: Tensor, angles: Tensor) -> Tensor:
    """Rodrigues' formula, for unit axes."""
    cos, sin = angles.cos()[..., None], angles.sin()[..., None]
    along = axes * (axes * vectors).sum(-1, keepdim=True)
    return along + (vectors - along) * cos + torch.linalg.cross(axes.expand_as(vectors), vectors) * sin


class Articulation:
    """Bends (B, 21, 3) hands from any resting pose, so that recorded hands can be adjusted too."""

    def __init__(self, rest_m: Tensor, handedness: Tensor) -> None:
        """`handedness` is 1 for each right hand and -1 for each left one."""
        self._wrists_m, fingers_m = rest_m[:, :1], rest_m[:, 1:].unflatten(1, (5, 4))
        self._bases_m, self._bones_m = fingers_m[:, :, :1], fingers_m.diff(dim=2)
        sign, first = handedness[:, None], functional.normalize(self._bones_m[:, :, 0], dim=-1)
        along = functional.normalize(rest_m[:, 9] - rest_m[:, 0], dim=-1)
        out_of_palm = sign * functional.normalize(torch.linalg.cross(rest_m[:, 5] - rest_m[:, 13], along), dim=-1)
        toward_thumb = sign * torch.linalg.cross(along, out_of_palm)
        # Fingers bend toward the palm. The thumb bends across it, and its "spread" swings it out in front of the palm.
        thumb_axis = functional.normalize(torch.linalg.cross(first[:, 0], 0.35 * out_of_palm - toward_thumb), dim=-1)
        finger_axes = rotated(
            (sign * toward_thumb)[:, None].expand(-1, 4, -1), along[:, None], sign * rest_m.new_tensor(_CONVERGENCE)
        )
        self._flexion_axes = torch.cat([thumb_axis[:, None], finger_axes], dim=1)
        self._spread_axes = torch.cat(
            [-(sign * along)[:, None], (sign * out_of_palm)[:, None].expand(-1, 4, -1)], dim=1
        )

    def joints_m(self, angles: Tensor) -> Tensor:
        bent = rotated(self._bones_m, self._flexion_axes[:, :, None], angles[..., 1:].cumsum(-1))
        bones_m = rotated(bent, self._spread_axes[:, :, None], angles[..., :1])
        fingers_m = torch.cat([self._bases_m, self._bases_m + bones_m.cumsum(2)], dim=2)
        return torch.cat([self._wrists_m, fingers_m.flatten(1, 2)], dim=1)
