"""Kernels that measure nodes and graphs. No measure depends on how the nodes are numbered.

Edges are followed both ways, and a self-loop counts only in the measure `loop`.
"""

from typing import NamedTuple

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import offsets_of

NODE_MEASURES = (
    *("degree", "leaf", "triangles", "clustering", "core", "component size", "eccentricity"),
    *("strength", "mean weight", "negative edges", "loop", "out-degree", "in-degree"),
)
DEGREE, LEAF, TRIANGLES, CLUSTERING, CORE, REACH, ECCENTRICITY = range(7)
STRENGTH, MEAN_WEIGHT, NEGATIVE, LOOP, OUT, IN = range(7, 13)

MOST_HOPS = 64
MOST_NODES_FOR_HOPS = 512  # Eccentricity costs nodes × edges, so larger graphs go without.


class Adjacency(NamedTuple):
    """Every node's distinct neighbours, numbered across the whole batch."""

    offsets: np.ndarray  # (G + 1,) int64: each graph's nodes
    starts: np.ndarray  # (N + 1,) int64: each node's entries
    neighbours: np.ndarray  # (M,) int32
    values: np.ndarray  # (M,) float32: what the decoder should give for the pair


def ends_of(batch: GraphBatch) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's source and target, numbered across the whole batch."""
    first = np.repeat(batch.node_offsets[:-1].astype(np.int32), batch.edge_counts)
    return batch.source + first, batch.target + first


def measure(batch: GraphBatch, weights: np.ndarray, values: np.ndarray) -> tuple[Adjacency, np.ndarray]:
    """The adjacency, with each edge's `values`, and the (len(NODE_MEASURES), N) float32 measures."""
    nodes = int(batch.node_offsets[-1])
    source, target = ends_of(batch)
    table = np.zeros((len(NODE_MEASURES), nodes), np.float32)
    starts = offsets_of(np.bincount(source, minlength=nodes) + np.bincount(target, minlength=nodes))
    neighbours, shares = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    _weigh(source, target, weights, batch.directed, table)
    # An inner product is symmetric, so its best answer for a directed pair is the mean of both ways.
    halved = values / 2 if batch.directed else values
    _link(source, target, halved, starts, starts[:-1].copy(), neighbours, shares)
    neighbours = neighbours[: starts[-1]]
    _triangles(
        starts, neighbours, np.full(nodes, -1, np.int32), np.empty_like(neighbours), starts.copy(), table
    )
    _cores(starts, neighbours, np.diff(starts).astype(np.int32), table[CORE])
    _components(starts, neighbours, np.empty(nodes, np.int32), table[REACH])
    masks = np.empty((2, MOST_NODES_FOR_HOPS), np.uint64)
    offsets = batch.node_offsets.copy()  # Numba would compile again for a read-only array.
    _eccentricities(offsets, starts, neighbours, masks[0], masks[1], table[ECCENTRICITY])
    return Adjacency(offsets, starts, neighbours, shares[: starts[-1]]), table


@kernel
def _weigh(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, directed: bool, table: np.ndarray
) -> None:
    for edge in range(len(source)):
        u, v = source[edge], target[edge]
        if u == v:
            table[LOOP, u] = 1
            continue
        for node, way in ((u, OUT), (v, IN)):
            table[STRENGTH, node] += weights[edge]
            table[NEGATIVE, node] += weights[edge] < 0
            table[way, node] += 1
    for node in range(table.shape[1]):
        table[MEAN_WEIGHT, node] = table[STRENGTH, node] / max(1, table[OUT, node] + table[IN, node])
        if not directed:
            table[OUT, node] = table[IN, node] = 0


