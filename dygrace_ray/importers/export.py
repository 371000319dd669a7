"""A store as the three CSV tables that `import edges` reads."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dygrace_ray.errors import DygraceError, InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import owners
from dygrace_ray.graphs.store import Store
from dygrace_ray.importers.tables import Path
from dygrace_ray.importers.text import spreadsheet_safe
from dygrace_ray.storage.location import PARTIAL_PREFIX, Location
from dygrace_ray.storage.lock import locked
from dygrace_ray.storage.manifest import Format

EXPORT_FORMAT = Format("export", 1)
FILES = ("edges.csv", "graphs.csv", "nodes.csv")


def export_store(store: Store, out: Path, overwrite: bool = False) -> Location:
    """The files appear only when all three are whole."""
    folder = Location.of(out)
    EXPORT_FORMAT.claim(folder)
    with locked(folder):
        # Users fill in labels in these files, so even our own export is not replaced unasked.
        if not overwrite and any((folder / name).exists() for name in FILES):
            raise InputError(f"{folder} already holds an export. Give --overwrite, or another --out.")
        EXPORT_FORMAT.write(folder, {"directed": store.directed})
        partial = [folder / f"{PARTIAL_PREFIX}{name}" for name in FILES]
        try:
            _write(store, partial)
            for file, name in zip(partial, FILES, strict=True):
                file.move(folder / name)
        except OSError as error:
            raise DygraceError(f"Cannot write {folder}: {error}. Free some space and try again.") from error
        finally:
            for file in partial:
                file.remove()
    return folder


def _write(store: Store, files: list[Location]) -> None:
    with contextlib.ExitStack() as stack:
        sinks = [
            stack.enter_context(file.filesystem.open_output_stream(file.path, compression=None))
            for file in files
        ]
        for snapshot in store.snapshots:
            for part in snapshot.parts:
                for sink, table in zip(sinks, _tables(snapshot.name, part.load()), strict=True):
                    csv.write_csv(table, sink, csv.WriteOptions(include_header=not sink.tell()))


def _tables(snapshot: str, batch: GraphBatch) -> tuple[pa.Table, ...]:
    name, ids, node_ids = map(spreadsheet_safe, (pa.array([snapshot]), batch.ids, batch.node_ids))

    def table(graph: np.ndarray, *columns: tuple[str, pa.Array | np.ndarray]) -> pa.Table:
        header = spreadsheet_safe(pa.array(["snapshot", "graph_id", *(title for title, _ in columns)]))
        values = [pa.repeat(name[0], len(graph)), ids.take(graph), *(column for _, column in columns)]
        return pa.table(values, header.to_pylist())

    def types(values: pa.Array) -> pa.Array:
        return pc.if_else(pc.equal(values, ""), None, spreadsheet_safe(values))

    graph = owners(batch.edge_offsets)
    first = batch.node_offsets[graph]
    features = (pa.array(column, from_pandas=True) for column in batch.features.T)
    return (
        table(
            graph,
            ("source", node_ids.take(first + batch.source)),
            ("target", node_ids.take(first + batch.target)),
            ("weight", batch.weights),
            ("type", types(batch.edge_types)),
        ),
        table(np.arange(len(batch)), ("label", spreadsheet_safe(batch.labels))),
        table(
            owners(batch.node_offsets),
            ("node", node_ids),
            ("type", types(batch.node_types)),
            *zip(batch.feature_names, features, strict=True),
        ),
    )
