"""One training example, whatever its source."""

from collections.abc import Sized
from dataclasses import dataclass, field, replace
from typing import Protocol

import cv2
import numpy as np

from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.models.network import SURFACE_STRIDE
from hand_grasp_gen.models.view import View
from hand_grasp_gen.training.layout import LAYOUT_VALUES

_LOOSE_SHARE = 0.15
_MISSED_SHARE, _TURNED_SHARE = 0.05, 0.4
# Cameras are level, askew, or on a wrist and turned any way: the upright ramp must stay a hint.
# With only one in five rolled, a model leans on it, and its energy on turned images is 11 % higher.
_ROLL_SPREADS, _ROLL_SHARES = (0, 0.4, 10), (0.45, 0.05, 0.5)


@dataclass(frozen=True)
class Example:
    """Whatever a source does not know is NaN."""

    pixels: np.ndarray
    """(S, S, channels) uint8."""
    pose: np.ndarray
    """(21, 3), in the view's frame."""
    surface: np.ndarray
    """(3, S / 4, S / 4): the object's mask, its depth less its mean depth in radii, and the gap to it in views."""
    is_grasp: bool = True
    """False if the hand misses the object. Such an example teaches the score and not the denoiser."""
    layout: np.ndarray = field(default_factory=lambda: np.full(LAYOUT_VALUES, np.nan))
    """See `layout_of`."""
    latents: np.ndarray | None = None
    radii_per_unit: float = 1.0
    """The length of the view's unit, in radii of the region."""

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


def shown(view: View, cropped_rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The network's input, at times as a rolled camera would give it: the crop is the same, and the ramp is not."""
    if view.config.sees_upright:
        roll = rng.normal(0, rng.choice(_ROLL_SPREADS, p=_ROLL_SHARES))
        view = replace(view, region=replace(view.region, arm_angle=view.region.arm_angle + roll))
    return view.network_input(cropped_rgb)


def maybe_missed(keypoints_px: np.ndarray, rng: np.random.Generator, may_miss: bool) -> tuple[np.ndarray, bool]:
    """Usually the hand as it is, and True. Now and then the hand shifted or turned off its grasp, and False."""
    if not may_miss or rng.random() >= _MISSED_SHARE:
        return keypoints_px, True
    region, turn = Region.from_keypoints(keypoints_px), rng.uniform(0, 2 * np.pi)
    x, y = region.to_pixels(rng.uniform(0.4, 1.1) * np.array([np.cos(turn), np.sin(turn)]))
    turned = replace(region, arm_angle=region.arm_angle + np.pi * rng.uniform(0.5, 1.5))
    return (turned if rng.random() < _TURNED_SHARE else replace(region, x=x, y=y)).to_pixels(
        region.to_frame(keypoints_px)
    ), False


def surface_target(size_px: int, mask: np.ndarray | None, depth_radii: np.ndarray | None = None) -> np.ndarray:
    """`Example.surface` from a view's (S, S) uint8 mask and its depth."""
    size = size_px // SURFACE_STRIDE
    surface = np.full((3, size, size), np.nan, np.float32)
    if mask is not None:
        surface[0] = cv2.resize(mask, (size, size), interpolation=cv2.INTER_AREA) / 255
        gaps_px = cv2.distanceTransform((mask < 128).astype(np.uint8), cv2.DIST_L2, 3).clip(max=size_px)
        surface[2] = cv2.resize(gaps_px, (size, size), interpolation=cv2.INTER_LINEAR) / size_px
    inside = surface[0] == 1
    if depth_radii is not None and inside.any():
        depths = cv2.resize(depth_radii, (size, size), interpolation=cv2.INTER_AREA)[inside]
        surface[1, inside] = depths - depths.mean()
    return surface
