"""Loading libraries and kernels ahead of need.

Left to the stages, each process would load them in turn while the other cores wait. At a first run, loading
a kernel means compiling it.
"""

import importlib

import numpy as np

from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.model.state import Architecture
from dygrace_ray.pipeline.engine import Engine
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.matching import matched_distances
from dygrace_ray.search.scan import build_index, nearest
from dygrace_ray.settings import Align, Settings


def warm_workers(engine: Engine, settings: Settings) -> None:
    """Call just before the first training, which leaves the workers idle."""
    torch = not Architecture.of(settings).is_default
    calls = [(torch, settings.align is Align.MATCH and number % 2 == 1) for number in range(engine.workers)]
    engine.start(load_worker, calls)


def load_worker(torch: bool, matching: bool) -> None:
    """Neighbouring workers begin with different kernels, and each then finds the other's in Numba's cache."""
    if torch:
        importlib.import_module("dygrace_ray.model.network")
    graphs = next(tree_cycles(1, 1))[1]
    if matching:
        shapes = shapes_of(graphs, Align.STORED)
        matched_distances(shapes, shapes, np.zeros(1, int), np.zeros(1, int))
    else:
        shapes = shapes_of(graphs, Align.CANONICAL)
        nearest(build_index(shapes), shapes, 1)
