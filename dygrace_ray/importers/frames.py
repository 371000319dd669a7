"""Graphs from pandas DataFrames."""

from collections.abc import Sequence

import pandas as pd

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch, by_snapshot
from dygrace_ray.importers.edges import from_tables
from dygrace_ray.importers.options import PLAIN, Spelling
from dygrace_ray.importers.records import EDGE, GRAPH, NODE
from dygrace_ray.importers.tables import frame_table


def from_frames(
    edges: pd.DataFrame,
    graphs: pd.DataFrame | None = None,
    nodes: pd.DataFrame | None = None,
    *,
    directed: bool = False,
    features: Sequence[str] | None = None,
    keep_empty: bool = False,
    spelling: Spelling = PLAIN,
) -> dict[str, GraphBatch]:
    """Snapshots in time order, from frames with the columns that `dygrace import edges` reads."""
    tables = {}
    for kind, name, frame in ((EDGE, "edges", edges), (GRAPH, "graphs", graphs), (NODE, "nodes", nodes)):
        if isinstance(frame, pd.DataFrame):
            tables[kind] = frame_table(frame, f"the {name} frame")
        elif frame is not None:
            raise InputError(f"`{name}` is a {type(frame).__name__}. Give a pandas DataFrame.")
    return by_snapshot(from_tables(tables, directed, features, keep_empty, spelling))
