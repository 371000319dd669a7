"""The edits that turn a query into its counterfactual, in the user's node ids."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.order import id_order
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.matching import node_matching
from dygrace_ray.settings import Align

type Nodes = dict[str, str]  # id: type
type Edges = dict[tuple[str, str], tuple[float, str]]  # (source, target): (weight, type)


class Op(StrEnum):
    """The kinds of edit, in an order in which they can be applied."""

    REMOVE_EDGE = "remove_edge"
    REMOVE_NODE = "remove_node"
    ADD_NODE = "add_node"
    ADD_EDGE = "add_edge"
    SET_WEIGHT = "set_weight"
    SET_TYPE = "set_type"


class Edit(NamedTuple):
    """A node edit has no `target`. `weight` and `type` are the new values, and None where none is set."""

    op: str
    source: str
    target: str | None = None
    weight: float | None = None
    type: str | None = None


@dataclass(frozen=True)
class Script:
    matching: dict[str, str]  # query node id: counterfactual node id
    edits: list[Edit]


def pair_script(query: GraphBatch, counterfactual: GraphBatch, align: Align, effort: int = 1) -> Script:
    """The script between two one-graph batches. Its length is their distance under `align` and `effort`."""
    nodes, edges = _contents(query)
    goal_nodes, goal_edges = _contents(counterfactual)
    matching = _matching(query, counterfactual, Align(align), effort)
    renamed = {theirs: ours for ours, theirs in matching.items()}
    # Under `Align.ID` a node's id is its identity, so a new node keeps its own.
    new = [node for node in goal_nodes if node not in renamed]
    renamed |= zip(new, new if align == Align.ID else unused_ids(nodes), strict=False)
    goal_nodes = {renamed[node]: kind for node, kind in goal_nodes.items()}
    goal_edges = {
        _held_as(edges, renamed[u], renamed[v], query.directed): values
        for (u, v), values in goal_edges.items()
    }
    edits = [Edit(Op.REMOVE_EDGE.value, *ends) for ends in edges if ends not in goal_edges]
    edits += [Edit(Op.REMOVE_NODE.value, node) for node in nodes if node not in goal_nodes]
    for node, kind in goal_nodes.items():
        if node not in nodes:
            edits.append(Edit(Op.ADD_NODE.value, node, type=kind or None))
        elif kind != nodes[node]:
            edits.append(Edit(Op.SET_TYPE.value, node, type=kind))
    for ends, (weight, kind) in goal_edges.items():
        if ends not in edges:
            edits.append(Edit(Op.ADD_EDGE.value, *ends, weight, kind or None))
            continue
        if weight != edges[ends][0]:
            edits.append(Edit(Op.SET_WEIGHT.value, *ends, weight))
        if kind != edges[ends][1]:
            edits.append(Edit(Op.SET_TYPE.value, *ends, type=kind))
    return Script(matching, edits)


def apply_edits(
    graph: GraphBatch, edits: Iterable[Edit], new_features: Mapping[str, Mapping[str, float]] | None = None
) -> GraphBatch:
    """A one-graph batch after `edits`, without its label. New nodes' features, by id, are missing unless given."""
    nodes, edges = _contents(graph)
    for edit in edits:
        if not _apply(edit, nodes, edges, graph.directed):
            raise InputError(f"{edit} does not fit graph {graph.ids[0].as_py()!r}. Apply its edits in order.")
    if dangling := [ends for ends in edges if not nodes.keys() >= set(ends)]:
        raise InputError(f"Edge {dangling[0]} has lost an end. Remove a node's edges along with it.")
    names = pa.array(list(nodes), pa.string())
    names = names.take(id_order(names))
    index = {node: at for at, node in enumerate(names.to_pylist())}
    ends = np.array([(index[u], index[v]) for u, v in edges], np.int32).reshape(-1, 2)
    ends = ends if graph.directed else np.sort(ends)
    order = np.lexsort(ends.T[::-1])
    rows = {node: at for at, node in enumerate(graph.node_ids.to_pylist())}
    features = np.vstack([graph.features, np.full(len(graph.feature_names), np.nan)])
    features = features[[rows.get(node, -1) for node in index]]
    for node, values in (new_features or {}).items():
        features[index[node]] = [values.get(name, np.nan) for name in graph.feature_names]
    return replace(
        graph.with_labels([None]),
        node_offsets=np.array([0, len(nodes)]),
        edge_offsets=np.array([0, len(edges)]),
        node_ids=names,
        node_types=pa.array([nodes[node] for node in index], pa.string()),
        features=features,
        source=ends[order, 0],
        target=ends[order, 1],
        weights=np.array([weight for weight, _ in edges.values()], np.float64)[order],
        edge_types=pa.array([kind for _, kind in edges.values()], pa.string()).take(order),
    )


def unused_ids(taken: Collection[str]) -> Iterator[str]:
    """Ids for new nodes. They are numbers, in case the oracle reads ids as numbers."""
    return (str(number) for number in itertools.count(len(taken)) if str(number) not in taken)


def _matching(query: GraphBatch, counterfactual: GraphBatch, align: Align, effort: int) -> dict[str, str]:
    ours, theirs = shapes_of(query, align), shapes_of(counterfactual, align)
    if align is Align.MATCH:
        places, partners = node_matching(ours, theirs, effort)
    elif align is Align.ID:
        _, places, partners = np.intersect1d(ours.names, theirs.names, return_indices=True)
    else:
        places = partners = np.arange(min(len(ours.origin), len(theirs.origin)))
    order = np.argsort(ours.origin[places])
    sources = query.node_ids.take(ours.origin[places[order]]).to_pylist()
    return dict(
        zip(sources, counterfactual.node_ids.take(theirs.origin[partners[order]]).to_pylist(), strict=True)
    )


def _contents(graph: GraphBatch) -> tuple[Nodes, Edges]:
    ends = zip(*(graph.node_ids.take(end).to_pylist() for end in (graph.source, graph.target)), strict=True)
    values = zip(graph.weights.tolist(), graph.edge_types.to_pylist(), strict=True)
    nodes = dict(zip(graph.node_ids.to_pylist(), graph.node_types.to_pylist(), strict=True))
    return nodes, dict(zip(ends, values, strict=True))


def _held_as(edges: Edges, u: str, v: str, directed: bool) -> tuple[str, str]:
    return (v, u) if not directed and (v, u) in edges else (u, v)


def _apply(edit: Edit, nodes: Nodes, edges: Edges, directed: bool) -> bool:
    """Whether the edit fits. If so, it is made in place."""
    op, node, target, weight, kind = edit
    if target is None:
        if op not in ((Op.REMOVE_NODE, Op.SET_TYPE) if node in nodes else (Op.ADD_NODE,)):
            return False
        nodes[node] = kind or ""
        if op == Op.REMOVE_NODE:
            del nodes[node]
        return True
    ends = _held_as(edges, node, target, directed)
    if op == Op.ADD_EDGE and ends not in edges:
        edges[ends] = (1.0 if weight is None else weight, kind or "")
    elif op == Op.SET_WEIGHT and ends in edges and weight is not None:
        edges[ends] = (weight, edges[ends][1])
    elif op == Op.SET_TYPE and ends in edges:
        edges[ends] = (edges[ends][0], kind or "")
    else:
        return op == Op.REMOVE_EDGE and edges.pop(ends, None) is not None
    return True
