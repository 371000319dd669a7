"""Keeping Python's garbage collector from searching objects that are all still in use."""

import contextlib
import gc
import sys
from collections.abc import Iterator


def calm_collector() -> None:
    """For this product's own processes. At Python's default, collecting takes a third of loading torch or SciPy."""
    gc.set_threshold(200_000)


def skip_last_collection() -> None:
    """Call at exit. Walking over every object once more would take a second after a run."""
    if "triton" not in sys.modules:  # PyG loads it, and it prints a list of leaks unless it is collected.
        gc.freeze()


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For making many objects in what may be the user's process, whose settings must stay as they are."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
