"""Graphs reduced to what the edit distance counts, in little memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dygrace_ray.graphs.ragged import offsets_of, select


class Shapes(NamedTuple):
    """G graphs with their nodes renumbered. A named tuple, so that kernels take it whole.

    Two graphs are compared place by place: node i with node i or, where `names` is given, name with name.
    Edges are sorted by (source, target), with source ≤ target if undirected. An optional array is empty
    when every value is its default.
    """

    node_offsets: np.ndarray  # (G + 1,) int64
    edge_offsets: np.ndarray  # (G + 1,) int64
    origin: np.ndarray  # (N,) uint16: the node's index within its graph in the `GraphBatch`
    names: np.ndarray  # (N,) int64 keys of node ids, ascending in each graph; only under `Align.ID`
    node_types: np.ndarray  # (N,) int64 `type_key`; optional, default 0
    source: np.ndarray  # (E,) uint16
    target: np.ndarray  # (E,) uint16
    weights: np.ndarray  # (E,) float64; optional, default 1
    edge_types: np.ndarray  # (E,) int64 `type_key`; optional, default 0
    directed: bool

    @property
    def graphs(self) -> int:
        return len(self.node_offsets) - 1

    @property
    def sizes(self) -> np.ndarray:
        """Nodes plus edges of each graph."""
        return np.diff(self.node_offsets) + np.diff(self.edge_offsets)

    def take(self, rows: np.ndarray) -> Shapes:
        node_offsets, nodes = select(self.node_offsets, rows)
        edge_offsets, edges = select(self.edge_offsets, rows)
        columns = {}
        for defaults, items in ((_NODE_COLUMNS, nodes), (_EDGE_COLUMNS, edges)):
            for name in defaults:
                column = getattr(self, name)
                columns[name] = column[items] if len(column) else column.copy()
        return Shapes(node_offsets, edge_offsets, directed=self.directed, **columns)

    @staticmethod
    def concat(pieces: Sequence[Shapes]) -> Shapes:
        columns = {}
        for offsets, defaults in (("node_offsets", _NODE_COLUMNS), ("edge_offsets", _EDGE_COLUMNS)):
            bounds = [getattr(piece, offsets) for piece in pieces]
            columns[offsets] = offsets_of(np.concatenate([np.diff(bound) for bound in bounds]))
            for name, default in defaults.items():
                arrays = [getattr(piece, name) for piece in pieces]
                if any(map(len, arrays)):
                    arrays = [
                        array if len(array) else np.full(bound[-1], default, array.dtype)
                        for array, bound in zip(arrays, bounds, strict=True)
                    ]
                columns[name] = np.concatenate(arrays)
        return Shapes(directed=pieces[0].directed, **columns)


_NODE_COLUMNS = {"origin": 0, "names": 0, "node_types": 0}
_EDGE_COLUMNS = {"source": 0, "target": 0, "weights": 1, "edge_types": 0}
