"""The default encoder and the inner-product decoder as one step of torch's autograd, run by `kernels`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dygrace_ray.model import kernels
from dygrace_ray.model.encoding import Inputs
from dygrace_ray.model.lanes import WIDTH


class Fused(torch.autograd.Function):
    """From the inputs and `Convolutions`' parameters to (G,) residuals and (layers, G, WIDTH) sums."""

    @staticmethod
    def forward(saved: Any, inputs: Inputs, learning: bool, *parameters: Tensor) -> tuple[Tensor, Tensor]:
        latent, biases, *layers = (parameter.detach().numpy() for parameter in parameters)
        nodes, graphs = len(inputs.nodes), len(inputs.graphs)
        links = inputs.offsets, inputs.starts, inputs.neighbours
        both, sums = _empty(nodes, 2 * WIDTH), _empty(len(layers), graphs, WIDTH)
        states = [inputs.nodes, *_empty(len(layers), nodes, WIDTH)]
        for depth, weight in enumerate(layers):
            kernels.multiply(states[depth], False, weight, both)
            kernels.gather(both, biases[depth], *links, inputs.norms, states[depth + 1], sums[depth])
        z, slope, terms = _empty(nodes, WIDTH), _empty(nodes * learning, WIDTH), _empty(graphs, WIDTH)
        kernels.multiply(states[-1], False, latent, z)
        kernels.reconstruct(z, *links, inputs.values, slope, terms)
        saved.arrays = inputs, latent, biases, layers, states, slope, both, z
        return torch.from_numpy(terms.sum(1, np.float64) + inputs.energy), torch.from_numpy(sums)

    @staticmethod
    def backward(saved: Any, by_residual: Tensor, by_sums: Tensor) -> tuple[Tensor | None, ...]:
        """`by_x` is the gradient of x. The forward pass's scratch arrays are used again."""
        inputs, latent, biases, layers, states, by_output, both, by_states = saved.arrays
        links = inputs.offsets, inputs.starts, inputs.neighbours, inputs.norms
        pooled = by_sums.contiguous().numpy()
        by_latent, by_biases, *by_layers = (np.empty_like(array) for array in (latent, biases, *layers))
        by_output *= np.repeat(4 * by_residual.numpy().astype(np.float32), np.diff(inputs.offsets))[:, None]
        kernels.multiply(states[-1], True, by_output, by_latent)
        weight = latent
        for depth in reversed(range(len(layers))):
            kernels.multiply(by_output, False, weight.T.copy(), by_states)
            kernels.gather_back(both, by_biases[depth], *links, states[depth + 1], by_states, pooled[depth])
            kernels.multiply(states[depth], True, both, by_layers[depth])
            by_output, weight = both, layers[depth]
        return None, None, *map(torch.from_numpy, (by_latent, by_biases, *by_layers))


def _empty(*shape: int) -> np.ndarray:
    """torch starts its arrays on a cache line, and NumPy does not."""
    return torch.empty(shape, dtype=torch.float32).numpy()
