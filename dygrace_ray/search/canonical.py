"""A node order that depends on structure, weights and types, and not on the numbering.

Hubs come first, and the other nodes follow as a few long paths, longest first. Two graphs then agree on
their hubs' edges and on most edges from a node to the next. Ties are settled by colour refinement.
"""

import numpy as np

from dygrace_ray.compiled import loop, step
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.search.tokens import UNIT_WEIGHT, encoded, mix

HUB_SHARE = 2 / 3  # A hub is joined to more than this share of the other nodes.
ROUNDS = 4  # of colour refinement
LOOK_AHEAD = 16  # nodes of one rank that are compared to start a path

_PLACED = -1
_HISTORY = (1 << 31) - 1

# An arc is an edge as seen from one of its ends. Its label is twice a hash of its weight and type, which is
# 0 for a plain edge, plus 1 if it is directed towards the neighbour.
_ARC = np.dtype([("neighbour", "i8"), ("label", "i8")], align=True)
_NODE = np.dtype(
    [
        ("start", "i8"),  # of its arcs
        ("stop", "i8"),
        ("free", "i8"),  # its arcs to nodes not yet placed, or `_PLACED`
        ("colour", "i8"),
        ("mark", "i8"),  # scratch
        ("rank", "i8"),  # equal for nodes that refinement cannot tell apart
        ("history", "i8"),  # a hash of when its neighbours were placed, which tells more of them apart
    ],
    align=True,
)


def canonical_order(shapes: Shapes) -> np.ndarray:
    """(N,) uint16: for each graph, its nodes' present indices in canonical order."""
    nodes, edges = (np.diff(offsets).max(initial=0) for offsets in (shapes.node_offsets, shapes.edge_offsets))
    order = np.empty(len(shapes.origin), np.uint16)
    work = np.empty(nodes, _NODE), np.empty(2 * edges, _ARC), *np.empty((5, nodes), np.int64)
    _order_all(encoded(shapes, np.empty(0, np.int64)), order, *work)
    return order


@loop
def _order_all(
    shapes: Shapes,
    order: np.ndarray,
    room: np.ndarray,
    arcs: np.ndarray,
    key: np.ndarray,
    ranked: np.ndarray,
    walk: np.ndarray,
    paths: np.ndarray,
    lengths: np.ndarray,
) -> None:
    for row in range(len(shapes.node_offsets) - 1):
        at = shapes.node_offsets[row]
        nodes = room[: shapes.node_offsets[row + 1] - at]
        _load(shapes, row, nodes, arcs)
        hubs = _rank(nodes, arcs, key, ranked)
        placed = count = cursor = 0 * at  # A plain 0 would compile each step again, for the literal.
        while placed < len(nodes):
            hub, start = placed < hubs, placed
            if placed == 0 or placed == hubs:
                cursor = len(nodes) - hubs if hub else 0
            while nodes[ranked[cursor]].free == _PLACED:
                cursor += 1
            placed = _grow(nodes, arcs, walk, start, _first(nodes, ranked, cursor), hub)
            head, tail, length = nodes[walk[start]].rank, nodes[walk[placed - 1]].rank, placed - start
            forward = _forward(nodes, arcs, walk, start, placed) if shapes.directed else 0
            paths[count], lengths[start] = start, length if (forward or head - tail) >= 0 else -length
            key[start] = start - (max(head, tail) << 16) - (length << 32) - (hub << 48)
            count += 1
        _sort(paths, count, key)
        for path in range(count):
            start, length = paths[path], lengths[paths[path]]
            for i in range(abs(length)):
                order[at] = walk[start + i if length > 0 else start - length - 1 - i]
                at += 1


@step
def _load(shapes: Shapes, row: int, nodes: np.ndarray, arcs: np.ndarray) -> None:
    """Fill the arcs, and colour each node by its type and self-loop."""
    first, edges = shapes.node_offsets[row], range(shapes.edge_offsets[row], shapes.edge_offsets[row + 1])
    for index in range(len(nodes)):
        nodes[index].free, nodes[index].history, nodes[index].mark = 0, 0, -1
        nodes[index].colour = shapes.node_types[first + index] if len(shapes.node_types) else 0
    for edge in edges:
        nodes[shapes.source[edge]].free += shapes.source[edge] != shapes.target[edge]
        nodes[shapes.target[edge]].free += shapes.source[edge] != shapes.target[edge]
    at = 0
    for index in range(len(nodes)):
        nodes[index].start = nodes[index].stop = at
        at += nodes[index].free
    for edge in edges:
        u, v = shapes.source[edge], shapes.target[edge]
        weight = shapes.weights[edge] - UNIT_WEIGHT if len(shapes.weights) else 0
        label = mix(weight, shapes.edge_types[edge] if len(shapes.edge_types) else 0) << 1
        if u == v:
            nodes[u].colour += label + 1
            continue
        out, back = arcs[nodes[u].stop], arcs[nodes[v].stop]
        out.neighbour, out.label, back.neighbour, back.label = v, label + shapes.directed, u, label
        nodes[u].stop += 1
        nodes[v].stop += 1


