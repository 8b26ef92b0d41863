"""The whole network: encoder, denoiser and critic, put together as a `ModelConfig` says."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hand_grasp_gen.geometry.skeleton import WRIST
from hand_grasp_gen.models.config import TRAIN_TIMESTEPS, ModelConfig
from hand_grasp_gen.models.critic import Critic
from hand_grasp_gen.models.decoder import CrossAttentionDecoder, read_at
from hand_grasp_gen.models.mlp_decoder import MlpDecoder
from hand_grasp_gen.models.mobilenet import MobileNetEncoder
from hand_grasp_gen.models.prior import PosePrior
from hand_grasp_gen.models.schedule import make_scheduler
from hand_grasp_gen.models.unet import UNetEncoder
from hand_grasp_gen.models.vae import VaeEncoder

SURFACE_STRIDE = 4
_ENCODERS: dict[str, type[MobileNetEncoder | UNetEncoder | VaeEncoder]] = {
    "mobilenet": MobileNetEncoder,
    "unet": UNetEncoder,
    "vae": VaeEncoder,
}
_DECODERS: dict[str, type[CrossAttentionDecoder | MlpDecoder]] = {
    "cross_attention": CrossAttentionDecoder,
    "mlp": MlpDecoder,
}


class Encoding(NamedTuple):
    """All that the denoiser and the critic need of B images."""

    coarse: Tensor
    fine: Tensor
    prepared: list[Tensor]


class GraspNetwork(nn.Module):
    """Hands are (B, N, 21, 3): N for each of B images, as poses in the view's frame or as the prior's samples."""

    alphas_cumprod: Tensor
    view_offset: Tensor

    def __init__(self, config: ModelConfig) -> None:
        """An empty network, to load weights into. `untrained` gives one to train."""
        super().__init__()
        self.config = config
        self.register_buffer("alphas_cumprod", torch.zeros(TRAIN_TIMESTEPS))
        self.register_buffer("view_offset", torch.tensor([config.lead_radii, 0.0]), persistent=False)
        self.prior = PosePrior()
        self.encoder = _ENCODERS[config.encoder](config)
        self.decoder = _DECODERS[config.decoder](config, config.image_size_px // self.encoder.stride)
        # Added to the time's embedding, it tells the decoder which pass of the few-step sampler it is in.
        passes = (config.sampling_steps + 1, config.layers * config.width)
        self.few_step_codes = nn.Parameter(torch.zeros(passes)) if config.few_step else None
        self.critic = Critic(config) if config.learned_score else None
        # The object's mask and depth. Learning them teaches the encoder shape much sooner than grasps alone do.
        self.surface = (
            nn.Sequential(nn.Conv2d(config.local_width, 2 * 2**2, 1), nn.PixelShuffle(2))
            if config.local_width
            else None
        )

    @classmethod
    def untrained(cls, config: ModelConfig, example_poses: Tensor, pretrained_encoder: bool) -> "GraspNetwork":
        network = cls(config)
        network.alphas_cumprod.copy_(make_scheduler(config).alphas_cumprod)
        network.prior.fit(example_poses)
        if pretrained_encoder:
            network.encoder.load_pretrained()
        return network

    def freeze_pretrained_filters(self) -> None:
        if isinstance(self.encoder, MobileNetEncoder):
            self.encoder.freeze_pretrained_filters()

    def with_half_precision(self) -> "GraspNetwork":
        """Halve the layers in place. The schedule, the prior and the samples stay in float32."""
        for part in (self.encoder, self.decoder, self.critic):
            if part is not None:
                part.half()
        return self

    def encode(self, pixels: Tensor) -> Encoding:
        """Encode (B, S, S, channels) uint8 views, or the float latents that were cached for them."""
        # The cast comes first, because TensorRT allows nothing else on uint8.
        inputs = pixels.to(self.decoder.out.weight.dtype).permute(0, 3, 1, 2)
        coarse, fine = self.encoder(inputs if pixels.is_floating_point() else inputs / 255)
        return Encoding(coarse, fine, self.decoder.prepare(coarse))

    def mixing_weights(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The (..., 1) weights of the clean sample and of the noise in a noisy sample."""
        alphas_cumprod = self.alphas_cumprod[timesteps][..., None]
        return alphas_cumprod.sqrt(), (1 - alphas_cumprod).sqrt()

    def denoise(self, noisy: Tensor, timesteps: Tensor, encoding: Encoding, few_step_pass: int | None = None) -> Tensor:
        """Predict v or the noise, as configured, at (B, N) or (1, 1) timesteps."""
        times = self.decoder.time(timesteps)
        if few_step_pass is not None and self.few_step_codes is not None:
            times = times + self.few_step_codes[few_step_pass].to(times.dtype)
        signal, noise = self.mixing_weights(timesteps)
        estimate = self.prior.linear_estimate(noisy, signal, noise) if self.config.gaussian_prior else noisy
        positions = self.view_positions(self.prior.to_poses(estimate))
        features = [read_at(encoding.fine, positions)] if self.config.local_width else []
        joint_inputs = torch.cat([part.to(encoding.fine.dtype) for part in (noisy, estimate, *features)], -1)
        output = self.decoder(joint_inputs, positions, times, encoding.prepared).float()
        if self.config.prediction_type == "epsilon":
            # At first the sample is nearly all noise. Without this skip, sampling magnifies the decoder's error in
            # copying it 150 times, and single joints fly off the image.
            return noise[..., None] * noisy + signal[..., None] * output
        return self.prior.velocity(noisy, output, signal, noise) if self.config.gaussian_prior else output

    def clean_and_noise(self, noisy: Tensor, prediction: Tensor, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The clean sample and the noise that a prediction implies."""
        signal, noise = (weight[..., None] for weight in self.mixing_weights(timesteps))
        if self.config.prediction_type == "epsilon":
            return (noisy - noise * prediction) / signal, prediction
        return signal * noisy - noise * prediction, noise * noisy + signal * prediction

    def finish(self, samples: Tensor) -> Tensor:
        """Clean samples to poses whose wrist has a relative depth of exactly 0."""
        poses = self.prior.to_poses(samples)
        return torch.cat([poses[..., :2], poses[..., 2:] - poses[..., WRIST : WRIST + 1, 2:]], -1)

    def critic_logits(self, poses: Tensor, encoding: Encoding) -> Tensor:
        assert self.critic is not None
        positions = self.view_positions(poses)
        features = read_at(encoding.fine, positions)
        return self.critic(positions.to(features.dtype), features, encoding.coarse.mean((2, 3))).float()

    def score(self, poses: Tensor, encoding: Encoding) -> Tensor:
        """(B, N) scores in 0..1; all 1 without a critic."""
        if self.critic is None:
            return torch.ones_like(poses[..., 0, 0])
        return self.critic_logits(poses, encoding).sigmoid().prod(-1)

    def view_positions(self, poses: Tensor) -> Tensor:
        """Where joints lie on the view, from -1 to 1."""
        return (poses[..., :2] + self.view_offset) * (2 / self.config.span_radii)
