"""The one way that kernels are compiled."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit`, cached on disk where possible. Use as `@kernel` or `@kernel(inline="always")`.

    Give no signature: arrays arrive from Ray read-only, which a signature would reject.
    """
    if function is None:
        return partial(kernel, **options)
    # A compiled kernel holds its callees and constants, yet Numba watches only the kernel's own file. It names
    # cache files after the function, so under this name another version's are never even opened.
    function.__qualname__ += f"_{_package_digest()}"
    try:
        compiled = numba.njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # Numba raises when it has nowhere to cache, as in a read-only container.
        return numba.njit(function, nogil=True, **options)
    if not numba.config.DISABLE_JIT:
        _drop_other_versions(compiled.stats.cache_path)
    return compiled


@cache
def _package_digest() -> str:
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _drop_other_versions(folder: str) -> None:
    """Numba has a folder for each folder of source, so no other installation or package uses these files."""
    for file in Path(folder).glob("*.nb[ic]"):
        if _package_digest() not in file.name:
            with contextlib.suppress(OSError):  # Another process was first, or the file is another user's.
                file.unlink()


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
