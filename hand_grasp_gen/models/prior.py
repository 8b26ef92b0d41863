"""The mean and covariance of the training hands: they scale poses for diffusion, and give a linear denoiser."""

import torch
from torch import Tensor, nn

from hand_grasp_gen.geometry.skeleton import JOINT_COUNT

POSE_VALUES = JOINT_COUNT * 3
# Below 1, so that most noise levels hide the hand's main modes, which are those that the image must explain.
_PIXEL_STD = 0.5
# Depths vary twice as much as pixels do, and would otherwise take most of the loss.
_DEPTH_WEIGHT = 0.5
_MIN_VARIANCE = 1e-4


class PosePrior(nn.Module):
    """Poses are (..., 21, 3): x, y and relative depth. Samples are the same, centred and scaled for diffusion."""

    mean: Tensor
    scale: Tensor
    axes: Tensor
    variances: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(JOINT_COUNT, 3))
        self.register_buffer("scale", torch.ones(3))
        self.register_buffer("axes", torch.eye(POSE_VALUES))
        self.register_buffer("variances", torch.ones(POSE_VALUES))

    def fit(self, poses: Tensor) -> None:
        """Learn from (N, 21, 3) poses whose unknown depths are NaN."""
        self.mean.copy_(poses.nanmean(0).nan_to_num())
        pixel_std = (poses - self.mean)[..., :2].square().mean().sqrt().clamp(min=0.01)
        self.scale.copy_(torch.tensor([1, 1, _DEPTH_WEIGHT]) * _PIXEL_STD / pixel_std)
        samples = self.to_samples(poses).flatten(1).double()
        variances, axes = torch.linalg.eigh(samples.T @ samples / len(samples))
        # With few poses the covariance misses directions that real hands have.
        self.variances.copy_(variances + _MIN_VARIANCE + _PIXEL_STD**2 / len(samples))
        self.axes.copy_(axes)

    def to_samples(self, poses: Tensor) -> Tensor:
        return ((poses - self.mean) * self.scale).nan_to_num()

    def to_poses(self, samples: Tensor) -> Tensor:
        return samples / self.scale + self.mean

    def linear_estimate(self, noisy: Tensor, signal: Tensor, noise: Tensor) -> Tensor:
        """The expected clean sample if hands were Gaussian. `signal` and `noise` are the (..., 1) mixing weights."""
        return self._scaled_along_axes(noisy, signal * self.variances / self._noisy_variances(signal, noise))

    def velocity(self, noisy: Tensor, correction: Tensor, signal: Tensor, noise: Tensor) -> Tensor:
        """The v of the linear estimate, moved by `correction` in units of that estimate's uncertainty."""
        spread = self._noisy_variances(signal, noise)
        linear = self._scaled_along_axes(noisy, signal * noise * (1 - self.variances) / spread)
        return linear - self._scaled_along_axes(correction, (self.variances / spread).sqrt())

    def _noisy_variances(self, signal: Tensor, noise: Tensor) -> Tensor:
        return signal.square() * self.variances + noise.square()

    def _scaled_along_axes(self, samples: Tensor, gains: Tensor) -> Tensor:
        return ((samples.flatten(-2) @ self.axes * gains) @ self.axes.T).unflatten(-1, (JOINT_COUNT, 3))
