"""Node orders: which node of one graph is compared with which node of another."""

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.graphs.batch import GraphBatch, type_keys
from dygrace_ray.search.canonical import canonical_order
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.settings import Align


def shapes_of(batch: GraphBatch, align: Align) -> Shapes:
    """The graphs of `batch` with their nodes in the order that `align` asks for."""
    # The copies give the kernels one flavour of array, whether or not the batch is read-only.
    node_offsets, edge_offsets = batch.node_offsets.copy(), batch.edge_offsets.copy()
    first_node = np.repeat(node_offsets[:-1], batch.node_counts)
    names = type_keys(batch.node_ids) if align is Align.ID else np.empty(0, np.int64)
    stored = Shapes(
        node_offsets=node_offsets,
        edge_offsets=edge_offsets,
        origin=(np.arange(len(first_node)) - first_node).astype(np.uint16),
        names=names,
        node_types=_unless_all(type_keys(batch.node_types), 0),
        source=batch.source.astype(np.uint16),
        target=batch.target.astype(np.uint16),
        weights=_unless_all(batch.weights, 1) + 0.0,  # Turns -0.0 into 0.0: weights are compared as bits.
        edge_types=_unless_all(type_keys(batch.edge_types), 0),
        directed=batch.directed,
    )
    if align is Align.STORED:
        return stored
    if align is Align.ID:
        origin = (np.lexsort((names, first_node)) - first_node).astype(np.uint16)
    else:
        origin = canonical_order(stored)
    source, target, edges = _renumber_edges(stored, origin)
    moves = {"names": first_node + origin, "weights": edges, "edge_types": edges}
    moves["node_types"] = moves["names"]
    moved = {name: getattr(stored, name)[at] for name, at in moves.items() if len(getattr(stored, name))}
    return stored._replace(origin=origin, source=source, target=target, **moved)


def _unless_all(values: np.ndarray, default: int) -> np.ndarray:
    return np.empty(0, values.dtype) if (values == default).all() else values


@kernel
def _renumber_edges(shapes: Shapes, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sorted edges when node `origin[i]` becomes node i, and where each one was before."""
    count = len(shapes.source)
    source, target = np.empty(count, np.uint16), np.empty(count, np.uint16)
    ends = np.empty((2, count), np.uint16)
    by_target, edges = np.empty(count, np.int64), np.empty(count, np.int64)
    place, starts = np.empty(1 << 16, np.uint16), np.empty((2, 1 << 16), np.int64)
    for graph in range(len(shapes.node_offsets) - 1):
        first = shapes.node_offsets[graph]
        nodes = shapes.node_offsets[graph + 1] - first
        start, stop = shapes.edge_offsets[graph], shapes.edge_offsets[graph + 1]
        for node in range(nodes):
            place[origin[first + node]] = node
            starts[0, node] = starts[1, node] = 0
        for edge in range(start, stop):
            u, v = place[shapes.source[edge]], place[shapes.target[edge]]
            if u > v and not shapes.directed:
                u, v = v, u
            ends[0, edge], ends[1, edge] = u, v
            starts[0, u] += 1
            starts[1, v] += 1
        # Two counting sorts, by target and then by source, keep this linear.
        for side in range(2):
            at = start
            for node in range(nodes):
                at, starts[side, node] = at + starts[side, node], at
        for edge in range(start, stop):
            by_target[starts[1, ends[1, edge]]] = edge
            starts[1, ends[1, edge]] += 1
        for index in range(start, stop):
            edge = by_target[index]
            at = starts[0, ends[0, edge]]
            starts[0, ends[0, edge]] += 1
            source[at], target[at], edges[at] = ends[0, edge], ends[1, edge], edge
    return source, target, edges
