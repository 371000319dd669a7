"""The table of edits, and the graphs that it describes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

import pyarrow as pa

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.search.script import Edit, apply_edits

SCHEMA = pa.schema(
    {
        "snapshot": pa.string(),
        "graph_id": pa.string(),
        "answer": pa.int32(),
        "step": pa.int32(),
        "op": pa.string(),
        "source": pa.string(),
        "target": pa.string(),
        "weight": pa.float64(),
        "type": pa.string(),
        "verified": pa.bool_(),
        "minimal": pa.bool_(),
        "graph_class": pa.string(),
        "edited_class": pa.string(),
        "plausibility": pa.float64(),
        "oracle_calls": pa.int32(),
        "reason": pa.string(),
    }
)


def answer_rows(about: dict[str, Any], edits: Iterable[Edit]) -> Iterator[dict[str, Any]]:
    return (about | edit._asdict() | {"step": step} for step, edit in enumerate(edits, 1))


def reason_row(reason: str) -> dict[str, Any]:
    """Zeros, where nulls would turn these columns into floats in pandas."""
    return {"answer": 0, "step": 0, "verified": False, "minimal": False, "reason": reason}


def edited_graphs(queries: GraphBatch, edits: pa.Table, answer: int = 1) -> GraphBatch:
    """The queries that have this answer in `edits`, after it. Only a verified class becomes a label."""
    places = {graph_id: row for row, graph_id in enumerate(queries.ids.to_pylist())}
    rows = (row for row in edits.to_pylist() if row["answer"] == answer)
    graphs = [queries.take([])]
    for graph_id, group in itertools.groupby(rows, itemgetter("graph_id")):
        steps = list(group)
        graph = apply_edits(
            queries.take([places[graph_id]]), map(Edit._make, map(itemgetter(*Edit._fields), steps))
        )
        graphs.append(graph.with_labels([steps[0]["edited_class"] if steps[0]["verified"] else None]))
    return GraphBatch.concat(graphs)
