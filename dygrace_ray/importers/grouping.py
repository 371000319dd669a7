"""Bringing each graph's rows together, on disk where they outgrow memory."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import DygraceError
from dygrace_ray.graphs.batch import MAX_EDGES, MAX_NODES
from dygrace_ray.graphs.order import in_time_order
from dygrace_ray.graphs.snapshot import too_large
from dygrace_ray.importers.dates import snapshot_names
from dygrace_ray.importers.options import DateOrder
from dygrace_ray.importers.rows import mask

_BLOCK_ROWS = 200_000
_BLOCK_BYTES = 1 << 25
_MOST_ROWS = 2 * MAX_EDGES + MAX_NODES + 1  # every edge both ways, every node, and a label
_SETTINGS = {
    "memory_limit": "700MB",
    "threads": "2",
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
}


def by_graph(
    blocks: Iterable[tuple[str, pa.Table]], date_order: DateOrder | None
) -> Iterator[tuple[str, pa.Table]]:
    """From (origin, records) in any order to (snapshot, records of whole graphs), in time and `id_order`.

    Records have one schema, with `snapshot`, `graph` and `row`. DuckDB is given Arrow tables and fixed
    statements, never a user's path or column name.
    """
    import duckdb

    found: dict[str, str] = {}
    block_rows = _BLOCK_ROWS
    with (
        tempfile.TemporaryDirectory(prefix="dygrace-") as spill,
        duckdb.connect(config={**_SETTINGS, "temp_directory": spill}) as database,
    ):
        try:
            database.execute("SET enable_progress_bar = false; SET enable_external_access = false")
            for origin, block in blocks:
                block_rows = min(block_rows, 1 + _BLOCK_BYTES * len(block) // block.nbytes)
                database.register("block", block)
                database.execute(
                    "INSERT INTO records FROM block" if found else "CREATE TABLE records AS FROM block"
                )
                firsts = block.group_by("snapshot", use_threads=False).aggregate([("row", "min")])
                for name, row in zip(
                    firsts["snapshot"].to_pylist(), firsts["row_min"].to_pylist(), strict=True
                ):
                    found.setdefault(name, f"{origin}, row {row}")
            if not found:
                return
            spelled = snapshot_names(found, date_order)
            names = in_time_order(set(spelled))
            places = pc.index_in(pa.array(spelled), pa.array(names))
            database.register("places", pa.table({"snapshot": list(found), "place": places}))
            ordered = database.sql(
                "SELECT * EXCLUDE (snapshot) FROM records JOIN places USING (snapshot) "
                "ORDER BY place, strlen(graph), graph"
            )
            yield from _whole_graphs(ordered.arrow(block_rows), names)
        except (duckdb.IOException, duckdb.OutOfMemoryException, OSError) as error:
            raise DygraceError(
                f"Cannot sort the rows in {spill}: {error}. Set TMPDIR to a folder with more free space."
            ) from error


def _whole_graphs(blocks: Iterable[pa.RecordBatch], names: list[str]) -> Iterator[tuple[str, pa.Table]]:
    held: list[pa.RecordBatch] = []  # may end in a graph that goes on in the next block

    def release() -> tuple[str, pa.Table]:
        table = pa.Table.from_batches(held)
        held.clear()
        return names[table["place"][0].as_py()], table

    for block in blocks:
        for piece in _by_snapshot(block):
            if held and held[0]["place"][0] != piece["place"][0]:
                yield release()
            last = piece["graph"][-1]
            cut = int(mask(pc.equal(piece["graph"], last)).argmax())
            if cut or (held and held[0]["graph"][0] != last):
                held.append(piece[:cut])
                yield release()
            held.append(piece[cut:])
            if (rows := sum(map(len, held))) > _MOST_ROWS:
                raise too_large(names[piece["place"][0].as_py()], last.as_py(), rows, "rows or more")
    yield release()


def _by_snapshot(block: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    cuts = np.flatnonzero(np.diff(block["place"].to_numpy(), prepend=-1, append=-1))
    return (block[start:stop] for start, stop in itertools.pairwise(cuts))
