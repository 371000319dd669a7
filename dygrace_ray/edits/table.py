"""The table of edits, and the graphs that it describes."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.edits.references import References
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.search.script import Edit, Op, apply_edits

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
        "features": pa.string(),
        "verified": pa.bool_(),
        "minimal": pa.bool_(),
        "graph_class": pa.string(),
        "edited_class": pa.string(),
        "plausibility": pa.float64(),
        "oracle_calls": pa.int32(),
        "reason": pa.string(),
    }
)


def answer_rows(
    about: dict[str, Any], edits: Iterable[Edit], references: References
) -> Iterator[dict[str, Any]]:
    names = references.graphs.feature_names
    for step, edit in enumerate(edits, 1):
        row = about | edit._asdict() | {"step": step}
        if names and edit.op == Op.ADD_NODE:
            values = references.features_for(pa.array([edit.type or ""]))[0].tolist()
            row["features"] = json.dumps(
                {n: v for n, v in zip(names, values, strict=True) if not math.isnan(v)}
            )
        yield row


def reason_row(reason: str) -> dict[str, Any]:
    """Zeros, where nulls would turn these columns into floats in pandas."""
    return {"answer": 0, "step": 0, "verified": False, "minimal": False, "reason": reason}


def edited_graphs(queries: GraphBatch, edits: pa.Table, answer: int = 1) -> GraphBatch:
    """The queries that have this answer in one snapshot's `edits`, after it. Only a verified class becomes a label."""
    own = edits.filter((pc.field("answer") == answer) & pc.field("graph_id").isin(queries.ids))
    steps: dict[str, list[dict[str, Any]]] = {}
    for row in own.sort_by("step").to_pylist():
        steps.setdefault(row["graph_id"], []).append(row)
    graphs = [queries.take([])]
    for place, graph_id in enumerate(queries.ids.to_pylist()):
        if rows := steps.get(graph_id):
            script = [Edit(*(row[name] for name in Edit._fields)) for row in rows]
            label = rows[0]["edited_class"] if rows[0]["verified"] else None
            features = {row["source"]: json.loads(row["features"]) for row in rows if row["features"]}
            graphs.append(apply_edits(queries.slice(place, place + 1), script, features).with_labels([label]))
    return GraphBatch.concat(graphs)
