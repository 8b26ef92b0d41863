"""Random textures, colours and camera flaws. A model that only sees clean renderings is blind on real photos."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from hand_grasp_gen.rendering.meshes import TEXTURE_SIZE_PX as SIZE

_PATTERN_COUNT = 500
_NOISE_SIZE_PX = 512


def random_colour(rng: np.random.Generator) -> np.ndarray:
    """RGB in 0..255. As in rooms, many colours are near grey or white."""
    hue = rng.uniform(0, 1, 3)
    saturation = rng.uniform(0, 1) ** rng.choice([0.4, 3.0])
    return 255 * rng.uniform(0.01, 1) ** 0.6 * (1 - saturation * (hue - hue.min()) / np.ptp(hue))


def _noise(rng: np.random.Generator, stretch: float = 1.0) -> np.ndarray:
    """Noise of several scales, with a standard deviation of 1."""
    slope, total = rng.uniform(-0.3, 1.3), np.zeros((SIZE, SIZE), np.float32)
    for cells in (3, 6, 12, 24, 48, 96, 192)[rng.integers(3) :]:
        grid = rng.standard_normal((max(2, int(cells / stretch)), cells), np.float32)
        total += cv2.resize(grid, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC) / cells**slope
    return (total - total.mean()) / total.std()


def _blend(rng: np.random.Generator, share: np.ndarray) -> np.ndarray:
    first, second = random_colour(rng).astype("f4"), random_colour(rng).astype("f4")
    return first + np.clip(share, 0, 1)[..., None] * (second - first)


def _patches(rng: np.random.Generator) -> np.ndarray:
    """Overlapping discs, boxes, strokes and letters in a few colours."""
    palette = [random_colour(rng) for _ in range(rng.integers(2, 7))]
    canvas = np.full((SIZE, SIZE, 3), palette[0], np.uint8)
    largest_px, kinds = np.exp(rng.uniform(1.5, 4.5)), rng.integers(4, size=2)
    for _ in range(int(rng.uniform(0.2, 1) * min(600, 3 * (SIZE / largest_px) ** 2))):
        colour = (palette[rng.integers(len(palette))] * rng.uniform(0.7, 1.1)).tolist()
        (x, y), (dx, dy) = rng.integers(SIZE, size=2).tolist(), (1 + rng.uniform(0, largest_px, 2)).astype(int).tolist()
        kind = kinds[rng.integers(2)]
        if kind == 0:
            cv2.ellipse(canvas, (x, y), (dx, dy), rng.uniform(0, 180), 0, 360, colour, -1, cv2.LINE_AA)
        elif kind == 1:
            cv2.rectangle(canvas, (x - dx, y - dy), (x + dx, y + dy), colour, -1)
        elif kind == 2:
            cv2.line(canvas, (x, y), (x + 2 * dx - dy, y + 3 * dy), colour, int(rng.integers(1, 4)), cv2.LINE_AA)
        else:
            letters = "".join(map(chr, rng.integers(65, 91, 5)))
            cv2.putText(canvas, letters, (x - dx, y), cv2.FONT_HERSHEY_SIMPLEX, 0.3 + dy / 40, colour, 2, cv2.LINE_AA)
    return canvas.astype(np.float32)


def _pattern(rng: np.random.Generator) -> np.ndarray:
    kind = rng.integers(7)
    if kind == 0:  # Clouds, stone or cloth.
        colours = _blend(rng, 0.5 + 0.25 * _noise(rng))
    elif kind == 1:  # Grain.
        colours = _blend(rng, 0.5 + 0.2 * _noise(rng, stretch=rng.uniform(4, 30)))
    elif kind == 2:  # Blotches.
        colours = _blend(rng, (_noise(rng) - rng.uniform(0, 1)) * 6)
    elif kind == 3:  # Planks, tiles or bands.
        lines = np.arange(SIZE) % rng.integers(12, 128) < rng.choice([2, 3, 8, 40])
        colours = _blend(rng, (lines[:, None] | (lines & (rng.random() < 0.4))).astype("f4"))
    else:
        colours = _patches(rng)
    grain = 1 + rng.uniform(0, 0.5) ** 2 * _noise(rng, stretch=rng.choice([1, 1, 10]))
    return np.clip(colours * grain[..., None], 0, 255).astype(np.uint8)


@cache
def _bank(pattern_count: int) -> tuple[list[np.ndarray], np.ndarray]:
    rng = np.random.default_rng(0)
    patterns = [_pattern(rng) for _ in range(pattern_count)]
    return patterns, rng.standard_normal((_NOISE_SIZE_PX, _NOISE_SIZE_PX, 3), np.float32)


class Looks:
    """A fixed bank of textures; each use recolours and warps one anew."""

    def __init__(self, mesh_textures: Sequence[np.ndarray], pattern_count: int = _PATTERN_COUNT) -> None:
        patterns, self._sensor_noise = _bank(pattern_count)
        self._textures = [*patterns, *mesh_textures]

    def texture(self, rng: np.random.Generator, contrast: float) -> tuple[np.ndarray, np.ndarray]:
        """A texture and a 3 x 4 colour map for it. A `contrast` of 0 makes it one flat colour."""
        texture = self._textures[rng.integers(len(self._textures))]
        return texture, recolouring(rng, texture, contrast)

    def spoil(self, rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Add what a camera does: blur or sharpening, exposure, white balance, gamma and sensor noise."""
        if rng.random() < 0.6:
            blurred, amount = cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.4, 1.2)), rng.choice([1.0, 1.0, -0.7])
            rgb = cv2.addWeighted(blurred, amount, rgb, 1 - amount, 0)
        gains = np.exp(rng.normal(0.03, 0.15) + rng.normal(0, 0.04, 3))
        curve = 255 * (np.arange(256)[:, None] / 255 * gains) ** np.exp(rng.normal(-0.08, 0.22))
        rgb = cv2.LUT(rgb, np.clip(curve, 0, 255).astype(np.uint8)[None])
        top, left = rng.integers(_NOISE_SIZE_PX // 2, size=2)
        noise = self._sensor_noise[top : top + rgb.shape[0], left : left + rgb.shape[1]]
        noise = cv2.copyMakeBorder(noise, 0, len(rgb) - len(noise), 0, rgb.shape[1] - noise.shape[1], cv2.BORDER_WRAP)
        return cv2.addWeighted(rgb, 1, noise, 8 * rng.random() ** 3, 0, dtype=cv2.CV_8U)


def recolouring(rng: np.random.Generator, texture: np.ndarray, contrast: float) -> np.ndarray:
    """A 3 x 4 map that shuffles a texture's channels and moves its mean to a random colour."""
    mix = contrast * (np.eye(3)[rng.permutation(3)] * (colourful := rng.random()) + (1 - colourful) / 3)
    return np.column_stack([mix, random_colour(rng) - mix @ cv2.mean(texture[::32])[:3]])
