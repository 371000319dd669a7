"""A node order that depends on structure and not on the numbering."""

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.search.shapes import Shapes


def canonical_order(shapes: Shapes) -> np.ndarray:
    """(N,) uint16: for each graph, its nodes breadth-first from the highest degree."""
    first = np.repeat(shapes.node_offsets[:-1], np.diff(shapes.edge_offsets))
    u, v = (
        np.r_[first + shapes.source, first + shapes.target],
        np.r_[first + shapes.target, first + shapes.source],
    )
    degree = np.bincount(u, minlength=len(shapes.origin))
    around = np.bincount(u, degree[v], minlength=len(degree))
    graph = np.repeat(np.arange(shapes.graphs), np.diff(shapes.node_offsets))
    ranked = np.lexsort((-around, -degree, graph))
    neighbours = v[np.lexsort((np.argsort(ranked)[v], u))]
    order = _breadth_first(ranked, np.r_[0, np.cumsum(degree)], neighbours)
    return (order - shapes.node_offsets[graph]).astype(np.uint16)


@kernel
def _breadth_first(ranked: np.ndarray, offsets: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    order, seen = np.empty(len(ranked), np.int64), np.zeros(len(ranked), np.bool_)
    head = tail = 0
    for root in ranked:
        if not seen[root]:
            seen[root], order[tail] = True, root
            tail += 1
        while head < tail:
            for at in range(offsets[order[head]], offsets[order[head] + 1]):
                if not seen[neighbours[at]]:
                    seen[neighbours[at]], order[tail] = True, neighbours[at]
                    tail += 1
            head += 1
    return order
