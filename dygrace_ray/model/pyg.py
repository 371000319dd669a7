"""To and from PyG `Data`, and a PyG classifier as an oracle."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch_geometric.data import Batch, Data

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.labels import label_text
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.graphs.order import in_time_order
from dygrace_ray.graphs.ragged import offsets_of, owners
from dygrace_ray.model.pyg_columns import read_edge_attr, read_x, tensors, type_names, vocabulary

Names = Iterable[Any] | None
_TENSORS = ("x", "edge_attr", "edge_weight")


def to_pyg(
    batch: GraphBatch, *, node_types: Names = None, edge_types: Names = None, classes: Names = None
) -> list[Data]:
    """`x` is the features and then one-hot types, or ones. `edge_attr` is one-hot types.

    `node_types`, `edge_types` and `classes` fix the columns and the meaning of `y`, whatever the batch holds.
    They default to the batch's own in natural order, except that labels such as 0 and 2 are their own `y`.
    `y` is -1 where the label is unknown. An undirected edge is listed both ways.
    """
    nodes, edges = vocabulary(batch.node_types, node_types), vocabulary(batch.edge_types, edge_types)
    whole, edge_offsets = tensors(batch, nodes, edges)
    labels = batch.labels.to_pylist()
    known = {label for label in labels if label is not None}
    names = type_names(classes)
    if names is None and not all(re.fullmatch(r"0|[1-9]\d{0,17}", label) for label in known):
        names = in_time_order(known)
    if names is not None and known - set(names):
        raise InputError(f"The label {min(known - set(names))!r} is not in `classes`. Add it.")
    index = {label: int(label) if names is None else names.index(label) for label in known}
    layout = {"directed": batch.directed, "features": batch.feature_names, "classes": names}
    about = json.dumps(layout | {"node_types": nodes, "edge_types": edges})
    whole["edge_index"] -= torch.tensor(batch.node_offsets[owners(edge_offsets)])
    node_ids, graphs = batch.node_ids.to_pylist(), []
    for row, graph_id in enumerate(batch.ids.to_pylist()):
        own, links = slice(*batch.node_offsets[row : row + 2]), slice(*edge_offsets[row : row + 2])
        at: dict[str, Any] = {"x": own, "exact_features": own, "edge_index": (slice(None), links)}
        values = {name: tensor[at.get(name, links)].clone() for name, tensor in whole.items()}
        y = torch.tensor([index.get(labels[row], -1)]) if known else None
        graphs.append(Data(y=y, graph_id=graph_id, node_ids=node_ids[own], dygrace=about, **values))
    return graphs


def from_pyg(
    data_list: Iterable[Data],
    labels: Sequence[Any] | None = None,
    ids: Sequence[Any] | None = None,
    *,
    node_types: Names = None,
    edge_types: Names = None,
    directed: bool | None = None,
) -> GraphBatch:
    """The reverse of `to_pyg`, or users' own graphs. Labels default to `y`, and ids to list positions.

    The last columns of `x` are types if they are one-hot, and `node_types` may name them; so with
    `edge_attr`. Graphs are undirected if every edge is listed both ways alike.
    """
    graphs = list(data_list)
    kinds = {(getattr(data, "dygrace", "{}"), *(_shape(data, key) for key in _TENSORS)) for data in graphs}
    if len(kinds) != 1:
        raise InputError(
            "Give one graph or more, all with the same columns in x, edge_attr and edge_weight. If they come "
            "from several calls of to_pyg, give each call the same node_types, edge_types and classes."
        )
    layout = json.loads(getattr(graphs[0], "dygrace", "{}"))
    ids = [getattr(data, "graph_id", row) for row, data in enumerate(graphs)] if ids is None else ids
    labels = [_label(data.y, layout) for data in graphs] if labels is None else labels
    if not len(graphs) == len(ids) == len(labels):
        raise InputError(
            f"Got {len(graphs)} graphs, {len(ids)} ids and {len(labels)} labels. Give one of each."
        )
    names = pa.array([name if isinstance(name, str) else label_text(name) for name in ids], pa.string())
    node_offsets = offsets_of(np.array([data.num_nodes or 0 for data in graphs]))
    owner = owners(offsets_of(np.array([data.num_edges for data in graphs])))

    def joined(key: str, axis: int = 0) -> np.ndarray | None:
        values = [data[key].detach().cpu() for data in graphs if key in data]
        return torch.cat(values, axis).numpy() if values else None

    def refuse(bad: np.ndarray, graph: np.ndarray, problem: str) -> None:
        if bad.any():
            raise InputError(f"Graph {names[graph[bad.argmax()]].as_py()!r} has {problem}.")

    for row, data in enumerate(graphs):
        if any(key in data and len(data[key]) != data.num_edges for key in _TENSORS[1:]):
            raise InputError(f"Graph {names[row].as_py()!r} needs one edge_attr and edge_weight an edge.")
    ends = joined("edge_index", 1)
    ends = np.empty((2, 0), np.int64) if ends is None else ends.astype(np.int64)
    outside = ((ends < 0) | (ends >= np.diff(node_offsets)[owner])).any(axis=0)
    refuse(outside, owner, "an edge to a node that it lacks. Check edge_index and num_nodes")
    columns = layout.get("features", ())
    node_names = layout.get("node_types") if node_types is None else type_names(node_types)
    edge_names = layout.get("edge_types") if edge_types is None else type_names(edge_types)
    features, node_kinds = read_x(joined("x"), int(node_offsets[-1]), node_names, len(columns))
    weights, edge_kinds = read_edge_attr(joined("edge_attr"), joined("edge_weight"), len(owner), edge_names)
    features, weights = _exact(features, joined("exact_features")), _exact(weights, joined("exact_weight"))
    refuse(
        np.isinf(features).any(axis=1), owners(node_offsets), "an infinite value in x. Give finite numbers"
    )
    refuse(~np.isfinite(weights), owner, "a weight that is not finite. Give finite numbers")

    source, target = ends + node_offsets[owner]
    order, back = np.argsort(source << 32 | target), np.argsort(target << 32 | source)
    twice = np.diff((source << 32 | target)[order], prepend=-1) == 0
    refuse(twice, owner[order], "an edge twice. Merge them with torch_geometric.utils.coalesce")
    one_way = (
        (source[order] != target[back]) | (target[order] != source[back]) | (weights[order] != weights[back])
    )
    one_way |= pc.not_equal(edge_kinds.take(order), edge_kinds.take(back)).to_numpy(zero_copy_only=False)
    directed = layout.get("directed", bool(one_way.any())) if directed is None else directed
    if not directed:
        refuse(one_way, owner[order], "an edge that is not listed both ways alike. Give directed=True")
        order = order[source[order] <= target[order]]
    width = features.shape[1]
    if len(columns) != width:
        columns = [f"x{column:0{len(str(width - 1))}d}" for column in range(width)]
    return GraphBatch(
        ids=names,
        labels=pa.array([label_text(label) for label in labels], pa.string()),
        node_offsets=node_offsets,
        edge_offsets=offsets_of(np.bincount(owner[order], minlength=len(graphs))),
        node_ids=pa.array([node for data in graphs for node in _node_ids(data)], pa.string()),
        node_types=node_kinds,
        features=features + 0.0,
        source=ends[0, order].astype(np.int32),
        target=ends[1, order].astype(np.int32),
        weights=weights[order] + 0.0,
        edge_types=edge_kinds.take(order),
        directed=directed,
        feature_names=tuple(columns),
    )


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
    parameters = inspect.signature(module.forward).parameters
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


def _shape(data: Data, key: str) -> tuple[int, ...] | None:
    return tuple(data[key].shape[1:]) if key in data else None


def _node_ids(data: Data) -> Sequence[str]:
    given = data.node_ids if "dygrace" in data else ()
    return given if len(given) == data.num_nodes else [str(node) for node in range(data.num_nodes or 0)]


def _label(y: Any, layout: dict[str, Any]) -> Any:
    if y is None:
        return None
    values = np.ravel(y.tolist() if isinstance(y, torch.Tensor) else y)
    if len(values) != 1:
        raise InputError(f"A graph's y has {len(values)} values. Give `labels`, with one class a graph.")
    if layout and values[0] == -1:
        return None
    return dict(enumerate(layout.get("classes") or ())).get(values[0].item(), values[0])


def _exact(values: np.ndarray, exact: np.ndarray | None) -> np.ndarray:
    """`to_pyg` keeps float64 copies. They count wherever the float32 values are as it left them."""
    if exact is None or exact.shape != values.shape:
        return values
    with np.errstate(over="ignore"):
        return np.where(exact.astype(np.float32) == values, exact, values)
