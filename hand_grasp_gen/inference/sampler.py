"""The whole of sampling as one torch module. Every back end runs, exports or captures this definition."""

import torch
from torch import Tensor, nn

from hand_grasp_gen.models.config import TRAIN_TIMESTEPS
from hand_grasp_gen.models.network import Encoding, GraspNetwork


class Sampler(nn.Module):
    """Deterministic DDIM. The image is encoded once, and its keys and values serve every step and grasp."""

    timesteps: Tensor

    def __init__(self, network: GraspNetwork, steps: int) -> None:
        super().__init__()
        self.network, self._steps = network, steps
        # diffusers' "trailing" spacing, which starts from pure noise.
        timesteps = torch.linspace(TRAIN_TIMESTEPS, 0, steps + 1, dtype=torch.float64)[:-1].round().long() - 1
        self.register_buffer("timesteps", timesteps[:, None, None].to(network.alphas_cumprod.device))

    def forward(self, pixels: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """(B, S, S, channels) uint8 views and (B, N, 21, 3) noise to (B, N, 21, 3) poses and (B, N) scores."""
        encoding = self.network.encode(pixels)
        poses = self.network.finish(self.clean_samples(noise, encoding))
        return poses, self.network.score(poses, encoding)

    def clean_samples(self, noise: Tensor, encoding: Encoding) -> Tensor:
        network, samples = self.network, noise
        for step in range(self._steps):
            now = self.timesteps[step]
            samples, left_noise = network.clean_and_noise(samples, network.denoise(samples, now, encoding), now)
            if step + 1 < self._steps:
                signal_weight, noise_weight = network.mixing_weights(self.timesteps[step + 1])
                samples = signal_weight * samples + noise_weight * left_noise
        return samples
