"""Reconstruction errors of a batch of graphs under every class's autoencoder."""

from weakref import WeakKeyDictionary

import numpy as np

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import spans
from dygrace_ray.model import fused
from dygrace_ray.model.encoding import Inputs
from dygrace_ray.model.features import describe
from dygrace_ray.model.state import Model, Scores

CHUNK = 40_000  # Nodes plus edges at a time, which bounds memory.
LARGEST_LOG = 80.0  # exp of this fits a float32.

_built: WeakKeyDictionary[Model, list] = WeakKeyDictionary()


def score(model: Model, batch: GraphBatch) -> Scores:
    """Each graph's scores, which do not depend on the other graphs in the batch."""
    logs = np.empty((len(batch), len(model.classes)))
    novelty, votes = np.empty(len(batch), np.float32), np.ones(logs.shape, np.float32)
    log_errors = _with_kernels if model.architecture.is_default else _with_torch
    for start, stop in spans(batch.sizes + 1, CHUNK):
        features = describe(batch.slice(start, stop), model.encoding.vocabulary)
        novelty[start:stop] = model.encoding.range.novelty(features.graphs)
        if model.forest is not None:
            votes[start:stop] = model.forest.votes(features.graphs)
        logs[start:stop] = np.column_stack(log_errors(model, model.encoding.inputs(features)))
    logs = np.nan_to_num(logs + model.calibration.offsets, nan=LARGEST_LOG).clip(-LARGEST_LOG, LARGEST_LOG)
    errors = np.exp(logs).astype(np.float32)
    return Scores(errors, novelty, votes[np.arange(len(batch)), errors.argmin(1)])


def _with_kernels(model: Model, inputs: Inputs) -> list[np.ndarray]:
    # Ray's arrays are read-only, for which Numba would compile every kernel again.
    copies = ([own[name].copy() for name in fused.PARAMETERS] for own in model.weights)
    return [fused.forward(inputs, arrays, learning=False)[0].sum(0) for arrays in copies]


def _with_torch(model: Model, inputs: Inputs) -> list[np.ndarray]:
    from dygrace_ray.model.network import build, repeatable  # torch takes a second to load.

    with repeatable(0):
        if model not in _built:
            _built[model] = [
                build(model.architecture, model.encoding.widths, own, "cpu").eval() for own in model.weights
            ]
        return [network.log_errors(inputs) for network in _built[model]]
