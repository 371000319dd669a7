"""A PyG classifier as an oracle."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import pyarrow as pa
import torch
from torch_geometric.data import Batch, Data

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.graphs.ragged import owners
from dygrace_ray.model.pyg_columns import Names, tensors, type_names, vocabulary
from dygrace_ray.plugins import parameters_of


class PygOracle:
    """A trained graph classifier as an oracle, given tensors as `to_pyg` lays them out.

    Parameters
    ----------
    module
        Its `forward` takes one `Batch`, or `x`, `edge_index` and any of `batch`, `edge_attr` and `edge_weight`.
    node_types, edge_types
        The type of each one-hot column that the module was trained with; `[]` if it saw none. Not needed for
        untyped graphs, or for those that `from_pyg` made from the module's own tensors.
    classes
        The class of each output column. By default, its index.
    threshold
        A single output above this is the second class. Give 0.5 if it is a probability and not a logit.
    forward
        Called as `forward(module, data)` in place of the module, for any other signature.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        *,
        node_types: Names = None,
        edge_types: Names = None,
        classes: Names = None,
        threshold: float = 0.0,
        batch_size: int = 256,
        forward: Callable[[torch.nn.Module, Data], torch.Tensor] | None = None,
    ) -> None:
        if batch_size < 1:
            raise InputError(f"batch_size is {batch_size}. Give 1 or more.")
        self.module, self.forward = module, forward or _call
        self.node_types, self.edge_types = type_names(node_types), type_names(edge_types)
        self.classes = None if classes is None else list(classes)
        self.threshold, self.batch_size = threshold, batch_size
        self._no_edge_attr: torch.Tensor | None = None

    def __call__(self, graphs: Iterable[Any]) -> list[Any]:
        graphs = list(graphs)
        batch = from_networkx(graphs)
        # `from_networkx` sorts features by name, and the module knows them in the order that nodes hold them.
        held = dict.fromkeys(
            str(key) for graph in graphs for _, data in graph.nodes(data=True) for key in data
        )
        order = [batch.feature_names.index(name) for name in held if name in batch.feature_names]
        return self.classify_batch(replace(batch, features=batch.features[:, order]))

    def classify_batch(self, batch: GraphBatch) -> list[Any]:
        """One class for each graph. The module runs in eval mode and gets its own mode back."""
        modes = [(part, part.training) for part in self.module.modules()]
        self.module.eval()
        try:
            with torch.no_grad():
                starts = range(0, len(batch), self.batch_size)
                pieces = (batch.slice(start, min(start + self.batch_size, len(batch))) for start in starts)
                return [answer for piece in pieces for answer in self._answers(piece)]
        finally:
            for part, training in modes:
                part.training = training

    def _data(self, batch: GraphBatch) -> Data:
        if self.node_types is None and vocabulary(batch.node_types, None):
            raise _unknown_columns("node_types", batch.node_types)
        in_doubt = self.edge_types is None and bool(vocabulary(batch.edge_types, None))
        parameter = next(self.module.parameters(), torch.zeros(0))
        values, _ = tensors(batch, self.node_types, [] if in_doubt else self.edge_types, parameter.dtype)
        if "edge_attr" in values:
            self._no_edge_attr = values["edge_attr"][:0].clone()
        elif self._no_edge_attr is not None and not len(batch.source):  # No edge is here to give its width.
            values["edge_attr"] = self._no_edge_attr
        values |= {"batch": torch.tensor(owners(batch.node_offsets)), "ptr": torch.tensor(batch.node_offsets)}
        values = {name: value.to(parameter.device) for name, value in values.items() if "exact" not in name}
        return Batch(_base_cls=_WithoutEdgeAttr if in_doubt else Data, **values)

    def _answers(self, batch: GraphBatch) -> list[Any]:
        if not batch.node_counts.all():
            raise InputError(
                f"Graph {batch.ids[batch.node_counts.argmin()].as_py()!r} has no nodes to classify."
            )
        output = self.forward(self.module, self._data(batch))
        if isinstance(output, torch.Tensor) and output.ndim < 2 and output.numel():
            output = output.reshape(1, -1) if len(batch) == 1 else output.reshape(-1, 1)  # after a squeeze()
        if not isinstance(output, torch.Tensor) or output.ndim != 2 or len(output) != len(batch):
            raise InputError(
                f"The module gave {getattr(output, 'shape', type(output).__name__)} for {len(batch)} graphs. "
                "It must give a tensor with one row a graph. Pick that out in forward=lambda module, data: ..."
            )
        if output.isnan().any():
            raise InputError("The module gave NaN. Check its weights, and the graphs for missing features.")
        if self.classes is not None and len(self.classes) != max(2, output.shape[1]):
            raise InputError(f"The module has {output.shape[1]} outputs for {len(self.classes)} `classes`.")
        chosen = output.argmax(dim=1) if output.shape[1] > 1 else (output[:, 0] > self.threshold).long()
        return [index if self.classes is None else self.classes[index] for index in chosen.tolist()]


class _WithoutEdgeAttr(Data):
    """Most modules ignore edge types, so `edge_types` is demanded only of one that asks for them."""

    @property
    def edge_attr(self) -> None:
        raise _unknown_columns("edge_types", None)


def _unknown_columns(argument: str, types: pa.Array | None) -> InputError:
    example = "" if types is None else f" These graphs have {vocabulary(types, None)}."
    return InputError(
        f"Give PygOracle {argument}=[...]: the type of each one-hot column that the module was trained with, "
        f"or [] if it saw none.{example}"
    )


def _call(module: torch.nn.Module, data: Data) -> torch.Tensor:
    parameters = parameters_of(module.forward)
    needed = [
        name
        for name, about in parameters.items()
        if about.default is about.empty and about.kind < about.VAR_POSITIONAL
    ]
    if "edge_index" not in parameters and len(needed) == 1:
        return module(data)
    known = [name for name in parameters if name in ("edge_index", "batch", "edge_attr", "edge_weight")]
    if "edge_index" not in known or next(iter(parameters)) in known or set(needed[1:]) - set(known):
        raise InputError(
            f"The module's forward takes {', '.join(parameters)}. Say how to call it with "
            "PygOracle(module, forward=lambda module, data: module(data.x, data.edge_index, data.batch))."
        )
    return module(data.x, **{name: getattr(data, name) for name in known})
