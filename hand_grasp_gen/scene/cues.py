"""Which object is meant: the one under a point, under a hand's fingers, in a box, or in a mask."""

from dataclasses import dataclass, replace

import numpy as np

from hand_grasp_gen.scene.cloud import Cloud
from hand_grasp_gen.scene.parts import FURNITURE, Parts

_MIN_POINTS = 8
_MIN_MEASURED_SHARE = 0.15
_BOX_SLACK = 1.1
_RING_SECTORS, _RING_RADIUS_M = 8, 0.1


@dataclass(frozen=True, eq=False)
class Cue:
    """The object lies within `reach_px`, in x and in y, of the `pixel`."""

    pixel: tuple[float, float]
    reach_px: tuple[float, float]
    is_point: bool = False
    """The pixel itself is on the object, and the reach only forgives a slip or a hole in the depth."""
    is_box: bool = False
    """Nothing beyond the reach belongs to the object."""
    mask: np.ndarray | None = None
    """Exactly the object's pixels."""

    def at_least(self, reach_px: float) -> "Cue":
        """A smaller one could fall between the points of a cloud."""
        x, y = (max(own_px, reach_px) for own_px in self.reach_px)
        return replace(self, reach_px=(x, y), mask=self.mask if min(self.reach_px) >= reach_px / 2 else None)

    def _offsets(self, pixels: np.ndarray) -> np.ndarray:
        """From the pixel: 1 at the reach."""
        across, down = ((pixels[..., axis] - self.pixel[axis]) / self.reach_px[axis] for axis in range(2))
        return np.maximum(abs(across), abs(down)) if self.is_box else np.hypot(across, down)

    def _in_mask(self, pixels: np.ndarray) -> np.ndarray:
        assert self.mask is not None
        return self.mask[tuple(pixels.clip(0, np.subtract(self.mask.shape[::-1], 1)).T[::-1])]

    def measured_m(self, cloud: Cloud) -> np.ndarray:
        """The (N, 3) points within reach, the most central first. There are none if depth is mostly holes there."""
        height, width = cloud.pixels.shape[:2]
        # Only the rows and columns that come near are looked at; a lens bends them by less than this slack.
        rows, columns = (
            np.flatnonzero((abs(coarse - self.pixel[axis]) < 1.2 * self.reach_px[axis] + slack_px).any(axis))
            for axis, coarse, slack_px in (
                (1, cloud.pixels[:, :: width // 8 + 1, 1], cloud.pixels[-1, width // 2, 1] / height),
                (0, cloud.pixels[:: height // 8 + 1, :, 0], cloud.pixels[height // 2, -1, 0] / width),
            )
        )
        pixels, points_m = (
            cloud.pixels[rows][:, columns].reshape(-1, 2),
            cloud.points_m[rows][:, columns].reshape(-1, 3),
        )
        offsets = self._offsets(pixels)
        is_inside = offsets <= 1 if self.mask is None else self._in_mask(pixels)
        is_measured = is_inside & (points_m[:, 2] > 0)
        is_measured &= is_measured.sum() > _MIN_MEASURED_SHARE * is_inside.sum()
        return points_m[is_measured][offsets[is_measured].argsort()].astype(float)

    def anchor_m(self, measured_m: np.ndarray) -> np.ndarray:
        """The one of those that is most likely on the object."""
        central_m = measured_m[: 1 if self.is_point else len(measured_m) // 2 + 1]
        return central_m[central_m[:, 2].argsort()[len(central_m) // 3]]

    def object_in(self, parts: Parts, cloud: Cloud) -> np.ndarray:
        """Which of the parts' points are the object's. None are if it does not stand out from the support."""
        pixels = cloud.pixels.reshape(-1, 2)[parts.cells]
        offsets, sizes = self._offsets(pixels), np.bincount(parts.numbers, minlength=1)
        is_part = (parts.numbers != FURNITURE) & (sizes[parts.numbers] >= _MIN_POINTS)
        if self.mask is not None:
            # A mask's edge spills onto what is behind, and those points make small parts.
            is_inside = self._in_mask(pixels) & is_part
            counts = np.bincount(parts.numbers, is_inside, 1)
            return is_inside & (counts > 0.15 * counts.max())[parts.numbers]
        votes = is_part * (offsets < 1) * np.exp(-(12 if self.is_point else 2) * offsets.clip(max=1))
        if not votes.any():
            return is_part & (parts.numbers == _surrounding(parts, is_part)) if self.is_point else votes > 0
        is_object = parts.numbers == np.bincount(parts.numbers, votes).argmax()
        return is_object & (offsets < _BOX_SLACK) if self.is_box else is_object


def _surrounding(parts: Parts, is_part: np.ndarray) -> int:
    """The part that rings the frame's origin, as a bowl does the thin bottom that was clicked; else `FURNITURE`."""
    x, y = parts.points_m[:, :2].T
    is_near = is_part & (np.hypot(x, y) < _RING_RADIUS_M)
    sectors = (np.arctan2(y[is_near], x[is_near]) * _RING_SECTORS / (2 * np.pi) % _RING_SECTORS).astype(int)
    counts = np.bincount(np.unique(parts.numbers[is_near] * _RING_SECTORS + sectors) // _RING_SECTORS, minlength=1)
    return int(counts.argmax()) if counts.max() >= _RING_SECTORS - 1 else FURNITURE