@kernel
def _link(
    source: np.ndarray,
    target: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    neighbours: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Fill each node's list, then close the gaps left by loops and by pairs that are linked both ways."""
    for edge in range(len(source)):
        u, v = source[edge], target[edge]
        if u != v:
            for node, other in ((u, v), (v, u)):
                neighbours[ends[node]], shares[ends[node]] = other, values[edge]
                ends[node] += 1
    kept = 0
    place = np.full(len(ends), -1, np.int64)
    for node in range(len(ends)):
        start, starts[node] = starts[node], kept
        for at in range(start, ends[node]):
            other = neighbours[at]
            if place[other] >= starts[node]:
                shares[place[other]] += shares[at]
            else:
                neighbours[kept], shares[kept], place[other] = other, shares[at], kept
                kept += 1
    starts[-1] = kept


@kernel
def _triangles(
    starts: np.ndarray,
    neighbours: np.ndarray,
    marks: np.ndarray,
    above: np.ndarray,
    ends: np.ndarray,
    table: np.ndarray,
) -> None:
    """Each edge is followed only towards the higher degree, which keeps hubs cheap."""
    for u in range(len(marks)):
        degree = starts[u + 1] - starts[u]
        for at in range(starts[u], starts[u + 1]):
            v = neighbours[at]
            above[ends[u]] = v
            ends[u] += (starts[v + 1] - starts[v] << 32) + v > (degree << 32) + u
    for u in range(len(marks)):
        if ends[u] - starts[u] < 2:
            continue
        for at in range(starts[u], ends[u]):
            marks[above[at]] = u
        for at in range(starts[u], ends[u]):
            v = above[at]
            for far in range(starts[v], ends[v]):
                if marks[above[far]] == u:
                    for corner in (np.int32(u), v, above[far]):
                        table[TRIANGLES, corner] += 1
    for u in range(len(marks)):
        degree = starts[u + 1] - starts[u]
        table[DEGREE, u], table[LEAF, u] = degree, degree == 1
        table[CLUSTERING, u] = 2 * table[TRIANGLES, u] / max(1, degree * (degree - 1))


@kernel
def _cores(starts: np.ndarray, neighbours: np.ndarray, degrees: np.ndarray, cores: np.ndarray) -> None:
    """Peel the nodes of degree ≤ k, for k = 0, 1, 2 and so on."""
    left, peeled = np.arange(len(degrees)), np.empty(len(degrees) + 1, np.int64)
    count, k = len(degrees), 0
    while count:
        kept = top = 0
        for index in range(count):
            node = left[index]
            peeled[top] = left[kept] = node
            top += degrees[node] == k
            kept += degrees[node] > k
        done = 0
        while done < top:
            node = peeled[done]
            cores[node] = k
            done += 1
            for at in range(starts[node], starts[node + 1]):
                other = neighbours[at]
                degrees[other] -= 1
                peeled[top] = other
                top += degrees[other] == k
        count, k = kept, k + 1


@kernel
def _components(starts: np.ndarray, neighbours: np.ndarray, queue: np.ndarray, sizes: np.ndarray) -> None:
    for root in range(len(sizes)):
        if sizes[root]:
            continue
        queue[0], sizes[root], done, top = root, 1, 0, 1
        while done < top:
            node = queue[done]
            done += 1
            for at in range(starts[node], starts[node + 1]):
                other = neighbours[at]
                if not sizes[other]:
                    queue[top], sizes[other] = other, 1
                    top += 1
        for index in range(top):
            sizes[queue[index]] = top


@kernel
def _eccentricities(
    offsets: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    seen: np.ndarray,
    grown: np.ndarray,
    hops: np.ndarray,
) -> None:
    """Breadth-first search from 64 nodes at once: bit b of `seen[u]` says that source b has reached u."""
    for graph in range(len(offsets) - 1):
        first, size = offsets[graph], offsets[graph + 1] - offsets[graph]
        if size > MOST_NODES_FOR_HOPS:
            continue
        for block in range(0, size, 64):
            for u in range(size):
                seen[u] = np.uint64(block <= u < block + 64) << np.uint64(u & 63)
            for hop in range(1, MOST_HOPS + 1):
                changed = False
                for u in range(size):
                    mask = seen[u]
                    for at in range(starts[first + u], starts[first + u + 1]):
                        mask |= seen[neighbours[at] - first]
                    grown[u] = mask
                for u in range(size):
                    hops[first + u] = max(hops[first + u], np.float32(hop * (grown[u] != seen[u])))
                    changed |= grown[u] != seen[u]
                    seen[u] = grown[u]
                if not changed:
                    break
