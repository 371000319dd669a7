"""A pair of graphs laid out for node matching, in arrays that are reused from pair to pair."""

from typing import NamedTuple

import numpy as np

from dygrace_ray.compiled import inlined, step
from dygrace_ray.search.shapes import Shapes

DENSE_NODES = 255  # Up to here the edge table has a cell for each pair of nodes. Beyond, pairs are hashed.
CELLS_PER_EDGE = 16  # So few are taken that a missing edge is nearly always settled at the first.
PADDING = -1  # The type of a padding node. No `type_key` is negative.


class Side(NamedTuple):
    """Work arrays for one graph of a pair. An edge has a link at each end, and a self-loop has one."""

    start: np.ndarray  # where each node's links begin
    links: np.ndarray  # rows of (neighbour, edge, whether it points here), best-connected neighbour first
    order: np.ndarray  # nodes by falling degree
    reach: np.ndarray  # the summed degrees of a node and its neighbours
    node_types: np.ndarray
    weights: np.ndarray  # by edge, counted from 1
    edge_types: np.ndarray
    partner: np.ndarray  # the node of the other graph, or the padded node count while there is none


class Work(NamedTuple):
    query: Side
    candidate: Side
    table: np.ndarray  # the candidate's edge from node v to node y, or 0
    keys: np.ndarray  # for hashing: the number of cells in use, and then each edge's `_key`
    loose: np.ndarray  # links before they are ordered
    cursor: np.ndarray
    queue: np.ndarray
    best: np.ndarray  # the result: each query node's partner
    directed: bool


def work_arrays(nodes: int, edges: int, directed: bool) -> Work:
    """Room for any pair of graphs with at most this many nodes and edges each."""

    def indices(*shape: int) -> np.ndarray:
        return np.zeros(shape, np.uint32)

    def side() -> Side:
        types = (np.zeros(nodes + 1, np.int64), np.zeros(edges + 1), np.zeros(edges + 1, np.int64))
        start, order, reach, partner = indices(4, nodes + 2)
        return Side(start, indices(2 * edges, 3), order, reach, *types, partner)

    queue, best = indices(2, nodes + 2)
    hashed = (CELLS_PER_EDGE + 1) * edges + 1 if nodes > DENSE_NODES else 0
    table, cursor = indices(max((min(nodes, DENSE_NODES) + 1) ** 2, hashed)), indices(2 * nodes + 2)
    return Work(
        side(), side(), table, indices(edges + 1), indices(2 * edges, 3), cursor, queue, best, directed
    )


@step
def load(side: Side, work: Work, shapes: Shapes, row: int, size: int) -> None:
    """Lay out one graph, padded to `size` nodes. Counting sorts keep this linear."""
    node_at, edge_at = shapes.node_offsets[row], shapes.edge_offsets[row]
    nodes, edges = shapes.node_offsets[row + 1] - node_at, shapes.edge_offsets[row + 1] - edge_at
    start, cursor, loose, degree = side.start, work.cursor, work.loose, work.queue
    for u in range(size):
        degree[u] = 0
        side.node_types[u] = PADDING
    for u in range(nodes):
        side.node_types[u] = shapes.node_types[node_at + u] if len(shapes.node_types) else 0
    for e in range(edges):
        u, x = shapes.source[edge_at + e], shapes.target[edge_at + e]
        degree[u] += 1
        degree[x] += u != x
        side.weights[e + 1] = shapes.weights[edge_at + e] if len(shapes.weights) else 1.0
        side.edge_types[e + 1] = shapes.edge_types[edge_at + e] if len(shapes.edge_types) else 0
    most = 0
    for u in range(size):
        start[u + 1] = start[u] + degree[u]
        most = max(most, degree[u])
    for d in range(most + 2):
        cursor[d] = 0
    for u in range(size):
        cursor[most - degree[u] + 1] += 1
    for d in range(most):
        cursor[d + 1] += cursor[d]
    for u in range(size):
        side.order[cursor[most - degree[u]]] = u
        cursor[most - degree[u]] += 1
    for u in range(size):
        cursor[u] = start[u]
    for e in range(edges):
        u, x = shapes.source[edge_at + e], shapes.target[edge_at + e]
        at, to = cursor[u], cursor[x]
        loose[at, 0], loose[at, 1], loose[at, 2] = x, e + 1, work.directed
        loose[to, 0], loose[to, 1], loose[to, 2] = u, e + 1, 0
        cursor[u], cursor[x] = at + 1, to + 1
    for u in range(size):
        cursor[u] = start[u]
    for rank in range(size):
        x = side.order[rank]
        reach = 3 * degree[x]
        for link in range(start[x], start[x + 1]):
            u = loose[link, 0]
            at = cursor[u]
            side.links[at, 0], side.links[at, 1], side.links[at, 2] = x, loose[link, 1], loose[link, 2]
            cursor[u] = at + 1
            reach += degree[u]
        side.reach[x] = reach


@step
def index_edges(work: Work, shapes: Shapes, row: int, size: int, present: int) -> None:
    """Enter the candidate's edges for `edge_between` or, if `present` is 0, clear them."""
    edge_at = shapes.edge_offsets[row]
    edges = shapes.edge_offsets[row + 1] - edge_at
    if size <= DENSE_NODES:
        for e in range(edges):
            v, y = shapes.source[edge_at + e], shapes.target[edge_at + e]
            work.table[v * (size + 1) + y] = (e + 1) * present
            if not work.directed:
                work.table[y * (size + 1) + v] = (e + 1) * present
    elif present:
        work.keys[0] = CELLS_PER_EDGE * edges
        for e in range(edges):
            key = _key(work, np.int64(shapes.source[edge_at + e]), np.int64(shapes.target[edge_at + e]))
            work.keys[e + 1], work.table[_cell(work, key)] = key, e + 1
    else:
        for cell in range((CELLS_PER_EDGE + 1) * edges):
            work.table[cell] = 0


@inlined
def _key(work: Work, tail: int, head: int) -> np.uint32:
    """Places are under 2¹⁶."""
    if not work.directed:
        tail, head = min(tail, head), max(tail, head)
    return np.uint32(tail << 16 | head)


@inlined
def _cell(work: Work, key: np.uint32) -> np.int64:
    """The cell that holds the edge, or else the empty one where it would go. The table has room to run over."""
    cell = ((np.int64(key) * -7046029254386353131 >> 33 & 0x7FFFFFFF) * np.int64(work.keys[0])) >> 31
    while work.table[np.uint64(cell)] and work.keys[work.table[np.uint64(cell)]] != key:
        cell += 1
    return cell


@inlined
def edge_between(work: Work, size: int, tail: int, head: int) -> np.uint32:
    """The candidate's edge, counted from 1, or 0 if it has none."""
    cell = tail * (size + 1) + head if size <= DENSE_NODES else _cell(work, _key(work, tail, head))
    return work.table[np.uint64(cell)]
