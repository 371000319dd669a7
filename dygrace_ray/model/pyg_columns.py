"""Types, features and weights as the columns of PyG's `x` and `edge_attr`, and back.

Types that come from users' own tensors are named so that any batch gives those tensors back: "2 of 7" is
the third of seven one-hot columns, and "values [6, 0]" is a row as it stood.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch, untyped
from dygrace_ray.graphs.labels import label_text
from dygrace_ray.graphs.order import in_time_order
from dygrace_ray.graphs.ragged import offsets_of, owners

_ONE_HOT = re.compile(r"(\d+) of (\d+)")
_VALUES = "values "
_WEIGHT_SHAPES = {"values weight": (-1,), "values [weight]": (-1, 1)}  # an edge_attr that is the weight
type Names = Iterable[Any] | None


def type_names(given: Names) -> list[str] | None:
    names = None if given is None else [label_text(name) or "" for name in given]
    if names and len(set(names)) < len(names):
        raise InputError(f"{names} names one column twice. List each type or class once.")
    return names


def vocabulary(types: pa.Array, given: Names) -> list[str] | None:
    """The type of each one-hot column. None if there are no types, or if they say their own columns."""
    if given is not None:
        return type_names(given)
    names = set(types.unique().to_pylist()) - {""}
    return (
        None
        if all(_ONE_HOT.fullmatch(name) or name.startswith(_VALUES) for name in names)
        else in_time_order(names)
    )


def tensors(
    batch: GraphBatch,
    node_types: list[str] | None,
    edge_types: list[str] | None,
    dtype: torch.dtype = torch.float32,
) -> tuple[dict[str, torch.Tensor], np.ndarray]:
    """The batch as one large graph, and the offsets of each graph's edges in it."""
    graph = owners(batch.edge_offsets)
    ends = np.array([batch.source, batch.target]) + batch.node_offsets[graph]
    edge = np.arange(len(graph))
    if not batch.directed:
        mirrored = np.flatnonzero(batch.source != batch.target)
        ends, edge = np.hstack([ends, ends[::-1, mirrored]]), np.concatenate([edge, mirrored])
        order = np.argsort(ends[0] << 32 | ends[1])
        ends, edge = ends[:, order], edge[order]
    x = _columns(batch.node_types, node_types, "node_types")
    if node_types and x is not None and len(x) and not x.any():
        raise InputError("`node_types` is given, but these graphs' nodes have no types. Leave it out.")
    if batch.feature_names:
        x = batch.features if x is None else np.hstack([batch.features, x])
    values = {"x": np.ones((len(batch.node_ids), 1)) if x is None else x, "edge_weight": batch.weights[edge]}
    shapes = [
        _WEIGHT_SHAPES[name] for name in batch.edge_types.unique().to_pylist() if name in _WEIGHT_SHAPES
    ]
    if shapes and edge_types is None:
        values["edge_attr"] = values["edge_weight"].reshape(shapes[0])
    elif (attributes := _columns(batch.edge_types, edge_types, "edge_types")) is not None:
        values["edge_attr"] = attributes[edge]
    whole = {
        name: torch.tensor(array, dtype=dtype if array.dtype.kind == "f" else None)
        for name, array in values.items()
    }
    exact = {"edge_index": ends, "exact_features": batch.features, "exact_weight": values["edge_weight"]}
    whole |= {name: torch.tensor(array) for name, array in exact.items()}
    return whole, offsets_of(np.bincount(graph[edge], minlength=len(batch)))


def read_x(
    x: np.ndarray | None, nodes: int, names: list[str] | None, known_features: int
) -> tuple[np.ndarray, pa.Array]:
    """Features and types. Integers are codes, as an embedding takes them, so each row of them is a type."""
    if x is not None and known_features and x.shape[1:] == (known_features,):
        return x.astype(np.float64), untyped(nodes)
    if x is None or (not names and x.shape[1:] == (1,) and x.dtype.kind == "f" and (x == 1).all()):
        return np.empty((nodes, 0)), untyped(nodes)
    if x.dtype.kind != "f" and not names:
        return np.empty((nodes, 0)), _spelled_rows(x)
    x = x[:, None] if x.ndim == 1 else x
    if x.ndim != 2:
        raise InputError(f"x has the shape {x.shape}. Give it one row a node.")
    width = _one_hot_width(x) if names is None else len(names)
    return x[:, : x.shape[1] - width].astype(np.float64), _one_hot_types(x, width, names)


