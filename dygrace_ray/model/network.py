"""One class's graph autoencoder."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from dygrace_ray.model.operations import Graphs
from dygrace_ray.model.state import Architecture, Weights

WIDTH = 32
LAYERS = 3
LATENT = 8
HEAD = 32


class Autoencoder(nn.Module):
    def __init__(self, architecture: Architecture, node_columns: int, graph_columns: int) -> None:
        super().__init__()
        widths = [node_columns] + [WIDTH] * (LAYERS - 1)
        self.layers = nn.ParameterList(_weight(2 * width, WIDTH) for width in widths)
        self.latent = _weight(WIDTH, LATENT, 0.1)
        self.hidden = _weight(3 * WIDTH + graph_columns, HEAD)
        self.out = _weight(HEAD + graph_columns, 1, 0)
        self.precision = architecture.precision

    def forward(self, graphs: Graphs) -> Tensor:
        """(2, G) float64: the logarithms of each graph's squared error per node, and of its precision."""
        states = graphs.nodes
        for weight in self.layers:
            states = graphs.convolve(states, weight)
        residual = graphs.residual(_affine(states, self.latent))
        error = ((residual.clamp(min=0) + 1) / (graphs.counts + 1)).log()
        sums, highest = graphs.pool(states).chunk(2, dim=1)
        pooled = [sums / graphs.counts.clamp(min=1)[:, None], (sums / 16).log1p(), highest.log1p()]
        hidden = _affine(torch.cat([*pooled, graphs.context], dim=1), self.hidden).relu()
        precision = _affine(torch.cat([hidden, graphs.context], dim=1), self.out)[:, 0].double()
        return torch.stack([error, precision * self.precision])

    def weights(self) -> Weights:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}


def build(
    architecture: Architecture, columns: tuple[int, int], weights: Weights | None, device: str
) -> Autoencoder:
    network = Autoencoder(architecture, *columns)
    if weights is not None:
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network.to(device)


@contextlib.contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """One thread and a private random stream. The process gets its own back afterwards."""
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(1)
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.set_rng_state(state)
        torch.set_num_threads(threads)


def _weight(inputs: int, outputs: int, gain: float = 1) -> nn.Parameter:
    """The last row is the bias."""
    return nn.Parameter(torch.randn(inputs + 1, outputs) * gain / inputs**0.5)


def _affine(rows: Tensor, weight: Tensor) -> Tensor:
    return torch.addmm(weight[-1], rows, weight[:-1])
