"""The baseline: the same weights in an eager float32 loop over diffusers' DDIM scheduler."""

from pathlib import Path

import numpy as np
import torch

from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.models.folder import load_model
from hand_grasp_gen.models.location import fingerprint
from hand_grasp_gen.models.schedule import make_scheduler


class PlainLoop:
    """A back end. As in a diffusers pipeline, the image is encoded once, and each step projects it anew."""

    max_views, max_hands = 1, 1024

    def __init__(self, folder: Path, device: str, steps: int) -> None:
        self.network, self._device, self._steps = load_model(folder).to(device), device, steps
        self._scheduler = make_scheduler(self.network.config)

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        network, samples = self.network, torch.from_numpy(noise).to(self._device)
        encoding = network.encode(torch.from_numpy(pixels).to(self._device))
        self._scheduler.set_timesteps(self._steps)
        for timestep in self._scheduler.timesteps:
            encoding = encoding._replace(prepared=network.decoder.prepare(encoding.coarse))
            prediction = network.denoise(samples, timestep.view(1, 1).to(self._device), encoding)
            samples = self._scheduler.step(prediction, timestep, samples).prev_sample
        poses = network.finish(samples)
        return poses.cpu().numpy(), network.score(poses, encoding).cpu().numpy()


def plain_generator(folder: Path, device: str, steps: int) -> GraspGenerator:
    loop = PlainLoop(folder, device, steps)
    return GraspGenerator(loop.network.config, loop, fingerprint(folder), device, f"plain loop, {steps} steps")
