"""The paper's latent-space encoder: Stable Diffusion's frozen VAE, and a small trained network on its latents."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from hand_grasp_gen.errors import ModelError
from hand_grasp_gen.models.config import ModelConfig

if TYPE_CHECKING:
    from diffusers import AutoencoderKL

LATENT_CHANNELS = 4
VAE_STRIDE = 8


@cache
def _frozen_vae(source: str, device: torch.device) -> "AutoencoderKL":
    """The VAE is shared and is no part of a model's file: it is 30 times the size of the rest."""
    from diffusers import AutoencoderKL

    try:
        vae = AutoencoderKL.from_pretrained(source, use_safetensors=True)
    except (OSError, ValueError) as cause:
        raise ModelError(f"cannot load the VAE {source}: it must be a folder, or on the Hugging Face Hub") from cause
    return vae.requires_grad_(False).eval().to(device)


@torch.no_grad()
def latents_of(images: Tensor, vae_source: str) -> Tensor:
    """(B, 3, S, S) images in 0..1 to (B, 4, S / 8, S / 8)."""
    vae = _frozen_vae(vae_source, images.device)
    return vae.encode(2 * images.float() - 1).latent_dist.mode() * vae.config.scaling_factor


@lru_cache(maxsize=512)
def _remembered_latents(image_bytes: bytes, vae_source: str, size_px: int, device: torch.device) -> Tensor:
    """The VAE sees no region, so all directions and regions on one image share its work."""
    image = torch.frombuffer(bytearray(image_bytes), dtype=torch.uint8).view(1, 3, size_px, size_px)
    return latents_of(image.to(device) / 255, vae_source)


def with_mask(latents: Tensor, mask: Tensor) -> Tensor:
    """The (B, 1, S, S) mask is folded into channels, so that none of its detail is lost."""
    return torch.cat([latents.to(mask.dtype), functional.pixel_unshuffle(mask, VAE_STRIDE)], dim=1)


class VaeEncoder(nn.Module):
    """Takes pixels, or cached latents `with_mask`."""

    stride = VAE_STRIDE

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self._config, hidden = config, 4 * config.unet_width
        self.adapter = nn.Sequential(
            nn.Conv2d(LATENT_CHANNELS + VAE_STRIDE**2, hidden, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(hidden, hidden, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(hidden, config.width, 1),
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        size_px, source = self._config.image_size_px, self._config.vae
        if pixels.shape[-1] == size_px and self.training:
            pixels = with_mask(latents_of(pixels[:, :3], source), pixels[:, 3:])
        elif pixels.shape[-1] == size_px:
            images = (pixels[:, :3] * 255).round().byte().cpu().numpy()
            latents = [_remembered_latents(image.tobytes(), source, size_px, pixels.device) for image in images]
            pixels = with_mask(torch.cat(latents), pixels[:, 3:])
        features = self.adapter(pixels)
        return features, features

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return []

    def load_pretrained(self) -> None:
        """The VAE is loaded when it is first used."""
