"""Events as one network in which a vertex is a node in one period, and the ego-networks in it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dygrace_ray.compiled import kernel
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import MAX_EDGES, MAX_NODES, GraphBatch, untyped
from dygrace_ray.graphs.ragged import offsets_of
from dygrace_ray.graphs.snapshot import PART_SIZE, too_large
from dygrace_ray.importers.codes import run_starts
from dygrace_ray.importers.options import Combine, Egos
from dygrace_ray.importers.times import period_name, periods_of, within

_LOW = 0xFFFFFFFF


@dataclass(frozen=True)
class Events:
    ids: pa.Array  # of the nodes, in `id_order`
    source: np.ndarray  # int32 places in `ids`
    target: np.ndarray
    weights: np.ndarray
    seconds: np.ndarray


@dataclass(frozen=True)
class Periods:
    """Vertices are sorted by period and then node, and edges by their two vertices."""

    ids: pa.Array
    names: list[str]
    offsets: np.ndarray  # each period's first vertex
    nodes: np.ndarray  # each vertex's place in `ids`
    source: np.ndarray
    target: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, events: Events, egos: Egos) -> Periods:
        order = periods_of(events.seconds, egos.period).astype(np.int64) << 32
        order |= np.arange(len(order))
        order = order[within(events.seconds, egos)]
        if not len(order):
            raise InputError("No events are left to import. Check the file, and any --start and --end.")
        order.sort()
        cuts = np.flatnonzero(run_starts(order >> 32))
        names = [period_name(int(number), egos.period) for number in order[cuts] >> 32]
        vertex, count, pieces = np.empty(len(events.ids), np.int32), 0, []
        order = order.astype(np.int32)
        for rows in np.split(order, cuts[1:]):
            source, target, weights = _edges(events, rows, egos)
            nodes = np.sort(np.concatenate([source, target]))
            nodes = nodes[run_starts(nodes)]
            vertex[nodes] = np.arange(count, count + len(nodes))
            count += len(nodes)
            pieces.append((nodes, vertex[source], vertex[target], weights))
        offsets = offsets_of(np.array([len(piece[0]) for piece in pieces]))
        return cls(events.ids, names, offsets, *map(np.concatenate, zip(*pieces, strict=True)))


class Network:
    """Vertex v's edges are in slots `starts[2v]` to `starts[2v + 2]`, first those to a busier vertex.

    Finding an ego-network's edges looks only at those first slots, so a hub's long list is not read
    once for each of its neighbours.
    """

    def __init__(self, periods: Periods, directed: bool) -> None:
        self.periods, self.directed = periods, directed
        source, target, count = periods.source, periods.target, len(periods.nodes)
        self.degrees = (np.bincount(source, minlength=count) + np.bincount(target, minlength=count)).astype(
            np.int32
        )
        down = self.degrees[source] > self.degrees[target]
        keys = np.concatenate([2 * source + down, 2 * target + ~down], dtype=np.int64)
        self.starts = offsets_of(np.bincount(keys, minlength=2 * count))
        keys <<= 32
        keys.reshape(2, -1)[:] |= np.arange(len(source))
        keys.sort()
        self.edges = keys.astype(np.int32)
        keys >>= 33
        self.others = (source ^ target)[self.edges] ^ keys.astype(np.int32)
        self._marks = np.zeros(count, np.bool_)
        self._found = np.empty(PART_SIZE + count, np.int64), np.empty(PART_SIZE + len(source), np.int64)

    def neighbours(self, vertex: int) -> int:
        return len(np.setdiff1d(self.others[self.starts[2 * vertex] : self.starts[2 * vertex + 2]], [vertex]))

    def check_hubs(self, snapshot: str, egos: np.ndarray) -> None:
        for vertex in egos[self.degrees[egos] >= MAX_NODES]:
            if (count := self.neighbours(vertex) + 1) > MAX_NODES:
                raise self._too_large(snapshot, vertex, count, "nodes")

    def ego_networks(self, snapshot: str, egos: np.ndarray, radius: int) -> Iterator[GraphBatch]:
        """Every edge among the vertices within `radius` steps of each ego, in either direction."""
        periods, radius = self.periods, min(radius, MAX_NODES)
        while len(egos):
            done, nodes, edges = _gather(
                egos, radius, self.starts, self.others, self.edges, self._marks, *self._found, PART_SIZE
            )
            nodes.sort()
            edges.sort()
            graph, edge = edges >> 32, edges & _LOW
            node_counts, edge_counts = (np.bincount(keys >> 32, minlength=done) for keys in (nodes, edges))
            for what, counts, most in (("nodes", node_counts, MAX_NODES), ("edges", edge_counts, MAX_EDGES)):
                if counts.max() > most:
                    raise self._too_large(snapshot, egos[counts.argmax()], int(counts.max()), what)
            node_offsets = offsets_of(node_counts)
            source, target = (
                (np.searchsorted(nodes, graph << 32 | ends[edge]) - node_offsets[graph]).astype(np.int32)
                for ends in (periods.source, periods.target)
            )
            yield GraphBatch(
                ids=periods.ids.take(periods.nodes[egos[:done]]),
                labels=pa.nulls(done, pa.string()),
                node_offsets=node_offsets,
                edge_offsets=offsets_of(edge_counts),
                node_ids=periods.ids.take(periods.nodes[nodes & _LOW]),
                node_types=untyped(len(nodes)),
                features=np.empty((len(nodes), 0)),
                source=source,
                target=target,
                weights=periods.weights[edge],
                edge_types=untyped(len(edge)),
                directed=self.directed,
            )
            egos = egos[done:]

    def _too_large(self, snapshot: str, vertex: int, count: int, what: str) -> InputError:
        error = too_large(snapshot, self.periods.ids[self.periods.nodes[vertex]].as_py(), int(count), what)
        return InputError(f"{error} A shorter --period, a smaller --radius or a list of --egos does that.")


def _edges(events: Events, rows: np.ndarray, egos: Egos) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One period's events as one edge a pair, sorted."""
    source, target = events.source[rows], events.target[rows]
    if not egos.directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    pairs = source.astype(np.int64) << 32 | target
    order = np.argsort(pairs)
    pairs, rows = pairs[order], rows[order]
    del source, target, order
    firsts = np.flatnonzero(run_starts(pairs))
    counts = np.diff(firsts, append=len(pairs))
    # A sum of floats depends on their order, and so do ties in time. Row order must not decide either.
    repeats = np.flatnonzero(np.repeat(counts > 1, counts))
    timed = [events.seconds[rows[repeats]]] if egos.combine in (Combine.FIRST, Combine.LAST) else []
    weights = events.weights[rows]
    if weights.min() < weights.max():
        weights[repeats] = weights[repeats[np.lexsort([weights[repeats], *timed, pairs[repeats]])]]
    with np.errstate(over="ignore", invalid="ignore"):
        combined = _combined(weights, firsts, counts, egos.combine) + 0.0
    source, target = (pairs[firsts] >> 32).astype(np.int32), pairs[firsts].astype(np.int32)
    for index in np.flatnonzero(~np.isfinite(combined))[:1]:
        pair = "–".join(repr(events.ids[end[index]].as_py()) for end in (source, target))
        raise InputError(
            f"The weights of the edge {pair} add up to more than a float holds. Scale them down."
        )
    return source, target, combined


