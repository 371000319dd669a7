"""From features to an autoencoder's standardised inputs, and how novel each graph is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.graphs.ragged import offsets_of
from dygrace_ray.model.cuts import CUT_COLUMNS, Cuts
from dygrace_ray.model.features import Features, Vocabulary

CLIP = 8.0  # Standard deviations. One wild value should not drown the other columns.
WIDEST = 4.0  # The most deviations that a column spans in training.
USUAL_NODES = 16
CONTEXT_GAIN = 0.25  # Graph columns are many and easy to overfit, so they enter weakly.
LEAST_MARGIN = 0.25  # On the features' logarithmic scale: about a quarter more, or less.


class Inputs(NamedTuple):
    """G graphs with N nodes and M neighbour entries, two for each linked pair."""

    offsets: np.ndarray  # (G + 1,) int64: each graph's nodes
    starts: np.ndarray  # (N + 1,) int64: each node's entries
    neighbours: np.ndarray  # (M,) int32
    values: np.ndarray  # (M,) float32: the entries of the matrix A to reconstruct
    norms: np.ndarray  # (M,) float32: the entries of the GCN's Â = D^-½ A D^-½, without weights
    energy: np.ndarray  # (G,) float64: ‖A‖²
    nodes: np.ndarray  # (N, node columns) float32
    graphs: np.ndarray  # (G, graph columns) float32, the cuts last

    def pooling(self) -> tuple[np.ndarray, np.ndarray]:
        """What the precision reads besides the sums of a graph's states, as float32.

        First (G, 2) factors, which turn a sum into a mean and into a sum that is damped for large graphs.
        Then the weakened graph columns, after a 1 that stands in for a bias.
        """
        counts = np.diff(self.offsets).astype(np.float32)[:, None]
        divisors = np.concatenate([np.maximum(counts, 1), np.sqrt(USUAL_NODES * (USUAL_NODES + counts))], 1)
        return 1 / divisors, np.concatenate([np.ones_like(counts), CONTEXT_GAIN * self.graphs], axis=1)

    def take(self, rows: np.ndarray) -> Inputs:
        first, last = self.offsets[rows], self.offsets[rows + 1]
        offsets = offsets_of(last - first)
        entries = int((self.starts[last] - self.starts[first]).sum())
        taken = Inputs(
            offsets,
            np.zeros(offsets[-1] + 1, np.int64),
            np.empty(entries, np.int32),
            np.empty(entries, np.float32),
            np.empty(entries, np.float32),
            self.energy[rows],
            np.empty((offsets[-1], self.nodes.shape[1]), np.float32),
            self.graphs[rows],
        )
        _copy_graphs(self, first, taken)
        return taken


@kernel
def _copy_graphs(whole: Inputs, firsts: np.ndarray, taken: Inputs) -> None:
    width, entry = whole.nodes.shape[1], 0
    for graph in range(len(firsts)):
        moved = taken.offsets[graph] - firsts[graph]
        for node in range(taken.offsets[graph], taken.offsets[graph + 1]):
            for column in range(width):
                taken.nodes[node, column] = whole.nodes[node - moved, column]
            for at in range(whole.starts[node - moved], whole.starts[node - moved + 1]):
                taken.neighbours[entry] = whole.neighbours[at] + moved
                taken.values[entry], taken.norms[entry] = whole.values[at], whole.norms[at]
                entry += 1
            taken.starts[node + 1] = entry


class Scale(NamedTuple):
    """The columns that varied in training, with their means and deviations."""

    columns: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> Scale:
        """`table` is (columns, items). Copies of earlier columns are left out. Column 0 always stays."""
        table = table if table.size else np.zeros((len(table), 1), np.float32)
        mean, deviation = table.mean(axis=1, dtype=np.float64), table.std(axis=1, dtype=np.float64)
        varied = deviation > 1e-5 * np.abs(mean) + 1e-20
        first = {table[column].tobytes(): column for column in np.flatnonzero(varied)[::-1]}
        columns = np.array(sorted({0, *first.values()}), np.int64)
        # A deviation from a few rare items would make them loom too large.
        deviation = np.where(varied, np.maximum(deviation, np.ptp(table, axis=1) / WIDEST), np.inf)
        return cls(columns, mean[columns].astype(np.float32), deviation[columns].astype(np.float32))

    def covers(self, later: Scale) -> bool:
        """Whether later data varies only in these columns, and lies mostly within their clipping."""
        if not np.isin(later.columns, self.columns).all():
            return False
        shared = np.searchsorted(self.columns, later.columns)
        return bool(np.all(np.abs(later.mean - self.mean[shared]) < self.deviation[shared] * CLIP / 2))

    def apply(self, table: np.ndarray) -> np.ndarray:
        """(items, kept columns) float32."""
        kept = (table[self.columns] - self.mean[:, None]) / self.deviation[:, None]
        return np.ascontiguousarray(kept.clip(-CLIP, CLIP, out=kept).T)


class Range(NamedTuple):
    """Each graph column's extent in training, and how far past it a graph has novelty 1."""

    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> Range:
        low, high = table.min(axis=1), table.max(axis=1)
        # The fewer the graphs, the further a new and ordinary one may fall outside their range.
        slack = 1 + 40 / table.shape[1]
        return cls(low, high, np.maximum((high - low) / 2, LEAST_MARGIN) * np.float32(slack))

    def novelty(self, table: np.ndarray) -> np.ndarray:
        outside = np.maximum(self.low - table.T, table.T - self.high) / self.margin
        return outside.max(axis=1, initial=0)


@dataclass(frozen=True, eq=False)
class Encoding:
    """What training learned of the features before any autoencoder saw them."""

    vocabulary: Vocabulary
    nodes: Scale
    graphs: Scale
    range: Range
    cuts: Cuts

    @property
    def widths(self) -> tuple[int, int]:
        """The node and graph columns of `Inputs`."""
        return len(self.nodes.columns), len(self.graphs.columns) + CUT_COLUMNS

    def inputs(self, features: Features) -> Inputs:
        degrees = np.diff(features.adjacency.starts)
        scale = 1 / np.sqrt(np.maximum(degrees, 1), dtype=np.float32)
        return Inputs(
            *features.adjacency,
            np.repeat(scale, degrees) * scale[features.adjacency.neighbours],
            features.energy,
            self.nodes.apply(features.nodes),
            np.concatenate([self.graphs.apply(features.graphs), self.cuts.apply(features.graphs)], axis=1),
        )
