"""General measures of nodes and graphs, as named columns on a signed logarithmic scale."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.compiled import kernel
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import owners
from dygrace_ray.model import structure
from dygrace_ray.model.structure import Adjacency, ends_of

LARGEST = 1e15  # Weights and features are cut here, so that sums of their squares stay finite.
MOST_NODE_TYPES = 40
MOST_EDGE_TYPES = 12
MOST_PAIRS = 24


@dataclass(frozen=True)
class Vocabulary:
    """The types and user's features that have columns. All other types share one."""

    node_types: tuple[str, ...]
    edge_types: tuple[str, ...]
    feature_names: tuple[str, ...]
    pairs: tuple[int, ...]  # Edges are also counted by their ends' types. These are keys from `_pairs`.

    @classmethod
    def of(cls, batch: GraphBatch) -> Vocabulary:
        node_types = _commonest(batch.node_types, MOST_NODE_TYPES)
        codes = _codes(batch.node_types, node_types)
        pairs = () if codes is None else _commonest(pa.array(_pairs(batch, codes)), MOST_PAIRS)
        return cls(node_types, _commonest(batch.edge_types, MOST_EDGE_TYPES), batch.feature_names, pairs)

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


def _commonest(items: pa.Array, most: int) -> tuple:
    """Items that are seen once or twice stay out, so that the column for other types is trained too."""
    found = pc.value_counts(items)
    counted = zip(found.field(1).to_pylist(), found.field(0).to_pylist(), strict=True)
    return tuple(
        item for _, item in sorted((-count, item) for count, item in counted if item and count > 2)[:most]
    )


def _codes(types: pa.Array, known: tuple[str, ...]) -> np.ndarray | None:
    """Each type's place in `known`, then one code for other types and one for none. None if all untyped."""
    if not pc.max(pc.binary_length(types)).as_py():
        return None
    found = pc.index_in(types, pa.array([*known, None, ""], types.type))
    return found.fill_null(len(known)).to_numpy()


def _types(batch: GraphBatch, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Per node, its type and its edges of each type. Per graph, the edges between each pair of types."""
    nodes, split = int(batch.node_offsets[-1]), len(vocabulary.node_types) + 1
    table = np.zeros((split + len(vocabulary.edge_types) + 1, nodes), np.float32)
    counts = np.zeros((len(vocabulary.pairs), len(batch)))
    if (codes := _codes(batch.node_types, vocabulary.node_types)) is not None:
        table[:split] = codes == np.arange(split)[:, None]
        rows = pc.index_in(_pairs(batch, codes), pa.array(vocabulary.pairs, pa.int32())).fill_null(
            len(counts)
        )
        counts = _tally(rows.to_numpy(), owners(batch.edge_offsets), *counts.shape)
    if (codes := _codes(batch.edge_types, vocabulary.edge_types)) is not None:
        table[split:] = _tally(np.tile(codes, 2), np.concatenate(ends_of(batch)), len(table) - split, nodes)
    return table, counts


def _pairs(batch: GraphBatch, codes: np.ndarray) -> np.ndarray:
    """For each edge, a positive key of its ends' type codes in either order."""
    first, second = (codes[end] + 1 for end in ends_of(batch))
    return np.minimum(first, second) << 8 | np.maximum(first, second)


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
