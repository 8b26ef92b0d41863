"""The learned score: is this a real grasp of what the image shows, and do its fingertips touch the object?"""

import torch
from torch import Tensor, nn

from hand_grasp_gen.geometry.skeleton import GRIP_TIPS, JOINT_COUNT
from hand_grasp_gen.models.config import ModelConfig

_JOINT_WIDTH = 12


class Critic(nn.Module):
    """(B, N, 21, 2) positions and the (B, N, 21, C) features under them to (B, N, 2) logits: real, and touching."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.width
        self.joint = nn.Sequential(nn.Linear(config.local_width, _JOINT_WIDTH), nn.GELU())
        inputs = JOINT_COUNT * (_JOINT_WIDTH + 2) + len(GRIP_TIPS) * config.local_width + width
        self.hidden = nn.Sequential(nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, width), nn.GELU())
        self.out = nn.Linear(width, 2)

    def forward(self, positions: Tensor, features: Tensor, image_summary: Tensor) -> Tensor:
        summary = image_summary[:, None].expand(-1, positions.shape[1], -1)
        tips = torch.cat([features[:, :, tip] for tip in GRIP_TIPS], dim=-1)
        return self.out(
            self.hidden(torch.cat([self.joint(features).flatten(2), positions.flatten(2), tips, summary], -1))
        )
