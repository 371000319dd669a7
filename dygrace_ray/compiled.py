"""The one way that kernels are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np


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


# Kernels that allocate nothing can skip Numba's reference counts, which makes passing arrays between them free.
# A step is called only by other kernels, and compiles sooner without an entry from Python.
_BARE: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
loop = kernel(**_BARE)
step = kernel(**_BARE, no_cpython_wrapper=True)
inlined = kernel(**_BARE, no_cpython_wrapper=True, forceinline=True)


def read_only[Arrays: tuple](fields: Arrays) -> Arrays:
    """A named tuple with read-only views of its arrays, so that kernels compile for one flavour."""

    def view(field: Any) -> Any:
        if isinstance(field, np.ndarray):
            field = np.ascontiguousarray(field).view()
            field.flags.writeable = False
        return field

    return type(fields)(*map(view, fields))
