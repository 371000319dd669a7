"""Counterfactual explanations for graph classifiers whose data changes over time."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dygrace_ray.api import Explainer as Explainer
    from dygrace_ray.cluster.session import ray_engine as ray_engine
    from dygrace_ray.errors import DygraceError as DygraceError
    from dygrace_ray.errors import InputError as InputError
    from dygrace_ray.graphs.batch import GraphBatch as GraphBatch
    from dygrace_ray.graphs.nx import from_networkx as from_networkx
    from dygrace_ray.graphs.nx import to_networkx as to_networkx
    from dygrace_ray.graphs.store import Store as Store
    from dygrace_ray.graphs.writer import write_store as write_store
    from dygrace_ray.importers.edges import read_edges as read_edges
    from dygrace_ray.importers.events import read_events as read_events
    from dygrace_ray.importers.frames import from_frames as from_frames
    from dygrace_ray.importers.simplices import read_simplices as read_simplices
    from dygrace_ray.importers.tu import read_tu as read_tu
    from dygrace_ray.model.pyg import from_pyg as from_pyg
    from dygrace_ray.model.pyg import to_pyg as to_pyg
    from dygrace_ray.model.pyg_oracle import PygOracle as PygOracle
    from dygrace_ray.oracles.estimator import SklearnOracle as SklearnOracle
    from dygrace_ray.report.figure import draw_explanation as draw_explanation
    from dygrace_ray.settings import Settings as Settings

# PyG's use of two deprecated functions, about which users can do nothing. Set here because every process imports
# this file before PyG, also a worker that meets PyG in a user's file or pickle.
warnings.filterwarnings("ignore", r"`torch\.jit\.script` is", FutureWarning, r"torch\.jit\.")
warnings.filterwarnings("ignore", r".*'typing\._eval_type'", DeprecationWarning, r"torch_geometric\.")

# Each name is imported when first used, so that `dygrace --help` loads neither torch nor Ray.
_HOMES = {
    "Explainer": "api",
    "ray_engine": "cluster.session",
    "DygraceError": "errors",
    "InputError": "errors",
    "GraphBatch": "graphs.batch",
    "from_networkx": "graphs.nx",
    "to_networkx": "graphs.nx",
    "Store": "graphs.store",
    "write_store": "graphs.writer",
    "read_events": "importers.events",
    "read_edges": "importers.edges",
    "read_simplices": "importers.simplices",
    "from_frames": "importers.frames",
    "read_tu": "importers.tu",
    "PygOracle": "model.pyg_oracle",
    "from_pyg": "model.pyg",
    "to_pyg": "model.pyg",
    "SklearnOracle": "oracles.estimator",
    "draw_explanation": "report.figure",
    "Settings": "settings",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
