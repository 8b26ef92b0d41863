"""The paper's pixel-space encoder: the contracting half of a U-Net, made of diffusers' blocks."""

from torch import Tensor, nn

from hand_grasp_gen.models.config import ModelConfig

_CHANNEL_SHARES = (1, 2, 4)
_NORM_GROUPS = 4


class UNetEncoder(nn.Module):
    """(B, 4, S, S) image and lollipop mask to a map of stride 8. It is trained from scratch."""

    stride = 8

    def __init__(self, config: ModelConfig) -> None:
        from diffusers.models.unets.unet_2d_blocks import DownEncoderBlock2D

        super().__init__()
        channels = [config.unet_width * share for share in _CHANNEL_SHARES]
        blocks = (
            DownEncoderBlock2D(inputs, outputs, resnet_groups=_NORM_GROUPS, add_downsample=outputs != channels[-1])
            for inputs, outputs in zip([channels[0], *channels], channels, strict=False)
        )
        stem = nn.Conv2d(config.input_channels, channels[0], 3, stride=2, padding=1)
        self.layers = nn.Sequential(stem, *blocks, nn.Conv2d(channels[-1], config.width, 1))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.layers(2 * pixels - 1)
        return features, features

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return []

    def load_pretrained(self) -> None:
        """The paper's U-Net has no published weights."""
