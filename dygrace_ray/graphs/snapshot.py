"""A snapshot as a list of parts, each small enough for one task, in a store or in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import combined, fingerprint, from_table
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

    @cached_property
    def bytes(self) -> int:
        """The size of its file."""
        return self.content.size() if isinstance(self.content, Location) else 0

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
        batch = batch.take(id_order(batch.ids))
        twice = batch.ids[1:].filter(pc.equal(batch.ids[1:], batch.ids[:-1]))
        if len(twice):
            raise InputError(f"Snapshot {name} has two graphs with the id {twice[0].as_py()!r}. Rename one.")
        parts = cls.cut(name, batch).parts
        return cls(name, parts, combined(fingerprint(part.load()) for part in parts))

    @classmethod
    def cut(cls, name: str, batch: GraphBatch) -> Snapshot:
        """The graphs in the order given, in one part or more."""
        pieces = (batch.take(np.arange(*span)) for span in part_spans(batch.sizes) or [(0, 0)])
        return cls(name, tuple(Part(piece, len(piece), int(piece.sizes.sum())) for piece in pieces))

    def __len__(self) -> int:
        return sum(part.graphs for part in self.parts)

    @property
    def size(self) -> int:
        """Nodes plus edges."""
        return sum(part.size for part in self.parts)

    @property
    def offsets(self) -> np.ndarray:
        """The position of each part's first graph, and the number of graphs."""
        return offsets_of(np.array([part.graphs for part in self.parts], np.int64))

    def load(self) -> GraphBatch:
        """Every graph at once. The pipeline reads part by part instead."""
        return GraphBatch.concat([part.load() for part in self.parts])

    def locate(self, ids: Sequence[str]) -> dict[str, int]:
        """The position of each of these ids that the snapshot has, in ascending order."""
        wanted, positions = pa.array(ids, pa.string()), dict[str, int]()
        for offset, part in zip(self.offsets.tolist(), self.parts if ids else (), strict=False):
            own = part.ids_and_labels()[0]
            rows = np.flatnonzero(pc.is_in(own, wanted))
            positions.update(zip(own.take(rows).to_pylist(), (offset + rows).tolist(), strict=True))
        return positions

    def by_part(self, positions: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Ascending positions as (part number, rows in that part)."""
        offsets = self.offsets
        cuts = np.searchsorted(positions, offsets)
        for number in np.flatnonzero(np.diff(cuts)).tolist():
            yield number, positions[cuts[number] : cuts[number + 1]] - offsets[number]

    def find(self, ids: Sequence[str]) -> GraphBatch:
        """The graphs with these ids, in id order. Ids that are absent are left out."""
        pieces = list(self.by_part(np.array(list(self.locate(ids).values()), np.int64))) or [
            (0, np.arange(0))
        ]
        return GraphBatch.concat([self.parts[number].load().take(rows) for number, rows in pieces])

    def graph(self, graph_id: str) -> GraphBatch:
        found = self.find([graph_id])
        if not len(found):
            raise InputError(
                f"Snapshot {self.name} has no graph {graph_id!r}. Check the id and the snapshot."
            )
        return found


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