@step
def _rank(nodes: np.ndarray, arcs: np.ndarray, key: np.ndarray, ranked: np.ndarray) -> int:
    """Sort nodes into `ranked`, and return how many hubs end it.

    They go by degree, then weighted or typed edges, type, neighbours' degrees and refined colour.
    """
    hubs = 0
    for index in range(len(nodes)):
        node, degree, around, marked = nodes[index], 0, 0, 0
        for arc in range(node.start, node.stop):
            other = nodes[arcs[arc].neighbour]
            degree += other.mark != index  # Edges both ways are one neighbour.
            other.mark = index
            around += other.free
            marked += arcs[arc].label >> 1 != 0
        hubs += degree > HUB_SHARE * (len(nodes) - 1)
        key[index] = (
            degree << 47 | min(marked, 63) << 41 | (node.colour & 63) << 35 | min(around, 32767) << 20
        )
        ranked[index] = index
    for _ in range(ROUNDS):
        for index in range(len(nodes)):
            nodes[index].mark = mix(nodes[index].colour, key[index])
        for index in range(len(nodes)):
            colour = nodes[index].mark
            for arc in range(nodes[index].start, nodes[index].stop):
                colour += mix(nodes[arcs[arc].neighbour].mark, arcs[arc].label)
            nodes[index].colour = colour
    for index in range(len(nodes)):
        key[index] |= nodes[index].colour >> 20 & 0xFFFFF
    _sort(ranked, len(nodes), key)
    rank = 0
    for at in range(len(nodes)):
        rank = rank if key[ranked[at]] == key[ranked[rank]] else at
        nodes[ranked[at]].rank = rank
    return hubs


@step
def _first(nodes: np.ndarray, ranked: np.ndarray, cursor: int) -> int:
    """Where to start a path: the free node at `cursor`, or one of equal rank with a lower history."""
    best = ranked[cursor]
    for at in range(cursor + 1, min(cursor + LOOK_AHEAD, len(nodes))):
        node = nodes[ranked[at]]
        if node.rank != nodes[best].rank:
            break
        if node.free != _PLACED and node.history < nodes[best].history:
            best = ranked[at]
    return best


@step
def _grow(nodes: np.ndarray, arcs: np.ndarray, walk: np.ndarray, start: int, index: int, alone: bool) -> int:
    """Lay a path through node `index` in `walk`, from `start`, and return where it stops."""
    stop = start
    for _ in range(2):  # The path grows at one end and, once reversed, at the other.
        while index >= 0:
            walk[stop], nodes[index].free = index, _PLACED
            stop += 1
            for arc in range(nodes[index].start, nodes[index].stop):
                other = nodes[arcs[arc].neighbour]
                other.free -= other.free > 0
                other.history ^= mix(stop, arcs[arc].label) & _HISTORY
            if alone:
                return stop
            index = _next(nodes, arcs, index)
        for i in range((stop - start) >> 1):
            walk[start + i], walk[stop - 1 - i] = walk[stop - 1 - i], walk[start + i]
        index = _next(nodes, arcs, walk[stop - 1])
    return stop


@step
def _next(nodes: np.ndarray, arcs: np.ndarray, index: int) -> int:
    """The free neighbour with the fewest ways on, which would be the hardest to reach later, or -1."""
    best, lowest = -1, 0
    for arc in range(nodes[index].start, nodes[index].stop):
        other = nodes[arcs[arc].neighbour]
        key = min(other.free, 0xFFFF) << 47 | other.rank << 31 | other.history
        if other.free != _PLACED and (best < 0 or key < lowest):
            best, lowest = arcs[arc].neighbour, key
    return best


@step
def _forward(nodes: np.ndarray, arcs: np.ndarray, walk: np.ndarray, start: int, stop: int) -> int:
    """Directed edges that point along a path, less those that point back."""
    balance = 0
    for at in range(start + 1, stop):
        for arc in range(nodes[walk[at]].start, nodes[walk[at]].stop):
            if arcs[arc].neighbour == walk[at - 1]:
                balance += 1 - 2 * (arcs[arc].label & 1)
    return balance


@step
def _sort(items: np.ndarray, count: int, key: np.ndarray) -> None:
    """Shell sort by `key[item]`. Unlike Numba's own sort, it allocates nothing and compiles at once."""
    gap = 1
    while 4 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, count):
            item, at = items[index], index
            while at >= gap and key[items[at - gap]] > key[item]:
                items[at] = items[at - gap]
                at -= gap
            items[at] = item
        gap //= 3
