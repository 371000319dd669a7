"""Node orders: which node of one graph is compared with which node of another."""

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.graphs.batch import GraphBatch, type_keys
from dygrace_ray.search.canonical import canonical_order
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.search.tokens import read_only
from dygrace_ray.settings import Align


def shapes_of(batch: GraphBatch, align: Align) -> Shapes:
    """The graphs of `batch` with their nodes in the order that `align` asks for."""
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
    nodes, edges = first_node + origin, np.empty(len(stored.source), np.int64)
    ends = np.empty((2, len(edges)), np.uint16)
    by_node = np.empty((3, batch.node_counts.max(initial=0)), np.int64)
    by_edge = np.empty((3, batch.edge_counts.max(initial=0)), np.int64)
    _renumber_edges(read_only(stored), origin, by_node, by_edge, ends, edges)
    moves = {"names": nodes, "node_types": nodes, "weights": edges, "edge_types": edges}
    moved = {name: getattr(stored, name)[at] for name, at in moves.items() if len(getattr(stored, name))}
    return stored._replace(origin=origin, source=ends[0], target=ends[1], **moved)


def _unless_all(values: np.ndarray, default: int) -> np.ndarray:
    return np.empty(0, values.dtype) if (values == default).all() else values


@kernel(_nrt=False)
def _renumber_edges(
    shapes: Shapes,
    origin: np.ndarray,
    by_node: np.ndarray,
    by_edge: np.ndarray,
    ends: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Fill `ends` with the sorted edges once node `origin[i]` is node i, and `edges` with where each was."""
    place, source_at, target_at = by_node[0], by_node[1], by_node[2]
    sources, targets, by_target = by_edge[0], by_edge[1], by_edge[2]
    for graph in range(len(shapes.node_offsets) - 1):
        first, start = shapes.node_offsets[graph], shapes.edge_offsets[graph]
        nodes, count = shapes.node_offsets[graph + 1] - first, shapes.edge_offsets[graph + 1] - start
        for node in range(nodes):
            place[origin[first + node]] = node
            source_at[node] = target_at[node] = 0
        for edge in range(count):
            u, v = place[shapes.source[start + edge]], place[shapes.target[start + edge]]
            if not shapes.directed:
                u, v = min(u, v), max(u, v)
            sources[edge], targets[edge] = u, v
            source_at[u] += 1
            target_at[v] += 1
        # Two counting sorts, by target and then by source, keep this linear.
        u, v = start, 0
        for node in range(nodes):
            source_at[node], u = u, u + source_at[node]
            target_at[node], v = v, v + target_at[node]
        for edge in range(count):
            by_target[target_at[targets[edge]]] = edge
            target_at[targets[edge]] += 1
        for index in range(count):
            edge = by_target[index]
            at = source_at[sources[edge]]
            source_at[sources[edge]] += 1
            ends[0, at], ends[1, at], edges[at] = sources[edge], targets[edge], start + edge
