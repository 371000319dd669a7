"""Squared reconstruction errors in plain torch, for any device and for the user's own parts."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from dygrace_ray.graphs.ragged import offsets_of, owners
from dygrace_ray.model.encoding import Inputs

PARTNERS = 32  # The pairs of each node that a user's decoder is asked about, besides its edges.


class Graphs:
    """`Inputs` as tensors on a device."""

    def __init__(self, inputs: Inputs, device: torch.device) -> None:
        self.inputs, self.device = inputs, device
        self.nodes, self.values = self.tensor(inputs.nodes), self.tensor(inputs.values)
        self.edge_index = self.tensor(np.stack([inputs.neighbours, owners(inputs.starts)]))
        self.owner = self.tensor(owners(inputs.offsets))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)  # A copy, which the user's code is free to change.

    def total(self, rows: Tensor, nodes: Tensor | None = None) -> Tensor:
        """Each graph's sum of `rows`, which belong to all nodes in order, or else to `nodes`."""
        owner = self.owner if nodes is None else self.owner[nodes]
        return rows.new_zeros(len(self.inputs.graphs), *rows.shape[1:]).index_add(0, owner, rows)


def inner_product_residual(z: Tensor, graphs: Graphs) -> Tensor:
    """(G,) float64: ‖ZZᵀ − A‖² = ‖ZᵀZ‖² − 2 Σ A_uv z_u·z_v + ‖A‖², so no n × n matrix is needed."""
    source, target = graphs.edge_index
    products = (z.index_select(0, source) * z.index_select(0, target)).sum(1) * graphs.values
    residual = graphs.tensor(graphs.inputs.energy) - 2 * graphs.total(products.double(), target)
    for block in z.split(8, dim=1):  # A few rows of ZᵀZ at a time, to bound memory.
        residual = residual + graphs.total(block[:, :, None] * z[:, None, :]).double().square().sum((1, 2))
    return residual


def sampled_residual(decode: Callable[[Tensor, Tensor], Tensor], z: Tensor, graphs: Graphs) -> Tensor:
    """The same for any decoder. It is exact up to PARTNERS nodes; beyond, unlinked pairs are sampled evenly."""
    inputs, owner = graphs.inputs, owners(graphs.inputs.offsets)
    first, sizes = inputs.offsets[owner], np.diff(inputs.offsets)[owner]
    partners = np.minimum(sizes, PARTNERS)
    starts = offsets_of(partners)
    u = owners(starts)
    strides = (np.arange(len(u)) - starts[u]) * sizes[u] // partners[u]
    v = first[u] + (u - first[u] + strides) % sizes[u]
    unlinked = ~np.isin(u * len(owner) + v, owners(inputs.starts) * len(owner) + inputs.neighbours)
    pairs = torch.cat([graphs.edge_index, graphs.tensor(np.stack([u, v])[:, unlinked])], dim=1)
    stands_for = np.concatenate([np.ones(len(inputs.values)), (sizes / partners)[u[unlinked]]])
    wanted = torch.cat([graphs.values, graphs.values.new_zeros(int(unlinked.sum()))])
    return graphs.total((decode(z, pairs) - wanted).double().square() * graphs.tensor(stands_for), pairs[0])
