"""A small graph isomorphism network on node types, as an oracle that is no simple rule."""

import numpy as np
import pyarrow.compute as pc
import torch
from torch import nn
from torch_geometric.nn import GIN, global_add_pool

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import owners

WIDTH = 32


class GinOracle:
    def __init__(self, graphs: GraphBatch, seed: int = 0, steps: int = 400) -> None:
        """Train on the labels of `graphs`."""
        torch.manual_seed(seed)
        self._types, self._classes = graphs.node_types.unique(), graphs.labels.unique()
        self._body = GIN(len(self._types) + 1, WIDTH, 3)
        self._head = nn.Linear(WIDTH, len(self._classes))
        optimiser = torch.optim.Adam([*self._body.parameters(), *self._head.parameters()], 3e-3)
        labels = torch.tensor(pc.index_in(graphs.labels, self._classes).to_numpy(), dtype=torch.long)
        for rows in np.random.default_rng(seed).integers(len(graphs), size=(steps, 64)):
            optimiser.zero_grad()
            nn.functional.cross_entropy(self._logits(graphs.take(rows)), labels[rows]).backward()
            optimiser.step()

    def classify_batch(self, batch: GraphBatch) -> list[str]:
        with torch.no_grad():
            return self._classes.take(self._logits(batch).argmax(1).numpy()).to_pylist()

    def _logits(self, batch: GraphBatch) -> torch.Tensor:
        codes = pc.index_in(batch.node_types, self._types).fill_null(len(self._types)).to_numpy()
        first = np.repeat(batch.node_offsets[:-1], batch.edge_counts)
        ends = torch.tensor(np.stack([first + batch.source, first + batch.target]))
        nodes = torch.eye(len(self._types) + 1)[codes.astype(np.int64)]
        states = self._body(nodes, torch.cat([ends, ends.flip(0)], 1))
        return self._head(global_add_pool(states, torch.tensor(owners(batch.node_offsets)), len(batch)))
