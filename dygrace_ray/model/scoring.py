"""Reconstruction errors of a batch of graphs under every class's autoencoder."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
import torch

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import spans
from dygrace_ray.model.features import describe
from dygrace_ray.model.network import Autoencoder, build, repeatable
from dygrace_ray.model.operations import Graphs
from dygrace_ray.model.state import Model, Scores

CHUNK = 16_000  # Nodes plus edges at a time: this bounds memory and keeps the work in the cache.
LARGEST_LOG = 80.0  # exp of this fits a float32.

_built: WeakKeyDictionary[Model, dict[str, list[Autoencoder]]] = WeakKeyDictionary()


def score(model: Model, batch: GraphBatch, device: str = "cpu") -> Scores:
    """Each graph's errors and novelty, which do not depend on the other graphs in the batch."""
    logs = np.empty((len(batch), len(model.classes)))
    novelty = np.empty(len(batch), np.float32)
    with repeatable(0), torch.no_grad():
        networks = _networks(model, device)
        for start, stop in spans(batch.sizes + 1, CHUNK):
            part = batch.slice(start, stop)
            features = describe(part, model.encoding.vocabulary)
            novelty[start:stop] = model.encoding.range.novelty(features.graphs)
            graphs = Graphs(model.encoding.inputs(part, features), device)
            for column, network in enumerate(networks):
                logs[start:stop, column] = network(graphs).sum(0).cpu().numpy()
    return Scores(np.exp((logs + model.offsets).clip(-LARGEST_LOG, LARGEST_LOG)).astype(np.float32), novelty)


def _networks(model: Model, device: str) -> list[Autoencoder]:
    built = _built.setdefault(model, {})
    if device not in built:
        columns = len(model.encoding.nodes.columns), len(model.encoding.graphs.columns)
        built[device] = [build(model.architecture, columns, own, device).eval() for own in model.weights]
    return built[device]
