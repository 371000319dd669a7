"""A node order that depends on structure, weights and types, and not on the numbering.

Hubs come first, and the other nodes follow as a few long paths, longest first. Two graphs then agree on
their hubs' edges and on most edges from a node to the next. Ties are settled by colour refinement.
"""

from typing import NamedTuple

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.search.tokens import UNIT_WEIGHT, encoded, mix

HUB_SHARE = 2 / 3  # A hub is joined to more than this share of the other nodes.
ROUNDS = 4  # of colour refinement
LOOK_AHEAD = 16  # nodes of one colour that are compared to start a path

_HISTORY_BITS = 31
_HISTORY = (1 << _HISTORY_BITS) - 1
_PLACED = -1


class _Graph(NamedTuple):
    """Working memory for one graph. An arc is an edge as seen from one of its ends."""

    neighbour: np.ndarray  # by arc
    label: (
        np.ndarray
    )  # by arc: twice a hash of weight and type, 0 if plain, plus 1 if it points to the neighbour
    arcs: np.ndarray  # node v's arcs run from arcs[v] up to arcs[v + 1]
    free: np.ndarray  # by node: its arcs to nodes not yet placed, or `_PLACED`
    colour: np.ndarray  # by node; once ranked, the rank above a hash of when its neighbours were placed
    key: np.ndarray  # what `_sort` sorts by
    ranked: np.ndarray  # the nodes, from the least connected to the most
    walk: np.ndarray  # the nodes, as they were placed
    paths: np.ndarray  # where each path starts in `walk`
    length: np.ndarray  # of the path that starts there; negative if it is to be read backwards


def canonical_order(shapes: Shapes) -> np.ndarray:
    """(N,) uint16: for each graph, its nodes' present indices in canonical order."""
    nodes, edges = (np.diff(offsets).max(initial=0) for offsets in (shapes.node_offsets, shapes.edge_offsets))
    graph = _Graph(*np.empty((2, 2 * edges), np.int64), *np.empty((8, nodes + 2), np.int64))
    order = np.empty(len(shapes.origin), np.uint16)
    _order_all(encoded(shapes, np.empty(0, np.int64)), graph, order)
    return order


@kernel(_nrt=False)
def _order_all(shapes: Shapes, graph: _Graph, order: np.ndarray) -> None:
    for row in range(len(shapes.node_offsets) - 1):
        at = shapes.node_offsets[row]
        nodes = shapes.node_offsets[row + 1] - at
        _load(shapes, row, nodes, graph)
        _rank(graph, nodes)
        paths = _cover(graph, nodes)
        _sort(graph.paths, paths, graph.key)
        for path in range(paths):
            start = graph.paths[path]
            length = graph.length[start]
            for step in range(abs(length)):
                order[at] = graph.walk[start + step if length > 0 else start - length - 1 - step]
                at += 1


@kernel(_nrt=False)
def _load(shapes: Shapes, row: int, nodes: int, graph: _Graph) -> None:
    """Fill the arcs, and colour each node by its type and self-loop."""
    arcs, first = graph.arcs, shapes.node_offsets[row]
    start, stop = shapes.edge_offsets[row], shapes.edge_offsets[row + 1]
    for node in range(nodes + 1):
        arcs[node] = 0
    for edge in range(start, stop):
        arcs[shapes.source[edge]] += shapes.source[edge] != shapes.target[edge]
        arcs[shapes.target[edge]] += shapes.source[edge] != shapes.target[edge]
    for node in range(nodes):
        arcs[node + 1] += arcs[node]
        graph.colour[node] = shapes.node_types[first + node] if len(shapes.node_types) else 0
    for edge in range(start, stop):
        u, v = shapes.source[edge], shapes.target[edge]
        weight = shapes.weights[edge] - UNIT_WEIGHT if len(shapes.weights) else 0
        label = mix(weight, shapes.edge_types[edge] if len(shapes.edge_types) else 0) << 1
        if u == v:
            graph.colour[u] += label + 1
            continue
        arcs[u] -= 1
        arcs[v] -= 1
        graph.neighbour[arcs[u]], graph.label[arcs[u]] = v, label + shapes.directed
        graph.neighbour[arcs[v]], graph.label[arcs[v]] = u, label


@kernel(_nrt=False)
def _rank(graph: _Graph, nodes: int) -> None:
    """Rank nodes by degree, then weighted or typed edges, type, neighbours' degrees and refined colour."""
    arcs, colour, key, seen = graph.arcs, graph.colour, graph.key, graph.walk
    for node in range(nodes):
        seen[node], graph.ranked[node] = -1, node
    for node in range(nodes):
        degree = around = marked = 0
        for arc in range(arcs[node], arcs[node + 1]):
            other = graph.neighbour[arc]
            degree += seen[other] != node
            seen[other] = node
            around += arcs[other + 1] - arcs[other]
            marked += graph.label[arc] >> 1 != 0
        graph.free[node] = arcs[node + 1] - arcs[node]
        key[node] = (
            degree << 47 | min(marked, 63) << 41 | (colour[node] & 63) << 35 | min(around, 32767) << 20
        )
    refined = graph.length
    for _ in range(ROUNDS):
        for node in range(nodes):
            refined[node] = mix(colour[node], key[node])
        for node in range(nodes):
            total = refined[node]
            for arc in range(arcs[node], arcs[node + 1]):
                total += mix(refined[graph.neighbour[arc]], graph.label[arc])
            colour[node] = total
    for node in range(nodes):
        key[node] |= colour[node] >> 20 & 0xFFFFF
    _sort(graph.ranked, nodes, key)
    rank = 0
    for at in range(nodes):
        if key[graph.ranked[at]] != key[graph.ranked[rank]]:
            rank = at
        colour[graph.ranked[at]] = rank << _HISTORY_BITS


