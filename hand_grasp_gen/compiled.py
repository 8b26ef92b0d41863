"""The one way in which this package compiles a function with Numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`@kernel`, or `@kernel(inline="always")` with any option of `njit`.

    Fast maths assumes that no number is NaN or infinite. Numba renews a cached kernel only when its own file changes,
    not when a kernel that it calls in another file does.
    """
    if function is None:
        return partial(kernel, **options)
    options = {"cache": True, "fastmath": True, "nogil": True, "error_model": "numpy"} | options
    try:
        return njit(function, **options)
    except RuntimeError:
        # Neither the install nor a home can be written. A shared temporary folder would not do: the cache is code.
        return njit(function, **options | {"cache": False})
