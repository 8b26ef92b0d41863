"""The paper's baseline decoder: an MLP on the whole hand and the flattened image features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hand_grasp_gen.geometry.skeleton import JOINT_COUNT
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.decoder import TimeEmbedding

_CELL_WIDTH = 16


class MlpDecoder(nn.Module):
    """Called as `CrossAttentionDecoder` is. `layers` counts its linear layers."""

    def __init__(self, config: ModelConfig, grid_size: int) -> None:
        super().__init__()
        hidden = 4 * config.width
        self.image_in = nn.Sequential(
            nn.Conv2d(config.width, _CELL_WIDTH, 1), nn.Flatten(), nn.Linear(_CELL_WIDTH * grid_size**2, hidden)
        )
        self.hand_in = nn.Linear(JOINT_COUNT * (2 * 3 + config.local_width), hidden)
        self.time = TimeEmbedding(config.width, hidden)
        self.middle = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(config.layers - 2))
        self.out = nn.Linear(hidden, JOINT_COUNT * 3)

    def prepare(self, coarse_map: Tensor) -> list[Tensor]:
        return [self.image_in(coarse_map)[:, None]]

    def forward(self, joint_inputs: Tensor, positions: Tensor, times: Tensor, prepared: list[Tensor]) -> Tensor:
        hidden = self.hand_in(joint_inputs.flatten(2)) + times + prepared[0]
        for layer in self.middle:
            hidden = layer(functional.gelu(hidden))
        return torch.unflatten(self.out(functional.gelu(hidden)), -1, (JOINT_COUNT, 3))
