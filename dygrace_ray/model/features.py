"""General measures of nodes and graphs, as named columns on a signed logarithmic scale."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.compiled import kernel
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import owners
from dygrace_ray.model import structure
from dygrace_ray.model.structure import LARGEST, Adjacency

MOST_NODE_TYPES = 40
MOST_EDGE_TYPES = 12
PAIRED_TYPES = 6  # Edges are also counted by the types of their ends, for this many of the commonest.


@dataclass(frozen=True)
class Vocabulary:
    """The types and user's features that have columns. All other types share one."""

    node_types: tuple[str, ...]
    edge_types: tuple[str, ...]
    feature_names: tuple[str, ...]

    @classmethod
    def of(cls, batch: GraphBatch) -> Vocabulary:
        return cls(
            _commonest(batch.node_types, MOST_NODE_TYPES),
            _commonest(batch.edge_types, MOST_EDGE_TYPES),
            batch.feature_names,
        )

    def covers(self, batch: GraphBatch) -> bool:
        """Whether nearly all the nodes and edges that a new vocabulary would name are named by this one."""
        new = Vocabulary.of(batch)
        for types, names, known in (
            (batch.node_types, new.node_types, self.node_types),
            (batch.edge_types, new.edge_types, self.edge_types),
        ):
            gained = pc.is_in(types, pa.array(sorted({*names} - {*known}), types.type))
            if gained.true_count > 0.01 * len(types):
                return False
        return {*new.feature_names} <= {*self.feature_names}


class Features(NamedTuple):
    adjacency: Adjacency
    nodes: np.ndarray  # (node columns, N) float32
    graphs: np.ndarray  # (graph columns, G) float32
    energy: np.ndarray  # (G,) float64: ‖A‖² of the matrix to reconstruct


def signed_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(np.abs(values)), values)


def describe(batch: GraphBatch, vocabulary: Vocabulary) -> Features:
    """The columns depend on the vocabulary alone, and a graph's values on that graph alone."""
    weights = batch.weights.clip(-LARGEST, LARGEST).astype(np.float32)
    values = signed_log(weights) / np.log1p(np.float32(1))
    adjacency, measures = structure.measure(batch, weights, values)
    typed, pairs = _types(batch, vocabulary)
    nodes = np.concatenate([measures, typed, _own_features(batch, vocabulary)])
    counts, edges = batch.node_counts, batch.edge_counts
    sums, lows, highs = _summarise(nodes, batch.node_offsets)
    not_loop = batch.source != batch.target
    by_edge = np.stack(
        [weights, weights * weights, weights < 0, values * values * not_loop], dtype=np.float32
    )
    (total, squares, negative, energy), (lightest, *_), (heaviest, *_) = _summarise(
        by_edge, batch.edge_offsets
    )
    components = np.rint(_summarise(1 / measures[[structure.REACH]], batch.node_offsets)[0, 0])
    links = sums[structure.DEGREE] / 2
    per_node, per_edge = np.maximum(counts, 1), np.maximum(edges, 1)
    whole = [
        *(counts, edges, components, links - counts + components),
        2 * links / np.maximum(counts * (counts - 1), 1),
        (edges - sums[structure.LOOP] - links) / np.maximum(links, 1),  # The share linked both ways.
        *(total, total / per_edge, lightest, heaviest, negative / per_edge),
        np.sqrt(np.maximum(squares / per_edge - (total / per_edge) ** 2, 0)),
    ]
    graphs = np.concatenate([whole, sums, sums / per_node, lows, highs, pairs], dtype=np.float32)
    return Features(adjacency, signed_log(nodes), signed_log(graphs), energy * (1 if batch.directed else 2))


def _commonest(types: pa.Array, most: int) -> tuple[str, ...]:
    """Types that are seen once or twice stay out, so that the shared column is trained too."""
    found = pc.value_counts(types)
    counts = Counter(dict(zip(found.field(0).to_pylist(), found.field(1).to_pylist(), strict=True)))
    ranked = sorted((name for name in counts if name and counts[name] > 2), key=lambda n: (-counts[n], n))
    return tuple(ranked[:most])


def _codes(types: pa.Array, known: tuple[str, ...]) -> np.ndarray | None:
    """Each type's place in `known`, then one code for other types and one for none. None if all untyped."""
    if not pc.max(pc.binary_length(types)).as_py():
        return None
    found = pc.index_in(types, pa.array([*known, None, ""], types.type))
    return found.fill_null(len(known)).to_numpy()


def _types(batch: GraphBatch, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Per node, its type and its edges of each type. Per graph, the edges between each two types."""
    nodes, graphs = int(batch.node_offsets[-1]), len(batch)
    split, paired = len(vocabulary.node_types) + 1, min(len(vocabulary.node_types), PAIRED_TYPES)
    table = np.zeros((split + len(vocabulary.edge_types) + 1, nodes), np.float32)
    couples = np.array(list(combinations_with_replacement(range(paired), 2)), np.int64).reshape(-1, 2)
    pairs = np.zeros((len(couples), graphs))
    node_codes = _codes(batch.node_types, vocabulary.node_types)
    edge_codes = _codes(batch.edge_types, vocabulary.edge_types)
    if node_codes is None and edge_codes is None:
        return table, pairs
    owner = owners(batch.edge_offsets)
    ends = [batch.node_offsets[owner] + end for end in (batch.source, batch.target)]
    if node_codes is not None:
        table[:split] = node_codes == np.arange(split)[:, None]
        slots = np.full((split + 1, split + 1), len(couples))
        slots[couples[:, 0], couples[:, 1]] = slots[couples[:, 1], couples[:, 0]] = np.arange(len(couples))
        pairs = _tally(slots[node_codes[ends[0]], node_codes[ends[1]]], owner, len(couples), graphs)
    if edge_codes is not None:
        table[split:] = _tally(np.tile(edge_codes, 2), np.concatenate(ends), len(table) - split, nodes)
    return table, pairs


def _tally(rows: np.ndarray, columns: np.ndarray, height: int, width: int) -> np.ndarray:
    """How often each cell is named. Row `height` is for what should not be counted."""
    cells = np.bincount(rows.astype(np.int64) * width + columns, minlength=(height + 1) * width)
    return cells.reshape(height + 1, width)[:height]


def _own_features(batch: GraphBatch, vocabulary: Vocabulary) -> np.ndarray:
    """Each of the user's features, 0 where missing, and then the share of them that is missing."""
    names = vocabulary.feature_names
    table = np.full((len(names) + bool(names), batch.node_offsets[-1]), np.nan, np.float32)
    for row, name in enumerate(names):
        if name in batch.feature_names:
            table[row] = batch.features[:, batch.feature_names.index(name)].clip(-LARGEST, LARGEST)
    if names:
        missing = np.isnan(table[:-1])
        table[:-1][missing] = 0
        table[-1] = missing.mean(axis=0)
    return table


def _summarise(table: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The sum, least and greatest of each row within each graph, as (3, rows, G). 0 where empty."""
    out = np.zeros((3, len(table), len(offsets) - 1))
    _reduce(table, offsets.astype(np.uint64), out)
    return out


@kernel
def _reduce(table: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(table)):
        for graph in range(len(offsets) - 1):
            if offsets[graph] < offsets[graph + 1]:
                total = 0.0
                low = high = table[row, offsets[graph]]
                for at in range(offsets[graph], offsets[graph + 1]):
                    total += table[row, at]
                    low, high = min(low, table[row, at]), max(high, table[row, at])
                out[0, row, graph], out[1, row, graph], out[2, row, graph] = total, low, high
