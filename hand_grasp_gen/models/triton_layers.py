"""The default design's convolutions and decoder layers as one Triton kernel each, for sampling in half precision.

A few hands are far too little work for a GPU, so their time is the number of kernels. Each class here computes what
the module that it replaces does, which is checked at load.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor, nn
from torch.overrides import wrap_torch_function
from triton.language import constexpr, tensor

from hand_grasp_gen.geometry.skeleton import JOINT_COUNT

_TILE = 32
_WARPS = 8  # With 4, a hand no longer fits in the registers.


@triton.jit(do_not_specialize=["cell_count", "side", "stride", "floor"])
def _convolve(
    source: tensor,
    weights: tensor,
    biases: tensor,
    target: tensor,
    cell_count: tensor,
    side: tensor,
    stride: tensor,
    floor: tensor,
    inputs: tensor,
    outputs: tensor,
    KERNEL: constexpr,
    DEPTHWISE: constexpr,
    ROWS: constexpr,
    TILE: constexpr,
) -> None:
    """One tile of cells and channels. Maps are square, with channels last; weights are (y, x, inputs, outputs)."""
    cells = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    channels = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    is_cell, is_channel, new_side = cells < cell_count, channels < outputs, side // stride
    image_top = cells // (new_side * new_side) * side
    top, left = cells // new_side % new_side * stride - KERNEL // 2, cells % new_side * stride - KERNEL // 2
    sums = tl.zeros((ROWS, TILE), tl.float32) + tl.load(biases + channels, is_channel, 0)
    if DEPTHWISE:
        for tap in tl.static_range(KERNEL * KERNEL):
            y, x = top + tap // KERNEL, left + tap % KERNEL
            inside = is_cell & (y >= 0) & (y < side) & (x >= 0) & (x < side) & is_channel
            values = tl.load(source + ((image_top + y) * side + x) * inputs + channels, inside, 0)
            sums += values.to(tl.float32) * tl.load(weights + tap * outputs + channels, is_channel, 0)
    else:
        term_count = KERNEL * KERNEL * inputs
        for first in range(0, term_count, 128):
            terms = first + tl.arange(0, 128)
            taps = terms[None, :] // inputs
            y, x = top + taps // KERNEL, left + taps % KERNEL
            inside = is_cell & (y >= 0) & (y < side) & (x >= 0) & (x < side) & (terms[None, :] < term_count)
            values = tl.load(source + ((image_top + y) * side + x) * inputs + terms[None, :] % inputs, inside, 0)
            is_weight = (terms[:, None] < term_count) & is_channel
            sums = tl.dot(values, tl.load(weights + terms[:, None] * outputs + channels, is_weight, 0), sums)
    tl.store(target + cells * outputs + channels, tl.maximum(sums, floor), is_cell & is_channel)


class Convolution(nn.Module):
    """A padded, dense or depthwise convolution with its bias and ReLU."""

    def __init__(self, convolution: nn.Conv2d, relu: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(convolution.weight.detach().permute(2, 3, 1, 0).contiguous())
        self.bias, self._floor = convolution.bias, 0.0 if relu else -torch.inf
        self._stride, self._is_depthwise = convolution.stride[0], convolution.groups > 1

    @wrap_torch_function(lambda self, features: (features,))  # So that `FoldedConstants` sees one operation.
    def forward(self, features: Tensor) -> Tensor:
        source = features.permute(0, 2, 3, 1).contiguous()
        (count, side, _, inputs), (kernel, _, _, outputs) = source.shape, self.weight.shape
        target = source.new_empty(count, side // self._stride, side // self._stride, outputs)
        cell_count, rows = target.numel() // outputs, _TILE // 2
        sizes = (cell_count, side, self._stride, self._floor, inputs, outputs, kernel, self._is_depthwise, rows, _TILE)
        grid = (triton.cdiv(cell_count, rows), triton.cdiv(outputs, _TILE))
        _convolve[grid](source, self.weight, self.bias, target, *sizes)
        return target.permute(0, 3, 1, 2)


@triton.jit
def _normalised(tokens: tensor, norm: tensor, WIDTH: constexpr) -> tensor:
    channels = tl.arange(0, WIDTH)[None, :]
    centred = tokens - tl.sum(tokens, 1)[:, None] / WIDTH
    scaled = centred * tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / WIDTH + 1e-5)
    return (scaled * tl.load(norm + channels) + tl.load(norm + WIDTH + channels)).to(tl.float16)


@triton.jit
def _linear(tokens: tensor, blocks: tensor, index: constexpr, WIDTH: constexpr) -> tensor:
    """By one of the square blocks, each of which has its bias as a last row."""
    channels, block = tl.arange(0, WIDTH), blocks + index * (WIDTH + 1) * WIDTH
    weights = tl.load(block + channels[:, None] * WIDTH + channels[None, :])
    return tl.dot(tokens.to(tl.float16), weights) + tl.load(block + WIDTH * WIDTH + channels[None, :])


@triton.jit
def _by_head(tokens: tensor, HEADS: constexpr) -> tensor:
    return tl.permute(tl.reshape(tokens.to(tl.float16), tokens.shape[0], HEADS, tokens.shape[1] // HEADS), 1, 0, 2)


@triton.jit
def _attend(queries: tensor, keys: tensor, values: tensor, KEYS: constexpr, HEADS: constexpr) -> tensor:
    """Only the first `KEYS` keys count."""
    logits = tl.dot(_by_head(queries, HEADS), tl.permute(_by_head(keys, HEADS), 0, 2, 1))
    logits *= (queries.shape[1] // HEADS) ** -0.5
    logits = tl.where(tl.arange(0, keys.shape[0])[None, None, :] < KEYS, logits, -1e30)
    shares = tl.exp(logits - tl.max(logits, 2)[:, :, None])
    mixed = tl.dot(shares.to(tl.float16), _by_head(values, HEADS)) / tl.sum(shares, 2)[:, :, None]
    return tl.reshape(tl.permute(mixed.to(tl.float16), 1, 0, 2), queries.shape[0], queries.shape[1])


@triton.jit(do_not_specialize=["hands_per_view"])
def _decoder_layer(
    source: tensor,
    keys: tensor,
    values: tensor,
    norms: tensor,
    blocks: tensor,
    target: tensor,
    hands_per_view: tensor,
    JOINTS: constexpr,
    CELLS: constexpr,
    WIDTH: constexpr,
    HEADS: constexpr,
) -> None:
    """One hand. Keys and values are the two halves of one (views, cells, 2 * width) tensor."""
    hand, rows, channels = tl.program_id(0), tl.arange(0, 32)[:, None], tl.arange(0, WIDTH)[None, :]
    own = (hand * JOINTS + rows) * WIDTH + channels
    cells = (hand // hands_per_view * CELLS + tl.arange(0, CELLS)[:, None]) * 2 * WIDTH + channels
    joints = tl.load(source + own, rows < JOINTS, 0).to(tl.float32)

    tokens = _normalised(joints, norms, WIDTH)
    queries, own_keys = _linear(tokens, blocks, 0, WIDTH), _linear(tokens, blocks, 1, WIDTH)
    joints += _linear(_attend(queries, own_keys, _linear(tokens, blocks, 2, WIDTH), JOINTS, HEADS), blocks, 3, WIDTH)

    queries = _linear(_normalised(joints, norms + 2 * WIDTH, WIDTH), blocks, 4, WIDTH)
    joints += _linear(_attend(queries, tl.load(keys + cells), tl.load(values + cells), CELLS, HEADS), blocks, 5, WIDTH)

    tokens = _normalised(joints, norms + 4 * WIDTH, WIDTH)
    for half in tl.static_range(2):
        hidden = _linear(tokens, blocks, 6 + half, WIDTH)
        joints += _linear(0.5 * hidden * (1 + tl.erf(hidden * 0.5**0.5)), blocks, 8 + half, WIDTH)
    tl.store(target + own, joints, rows < JOINTS)


def _square_blocks(linear: nn.Linear, width: int) -> list[Tensor]:
    """A wider layer is split. Blocks whose results are added up share the bias."""
    parts = linear.weight.T.split(width)
    return [block for part in parts for block in torch.cat([part, linear.bias[None] / len(parts)]).split(width, 1)]


class DecoderLayer(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self._layer, self._heads = layer, layer.heads
        self.keys_and_values = layer.keys_and_values
        norms = map(layer.get_submodule, ("self_norm", "cross_norm", "mlp_norm"))
        self.norms = nn.Parameter(torch.stack([part for norm in norms for part in norm.parameters()]))
        linears = map(layer.get_submodule, ("self_in", "self_out", "cross_query", "cross_out", "mlp.0", "mlp.2"))
        width = self.norms.shape[1]
        self.blocks = nn.Parameter(torch.stack([b for each in linears for b in _square_blocks(each, width)]))  # type: ignore[arg-type]

    @wrap_torch_function(lambda self, *tensors: tensors)
    def forward(self, joints: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        source = joints.contiguous()
        (views, hands, _, width), target = source.shape, torch.empty_like(source)
        sizes = (hands, JOINT_COUNT, keys.shape[2], width, self._heads)
        _decoder_layer[(views * hands,)](
            source, keys, values, self.norms, self.blocks, target, *sizes, num_warps=_WARPS
        )
        return target
