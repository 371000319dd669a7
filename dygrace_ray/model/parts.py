"""The user's own encoder or decoder, checked so that its faults are reported as its own."""

import contextlib
import copy
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from dygrace_ray.errors import InputError
from dygrace_ray.plugins import Plugin, parameters_of

EXPECTED = {
    "encoder": "forward(x, edge_index) must give a finite float32 tensor of shape (nodes, width)",
    "decoder": "forward(z, edge_index) must give a finite float32 tensor of shape (pairs,)",
}


class UsersPart(nn.Module):
    """A copy of the user's module, or what their class or function makes from as many `sizes` as it needs."""

    def __init__(self, role: str, plugin: Plugin, *sizes: int) -> None:
        super().__init__()
        self.role, self.name = role, plugin.name
        given = plugin.load()
        with self.blamed():
            if isinstance(given, nn.Module):
                made = copy.deepcopy(given)
            else:
                parameters = parameters_of(given).values()
                needed = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
                made = given(*sizes[:needed])
            if not isinstance(made, nn.Module):
                raise TypeError(f"it made a {type(made).__name__}, not a torch.nn.Module")
        self.module = made

    def forward(self, rows: Tensor, edge_index: Tensor) -> Tensor:
        with self.blamed():
            out = self.module(rows, edge_index)
            if not isinstance(out, Tensor):
                raise TypeError(f"it gave a {type(out).__name__}")
            length, dimensions = (len(rows), 2) if self.role == "encoder" else (edge_index.shape[1], 1)
            if out.ndim != dimensions or len(out) != length or out.dtype != torch.float32:
                raise ValueError(f"it gave {out.dtype} of shape {tuple(out.shape)} for {length} rows")
            if not out.isfinite().all():
                raise ValueError("it gave NaN or infinity")
        return out

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise InputError(
                f"The {self.role} {self.name} failed: {type(error).__name__}: {error}. "
                f"It must be a torch module, or make one, and its {EXPECTED[self.role]}."
            ) from error
