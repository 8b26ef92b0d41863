"""MobileNetV4-Conv-Small (Qin et al., 2024) with a feature pyramid, as the image encoder.

It is defined here because timm needs torchvision. The names match timm's, so its ImageNet weights load.
"""

from collections import OrderedDict

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from hand_grasp_gen.errors import ModelError
from hand_grasp_gen.models.config import ModelConfig

PRETRAINED_REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# Each block's first depthwise kernel, second depthwise kernel (0 = none) and expansion.
_STRIDE_16_BLOCKS = ((5, 5, 3), (0, 3, 2), (0, 3, 2), (0, 3, 2), (0, 3, 2), (3, 0, 4))
_STRIDE_32_BLOCKS = ((3, 3, 6), (5, 5, 4), (0, 5, 4), (0, 5, 3), (0, 3, 4), (0, 3, 4))
_STAGE_WIDTHS = [64, 96, 128]


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1, relu: bool = True) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    activation = nn.ReLU(inplace=True) if relu else nn.Identity()
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs), activation=activation))


class _InvertedBottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int, start_kernel: int, mid_kernel: int, expansion: int) -> None:
        super().__init__()
        self.is_residual, mid = inputs == outputs, inputs * expansion
        stride = 1 if self.is_residual else 2
        self.dw_start = _conv(inputs, inputs, start_kernel, 1, inputs, relu=False) if start_kernel else nn.Identity()
        self.pw_exp = _conv(inputs, mid, 1)
        self.dw_mid = _conv(mid, mid, mid_kernel, stride, mid) if mid_kernel else nn.Identity()
        self.pw_proj = _conv(mid, outputs, 1, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        change = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(features))))
        return features + change if self.is_residual else change


def _stage(inputs: int, outputs: int, blocks: tuple[tuple[int, int, int], ...]) -> nn.Module:
    return nn.Sequential(*(_InvertedBottleneck(outputs if i else inputs, outputs, *b) for i, b in enumerate(blocks)))


class _UprightBiases(nn.Module):
    """The (B, 1, S, S) upright ramp to a bias for each stage's output. They start at 0."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.out = nn.Conv2d(1, 48, 2), nn.Conv2d(48, sum(_STAGE_WIDTHS), 1, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, ramp: Tensor) -> tuple[Tensor, ...]:
        last = ramp.shape[-1] - 1
        corners = (ramp[:, :, ::last, ::last] - 0.5) * 8
        return self.out(functional.silu(self.hidden(corners))).split(_STAGE_WIDTHS, dim=1)


class MobileNetEncoder(nn.Module):
    """(B, channels, S, S) pixels in 0..1 to a coarse map for attention (stride 16) and a fine one (stride 8)."""

    stride = 16
    mean: Tensor
    std: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN)[:, None, None], persistent=False)
        self.register_buffer("std", torch.tensor(_IMAGENET_STD)[:, None, None], persistent=False)
        self.stem = _conv(3, 32, 3, 2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(_conv(32, 32, 3, 2), _conv(32, 32, 1)),
                nn.Sequential(_conv(32, 96, 3, 2), _conv(96, 64, 1)),
                _stage(64, 96, _STRIDE_16_BLOCKS),
                _stage(96, 128, _STRIDE_32_BLOCKS),
            ]
        )
        width, fine_width = config.width, max(config.local_width, 1)
        self.from_stride_32 = _conv(128, width, 1, relu=False)
        self.from_stride_16 = _conv(96, width, 1, relu=False)
        self.coarse = nn.Sequential(nn.ReLU(), _conv(width, width, 3, groups=width), _conv(width, width, 1, relu=False))
        self.from_coarse = _conv(width, fine_width, 1, relu=False)
        self.from_stride_8 = _conv(64, fine_width, 1, relu=False)
        self.fine = nn.Sequential(nn.ReLU(), _conv(fine_width, fine_width, 3))
        self.upright = _UprightBiases() if config.sees_upright else None
        self._frozen: list[nn.Module] = []

    def freeze_pretrained_filters(self) -> None:
        # Edge and colour filters from real photos are better than rendered pictures teach, and dear to train.
        self._frozen = [self.stem, self.blocks[0]]
        for part in self._frozen:
            part.requires_grad_(False)
        # On a CPU, the gradients of the few 5 x 5 kernels would cost a tenth of a training step.
        for module in self.blocks.modules():
            if isinstance(module, nn.Conv2d) and module.kernel_size == (5, 5):
                module.requires_grad_(False)

    def train(self, mode: bool = True) -> "MobileNetEncoder":
        super().train(mode)
        for part in self._frozen:
            part.eval()
        return self

    def backbone(self, pixels: Tensor) -> list[Tensor]:
        """The maps at strides 8, 16 and 32."""
        features, maps = self.blocks[0](self.stem((pixels[:, :3] - self.mean) / self.std)), []
        biases = (0, 0, 0) if self.upright is None else self.upright(pixels[:, 3:])
        for stage, bias in zip(self.blocks[1:], biases, strict=True):
            maps.append(features := stage(features) + bias)
        return maps

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        stride_8, stride_16, stride_32 = self.backbone(pixels)
        coarse = self.coarse(self.from_stride_16(stride_16) + _doubled(self.from_stride_32(stride_32)))
        return coarse, self.fine(self.from_stride_8(stride_8) + _doubled(self.from_coarse(coarse)))

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return list(self.blocks.parameters())

    def load_pretrained(self) -> None:
        """Fill the backbone with ImageNet weights from the Hugging Face Hub, or from its local cache."""
        from huggingface_hub import hf_hub_download

        try:
            weights = load_file(hf_hub_download(PRETRAINED_REPOSITORY, "model.safetensors"))
        except OSError as cause:
            raise ModelError(f"cannot download {PRETRAINED_REPOSITORY}; go online, or use --no-pretrained") from cause
        weights = {name.replace("bn1.", "bn."): tensor for name, tensor in weights.items()}
        stem = {"conv.weight": weights["conv_stem.weight"], **{n: t for n, t in weights.items() if n.startswith("bn.")}}
        self.stem.load_state_dict(stem)
        self.blocks.load_state_dict({name: weights[f"blocks.{name}"] for name in self.blocks.state_dict()})


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")
