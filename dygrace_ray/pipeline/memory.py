"""The labelled graphs that the autoencoders learn from, a bounded number of them."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.graphs.arrow import from_table, to_table
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.pipeline.sampling import SIZE_PER_GRAPH


@dataclass(frozen=True)
class Memory:
    """Oldest first. Graphs that are `held_out` calibrate the model and are never trained on."""

    graphs: GraphBatch
    weights: np.ndarray
    held_out: np.ndarray

    def codes(self, classes: tuple[str, ...]) -> np.ndarray:
        return pc.index_in(self.graphs.labels, pa.array(classes)).to_numpy()

    def faded(self, total: float) -> Memory:
        """These graphs with weights that add up to `total` at most."""
        return replace(self, weights=self.weights * min(1.0, total / self.weights.sum()))

    def without(self, classes: list[str]) -> Memory:
        keep = np.flatnonzero(pc.invert(pc.is_in(self.graphs.labels, pa.array(classes, pa.string()))))
        return Memory(self.graphs.take(keep), self.weights[keep], self.held_out[keep])

    def followed_by(self, fresh: Memory, most: int) -> Memory:
        """Both together. Past `most` graphs, or their room, the oldest of the commonest classes are dropped."""
        graphs = GraphBatch.concat([self.graphs, fresh.graphs])
        codes = graphs.labels.dictionary_encode().indices.to_numpy()
        age_in_class = np.zeros(len(graphs), np.int64)
        for code in np.unique(codes):
            age_in_class[codes == code] = np.arange(np.sum(codes == code))[::-1]
        dearest = np.argsort(age_in_class, kind="stable")
        fitting = np.searchsorted(np.cumsum(graphs.sizes[dearest]), most * SIZE_PER_GRAPH)
        keep = np.sort(dearest[: max(min(most, fitting), most // 20, 2 * codes.max() + 2)])
        weights = np.concatenate([self.weights, fresh.weights])
        return Memory(graphs.take(keep), weights[keep], np.concatenate([self.held_out, fresh.held_out])[keep])

    def to_table(self) -> pa.Table:
        table = to_table(self.graphs).append_column("stands_for", pa.array(self.weights))
        return table.append_column("held_out", pa.array(self.held_out))

    @classmethod
    def from_table(cls, table: pa.Table) -> Memory:
        return cls(from_table(table), table["stands_for"].to_numpy(), table["held_out"].to_numpy())
