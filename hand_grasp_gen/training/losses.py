"""The training objective. Every term is a mean over images, so that processes can share a batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.descriptors import describe, find_descriptor
from hand_grasp_gen.geometry.skeleton import GRIP_TIPS
from hand_grasp_gen.models.decoder import read_at
from hand_grasp_gen.models.network import Encoding, GraspNetwork
from hand_grasp_gen.models.sampler import Sampler
from hand_grasp_gen.training.few_step import few_step_loss
from hand_grasp_gen.training.layout import layout_loss
from hand_grasp_gen.training.settings import TrainingSettings
from hand_grasp_gen.training.stream import Batch

# A fingertip on the outline reads 0.5 from the smooth mask; joints lie a little outside what they touch.
_TOUCHING_MASK_LEVEL = 0.2


class Objective(nn.Module):
    """A batch to its named, weighted losses."""

    def __init__(self, network: GraspNetwork, settings: TrainingSettings) -> None:
        super().__init__()
        self.network, self._settings = network, settings
        self._sampler = Sampler(network, network.config.sampling_steps) if network.config.few_step else None
        self._descriptor = find_descriptor(settings.descriptor) if settings.descriptor else None

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        encoding = self.network.encode(batch["pixels"])
        losses = self._denoising_losses(batch, encoding)
        own_poses = batch["decoys"][:, :0]
        if self._sampler is not None:
            samples = self._sampler.clean_samples(batch["noise"], encoding)
            losses["few_step"] = self._settings.few_step_weight * few_step_loss(self.network, samples, batch)
            own_poses = self.network.prior.to_poses(samples.detach())
        if self.network.surface is not None:
            predicted = self.network.surface(encoding.fine).float()
            losses["surface"] = self._settings.surface_weight * _surface_loss(predicted, batch["surface"])
        if self.network.config.view == "region":
            losses["layout"] = self._settings.layout_weight * layout_loss(encoding.coarse, batch["layout"])
        if self.network.critic is not None:
            losses["score"] = self._settings.score_weight * self._score_loss(batch, encoding, own_poses)
        return losses

    def _denoising_losses(self, batch: Batch, encoding: Encoding) -> dict[str, Tensor]:
        network, timesteps, drawn_noise = self.network, batch["timesteps"], batch["noise"]
        poses, counts = batch["pose"][:, None], batch["is_grasp"][:, None]
        clean = network.prior.to_samples(poses)
        signal, noise = (weight[..., None] for weight in network.mixing_weights(timesteps))
        noisy = signal * clean + noise * drawn_noise
        prediction = network.denoise(noisy, timesteps, encoding)
        target = drawn_noise if network.config.prediction_type == "epsilon" else signal * drawn_noise - noise * clean
        errors = ((prediction - target).square() * poses.isfinite()).mean((2, 3))
        losses = {"diffusion": self._settings.diffusion_weight * (errors * counts).mean()}
        if self._descriptor is not None:
            estimate = network.prior.to_poses(network.clean_and_noise(noisy, prediction, timesteps)[0])
            described = describe(estimate[..., :2].flatten(0, 1), self._descriptor).unflatten(0, timesteps.shape)
            if torch.is_grad_enabled() and not described.requires_grad:
                raise InputError(
                    f"the descriptor {self._settings.descriptor} has no gradient; use torch operations only"
                )
            errors = (described - describe(batch["pose"][..., :2], self._descriptor)[:, None]).square().mean(-1)
            # At high noise the estimate is a blur of many hands, or (from predicted noise) unbounded.
            weights = counts * network.alphas_cumprod[timesteps]
            losses["descriptor"] = self._settings.descriptor_weight * (errors * weights).mean()
        return losses

    def _score_loss(self, batch: Batch, encoding: Encoding, own_poses: Tensor) -> Tensor:
        """The true hand against decoys. The sampler's own hands count as false only where there is nothing to grasp."""
        is_grasp, decoy_count = batch["is_grasp"][:, None], batch["decoys"].shape[1]
        hands = torch.cat([batch["pose"][:, None], batch["decoys"], own_poses], dim=1)
        is_real = functional.pad(is_grasp, (0, hands.shape[1] - 1))
        real_weights = torch.ones_like(is_real) + (decoy_count - 1) * is_real
        real_weights[:, 1 + decoy_count :] = 1 - is_grasp
        mask = batch["surface"][:, :1]
        at_tips = read_at(mask.nan_to_num(), self.network.view_positions(hands)[:, :, GRIP_TIPS])[..., 0]
        has_mask = mask[:, 0, 0, :1].isfinite()
        is_touching = torch.where(has_mask, (at_tips > _TOUCHING_MASK_LEVEL).all(-1).float(), is_real)
        weights = torch.stack([real_weights, torch.where(has_mask, 1, real_weights)], dim=-1)
        logits, labels = self.network.critic_logits(hands, encoding), torch.stack([is_real, is_touching], dim=-1)
        return 2 * functional.binary_cross_entropy_with_logits(logits, labels, weights)


def _surface_loss(predicted: Tensor, target: Tensor) -> Tensor:
    known, target = target.isfinite(), target.nan_to_num()
    mask_errors = functional.binary_cross_entropy_with_logits(predicted[:, 0], target[:, 0], reduction="none")
    depth_errors = (predicted[:, 1] - target[:, 1]).abs()
    return (mask_errors * known[:, 0] + 2 * depth_errors * known[:, 1]).mean()
