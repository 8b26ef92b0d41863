"""The whole of sampling as one torch module. Every back end runs, exports or captures this definition."""

import torch
from torch import Tensor, nn

from hand_grasp_gen.models.config import TRAIN_TIMESTEPS
from hand_grasp_gen.models.network import Encoding, GraspNetwork

# The share of the prior's variance that is still open once the image is seen: at no noise, and at full noise.
_OPEN_SHARES = (0.1, 0.65)


class Sampler(nn.Module):
    """Deterministic sampling in `steps` passes over the grasps. The image is encoded once for all of them.

    Each step makes the next sample of the predicted clean hand and the predicted noise. DDIM weighs that noise as if
    the prediction were certain, so few steps collapse the variety. A model with a Gaussian prior weighs it, along each
    of the prior's axes, as is exact for a Gaussian around the prediction. The two agree as the steps get small.
    """

    timesteps: Tensor
    signal_weights: Tensor
    noise_maps: Tensor

    def __init__(self, network: GraspNetwork, steps: int) -> None:
        super().__init__()
        self.network, prior = network, network.prior
        # Pure noise says nothing about the hand, so the first prediction is made once and shared.
        self._shares_first = network.config.gaussian_prior
        self._is_trained = steps == network.config.sampling_steps
        self._passes = steps + self._shares_first
        # diffusers' "trailing" spacing, which starts from pure noise.
        spaced = torch.linspace(TRAIN_TIMESTEPS, 0, self._passes + 1, dtype=torch.float64)[:-1].round().long() - 1
        timesteps = spaced.to(network.alphas_cumprod.device)
        signal, noise = (weights.double() for weights in network.mixing_weights(timesteps))
        next_signal, next_noise = (torch.cat([w[1:], w.new_full((1, 1), end)]) for w, end in ((signal, 1), (noise, 0)))
        open_shares = _OPEN_SHARES[0] + (_OPEN_SHARES[1] - _OPEN_SHARES[0]) * timesteps[:, None] / TRAIN_TIMESTEPS
        variances = prior.variances.double() * open_shares * network.config.gaussian_prior
        spreads = ((signal**2 * variances + noise**2) * (next_signal**2 * variances + next_noise**2)).sqrt()
        gains = (spreads - signal * next_signal * variances) / noise
        self.register_buffer("timesteps", timesteps[:, None, None])
        self.register_buffer("signal_weights", next_signal.float())
        self.register_buffer("noise_maps", (prior.axes * gains.float()[:, None]) @ prior.axes.T)

    def forward(self, pixels: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """(B, S, S, channels) uint8 views and (B, N, 21, 3) noise to (B, N, 21, 3) poses and (B, N) scores."""
        encoding = self.network.encode(pixels)
        poses = self.network.finish(self.clean_samples(noise, encoding))
        return poses, self.network.score(poses, encoding)

    def clean_samples(self, noise: Tensor, encoding: Encoding) -> Tensor:
        network, samples = self.network, noise
        for step in range(self._passes):
            is_shared, now = self._shares_first and step == 0, self.timesteps[step]
            noisy = torch.zeros_like(noise[:, :1]) if is_shared else samples
            prediction = network.denoise(noisy, now, encoding, step if self._is_trained else None)
            clean, left_noise = network.clean_and_noise(noisy, prediction, now)
            kept_noise = (noise if is_shared else left_noise).flatten(2) @ self.noise_maps[step]
            samples = self.signal_weights[step] * clean + kept_noise.view_as(noise)
        return samples
