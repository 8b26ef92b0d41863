"""Mixed precision on a CPU: two operations stay in float32, because their bfloat16 gradients are far slower."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def _is_slow_in_bfloat16(function: Callable[..., Any], args: tuple[Any, ...]) -> bool:
    match args:
        case (_, _, _, tuple(stride), _, _, int(groups)) if function is functional.conv2d:  # As `nn.Conv2d` calls it.
            return bool(groups > 1 and max(stride) > 1)
    return function is functional.scaled_dot_product_attention


class SlowOperationsInFloat32(TorchFunctionMode):
    """Within it, a CPU's autocast leaves attention and strided depthwise convolutions alone."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if not (torch.is_autocast_enabled("cpu") and _is_slow_in_bfloat16(function, args)):
            return function(*args, **kwargs or {})
        with torch.autocast("cpu", enabled=False):
            return function(*(arg.float() if isinstance(arg, Tensor) else arg for arg in args), **kwargs or {})
