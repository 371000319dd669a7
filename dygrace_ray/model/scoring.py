"""Reconstruction errors of a batch of graphs under every class's autoencoder."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import spans
from dygrace_ray.model.features import describe
from dygrace_ray.model.network import Autoencoder, build, repeatable
from dygrace_ray.model.state import Model, Scores

CHUNK = 40_000  # Nodes plus edges at a time, which bounds memory.
LARGEST_LOG = 80.0  # exp of this fits a float32.

_built: WeakKeyDictionary[Model, dict[str, list[Autoencoder]]] = WeakKeyDictionary()


def score(model: Model, batch: GraphBatch, device: str = "cpu") -> Scores:
    """Each graph's errors and novelty, which do not depend on the other graphs in the batch."""
    logs = np.empty((len(batch), len(model.classes)))
    novelty = np.empty(len(batch), np.float32)
    with repeatable(0):
        networks = _networks(model, device)
        for start, stop in spans(batch.sizes + 1, CHUNK):
            features = describe(batch.slice(start, stop), model.encoding.vocabulary)
            novelty[start:stop] = model.encoding.range.novelty(features.graphs)
            inputs = model.encoding.inputs(features)
            for column, network in enumerate(networks):
                logs[start:stop, column] = network.log_errors(inputs)
    logs = np.nan_to_num(logs + model.calibration.offsets, nan=LARGEST_LOG).clip(-LARGEST_LOG, LARGEST_LOG)
    return Scores(np.exp(logs).astype(np.float32), novelty)


def _networks(model: Model, device: str) -> list[Autoencoder]:
    built = _built.setdefault(model, {})
    if device not in built:
        widths = model.encoding.widths
        built[device] = [build(model.architecture, widths, own, device).eval() for own in model.weights]
    return built[device]
