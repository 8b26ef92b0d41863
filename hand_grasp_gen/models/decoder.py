"""The denoiser: one token for each joint, with self-attention over the hand and cross-attention to the image."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hand_grasp_gen.geometry.skeleton import JOINT_COUNT
from hand_grasp_gen.models.config import TRAIN_TIMESTEPS, ModelConfig

_OCTAVES, _TIME_OCTAVES = 4, 6


def fourier_features(values: Tensor, octaves: int = _OCTAVES) -> Tensor:
    """(..., D) values of about unit size to (..., 2 * octaves * D) sines and cosines."""
    frequencies = math.pi / 2 * 2 ** torch.arange(octaves, device=values.device, dtype=values.dtype)
    phases = (values[..., None] * frequencies).flatten(-2)
    return torch.cat([phases.sin(), phases.cos()], dim=-1)


def read_at(feature_map: Tensor, positions: Tensor) -> Tensor:
    """A (B, C, H, W) map at (B, N, joints, 2) positions in -1..1, as (B, N, joints, C)."""
    values = functional.grid_sample(feature_map.float(), positions.float(), align_corners=False)
    return values.permute(0, 2, 3, 1).to(feature_map.dtype)


class TimeEmbedding(nn.Sequential):
    """(...) timesteps to (..., outputs)."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__(nn.Linear(2 * _TIME_OCTAVES, width), nn.SiLU(), nn.Linear(width, outputs))

    def forward(self, timesteps: Tensor) -> Tensor:
        features = fourier_features(timesteps[..., None] / TRAIN_TIMESTEPS, _TIME_OCTAVES)
        return super().forward(features.to(next(self.parameters()).dtype))


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self._scale = heads, (width // heads) ** -0.5
        self.self_norm, self.cross_norm, self.mlp_norm = (nn.LayerNorm(width) for _ in range(3))
        self.self_in, self.self_out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.cross_query, self.cross_out = nn.Linear(width, width), nn.Linear(width, width)
        self.cross_key_value = nn.Linear(width, 2 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def _split(self, tokens: Tensor, parts: int) -> tuple[Tensor, ...]:
        return tokens.unflatten(-1, (parts, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """(B, heads, tokens, D) inputs to (B, tokens, heads * D). A given scale keeps shape arithmetic out of ONNX."""
        return (
            functional.scaled_dot_product_attention(queries, keys, values, scale=self._scale).transpose(1, 2).flatten(2)
        )

    def keys_and_values(self, image_tokens: Tensor) -> tuple[Tensor, ...]:
        return self._split(self.cross_key_value(image_tokens), 2)

    def forward(self, joints: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        among_joints = self._attend(*self._split(self.self_in(self.self_norm(joints)).flatten(0, 1), 3))
        joints = joints + self.self_out(among_joints).view_as(joints)
        # All hands of an image form one long query, so its keys and values are never copied.
        (queries,) = self._split(self.cross_query(self.cross_norm(joints)).flatten(1, 2), 1)
        joints = joints + self.cross_out(self._attend(queries, keys, values)).view_as(joints)
        return joints + self.mlp(self.mlp_norm(joints))


class CrossAttentionDecoder(nn.Module):
    """Denoises N hands for each of B images."""

    def __init__(self, config: ModelConfig, grid_size: int) -> None:
        super().__init__()
        width = config.width
        self.joint_encodings = nn.Parameter(0.3 * torch.randn(JOINT_COUNT, width))
        # Joints and image cells share one encoding of position, which lets a joint find the cells under it.
        self.position = nn.Linear(2 * _OCTAVES * 2, width)
        self.image_norm = nn.LayerNorm(width)
        self.joint_in = nn.Linear(2 * 3 + config.local_width, width)
        self.time = TimeEmbedding(width, config.layers * width)
        self.layers = nn.ModuleList(_Layer(width, config.heads) for _ in range(config.layers))
        self.out_norm, self.out = nn.LayerNorm(width), nn.Linear(width, 3)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)
        cells = (2 * torch.arange(grid_size) + 1) / grid_size - 1
        self.cell_positions: Tensor
        self.register_buffer("cell_positions", torch.cartesian_prod(cells, cells).flip(-1), persistent=False)

    def prepare(self, coarse_map: Tensor) -> list[Tensor]:
        """Every layer's keys and values: the part of the work that all steps and hands share."""
        tokens = self.image_norm(coarse_map.flatten(2).transpose(1, 2))
        tokens = tokens + self.position(fourier_features(self.cell_positions))
        return [part for layer in self.layers for part in layer.keys_and_values(tokens)]  # type: ignore[operator]

    def forward(self, joint_inputs: Tensor, positions: Tensor, times: Tensor, prepared: list[Tensor]) -> Tensor:
        """(B, N, 21, C) inputs at (B, N, 21, 2) positions in -1..1. `times` is what `time` makes of the timesteps."""
        places = self.position(fourier_features(positions).to(joint_inputs.dtype))
        joints = self.joint_in(joint_inputs) + places + self.joint_encodings
        layer_times = times[:, :, None].chunk(len(self.layers), dim=-1)
        for index, layer in enumerate(self.layers):
            joints = layer(joints + layer_times[index], *prepared[2 * index : 2 * index + 2])
        return self.out(self.out_norm(joints))
