"""The whole default autoencoder on a CPU, run by `kernels`. Scoring with it needs no torch.

It computes what `Autoencoder.plain` does. In the backward pass, `by_x` is the gradient of x.
"""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dygrace_ray.model import kernels
from dygrace_ray.model.encoding import Inputs
from dygrace_ray.model.lanes import WIDTH

LAYERS = 3
PARAMETERS = (
    *("precision.hidden", "precision.out", "encoder.latent", "encoder.biases"),
    *(f"encoder.layers.{depth}" for depth in range(LAYERS)),
)


def forward(inputs: Inputs, arrays: Sequence[np.ndarray], learning: bool) -> tuple[np.ndarray, tuple]:
    """The (2, G) logs of `Autoencoder.forward`, and a trace for `backward`. `arrays` follow `PARAMETERS`."""
    hidden, out, latent, biases, *layers = arrays
    nodes, graphs = len(inputs.nodes), len(inputs.graphs)
    links = inputs.offsets, inputs.starts, inputs.neighbours
    both, sums = _empty(nodes, 2 * WIDTH), _empty(len(layers), graphs, WIDTH)
    # Only learning needs each layer's states afterwards.
    kept = _empty(len(layers), nodes, WIDTH) if learning else [_empty(nodes, WIDTH)] * len(layers)
    states = [inputs.nodes, *kept]
    for depth, weight in enumerate(layers):
        kernels.multiply(states[depth], False, weight, both)
        kernels.gather(both, biases[depth], *links, inputs.norms, states[depth + 1], sums[depth])

    z, slope, terms = (
        both.reshape(-1, WIDTH)[:nodes],
        _empty(nodes * learning, WIDTH),
        _empty(graphs, WIDTH),
    )
    kernels.multiply(states[-1], False, latent, z)
    kernels.reconstruct(z, *links, inputs.values, slope, terms)
    error = 1 + np.maximum(terms.sum(1, np.float64) + inputs.energy, 0)

    factors, context = inputs.pooling()
    pooled = factors[:, :, None, None] * sums.transpose(1, 0, 2)[:, None]
    summary, units = _empty(graphs, len(hidden)), _empty(graphs, WIDTH)
    np.concatenate([pooled.reshape(graphs, -1), context], axis=1, out=summary)
    kernels.multiply(summary, False, hidden, units)
    read = np.concatenate([np.maximum(units, 0), summary], axis=1)
    trace = inputs, arrays, states, both, slope, error, factors, summary, read
    return np.array([np.log(error), (read * out).sum(1)]), trace


def backward(trace: tuple, by_logs: np.ndarray) -> list[np.ndarray]:
    """The gradient of each of `PARAMETERS`."""
    inputs, arrays, states, both, by_output, error, factors, summary, read = trace
    hidden, out, latent, _, *layers = arrays
    by_hidden, by_out, by_latent, by_biases, *by_layers = gradients = [np.empty_like(x) for x in arrays]
    by_error, by_precision = by_logs.astype(np.float32)

    np.sum(read * by_precision[:, None], axis=0, out=by_out)
    by_units = by_precision[:, None] * out[:WIDTH] * (read[:, :WIDTH] > 0)
    kernels.multiply(summary, True, by_units, by_hidden)
    by_pooled = np.empty((len(read), 2 * by_biases.size), np.float32)
    kernels.multiply(by_units, False, hidden[: 2 * by_biases.size].T.copy(), by_pooled)
    by_pooled += by_precision[:, None] * out[WIDTH : WIDTH + 2 * by_biases.size]
    by_sums = (by_pooled.reshape(len(read), 2, -1, WIDTH) * factors[:, :, None, None]).sum(1)

    by_output *= np.repeat(4 * by_error / error.astype(np.float32), np.diff(inputs.offsets))[:, None]
    kernels.multiply(states[-1], True, by_output, by_latent)
    links = inputs.offsets, inputs.starts, inputs.neighbours, inputs.norms
    by_states, weight = _empty(*by_output.shape), latent
    for depth in reversed(range(len(layers))):
        kernels.multiply(by_output, False, weight.T.copy(), by_states)
        kernels.gather_back(
            both, by_biases[depth], *links, states[depth + 1], by_states, by_sums[:, depth].copy()
        )
        kernels.multiply(states[depth], True, both, by_layers[depth])
        by_output, weight = both, layers[depth]
    return gradients


def _empty(*shape: int) -> np.ndarray:
    """Arrow starts its arrays on a cache line, and NumPy does not."""
    return np.ndarray(shape, np.float32, pa.allocate_buffer(4 * math.prod(shape)))
