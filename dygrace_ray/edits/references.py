"""Real graphs of each class: where scripts lead, what values edits may use, and what counts as plausible."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.model.scoring import score
from dygrace_ray.model.state import Model
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.matching import matched_distances
from dygrace_ray.search.scan import build_index, nearest
from dygrace_ray.search.script import Op
from dygrace_ray.settings import Align

SHORTLIST = 6
PALETTE = 256
ROUNDING = 1e-4  # Log errors this close are equal. Their last digits vary with the size of a batch.
LEAST_CHANCE = 0.9  # Under this, the autoencoders are unsure of a graph's class.


class Values(NamedTuple):
    """Weights or types that the data holds."""

    usual: list  # sorted, each about as often as in the data, from the least to the greatest
    distinct: list


@dataclass(frozen=True)
class References:
    """A bounded sample of one snapshot. Lists have one item for each of the model's classes."""

    graphs: GraphBatch
    align: Align
    members: list[np.ndarray]  # rows of `graphs`
    errors: list[np.ndarray]  # the members' log errors under their own autoencoder, ascending
    margins: list[np.ndarray]  # how far those lie under the next lowest, ascending
    weights: Values
    node_types: Values
    edge_types: Values
    examples: tuple[pa.Array, np.ndarray]  # each node type, and the features of its first node

    @classmethod
    def of(cls, graphs: GraphBatch, model: Model, align: Align = Align.MATCH) -> References:
        """A graph's class is its label, or else the autoencoders' guess."""
        errors = score(model, graphs).errors
        logs, (classes, trusted) = np.log(errors.astype(np.float64)), class_codes(graphs, model, errors)
        members, own, margins = [], [], []
        for code in range(len(model.classes)):
            rows = np.flatnonzero(classes == code)
            rows = rows[trusted[rows]] if trusted[rows].any() else rows
            members.append(rows)
            own.append(np.sort(logs[rows, code]))
            margins.append(np.sort(np.delete(logs[rows], code, 1).min(1) - logs[rows, code]))
        weights = _values(pa.array(graphs.weights), 1.0)
        types = (_values(graphs.node_types, ""), _values(graphs.edge_types, ""))
        kinds = graphs.node_types.unique()
        examples = kinds, graphs.features[pc.index_in(kinds, graphs.node_types).to_numpy()]
        return cls(
            graphs,
            Align.ID if align is Align.ID else Align.MATCH,
            members,
            own,
            margins,
            weights,
            *types,
            examples,
        )

    @property
    def suitable_ops(self) -> list[str]:
        """Where every graph has the same number of nodes, an oracle may count on it."""
        fixed = np.ptp(self.graphs.node_counts) == 0
        return [op for op in Op if not (fixed and op in (Op.ADD_NODE, Op.REMOVE_NODE))]

    def features_for(self, node_types: pa.Array) -> np.ndarray:
        """A new node copies the features of the first real node of its type. (types, features)"""
        kinds, features = self.examples
        rows = pc.index_in(node_types, kinds).fill_null(-1).to_numpy()
        return np.vstack([features, np.full(features.shape[1], np.nan)])[rows]

    def plausibility(self, logs: np.ndarray) -> np.ndarray:
        """(G, C): the share of each class's real graphs that its autoencoder reconstructs no better."""
        worse = [
            len(own) - np.searchsorted(own, logs[:, code] - ROUNDING) for code, own in enumerate(self.errors)
        ]
        return np.column_stack(worse) / np.maximum([len(own) for own in self.errors], 1)

    def counterfactuals(self, queries: GraphBatch, goals: np.ndarray) -> list[list[int]]:
        """For each query, near rows of `graphs` in the classes that `goals` (G, C) marks, nearest first."""
        ours, theirs = shapes_of(queries, self.align), shapes_of(self.graphs, self.align)
        found: list[list[tuple[int, int]]] = [[] for _ in range(len(queries))]
        for code, members in enumerate(self.members):
            served = np.flatnonzero(goals[:, code])
            if len(served) and len(members):
                count = min(SHORTLIST, len(members))
                near, distances = nearest(build_index(theirs.take(members)), ours.take(served), count)
                rows, near, distances = np.repeat(served, count), members[near.ravel()], distances.ravel()
                if self.align is Align.MATCH:
                    distances = matched_distances(ours, theirs, rows, near)
                for row, distance, member in np.column_stack([rows, distances, near]).tolist():
                    found[row].append((distance, member))
        return [[member for _, member in sorted(own)] for own in found]


def class_codes(graphs: GraphBatch, model: Model, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's index in the model's classes, by its label or else its lowest error, and whether it is sure."""
    codes = pc.index_in(graphs.labels, pa.array(model.classes, pa.string())).fill_null(-1).to_numpy()
    sure = (codes >= 0) | (model.probabilities(errors).max(1) >= LEAST_CHANCE)
    return np.where(codes < 0, errors.argmin(1), codes), sure


def _values(seen: pa.Array, default: float | str) -> Values:
    counts = pa.Table.from_struct_array(seen.value_counts()).sort_by("values")
    if not len(counts):
        return Values([default], [default])
    total = np.cumsum(counts["counts"].to_numpy())
    usual = np.searchsorted(total, np.linspace(1, total[-1], PALETTE))
    distinct = np.unique(np.linspace(0, len(counts) - 1, PALETTE).round().astype(np.int64))
    return Values(*(counts["values"].take(rows).to_pylist() for rows in (usual, distinct)))
