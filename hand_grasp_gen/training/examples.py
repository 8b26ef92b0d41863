"""One training example, whatever its source."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.models.network import SURFACE_STRIDE

_LOOSE_SHARE = 0.25
_MISSED_SHARE = 0.04


@dataclass(frozen=True)
class Example:
    """Whatever a source does not know is NaN."""

    pixels: np.ndarray
    """(S, S, channels) uint8."""
    pose: np.ndarray
    """(21, 3), in the view's frame."""
    surface: np.ndarray
    """(2, S / 4, S / 4): the object's mask, and its depth less its mean depth, in radii."""
    is_grasp: bool = True
    """False if the hand misses the object. Such an example teaches the score and not the denoiser."""
    latents: np.ndarray | None = None

    @property
    def encoder_input(self) -> np.ndarray:
        return self.pixels if self.latents is None else self.latents


class ExampleSource(Sized, Protocol):
    def pose(self, row: int, rng: np.random.Generator) -> np.ndarray:
        """The pose of an example, without the cost of its picture."""

    def example(self, row: int, rng: np.random.Generator, may_miss: bool) -> Example:
        """Row `row` under the random changes that `rng` draws."""


def drawn_region(keypoints_px: np.ndarray, rng: np.random.Generator) -> Region:
    """A hand's region as users give it: never exact, and sometimes far off."""
    return Region.from_keypoints(keypoints_px).jittered(rng, looseness=2.0 if rng.random() < _LOOSE_SHARE else 1.0)


def missing_offset_px(keypoints_px: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Usually zero, and now and then a shift that takes the hand off its grasp."""
    if rng.random() >= _MISSED_SHARE:
        return np.zeros(2)
    turn = rng.uniform(0, 2 * np.pi)
    return Region.from_keypoints(keypoints_px).radius * rng.uniform(0.45, 1.2) * np.array([np.cos(turn), np.sin(turn)])


def surface_target(size_px: int, mask: np.ndarray | None, depth_radii: np.ndarray | None = None) -> np.ndarray:
    """`Example.surface` from a view's (S, S) uint8 mask and its depth."""
    size = size_px // SURFACE_STRIDE
    surface = np.full((2, size, size), np.nan, np.float32)
    if mask is not None:
        surface[0] = cv2.resize(mask, (size, size), interpolation=cv2.INTER_AREA) / 255
    inside = surface[0] == 1
    if depth_radii is not None and inside.any():
        depths = cv2.resize(depth_radii, (size, size), interpolation=cv2.INTER_AREA)[inside]
        surface[1, inside] = depths - depths.mean()
    return surface
