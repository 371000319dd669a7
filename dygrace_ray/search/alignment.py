"""Node orders: which node of one graph is compared with which node of another."""

import numpy as np

from dygrace_ray.graphs.batch import GraphBatch, type_keys
from dygrace_ray.search.canonical import canonical_order
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.settings import Align


def shapes_of(batch: GraphBatch, align: Align) -> Shapes:
    """The graphs of `batch` with their nodes in the order that `align` asks for."""
    first = np.repeat(batch.node_offsets[:-1], batch.node_counts)
    stored = Shapes(
        node_offsets=batch.node_offsets.copy(),
        edge_offsets=batch.edge_offsets.copy(),
        origin=(np.arange(len(first)) - first).astype(np.uint16),
        names=type_keys(batch.node_ids) if align is Align.ID else np.empty(0, np.int64),
        node_types=_unless_all(type_keys(batch.node_types), 0),
        source=batch.source.astype(np.uint16),
        target=batch.target.astype(np.uint16),
        weights=_unless_all(batch.weights, 1) + 0.0,  # Turns -0.0 into 0.0: weights are compared as bits.
        edge_types=_unless_all(type_keys(batch.edge_types), 0),
        directed=batch.directed,
    )
    if align is Align.STORED:
        return stored
    nodes = np.lexsort((stored.names, first)) if align is Align.ID else first + canonical_order(stored)
    return _reordered(stored, nodes)


def _unless_all(values: np.ndarray, default: int) -> np.ndarray:
    return np.empty(0, values.dtype) if (values == default).all() else values


def _reordered(stored: Shapes, nodes: np.ndarray) -> Shapes:
    """The same graphs once node `nodes[i]` is node i, both counted over the whole batch."""
    place = np.empty_like(stored.origin)
    place[nodes] = stored.origin
    first = np.repeat(stored.node_offsets[:-1], np.diff(stored.edge_offsets))
    source, target = place[first + stored.source], place[first + stored.target]
    if not stored.directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    edges = np.argsort((first + source) << 16 | target)
    moves = {"origin": nodes, "names": nodes, "node_types": nodes, "weights": edges, "edge_types": edges}
    moved = {name: getattr(stored, name)[at] for name, at in moves.items() if len(getattr(stored, name))}
    return stored._replace(source=source[edges], target=target[edges], **moved)
