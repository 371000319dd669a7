"""Graphs from a data set in the TU format. Graphs and nodes keep their numbers, which start at 1."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch, untyped
from dygrace_ray.importers.codes import ranked
from dygrace_ray.importers.folders import check_length, counting, find_files, read_lines, read_matrix
from dygrace_ray.importers.records import EDGE, GRAPH, NODE, Assembler, records
from dygrace_ray.importers.rows import Rows, note
from dygrace_ray.importers.tables import Path, block_rows
from dygrace_ray.storage.location import Location

_OPTIONAL = ["_graph_labels", "_node_labels", "_node_attributes", "_edge_labels", "_edge_attributes"]


def read_tu(
    folder: Path,
    snapshots: int = 1,
    *,
    seed: int = 0,
    in_order: bool = False,
    directed: bool = False,
    weight_column: int | None = None,
) -> Iterator[tuple[str, GraphBatch]]:
    """Snapshots "0", "1", ...: equal random shares of each class, or with `in_order`, runs of the file.

    Node and edge labels are types, node attributes are features, and one edge attribute is the weight.
    """
    files = find_files(folder, ["_A", "_graph_indicator"], _OPTIONAL)
    graph_of = read_matrix(files["_graph_indicator"], counting(1, 2**31 - 1), 1)[:, 0] - 1
    if not len(graph_of) or graph_of.max() >= len(graph_of):
        raise InputError(f"{files['_graph_indicator']} must number the graphs from 1 up. Restore the file.")
    ends = read_matrix(files["_A"], counting(1, len(graph_of)), 2) - 1
    graphs, nodes, edges = int(graph_of.max()) + 1, len(graph_of), len(ends)
    for row in np.flatnonzero(graph_of[ends[:, 0]] != graph_of[ends[:, 1]])[:1]:
        raise InputError(f"{files['_A']}, row {row + 1}: the edge joins two graphs. Correct or remove it.")
    if not 1 <= snapshots <= graphs or seed < 0:
        raise InputError(
            f"{folder} has {graphs:,} graphs. Give --snapshots from 1 to that, and --seed from 0."
        )

    labels = _labels(files.get("_graph_labels"), graphs, "graph")
    node_types = _labels(files.get("_node_labels"), nodes, "node")
    edge_types = _labels(files.get("_edge_labels"), edges, "edge")
    features = np.empty((nodes, 0))
    if file := files.get("_node_attributes"):
        features = read_matrix(file, _attribute)
        check_length(file, len(features), nodes, "one for each node")
    weights = _weights(files.get("_edge_attributes"), edges, weight_column)
    snapshot_of = np.arange(graphs) * snapshots // graphs
    if not in_order:
        order = np.lexsort([np.random.default_rng(seed).random(graphs), ranked(labels)[0]])
        snapshot_of[order] = np.arange(graphs) % snapshots

    def blocks() -> Iterator[tuple[int, pa.Table]]:
        for kind, types in ((GRAPH, labels), (NODE, node_types), (EDGE, edge_types)):
            step = block_rows(features.shape[1] if kind == NODE else 0)
            for start in range(0, len(types), step):
                at = np.arange(start, min(start + step, len(types)))
                if kind == GRAPH:
                    graph, own = at, {}
                elif kind == NODE:
                    graph, own = graph_of[at], {"source": at + 1, "features": features[at]}
                else:
                    graph = graph_of[ends[at, 0]]
                    own = {"source": ends[at, 0] + 1, "target": ends[at, 1] + 1, "weight": weights[at]}
                yield (
                    kind,
                    records(
                        kind, at + 1, snapshot=snapshot_of[graph], graph=graph + 1, type=types.take(at), **own
                    ),
                )

    origins = {GRAPH: str(folder), NODE: str(files["_graph_indicator"]), EDGE: str(files["_A"])}
    width = features.shape[1]
    names = tuple(f"x{column:0{len(str(width - 1))}d}" for column in range(width))
    return Assembler(origins, names, directed, keep_empty=True).stream(blocks())


def _labels(file: Location | None, count: int, item: str) -> pa.Array:
    """Several labels on a line make one type, such as "2,1"."""
    if file is None:
        return untyped(count)
    blocks = [pc.binary_join_element_wise(*map(rows.labels, rows.cells), ",") for rows in read_lines(file)]
    check_length(file, sum(map(len, blocks)), count, f"one for each {item}")
    return pa.chunked_array(blocks, pa.string()).combine_chunks()


def _attribute(rows: Rows, column: str) -> np.ndarray:
    rows.ids(column)  # Some sets say nan, but none leaves a cell blank.
    return rows.floats(column, missing=True)


def _weights(file: Location | None, count: int, column: int | None) -> np.ndarray:
    attributes = read_matrix(file, Rows.floats) if file else np.empty((count, 0))
    if file:
        check_length(file, len(attributes), count, "one for each edge")
    width = attributes.shape[1]
    if column is None:
        column = int(width == 1)
        if width > 1:
            note(f"Note: {file} is not used: an edge has one weight. Choose it with --weight-column.")
    if not 0 <= column <= width:
        raise InputError(
            f"--weight-column is {column}, and edges have {width} attributes. Give 0 to {width}."
        )
    return attributes[:, column - 1] if column else np.broadcast_to(1.0, count)
