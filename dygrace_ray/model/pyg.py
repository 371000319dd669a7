"""To and from PyG `Data`."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch_geometric.data import Data

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.labels import label_text
from dygrace_ray.graphs.order import in_time_order
from dygrace_ray.graphs.ragged import offsets_of, owners
from dygrace_ray.model.pyg_columns import Names, read_edge_attr, read_x, tensors, type_names, vocabulary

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