def read_edge_attr(
    attributes: np.ndarray | None, weights: np.ndarray | None, edges: int, names: list[str] | None
) -> tuple[np.ndarray, pa.Array]:
    """Weights and types. An edge has no features, so a row that is not one-hot or a weight is a type."""
    if weights is not None and weights.size != edges:
        raise InputError(f"edge_weight has the shape {weights.shape}. Give it one number an edge.")
    if attributes is None or names == []:
        types = untyped(edges)
    elif names or (attributes.dtype.kind == "f" and attributes.shape[1:] == (_one_hot_width(attributes),)):
        types = _one_hot_types(attributes, len(names) if names else attributes.shape[1], names)
    elif _is_weight(attributes, weights):
        weights, types = attributes, pa.repeat(list(_WEIGHT_SHAPES)[attributes.ndim - 1], edges)
    else:
        types = _spelled_rows(attributes)
    return np.ones(edges) if weights is None else weights.ravel().astype(np.float64), types


def _is_weight(attributes: np.ndarray, weights: np.ndarray | None) -> bool:
    single = attributes.dtype.kind == "f" and attributes.shape[1:] in ((), (1,))
    return single and (weights is None or np.array_equal(attributes.ravel(), weights.ravel()))


def _columns(types: pa.Array, names: list[str] | None, argument: str) -> np.ndarray | None:
    """One row an item. One without a type gets zeros."""
    encoded = types.dictionary_encode()
    found = encoded.dictionary.to_pylist()
    if names == [] or (names is None and not any(found)):
        return None
    if names is None:
        rows = {name: _own_row(name) for name in found if name}
    else:
        if unknown := set(found) - {"", *names}:
            raise InputError(f"The type {min(unknown)!r} is not in {argument}={names}, so it has no column.")
        rows = {name: np.equal(names, name).astype(np.float32) for name in [names[0], *found] if name}
    if len({row.shape for row in rows.values()}) > 1:
        raise InputError("These graphs come from tensors of different widths. Convert them alike.")
    zeros = np.zeros_like(next(iter(rows.values())))
    return np.array([zeros, *(rows.get(name, zeros) for name in found)])[1:][encoded.indices.to_numpy()]


def _own_row(name: str) -> np.ndarray:
    if place := _ONE_HOT.fullmatch(name):
        return (np.arange(int(place[2])) == int(place[1])).astype(np.float32)
    return np.array(json.loads(name.removeprefix(_VALUES)))


def _spelled_rows(values: np.ndarray) -> pa.Array:
    distinct, inverse = np.unique(values, axis=0, return_inverse=True)
    names = [_VALUES + json.dumps(row) for row in distinct.tolist()]
    return pa.array(names, pa.string()).take(inverse.ravel())


def _one_hot_width(values: np.ndarray) -> int:
    """The most columns at the right that hold exactly one 1 in each row, if that is two or more."""
    if values.ndim != 2:
        return 0
    width, ones = 0, np.zeros(len(values))
    for count, column in enumerate(values.T[::-1], 1):
        ones += column
        if not ((column == 0) | (column == 1)).all() or (ones > 1).any():
            break
        if count > 1 and ones.all():
            width = count
    return width


def _one_hot_types(values: np.ndarray, width: int, names: list[str] | None) -> pa.Array:
    if not width:
        return untyped(len(values))
    hot = values[:, -width:] if values.ndim == 2 else np.empty((0, 0))
    if hot.shape[1] != width or not ((hot == 0) | (hot == 1)).all() or (hot.sum(axis=1) > 1).any():
        raise InputError(f"The last {width} columns are not one-hot, so they cannot be the types {names}.")
    names = names or [f"{column} of {width}" for column in range(width)]
    return pa.array([*names, ""]).take(np.where(hot.any(axis=1), hot.argmax(axis=1), width))
