"""The compiled search for a node matching: seeded growth, then swaps.

The smaller graph is padded with isolated nodes of a type that no real node has, so a matching is a
permutation. Its gain is 1 for each pair of nodes of one type and, for each shared edge, 1 for an equal
weight and 1 for an equal type. The distance is the padded node count plus both edge counts, less the gain.
"""

import numpy as np

from dygrace_ray.compiled import inlined, loop, step
from dygrace_ray.search.matching_work import Side, Work, edge_between, index_edges, load
from dygrace_ray.search.shapes import Shapes

WINDOW = 12  # Partners tried for a node. It keeps hubs linear.
GROWTHS = 2  # Growths from different seeds, for each unit of effort.
SWAP_WORK = 14  # Links that swaps may visit, for each node, edge and unit of effort.


@inlined
def _link_gain(work: Work, size: int, link: int, v: int) -> np.int64:
    """What a query link gains when the node that owns it is paired with `v`."""
    a, b = work.query, work.candidate
    y, e = np.int64(a.partner[a.links[link, 0]]), a.links[link, 1]
    tail, head = (y, v) if a.links[link, 2] else (v, y)
    f = edge_between(work, size, tail, head)
    return (f > 0) * (np.int64(a.weights[e] == b.weights[f]) + np.int64(a.edge_types[e] == b.edge_types[f]))


@inlined
def _place(work: Work, size: int, u: int, v: int) -> np.int64:
    """Put query node `u` on `v`, and return what it gains there with the nodes placed so far."""
    a = work.query
    a.partner[u] = v
    gain = np.int64(a.node_types[u] == work.candidate.node_types[v])
    for link in range(a.start[u], a.start[u + 1]):
        gain += _link_gain(work, size, link, np.int64(v))
    return gain


@inlined
def _advance(state: int) -> int:
    """Knuth's linear congruential generator. Every pair starts it afresh, so pairs are independent."""
    return state * 6364136223846793005 + 1442695040888963407


@inlined
def _below(state: int, count: int) -> np.int64:
    return (((state >> 33) & 0x7FFFFFFF) * np.int64(count)) >> 31


@inlined
def _next_seed(side: Side, size: int, start: int) -> int:
    """The first rank from `start` whose node and one of its neighbours are both unpaired, or else `size`."""
    for rank in range(start, size):
        u = side.order[rank]
        if side.partner[u] == size:
            for link in range(side.start[u], side.start[u + 1]):
                if side.partner[side.links[link, 0]] == size:
                    return rank
    return size


@step
def _grow(work: Work, size: int, seed: int, seed_partner: int) -> int:
    """Pair the neighbours of paired nodes, most alike first, and seed again wherever that stalls."""
    a, b, queue = work.query, work.candidate, work.queue
    for node in range(size):
        a.partner[node] = b.partner[node] = size
    u, v = np.uint32(seed), np.uint32(seed_partner)
    gain = done = placed = rank_a = rank_b = np.int64(0)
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
        rank_a, rank_b = _next_seed(a, size, rank_a), _next_seed(b, size, rank_b)
        if max(rank_a, rank_b) == size:
            break
        u, v = a.order[rank_a], b.order[rank_b]
    return gain


@step
def _pair_the_rest(work: Work, size: int) -> np.int64:
    """Pair the nodes that growth left over, by type where a like one is near in rank."""
    a, b = work.query, work.candidate
    gain, free = np.int64(0), 0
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
        u, allowance = a.links[_below(state, links), 0], allowance - 1
        here = a.partner[u]
        state = _advance(state)
        link = a.start[u] + _below(state, a.start[u + 1] - a.start[u])
        held = _link_gain(work, size, link, np.int64(here))
        if held == 2:
            continue
        y = a.partner[a.links[link, 0]]
        if b.start[y] == b.start[y + 1]:
            continue
        state = _advance(state)
        there = b.links[b.start[y] + _below(state, b.start[y + 1] - b.start[y]), 0]
        other = b.partner[there]
        if _link_gain(work, size, link, np.int64(there)) <= held:
            continue
        allowance -= 2 + int(a.start[u + 1] - a.start[u] + a.start[other + 1] - a.start[other])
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


@loop
def match_pairs(
    queries: Shapes,
    candidates: Shapes,
    pairs: np.ndarray,
    effort: int,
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
            load(a, work, queries, q, size)
            loaded = (q, size)
        load(b, work, candidates, c, size)
        index_edges(work, candidates, c, size, np.int64(1))
        ceiling = min(nodes_a, nodes_b) + 2 * min(edges_a, edges_b)
        best, state = 0, np.int64(1)
        for u in range(size):
            a.partner[u], work.best[u] = size, u
        for u in range(size):
            best += _place(work, size, u, u)
        for attempt in range(GROWTHS * effort):
            if best == ceiling:
                break
            state = _advance(state)
            rank = _below(state, min(attempt + 1, size // 2 + 1))
            state = _advance(state)
            near = min(size - 1, max(0, rank + _below(state, min(attempt + 1, 7)) - min(attempt, 6) // 2))
            gain = _grow(work, size, np.int64(a.order[rank]), np.int64(b.order[near]))
            gain += _pair_the_rest(work, size)
            if gain > best:
                best = gain
                for u in range(size):
                    work.best[u] = a.partner[u]
        if best < ceiling:
            for u in range(size):
                a.partner[u], b.partner[work.best[u]] = work.best[u], u
            best += _swap(work, size, SWAP_WORK * effort * (size + edges_a), state)
            for u in range(size):
                work.best[u] = a.partner[u]
        index_edges(work, candidates, c, size, np.int64(0))
        distances[pair] = size + edges_a + edges_b - best
