"""The same sampler in fewer kernels: what does not depend on its inputs is worked out once."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval
from torch.overrides import TorchFunctionMode

from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.network import GraspNetwork


class _PointwiseConvolution(nn.Module):
    """A 1 x 1 convolution as a matrix product, whose kernel also adds the bias and applies the ReLU."""

    def __init__(self, convolution: nn.Conv2d, relu: bool) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(convolution.weight.detach().flatten(1)), convolution.bias
        self._product: Callable[..., Tensor] = torch._addmm_activation if relu else torch.addmm

    def forward(self, features: Tensor) -> Tensor:
        cells = features.permute(0, 2, 3, 1)
        outputs = self._product(self.bias, cells.flatten(0, 2), self.weight.T)
        return outputs.unflatten(0, cells.shape[:3]).permute(0, 3, 1, 2)


def _fold_batch_norms(network: GraspNetwork) -> list[Any]:
    """Returns the blocks, each of which is then a `conv` and an `activation`."""
    blocks: list[Any] = [block for block in network.encoder.modules() if hasattr(block, "bn")]
    for block in blocks:
        block.conv, block.bn = fuse_conv_bn_eval(block.conv, block.bn), nn.Identity()
    return blocks


def _replace_convolution(block: Any, kind: Callable[[nn.Conv2d, bool], nn.Module]) -> None:
    block.conv, block.activation = kind(block.conv, isinstance(block.activation, nn.ReLU)), nn.Identity()


def with_fewer_kernels(network: GraspNetwork) -> GraspNetwork:
    """Changes the network in place, so that it can only sample."""
    for block in _fold_batch_norms(network):
        if block.conv.kernel_size == (1, 1):
            _replace_convolution(block, _PointwiseConvolution)
    return network


def suits_triton(config: ModelConfig) -> bool:
    """Our kernels are for the default design, whose hands fit in a GPU's registers."""
    sizes = ("encoder", "decoder", "image_size_px", "width", "heads")
    return all(getattr(config, name) == ModelConfig.model_fields[name].default for name in sizes)


def with_triton_kernels(network: GraspNetwork) -> GraspNetwork:
    """As `with_fewer_kernels`, and with fewer still."""
    from hand_grasp_gen.models.triton_layers import Convolution, DecoderLayer

    for block in _fold_batch_norms(network):
        _replace_convolution(block, Convolution)
    network.decoder.layers = nn.ModuleList(map(DecoderLayer, network.decoder.layers))  # type: ignore[arg-type]
    return network


def _tensors_in(value: object) -> list[Tensor]:
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in _tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


class FoldedConstants(TorchFunctionMode):
    """Runs one function on inputs of one shape, and remembers each result that the inputs' values do not reach.

    The function must make the same calls each time, and change no such result in place.
    """

    def __init__(self) -> None:
        super().__init__()
        self._results: dict[int, Any] = {}
        self._varying: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        self._position = 0

    def run(self, function: Callable[..., Any], *inputs: Tensor) -> Any:
        self._varying.update({id(tensor): tensor for tensor in inputs})
        self._position = 0
        with self:
            return function(*inputs)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self._position += 1
        if self._position in self._results:
            return self._results[self._position]
        result = function(*args, **kwargs)
        operands = [] if function is torch.zeros_like else _tensors_in([args, *kwargs.values()])
        if any(id(tensor) in self._varying for tensor in operands):
            self._varying.update({id(tensor): tensor for tensor in _tensors_in(result)})
        else:
            self._results[self._position] = result
        return result