def _combined(weights: np.ndarray, firsts: np.ndarray, counts: np.ndarray, how: Combine) -> np.ndarray:
    match how:
        case Combine.SUM | Combine.MEAN:
            return np.add.reduceat(weights, firsts) / (counts if how == Combine.MEAN else 1)
        case Combine.MIN | Combine.FIRST:
            return weights[firsts]
        case Combine.MAX | Combine.LAST:
            return weights[firsts + counts - 1]
    return counts if how == Combine.COUNT else np.ones(len(counts))


@kernel
def _gather(
    egos: np.ndarray,
    radius: int,
    starts: np.ndarray,
    others: np.ndarray,
    edge_of: np.ndarray,
    marks: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    enough: int,
) -> tuple[int, np.ndarray, np.ndarray]:
    """How many egos were done before `enough` was found; their `ego << 32 | vertex`; and the same for edges."""
    done = n = e = 0
    while done < len(egos) and n + e < enough:
        first = front = n
        nodes[n] = done << 32 | egos[done]
        marks[egos[done]] = True
        n += 1
        steps = 0
        while steps < radius and front < n:
            back, front = front, n
            for index in range(back, front):
                vertex = nodes[index] & _LOW
                for slot in range(starts[2 * vertex], starts[2 * vertex + 2]):
                    if not marks[others[slot]]:
                        marks[others[slot]] = True
                        nodes[n] = done << 32 | others[slot]
                        n += 1
            steps += 1
        for index in range(first, n):
            vertex = nodes[index] & _LOW
            for slot in range(starts[2 * vertex], starts[2 * vertex + 1]):
                if marks[others[slot]]:
                    edges[e] = done << 32 | edge_of[slot]
                    e += 1
        for index in range(first, n):
            marks[nodes[index] & _LOW] = False
        done += 1
    return done, nodes[:n], edges[:e]
