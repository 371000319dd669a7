"""One class's graph autoencoder: an encoder, a decoder, and the precision that weights its error."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dygrace_ray.errors import InputError
from dygrace_ray.model import fused
from dygrace_ray.model.decoders import Graphs, inner_product_residual, sampled_residual
from dygrace_ray.model.encoding import Inputs
from dygrace_ray.model.fused import LAYERS
from dygrace_ray.model.lanes import WIDTH
from dygrace_ray.model.parts import UsersPart
from dygrace_ray.model.state import Architecture, Weights
from dygrace_ray.plugins import Plugin

PAPER_WIDTH = 8


class Convolutions(nn.Module):
    """The default encoder. Each layer is ReLU(Â H W + H R + b), with [W, R] held as one matrix."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.latent = nn.Parameter(torch.randn(WIDTH, WIDTH) * 0.02)
        self.biases = nn.Parameter(torch.zeros(LAYERS, WIDTH))
        widths = [columns] + [WIDTH] * (LAYERS - 1)
        self.layers = nn.ParameterList(torch.randn(width, 2 * WIDTH) / (2 * width) ** 0.5 for width in widths)

    def forward(self, graphs: Graphs) -> tuple[Tensor, Tensor]:
        """Z, and every layer's states side by side."""
        (source, target), norms = graphs.edge_index, graphs.tensor(graphs.inputs.norms)[:, None]
        states = [graphs.nodes]
        for weight, bias in zip(self.layers, self.biases, strict=True):
            passed, own = (states[-1] @ weight).chunk(2, dim=1)
            states.append((own + bias).index_add(0, target, passed.index_select(0, source) * norms).relu())
        return states[-1] @ self.latent, torch.cat(states[1:], dim=1)


class PaperEncoder(nn.Module):
    def __init__(self, columns: int) -> None:
        from torch_geometric.nn import GCNConv  # Slow to import, and the default encoder does without.

        super().__init__()
        self.first, self.second = GCNConv(columns, PAPER_WIDTH), GCNConv(PAPER_WIDTH, PAPER_WIDTH)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(self.first(x, edge_index).relu(), edge_index)


class Precision(nn.Module):
    """The log of a graph's precision, from its nodes' pooled states and its graph features. It starts at 0."""

    def __init__(self, states: int, columns: int) -> None:
        super().__init__()
        rows = 2 * states + 1 + columns
        self.hidden = nn.Parameter(torch.randn(rows, WIDTH) / (3 * rows) ** 0.5)
        self.out = nn.Parameter(torch.zeros(WIDTH + rows))

    def forward(self, sums: Tensor, factors: Tensor, context: Tensor) -> Tensor:
        summary = torch.cat([(factors[:, :, None] * sums[:, None]).flatten(1), context], dim=1)
        return torch.cat([(summary @ self.hidden).relu(), summary], dim=1) @ self.out


class Fused(torch.autograd.Function):
    """The default autoencoder's compiled passes, as one step of autograd."""

    @staticmethod
    def forward(saved: Any, inputs: Inputs, learning: bool, *parameters: Tensor) -> Tensor:
        logs, saved.trace = fused.forward(inputs, [each.detach().numpy() for each in parameters], learning)
        return torch.from_numpy(logs)

    @staticmethod
    def backward(saved: Any, by_logs: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *map(torch.from_numpy, fused.backward(saved.trace, by_logs.numpy()))


class Autoencoder(nn.Module):
    def __init__(self, architecture: Architecture, node_columns: int, graph_columns: int) -> None:
        super().__init__()
        self.encoder: nn.Module
        if isinstance(architecture.encoder, Plugin):
            self.encoder = UsersPart("encoder", architecture.encoder, node_columns, WIDTH)
        else:
            self.encoder = (PaperEncoder if architecture.encoder == "paper" else Convolutions)(node_columns)
        # A trial on one edge finds the widths, and gives lazy modules their parameters.
        edge = torch.tensor([[0, 1], [1, 0]])
        if isinstance(self.encoder, Convolutions):
            z, states = torch.zeros(2, WIDTH), LAYERS * WIDTH
        else:
            z = self.encoder.eval()(torch.zeros(2, node_columns), edge)
            states = z.shape[1]
        self.decoder = None
        if isinstance(architecture.decoder, Plugin):
            self.decoder = UsersPart("decoder", architecture.decoder, z.shape[1])
            self.decoder.eval()(z, edge)
        self.precision = Precision(states, graph_columns) if architecture.precision else None
        self.device = torch.device("cpu")
        self._fusable = list(map(self.get_parameter, fused.PARAMETERS)) if architecture.is_default else []

    def forward(self, inputs: Inputs) -> Tensor:
        """(2, G) float64: the logs of 1 + each graph's squared error, and of its precision.

        The reconstruction error is their product.
        """
        if self._fusable and self.device.type == "cpu":
            return Fused.apply(inputs, torch.is_grad_enabled(), *self._fusable)
        return self.plain(inputs)

    def plain(self, inputs: Inputs) -> Tensor:
        """`forward` in torch's own operations, for any parts and any device."""
        graphs = Graphs(inputs, self.device)
        if isinstance(self.encoder, Convolutions):
            z, states = self.encoder(graphs)
        else:
            z = states = self.encoder(graphs.nodes, graphs.edge_index)
        if self.decoder is None:
            error = inner_product_residual(z, graphs).clamp(min=0).log1p()
        else:
            error = sampled_residual(self.decoder, z, graphs).log1p()
        if self.precision is None:
            return torch.stack([error, torch.zeros_like(error)])
        precision = self.precision(graphs.total(states), *map(graphs.tensor, inputs.pooling()))
        return torch.stack([error, precision.double()])

    def log_errors(self, inputs: Inputs) -> np.ndarray:
        """(G,) float64. Call `eval` first."""
        with torch.no_grad():
            return self(inputs).sum(0).cpu().numpy()

    def weights(self) -> Weights:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}


def build(
    architecture: Architecture, widths: tuple[int, int], weights: Weights | None, device: str
) -> Autoencoder:
    if device != "cpu" and not torch.cuda.is_available():
        raise InputError(f"--device {device} needs a GPU, and torch sees none. Leave the option out.")
    network = Autoencoder(architecture, *widths)
    if weights is not None:
        try:
            network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        except RuntimeError as error:
            raise InputError(
                "The saved weights do not fit the encoder and decoder, which must have changed since training. "
                "Restore them, or train again in a new folder."
            ) from error
    network.device = torch.device(device)
    return network.to(device).train()


@contextlib.contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """One thread, float32 and a private random stream. The process gets its own settings back afterwards."""
    threads, kind, state = torch.get_num_threads(), torch.get_default_dtype(), torch.get_rng_state()
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    torch.default_generator.manual_seed(seed)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_rng_state(state)
        torch.set_default_dtype(kind)
        torch.set_num_threads(threads)
