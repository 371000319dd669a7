"""The one graph container: many graphs as flat arrays with offsets."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.graphs.order import in_time_order
from dygrace_ray.graphs.ragged import offsets_of, owners, select

MAX_NODES = 50_000
MAX_EDGES = 2_000_000


@dataclass(frozen=True, eq=False)
class GraphBatch:
    """G graphs with N nodes and E edges in all. Text is held as Arrow strings. Arrays may be read-only.

    `source` and `target` count from each graph's first node. A graph has at most one edge per pair, its
    edges are sorted by (source, target), and an undirected edge is held once, with source ≤ target.
    In a store, graphs and each graph's nodes are in `id_order`.
    """

    ids: pa.Array  # (G,)
    labels: pa.Array  # (G,), null where unknown
    node_offsets: np.ndarray  # (G + 1,) int64
    edge_offsets: np.ndarray  # (G + 1,) int64
    node_ids: pa.Array  # (N,)
    node_types: pa.Array  # (N,), "" where untyped
    features: np.ndarray  # (N, len(feature_names)) float64, NaN where missing
    source: np.ndarray  # (E,) int32
    target: np.ndarray  # (E,) int32
    weights: np.ndarray  # (E,) float64, 1 where unweighted
    edge_types: pa.Array  # (E,), "" where untyped
    directed: bool = False
    feature_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def node_counts(self) -> np.ndarray:
        return np.diff(self.node_offsets)

    @property
    def edge_counts(self) -> np.ndarray:
        return np.diff(self.edge_offsets)

    @property
    def sizes(self) -> np.ndarray:
        """Nodes plus edges of each graph."""
        return self.node_counts + self.edge_counts

    def edge_means(self, values: np.ndarray) -> np.ndarray:
        """Each graph's mean of one value per edge, or 0 if it has no edges."""
        return np.bincount(owners(self.edge_offsets), values, len(self)) / np.maximum(self.edge_counts, 1)

    def take(self, rows: np.ndarray | Sequence[int]) -> GraphBatch:
        """A copy of the graphs at `rows`, in that order. Rows may repeat."""
        rows = np.asarray(rows, np.int64)
        node_offsets, nodes = select(self.node_offsets, rows)
        edge_offsets, edges = select(self.edge_offsets, rows)
        return replace(
            self,
            ids=self.ids.take(rows),
            labels=self.labels.take(rows),
            node_offsets=node_offsets,
            edge_offsets=edge_offsets,
            node_ids=self.node_ids.take(nodes),
            node_types=self.node_types.take(nodes),
            features=self.features[nodes],
            source=self.source[edges],
            target=self.target[edges],
            weights=self.weights[edges],
            edge_types=self.edge_types.take(edges),
        )

    def slice(self, start: int, stop: int) -> GraphBatch:
        """A view of consecutive graphs. Pickling it copies the whole batch's text, so send a `take`."""
        nodes = slice(self.node_offsets[start], self.node_offsets[stop])
        edges = slice(self.edge_offsets[start], self.edge_offsets[stop])
        return replace(
            self,
            ids=self.ids[start:stop],
            labels=self.labels[start:stop],
            node_offsets=self.node_offsets[start : stop + 1] - nodes.start,
            edge_offsets=self.edge_offsets[start : stop + 1] - edges.start,
            node_ids=self.node_ids[nodes],
            node_types=self.node_types[nodes],
            features=self.features[nodes],
            source=self.source[edges],
            target=self.target[edges],
            weights=self.weights[edges],
            edge_types=self.edge_types[edges],
        )

    def with_labels(self, labels: Sequence[str | None] | pa.Array) -> GraphBatch:
        return replace(self, labels=pa.array(labels, pa.string()))

    @staticmethod
    def concat(batches: Sequence[GraphBatch]) -> GraphBatch:
        """One or more batches of the same direction and features, end to end."""
        joined: dict[str, Any] = {}
        for name in ("ids", "labels", "node_ids", "node_types", "edge_types"):
            joined[name] = pa.concat_arrays([getattr(batch, name) for batch in batches])
        for name in ("features", "source", "target", "weights"):
            joined[name] = np.concatenate([getattr(batch, name) for batch in batches])
        return replace(
            batches[0],
            node_offsets=offsets_of(np.concatenate([batch.node_counts for batch in batches])),
            edge_offsets=offsets_of(np.concatenate([batch.edge_counts for batch in batches])),
            **joined,
        )


def by_snapshot(stream: Iterable[tuple[str, GraphBatch]]) -> dict[str, GraphBatch]:
    """A stream of (snapshot name, graphs), as the importers give, as one batch a snapshot in time order."""
    pieces: dict[str, list[GraphBatch]] = {}
    for name, batch in stream:
        pieces.setdefault(name, []).append(batch)
    return {name: GraphBatch.concat(pieces[name]) for name in in_time_order(pieces)}


def untyped(count: int) -> pa.Array:
    """The types of `count` nodes or edges that have none."""
    return pa.repeat(pa.scalar("", pa.string()), count)


def type_key(name: str) -> int:
    """A 63-bit number for a type, the same in every batch and process. No type is 0."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()) >> 1 if name else 0


def type_keys(types: pa.Array) -> np.ndarray:
    """`type_key` of each item, as int64."""
    if not pc.max(pc.binary_length(types)).as_py():
        return np.zeros(len(types), np.int64)
    encoded = types.dictionary_encode()
    keys = np.array([type_key(name) for name in encoded.dictionary.to_pylist()], np.int64)
    return keys[encoded.indices.to_numpy()]
