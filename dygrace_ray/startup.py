"""Shortening the start of this product's own processes."""

import gc


def calm_collector() -> None:
    """Loading torch or SciPy makes so many objects that, at Python's default, collecting takes a third of the time."""
    gc.set_threshold(200_000)
