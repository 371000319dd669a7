"""Graphs from an edges table, with optional graphs and nodes tables."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.importers.options import PLAIN, Spelling
from dygrace_ray.importers.records import EDGE, GRAPH, NODE, Assembler, records
from dygrace_ray.importers.rows import MISSING, Rows, is_numeric, mask
from dygrace_ray.importers.tables import Path, Table, check_renamed, open_table

# The required and the optional columns of each table.
COLUMNS = {
    GRAPH: (("snapshot", "graph_id"), ("label",)),
    NODE: (("snapshot", "graph_id", "node"), ("type",)),
    EDGE: (("snapshot", "graph_id", "source", "target"), ("weight", "type")),
}


def read_edges(
    edges: Path,
    graphs: Path | None = None,
    nodes: Path | None = None,
    *,
    directed: bool = False,
    features: Sequence[str] | None = None,
    keep_empty: bool = False,
    spelling: Spelling = PLAIN,
) -> Iterator[tuple[str, GraphBatch]]:
    """`features` names columns of the nodes table. By default they are all that hold numbers."""
    paths = {EDGE: edges, GRAPH: graphs, NODE: nodes}
    tables = {
        kind: open_table(path, COLUMNS[kind][0], spelling) for kind, path in paths.items() if path is not None
    }
    return from_tables(tables, directed, features, keep_empty, spelling)


def from_tables(
    tables: dict[int, Table],
    directed: bool,
    features: Sequence[str] | None,
    keep_empty: bool,
    spelling: Spelling,
) -> Iterator[tuple[str, GraphBatch]]:
    roles = [role for required, optional in COLUMNS.values() for role in (*required, *optional)]
    check_renamed(spelling, roles, list(tables.values()))
    if features and NODE not in tables:
        raise InputError("--features names columns of the nodes table. Give that table with --nodes.")
    streams: dict[int, Iterator[Rows]] = {}
    feature_names: list[str] = []
    for kind, table in sorted(tables.items()):
        places = table.select(*COLUMNS[kind], spelling)
        if kind == NODE:
            named = table.select(features or (), (), PLAIN)
            candidates = table.others(places) if features is None else named
            blocks = table.read(candidates | places, spelling)
            first = list(itertools.islice(blocks, 1))
            feature_names = [
                name
                for name in candidates
                if name not in places and (features or not any(_is_words(rows, name) for rows in first))
            ]
            places |= {name: candidates[name] for name in feature_names}
            streams[kind] = itertools.chain(first, blocks)
        else:
            streams[kind] = table.read(places, spelling)
        table.note_unused(places, COLUMNS[kind][1])
    origins = {kind: table.origin for kind, table in tables.items()}
    # A header that has NODE for node has AGE for age.
    recased = NODE in tables and not any("snapshot" in name or "node" in name for name in tables[NODE].header)
    stored = [name.lower() if recased and not spelling.columns else name for name in feature_names]
    if len(set(stored)) < len(stored) or any(tables[NODE].header.count(name) > 1 for name in feature_names):
        raise InputError(f"{origins[NODE]} has two feature columns of one name. Rename one.")
    assembler = Assembler(origins, tuple(stored), directed, keep_empty)
    every = ((kind, _records(kind, rows, feature_names)) for kind in streams for rows in streams[kind])
    return assembler.stream(every, spelling.date_order)


def _is_words(rows: Rows, column: str) -> bool:
    """Whether a column holds names or the like. One that holds any number is a feature, slips and all."""
    values = rows.cells[column]
    if not pa.types.is_string(values.type):
        return not is_numeric(values.type)
    values = values.fill_null("")
    filled = ~mask(pc.is_in(pc.ascii_lower(values), pa.array(["", *MISSING])))
    numeric = mask(pc.match_substring_regex(values, r"^[-+−(]?[\d.,\pZ]*\d[.)%-]?([eE][-+]?\d+)?$"))
    return bool(filled.any() and not numeric.any())


def _records(kind: int, rows: Rows, feature_names: list[str]) -> pa.Table:
    columns = {"snapshot": rows.ids("snapshot"), "graph": rows.ids("graph_id")}
    if kind == GRAPH:
        return records(kind, rows.numbers, type=rows.labels("label"), **columns)
    columns["type"] = rows.labels("type")
    if kind == EDGE:
        ends = {"source": rows.ids("source"), "target": rows.ids("target")}
        return records(kind, rows.numbers, weight=rows.weights(), **ends, **columns)
    mend = " If this column is not a feature, list those that are with --features."
    features = np.array([rows.floats(name, missing=True, mend=mend) for name in feature_names]).T
    return records(kind, rows.numbers, features, source=rows.ids("node"), **columns)
