"""The three things that an autoencoder does with a batch of graphs: convolve, pool and reconstruct."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dygrace_ray.graphs.ragged import owners
from dygrace_ray.model.encoding import Inputs


class Graphs:
    """`Inputs` on a device, with operations in plain torch."""

    def __init__(self, inputs: Inputs, device: str) -> None:
        self.inputs, self.device = inputs, device
        self.nodes, self.context = self.tensor(inputs.nodes), self.tensor(inputs.graphs)
        self.counts = self.tensor(np.diff(inputs.offsets))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    @cached_property
    def edge_index(self) -> Tensor:
        """(2, M): every linked pair, both ways."""
        return self.tensor(np.stack([self.inputs.neighbours, owners(self.inputs.starts)]))

    @cached_property
    def owner(self) -> Tensor:
        """(N,): each node's graph."""
        return self.tensor(owners(self.inputs.offsets))

    def total(self, rows: Tensor, owner: Tensor) -> Tensor:
        """The sum of `rows` in each graph."""
        return rows.new_zeros(len(self.counts), *rows.shape[1:]).index_add(0, owner, rows)

    def convolve(self, states: Tensor, weight: Tensor) -> Tensor:
        """ReLU([H, D^-½ A D^-½ H, 1] W): a GCN layer with a root weight and a bias."""
        source, target = self.edge_index
        scale = self.tensor(np.diff(self.inputs.starts)).clamp(min=1).to(states.dtype).rsqrt()[:, None]
        around = scale * torch.zeros_like(states).index_add(
            0, target, (scale * states).index_select(0, source)
        )
        return torch.addmm(weight[-1], torch.cat([states, around], dim=1), weight[:-1]).relu()

    def pool(self, states: Tensor) -> Tensor:
        """(G, 2 × width): each graph's sum, then its maximum with 0."""
        index = self.owner[:, None].expand_as(states)
        highest = states.new_zeros(len(self.counts), states.shape[1]).scatter_reduce(0, index, states, "amax")
        return torch.cat([self.total(states, self.owner), highest], dim=1)

    def residual(self, z: Tensor) -> Tensor:
        """(G,) float64: ‖ZZᵀ − A‖² = ‖ZᵀZ‖² − 2 Σ A_uv z_u·z_v + ‖A‖², so no n × n matrix is needed."""
        source, target = self.edge_index
        gram = self.total(z[:, :, None] * z[:, None, :], self.owner).double()
        products = (z.index_select(0, source) * z.index_select(0, target)).sum(1) * self.tensor(
            self.inputs.values
        )
        matched = self.total(products.double(), self.owner[target])
        return gram.square().sum((1, 2)) - 2 * matched + self.tensor(self.inputs.energy)
