"""Examples whose VAE latents are computed once and kept on disk, because the VAE costs far more than a step."""

import hashlib
from dataclasses import replace

import numpy as np
import platformdirs
import torch
from accelerate import PartialState
from filelock import FileLock
from tqdm import tqdm

from hand_grasp_gen.files import PARTIAL_PREFIX
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.vae import LATENT_CHANNELS, VAE_STRIDE, latents_of, with_mask
from hand_grasp_gen.training.examples import Example, ExampleSource

_BATCH_SIZE = 8


class CachedLatents:
    """Wraps a source whose row always shows the same picture. The cache is named by the pictures' content."""

    def __init__(self, source: ExampleSource, config: ModelConfig) -> None:
        self._source, self._config = source, config
        digest = hashlib.sha256(config.vae.encode())
        for row in range(len(source)):
            digest.update(self._rgb(row).tobytes())
        self._path = platformdirs.user_cache_path("hand_grasp_gen") / f"latents-{digest.hexdigest()[:32]}.npy"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):  # Other processes, and other runs, wait for the first.
            if not self._path.exists():
                self._fill()

    def _rgb(self, row: int) -> np.ndarray:
        return self._source.example(row, np.random.default_rng(0), may_miss=False).pixels[..., :3]

    def _fill(self) -> None:
        size, count = self._config.image_size_px // VAE_STRIDE, len(self)
        partial = self._path.with_name(PARTIAL_PREFIX + self._path.name)  # So it overwrites what a kill left.
        try:
            latents = np.lib.format.open_memmap(partial, "w+", np.float32, (count, LATENT_CHANNELS, size, size))
            for start in tqdm(range(0, count, _BATCH_SIZE), "caching latents", disable=None):
                rgb = np.stack([self._rgb(row) for row in range(start, min(start + _BATCH_SIZE, count))])
                images = torch.from_numpy(rgb).to(PartialState().device).permute(0, 3, 1, 2) / 255
                latents[start : start + _BATCH_SIZE] = latents_of(images, self._config.vae).cpu().numpy()
            latents.flush()
            partial.replace(self._path)
        finally:
            partial.unlink(missing_ok=True)

    def __len__(self) -> int:
        return len(self._source)

    def pose(self, row: int, rng: np.random.Generator) -> np.ndarray:
        return self._source.pose(row, rng)

    def example(self, row: int, rng: np.random.Generator, may_miss: bool) -> Example:
        example = self._source.example(row, rng, may_miss)
        latents = torch.tensor(np.load(self._path, mmap_mode="r")[row : row + 1])
        mask = torch.from_numpy(example.pixels[None, None, :, :, 3]) / 255
        return replace(example, latents=with_mask(latents, mask)[0].permute(1, 2, 0).numpy())