@kernel(_nrt=False)
def _cover(graph: _Graph, nodes: int) -> int:
    """Place every node on a path, a hub on one of its own. Returns the paths, with `key` set to order them."""
    ranked, walk, colour = graph.ranked, graph.walk, graph.colour
    ordinary = nodes
    while ordinary and graph.key[ranked[ordinary - 1]] >> 47 > HUB_SHARE * (nodes - 1):
        ordinary -= 1
    placed = paths = cursor = 0
    while placed < nodes:
        hub = placed < nodes - ordinary
        if placed == 0 or placed == nodes - ordinary:
            cursor = ordinary if hub else 0
        while graph.free[ranked[cursor]] == _PLACED:
            cursor += 1
        node, start = _first(graph, cursor, nodes), placed
        for _ in range(2):  # The path grows at one end and, once reversed, at the other.
            while node >= 0:
                _place(graph, node, placed)
                placed += 1
                node = -1 if hub else _next(graph, node)
            for step in range((placed - start) // 2):
                walk[start + step], walk[placed - 1 - step] = walk[placed - 1 - step], walk[start + step]
            node = -1 if hub else _next(graph, walk[placed - 1])
        head, tail = colour[walk[start]] >> _HISTORY_BITS, colour[walk[placed - 1]] >> _HISTORY_BITS
        length, forward = placed - start, _forward(graph, start, placed)
        graph.paths[paths] = start
        graph.length[start] = length if forward > 0 or (forward == 0 and head >= tail) else -length
        graph.key[start] = start - (max(head, tail) << 16) - (length << 32) - (hub << 48)
        paths += 1
    return paths


@kernel(_nrt=False)
def _place(graph: _Graph, node: int, when: int) -> None:
    """Append a node to the walk. Its neighbours remember when, which tells apart nodes that were alike."""
    graph.walk[when], graph.free[node] = node, _PLACED
    for arc in range(graph.arcs[node], graph.arcs[node + 1]):
        other = graph.neighbour[arc]
        graph.free[other] -= graph.free[other] > 0
        graph.colour[other] ^= mix(when + 1, graph.label[arc]) & _HISTORY


@kernel(_nrt=False)
def _first(graph: _Graph, cursor: int, nodes: int) -> int:
    """Where to start a path: the free node at `cursor`, or one of equal rank with a lower history."""
    best = graph.ranked[cursor]
    for at in range(cursor + 1, min(cursor + LOOK_AHEAD, nodes)):
        node = graph.ranked[at]
        if graph.colour[node] > graph.colour[best] | _HISTORY:
            break
        if graph.free[node] != _PLACED and graph.colour[node] < graph.colour[best]:
            best = node
    return best


@kernel(_nrt=False)
def _next(graph: _Graph, node: int) -> int:
    """The free neighbour with the fewest ways on, which would be the hardest to reach later, or -1."""
    best, lowest = -1, 0
    for arc in range(graph.arcs[node], graph.arcs[node + 1]):
        other = graph.neighbour[arc]
        key = min(graph.free[other], 0xFFFF) << 47 | graph.colour[other]
        if graph.free[other] != _PLACED and (best < 0 or key < lowest):
            best, lowest = other, key
    return best


@kernel(_nrt=False)
def _forward(graph: _Graph, start: int, stop: int) -> int:
    """Directed edges that point along a stretch of the walk, less those that point back."""
    balance = 0
    for at in range(start, stop):
        for arc in range(graph.arcs[graph.walk[at]], graph.arcs[graph.walk[at] + 1]):
            if graph.label[arc] & 1:
                balance += at + 1 < stop and graph.neighbour[arc] == graph.walk[at + 1]
                balance -= at > start and graph.neighbour[arc] == graph.walk[at - 1]
    return balance


@kernel(_nrt=False)
def _sort(items: np.ndarray, count: int, key: np.ndarray) -> None:
    """Shell sort by `key[item]`. On short lists it beats Numba's own sort, and it compiles far sooner."""
    gap = 1
    while gap < count // 4:
        gap = 9 * gap // 4 + 2
    while gap:
        for index in range(gap, count):
            item, at = items[index], index
            while at >= gap and key[items[at - gap]] > key[item]:
                items[at] = items[at - gap]
                at -= gap
            items[at] = item
        gap = 1 if gap == 2 else gap * 4 // 9
