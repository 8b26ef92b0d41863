"""What a stereo camera does to depth."""

import cv2
import numpy as np

_EDGE_M = 0.025
_RANGE_M = (0.15, 4.0)


def _waves(rng: np.random.Generator, shape: tuple[int, ...], length_px: float) -> np.ndarray:
    """Smooth noise, with a standard deviation near 1."""
    grid = rng.standard_normal([2 + int(side / length_px) for side in shape], np.float32)
    return cv2.resize(grid, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _shadows(depth_m: np.ndarray, disparity_px_m: float) -> np.ndarray:
    """What a second camera, to the right, does not see: something further right lands left of it there."""
    columns = np.arange(depth_m.shape[1], dtype=np.float32) - np.float32(disparity_px_m) / depth_m
    return columns > np.minimum.accumulate(columns[:, ::-1], axis=1)[:, ::-1] + 0.5


def with_stereo_faults(depth_m: np.ndarray, focal_px: float, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Depth in whole millimetres, with 0 for holes.

    A `strength` of 0 only rounds. At 1, ripples are about 4 mm at 1 m and edges wander by about a pixel; each fault's
    own size is drawn around that.
    """
    if strength == 0:
        return depth_m.round(3)
    shape = depth_m.shape
    wander, ripple, grain, baseline, flying, dropout = (strength * rng.uniform(0.5, 1.4, 6)).tolist()
    rows, columns = np.indices(shape, np.float32)
    x, y = (at + wander * (_waves(rng, shape, rng.uniform(4, 10)) + rng.normal(0, 0.5)) for at in (columns, rows))
    depth_m = np.where(depth_m > 0, depth_m, np.float32(2 * _RANGE_M[1]))
    depth_m = cv2.remap(depth_m, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    window = np.ones((3, 3), np.uint8)
    near_m, far_m = cv2.erode(depth_m, window), cv2.dilate(depth_m, window)
    holes = (far_m > _RANGE_M[1]) | (depth_m < _RANGE_M[0])
    flip = int(rng.choice([1, -1]))
    shadows = _shadows(depth_m[:, ::flip], 0.025 * baseline * focal_px)[:, ::flip]
    holes |= shadows & (_waves(rng, shape, 10) > rng.uniform(-2, 0))
    holes |= _waves(rng, shape, rng.uniform(8, 30)) > 3.0 - 0.85 * min(dropout, 1.7)

    edges = np.flatnonzero(far_m - near_m > _EDGE_M)
    flown = edges[rng.random(len(edges)) < 0.15 * flying]
    depth_m = cv2.GaussianBlur(depth_m.clip(max=_RANGE_M[1]), (5, 5), strength * rng.uniform(0.2, 1.1))
    depth_m.flat[flown] = rng.uniform(near_m.flat[flown], far_m.flat[flown])
    noise = ripple * _waves(rng, shape, rng.uniform(5, 16)) + 0.25 * grain * _waves(rng, shape, 2)
    depth_m += 0.004 * depth_m**2 * (noise + 0.3 * ripple * _waves(rng, shape, 120))
    depth_m[holes] = 0
    return depth_m.round(3)
