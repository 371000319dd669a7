"""The compiled search for a node matching: seeded growth, then swaps.

The smaller graph is padded with isolated nodes of a type that no real node has, so a matching is a
permutation. Its gain is 1 for each pair of nodes of one type and, for each shared edge, 1 for an equal
weight and 1 for an equal type. The distance is the padded node count plus both edge counts, less the gain.
"""

from typing import NamedTuple

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.search.shapes import Shapes

DENSE_NODES = 255  # Up to here edges are looked up in a table, and beyond it by bisection.
WINDOW = 12  # Partners tried for a node. It keeps hubs linear.
PADDING = -1  # No `type_key` is negative.

# Without reference counting, passing the work arrays between kernels is free.
step = kernel(_nrt=False, error_model="numpy")
inlined = kernel(_nrt=False, error_model="numpy", forceinline=True)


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
    first: np.ndarray  # where each node's edges begin in the candidate's edge list
    heads: np.ndarray  # that list's targets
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

    first, queue, best = indices(3, nodes + 2)
    table, cursor = indices((min(nodes, DENSE_NODES) + 1) ** 2), indices(2 * nodes + 2)
    return Work(
        side(), side(), table, first, indices(edges + 1), indices(2 * edges, 3), cursor, queue, best, directed
    )


@step
def _load(side: Side, work: Work, shapes: Shapes, row: int, size: int) -> None:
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
def _index_edges(work: Work, shapes: Shapes, row: int, size: int, present: int) -> None:
    """Enter the candidate's edges for `_edge_between` or, if `present` is 0, clear them."""
    edge_at = shapes.edge_offsets[row]
    edges = shapes.edge_offsets[row + 1] - edge_at
    if size <= DENSE_NODES:
        for e in range(edges):
            v, y = shapes.source[edge_at + e], shapes.target[edge_at + e]
            work.table[v * (size + 1) + y] = (e + 1) * present
            if not work.directed:
                work.table[y * (size + 1) + v] = (e + 1) * present
    elif present:
        e = 0
        for v in range(size + 2):
            work.first[v] = e
            while e < edges and shapes.source[edge_at + e] == v:
                work.heads[e] = shapes.target[edge_at + e]
                e += 1


@step
def _bisect(first: np.ndarray, heads: np.ndarray, v: int, y: int) -> int:
    low, high = np.int64(first[v]), np.int64(first[v + 1])
    while low < high:
        middle = (low + high) >> 1
        if heads[middle] == y:
            return middle + 1
        low, high = (middle + 1, high) if heads[middle] < y else (low, middle)
    return 0


@inlined
def _link_gain(work: Work, size: int, link: int, v: int) -> int:
    """What a query link gains when the node that owns it is paired with `v`."""
    a, b = work.query, work.candidate
    y, e = np.int64(a.partner[a.links[link, 0]]), a.links[link, 1]
    tail, head = (y, v) if a.links[link, 2] else (v, y)
    if size <= DENSE_NODES:
        f = work.table[np.uint64(tail * (size + 1) + head)]
    else:
        tail, head = (tail, head) if work.directed else (min(v, y), max(v, y))
        f = np.uint32(_bisect(work.first, work.heads, tail, head))
    return (f > 0) * (np.int64(a.weights[e] == b.weights[f]) + np.int64(a.edge_types[e] == b.edge_types[f]))


@inlined
def _place(work: Work, size: int, u: int, v: int) -> int:
    """Put query node `u` on `v`, and return what it gains there with the nodes placed so far."""
    a = work.query
    a.partner[u] = v
    gain = np.int64(a.node_types[u] == work.candidate.node_types[v])
    for link in range(a.start[u], a.start[u + 1]):
        gain += _link_gain(work, size, link, np.int64(v))
    return gain


@inlined
def _advance(state: int) -> int:
    return state * 6364136223846793005 + 1442695040888963407


@inlined
def _below(state: int, count: int) -> int:
    return (((state >> 33) & 0x7FFFFFFF) * np.int64(count)) >> 31


@inlined
def _open_links(side: Side, size: int, u: int) -> int:
    count = 0
    for link in range(side.start[u], side.start[u + 1]):
        count += side.partner[side.links[link, 0]] == size
    return count


