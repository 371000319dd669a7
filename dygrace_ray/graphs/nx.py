"""To and from networkx."""

import itertools
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.collector import collector_paused
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.labels import label_text
from dygrace_ray.graphs.ragged import offsets_of


@collector_paused()
def to_networkx(batch: GraphBatch, snapshot: str | None = None) -> list[nx.Graph]:
    """Nodes carry `type` and their features, edges `weight` and `type`, and `G.graph` the id and label."""
    ids = batch.node_ids.to_numpy(zero_copy_only=False).tolist()
    nodes: list[dict[str, Any]] = [{} for _ in ids]
    edges: list[dict[str, Any]] = [{"weight": weight} for weight in batch.weights.tolist()]
    for name, column in zip(batch.feature_names, batch.features.T.tolist(), strict=True):
        for attributes, value in zip(nodes, column, strict=True):
            attributes[name] = value
    for items, types in ((nodes, batch.node_types), (edges, batch.edge_types)):
        typed = np.flatnonzero(pc.binary_length(types))
        for at, name in zip(typed.tolist(), types.take(typed).to_numpy(zero_copy_only=False), strict=True):
            items[at]["type"] = name
    # An oracle's time goes mostly here, and filling networkx's dictionaries is far faster than `add_edges_from`.
    outgoing: list[dict[str, Any]] = [{} for _ in ids]
    incoming = [{} for _ in ids] if batch.directed else outgoing
    first = np.repeat(batch.node_offsets[:-1], batch.edge_counts)
    for u, v, attributes in zip(
        (first + batch.source).tolist(), (first + batch.target).tolist(), edges, strict=True
    ):
        outgoing[u][ids[v]] = incoming[v][ids[u]] = attributes
    graphs = []
    for graph_id, label, (start, stop) in zip(
        batch.ids.to_pylist(),
        batch.labels.to_pylist(),
        itertools.pairwise(batch.node_offsets.tolist()),
        strict=True,
    ):
        graph = nx.DiGraph() if batch.directed else nx.Graph()
        about = {"snapshot": snapshot, "graph_id": graph_id, "label": label}
        graph.graph.update({key: value for key, value in about.items() if value is not None})
        graph._node.update(zip(ids[start:stop], nodes[start:stop], strict=True))
        graph._adj.update(zip(ids[start:stop], outgoing[start:stop], strict=True))
        if batch.directed:
            graph._pred.update(zip(ids[start:stop], incoming[start:stop], strict=True))
        graphs.append(graph)
    return graphs


def from_networkx(
    graphs: Iterable[nx.Graph], labels: Sequence[Any] | None = None, ids: Sequence[Any] | None = None
) -> GraphBatch:
    """The reverse of `to_networkx`. Every numeric node attribute but `type` becomes a feature.

    Ids and labels default to `graph_id` and `label` in `G.graph`; ids, failing that, to list positions.
    """
    graphs = list(graphs)
    if ids is None:
        ids = [graph.graph.get("graph_id", row) for row, graph in enumerate(graphs)]
    if labels is None:
        labels = [graph.graph.get("label") for graph in graphs]
    if not len(graphs) == len(ids) == len(labels):
        raise InputError(
            f"Got {len(graphs)} graphs, {len(ids)} ids and {len(labels)} labels. Give one of each."
        )
    if len({graph.is_directed() for graph in graphs}) > 1:
        raise InputError("Some graphs are directed and some are not. Convert them to one kind.")
    names = [str(graph_id) for graph_id in ids]
    nodes: list[tuple[str, dict[str, Any]]] = []
    edges: list[tuple[int, int, float, str]] = []
    for name, graph in zip(names, graphs, strict=True):
        ordered = sorted(graph, key=lambda node: (len(str(node).encode()), str(node)))
        if len(set(map(str, ordered))) < len(ordered):
            raise InputError(f"Graph {name!r} has two nodes whose ids are the same as text. Rename one.")
        nodes += [(str(node), graph.nodes[node]) for node in ordered]
        edges += _edges(name, graph, {node: index for index, node in enumerate(ordered)})
    numeric = {key for _, data in nodes for key, value in data.items() if isinstance(value, Real)} - {"type"}
    feature_names = sorted(numeric, key=str)
    try:
        features = np.array([[data.get(key, np.nan) for key in feature_names] for _, data in nodes], float)
    except (TypeError, ValueError) as error:
        raise InputError(f"A node attribute mixes numbers with other values: {error}") from error
    if np.isinf(features).any():
        raise InputError("A node attribute is infinite. Give finite numbers, or NaN where one is missing.")
    source, target, weights, edge_types = zip(*edges, strict=True) if edges else ((), (), (), ())
    return GraphBatch(
        ids=pa.array(names, pa.string()),
        labels=pa.array([label_text(label) for label in labels], pa.string()),
        node_offsets=offsets_of(np.array([len(graph) for graph in graphs], np.int64)),
        edge_offsets=offsets_of(np.array([graph.number_of_edges() for graph in graphs], np.int64)),
        node_ids=pa.array([node for node, _ in nodes], pa.string()),
        node_types=pa.array([label_text(data.get("type")) or "" for _, data in nodes], pa.string()),
        features=features.reshape(len(nodes), len(feature_names)),
        source=np.array(source, np.int32),
        target=np.array(target, np.int32),
        weights=np.array(weights, np.float64),
        edge_types=pa.array(edge_types, pa.string()),
        directed=bool(graphs) and graphs[0].is_directed(),
        feature_names=tuple(map(str, feature_names)),
    )


def _edges(name: str, graph: nx.Graph, index: dict[Any, int]) -> list[tuple[int, int, float, str]]:
    if graph.is_multigraph():
        raise InputError(f"Graph {name!r} is a multigraph. Merge its parallel edges into one weight each.")
    edges = []
    for u, v, data in graph.edges(data=True):
        weight = data.get("weight", 1.0)
        if not isinstance(weight, Real) or not np.isfinite(float(weight)):
            raise InputError(f"Graph {name!r}: edge {u}–{v} has the weight {weight!r}. Give a finite number.")
        ends = (index[u], index[v]) if graph.is_directed() else sorted((index[u], index[v]))
        weight = float(weight) + 0.0  # -0.0 is 0.0
        edges.append((ends[0], ends[1], weight, label_text(data.get("type")) or ""))
    return sorted(edges)
