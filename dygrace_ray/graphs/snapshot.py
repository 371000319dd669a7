"""A snapshot as a list of parts, each small enough for one task, in a store or in memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import from_table
from dygrace_ray.graphs.batch import MAX_EDGES, MAX_NODES, GraphBatch
from dygrace_ray.graphs.order import id_order
from dygrace_ray.graphs.ragged import offsets_of, spans
from dygrace_ray.storage.location import Location

PART_GRAPHS = 4096
PART_SIZE = 300_000  # nodes plus edges


@dataclass(frozen=True)
class Part:
    """Consecutive graphs of a snapshot."""

    content: Location | GraphBatch
    graphs: int
    size: int  # nodes plus edges

    def load(self) -> GraphBatch:
        return from_table(self.content.read_table()) if isinstance(self.content, Location) else self.content

    def ids_and_labels(self) -> tuple[pa.Array, pa.Array]:
        if isinstance(self.content, GraphBatch):
            return self.content.ids, self.content.labels
        table = self.content.read_table(["graph_id", "label"])
        return table["graph_id"].combine_chunks(), table["label"].combine_chunks()


@dataclass(frozen=True)
class Snapshot:
    """The graphs of one period, in `id_order`. A graph's index in that order is its position."""

    name: str
    parts: tuple[Part, ...]
    fingerprint: str = ""

    @classmethod
    def of(cls, name: str, batch: GraphBatch) -> Snapshot:
        """An in-memory snapshot, cut as a store would cut it."""
        check_limits(name, batch)
        order = id_order(batch.ids)
        pieces = (batch.take(order[start:stop]) for start, stop in part_spans(batch.sizes[order]))
        return cls(name, tuple(Part(piece, len(piece), int(piece.sizes.sum())) for piece in pieces))

    def __len__(self) -> int:
        return sum(part.graphs for part in self.parts)

    @property
    def offsets(self) -> np.ndarray:
        """The position of each part's first graph, and the number of graphs."""
        return offsets_of(np.array([part.graphs for part in self.parts], np.int64))

    def load(self) -> GraphBatch:
        """Every graph at once. The pipeline reads part by part instead."""
        return GraphBatch.concat([part.load() for part in self.parts])

    def find(self, ids: list[str]) -> GraphBatch:
        """The graphs with these ids, in id order. Ids that are absent are left out."""
        wanted = pa.array(ids, pa.string())
        found = []
        for part in self.parts:
            rows = np.flatnonzero(pc.is_in(part.ids_and_labels()[0], wanted))
            if len(rows):
                found.append(part.load().take(rows))
        return GraphBatch.concat(found) if found else self.parts[0].load().take([])


def part_spans(sizes: np.ndarray) -> list[tuple[int, int]]:
    """Where parts are cut. It depends on the graphs alone, so equal data gives equal parts."""
    return spans(sizes, PART_SIZE, PART_GRAPHS)


def check_limits(snapshot: str, batch: GraphBatch) -> None:
    for what, counts, most in (
        ("nodes", batch.node_counts, MAX_NODES),
        ("edges", batch.edge_counts, MAX_EDGES),
    ):
        if len(counts) and counts.max() > most:
            row = int(counts.argmax())
            raise too_large(snapshot, batch.ids[row].as_py(), int(counts[row]), what)


def too_large(snapshot: str, graph_id: str, count: int, what: str) -> InputError:
    return InputError(
        f"Graph {graph_id!r} in snapshot {snapshot} has {count:,} {what}. The limits are {MAX_NODES:,} nodes "
        f"and {MAX_EDGES:,} edges a graph. Leave it out or split it."
    )
