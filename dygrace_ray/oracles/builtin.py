"""Rules that can be named in place of a classifier. Each says 1 where it holds and 0 elsewhere."""

from dataclasses import dataclass, replace

import numpy as np

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import owners
from dygrace_ray.graphs.snapshot import Snapshot

PERCENTILE_PARTS = 64


@dataclass(frozen=True)
class HasCycle:
    """In a directed graph the cycle must follow the edges. A self-loop is a cycle."""

    def classify_batch(self, batch: GraphBatch) -> np.ndarray:
        from scipy.sparse import coo_array, csgraph

        first = np.repeat(batch.node_offsets[:-1], batch.edge_counts)
        nodes = batch.node_offsets[-1]
        edges = coo_array((np.ones(len(first)), (first + batch.source, first + batch.target)), (nodes, nodes))
        _, component = csgraph.connected_components(edges, batch.directed, connection="strong")
        representatives = np.unique(component, return_index=True)[1]
        components = np.bincount(owners(batch.node_offsets)[representatives], minlength=len(batch))
        if batch.directed:
            loops = batch.edge_means(batch.source == batch.target)
            return ((components < batch.node_counts) | (loops > 0)).astype(int)
        return (batch.edge_counts > batch.node_counts - components).astype(int)


@dataclass(frozen=True)
class MeanWeight:
    """The mean edge weight is above a percentile of the snapshot's. With no edges, the mean is 0."""

    percentile: float = 75.0
    threshold: float = np.nan

    def at(self, snapshot: Snapshot) -> MeanWeight:
        stride = -(-len(snapshot.parts) // PERCENTILE_PARTS)
        batches = (part.load() for part in snapshot.parts[::stride])
        means = np.concatenate([batch.edge_means(batch.weights) for batch in batches])
        return replace(self, threshold=float(np.percentile(means, self.percentile)))

    def classify_batch(self, batch: GraphBatch) -> np.ndarray:
        return (batch.edge_means(batch.weights) > self.threshold).astype(int)


@dataclass(frozen=True)
class NegativeShare:
    """More than a share of the edges have a negative weight."""

    share: float = 0.1

    def classify_batch(self, batch: GraphBatch) -> np.ndarray:
        return (batch.edge_means(batch.weights < 0) > self.share).astype(int)


type Rule = HasCycle | MeanWeight | NegativeShare
NAMES = "has-cycle, mean-weight[=PERCENTILE] or negative-share[=SHARE]"


def named_rule(text: str) -> Rule:
    name, _, parameter = text.partition("=")
    if text == "has-cycle":
        return HasCycle()
    rules: dict[str, tuple[type[MeanWeight | NegativeShare], int]] = {
        "mean-weight": (MeanWeight, 100),
        "negative-share": (NegativeShare, 1),
    }
    if name not in rules:
        raise InputError(f"There is no oracle {text!r}. Give FILE.py:NAME, module:NAME, {NAMES}.")
    rule, most = rules[name]
    if not parameter:
        return rule()
    if not parameter.replace(".", "", 1).isdecimal() or float(parameter) > most:
        raise InputError(f"The oracle {text!r} needs a number from 0 to {most} after the equals sign.")
    return rule(float(parameter))
