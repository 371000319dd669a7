"""The one way that kernels are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit`, cached on disk where possible. Use as `@kernel` or `@kernel(inline="always")`.

    Give no signature: arrays arrive from Ray read-only, which a signature would reject.
    """
    if function is None:
        return partial(kernel, **options)
    try:
        return numba.njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # Numba raises when it has nowhere to cache, as in a read-only container.
        return numba.njit(function, nogil=True, **options)