@step
def _grow(work: Work, size: int, seed: int, seed_partner: int) -> int:
    """Pair the neighbours of paired nodes, most alike first, and seed again wherever that stalls."""
    a, b, queue = work.query, work.candidate, work.queue
    for node in range(size):
        a.partner[node] = b.partner[node] = size
    u, v = np.uint32(seed), np.uint32(seed_partner)
    gain = done = placed = rank_a = rank_b = 0
    while True:
        gain += _place(work, size, u, v)
        b.partner[v], queue[placed] = u, u
        placed += 1
        while done < placed:
            u = queue[done]
            done += 1
            free, stop = np.int64(b.start[a.partner[u]]), np.int64(b.start[a.partner[u] + 1])
            for link in range(a.start[u], a.start[u + 1]):
                x = a.links[link, 0]
                if a.partner[x] != size:
                    continue
                while free < stop and b.partner[b.links[free, 0]] != size:
                    free += 1
                if free == stop:
                    break
                best, best_gain, chosen = -(1 << 40), 0, b.links[free, 0]
                for option in range(free, min(stop, free + WINDOW)):
                    y = b.links[option, 0]
                    if b.partner[y] == size:
                        gained = _place(work, size, x, y)
                        score = 8 * gained - abs(np.int64(a.reach[x]) - np.int64(b.reach[y]))
                        if score > best:
                            best, best_gain, chosen = score, gained, y
                a.partner[x], b.partner[chosen], queue[placed] = chosen, x, x
                placed += 1
                gain += best_gain
        while rank_a < size and (
            a.partner[a.order[rank_a]] != size or not _open_links(a, size, a.order[rank_a])
        ):
            rank_a += 1
        while rank_b < size and (
            b.partner[b.order[rank_b]] != size or not _open_links(b, size, b.order[rank_b])
        ):
            rank_b += 1
        if max(rank_a, rank_b) == size:
            break
        u, v = a.order[rank_a], b.order[rank_b]
    free = 0
    for rank in range(size):
        x = a.order[rank]
        if a.partner[x] == size:
            while b.partner[b.order[free]] != size:
                free += 1
            chosen = b.order[free]
            for option in range(free, min(size, free + WINDOW)):
                y = b.order[option]
                if b.partner[y] == size and b.node_types[y] == a.node_types[x]:
                    chosen = y
                    break
            gain += _place(work, size, x, chosen)
            b.partner[chosen] = x
    return gain


@step
def _swap(work: Work, size: int, allowance: int, state: int) -> int:
    """Try swaps that would share an edge, keeping those that lose nothing. Return the gain."""
    a, b = work.query, work.candidate
    gain, links = 0, a.start[size]
    while allowance > 0 and links:
        state = _advance(state)
        link = _below(state, links)
        u, allowance = a.links[link, 0], allowance - 1
        here = a.partner[u]
        # The link's owner is found by way of one of `u`'s links, so that hubs are chosen more often.
        state = _advance(state)
        link = a.start[u] + _below(state, a.start[u + 1] - a.start[u])
        if _link_gain(work, size, link, np.int64(here)) == 2:
            continue
        y = a.partner[a.links[link, 0]]
        if b.start[y] == b.start[y + 1]:
            continue
        state = _advance(state)
        there = b.links[b.start[y] + _below(state, b.start[y + 1] - b.start[y]), 0]
        other = b.partner[there]
        if other == u:
            continue
        allowance -= 2 + np.int64(a.start[u + 1] - a.start[u] + a.start[other + 1] - a.start[other])
        change = -_place(work, size, u, here)
        a.partner[u] = size
        change -= _place(work, size, other, there)
        change += _place(work, size, other, here)
        change += _place(work, size, u, there)
        if change >= 0:
            gain += change
            b.partner[here], b.partner[there] = other, u
        else:
            a.partner[u], a.partner[other] = here, there
    return gain


@step
def match_pairs(
    queries: Shapes,
    candidates: Shapes,
    pairs: np.ndarray,
    effort: np.ndarray,
    work: Work,
    distances: np.ndarray,
) -> None:
    """Fill `distances` for each (query row, candidate row). `work.best` is left with the last matching."""
    a, b = work.query, work.candidate
    loaded = (-1, -1)
    for pair in range(len(pairs)):
        q, c = pairs[pair, 0], pairs[pair, 1]
        nodes_a, nodes_b = (
            queries.node_offsets[q + 1] - queries.node_offsets[q],
            candidates.node_offsets[c + 1] - candidates.node_offsets[c],
        )
        edges_a, edges_b = (
            queries.edge_offsets[q + 1] - queries.edge_offsets[q],
            candidates.edge_offsets[c + 1] - candidates.edge_offsets[c],
        )
        size = max(nodes_a, nodes_b)
        if loaded != (q, size):
            _load(a, work, queries, q, size)
            loaded = (q, size)
        _load(b, work, candidates, c, size)
        _index_edges(work, candidates, c, size, np.int64(1))
        ceiling = min(nodes_a, nodes_b) + 2 * min(edges_a, edges_b)
        best, state = 0, np.int64(1)
        for u in range(size):
            a.partner[u], work.best[u] = size, u
        for u in range(size):
            best += _place(work, size, u, u)
        for attempt in range(effort[0]):
            if best == ceiling:
                break
            state = _advance(state)
            rank = _below(state, min(attempt + 1, size // 2 + 1))
            state = _advance(state)
            near = min(size - 1, max(0, rank + _below(state, min(attempt + 1, 7)) - min(attempt, 6) // 2))
            gain = _grow(work, size, np.int64(a.order[rank]), np.int64(b.order[near]))
            if gain + effort[3] >= best:
                gain += _swap(work, size, effort[1] * (size + edges_a) // 4, state)
            if gain > best:
                best = gain
                for u in range(size):
                    work.best[u] = a.partner[u]
        if best < ceiling:
            for u in range(size):
                a.partner[u], b.partner[work.best[u]] = work.best[u], u
            best += _swap(work, size, effort[2] * (size + edges_a) // 4, state)
            for u in range(size):
                work.best[u] = a.partner[u]
        _index_edges(work, candidates, c, size, np.int64(0))
        distances[pair] = size + edges_a + edges_b - best
