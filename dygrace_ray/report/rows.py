"""Reading a run's tables a row group at a time, so that memory does not grow with the run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dygrace_ray.pipeline.folder import Run
from dygrace_ray.storage.location import Location

PIECE_ROWS = 50_000

type Row = dict[str, Any]


def pieces(
    run: Run, table: str, index: int, columns: list[str] | None = None, ids: Sequence[str] | None = None
) -> Iterator[pa.Table]:
    """One snapshot's rows, or only those of the graphs in `ids`. Small shards come several to a piece."""
    held, rows = [], 0
    for group in _row_groups(run, table, index, columns, ids):
        held.append(group)
        if (rows := rows + len(group)) >= PIECE_ROWS:
            yield pa.concat_tables(held).combine_chunks()
            held, rows = [], 0
    if held:
        yield pa.concat_tables(held).combine_chunks()


def _row_groups(
    run: Run, table: str, index: int, columns: list[str] | None, ids: Sequence[str] | None
) -> Iterator[pa.Table]:
    wanted = None if ids is None else pa.array(ids, pa.string())
    for shard in run.shards(table, index):
        file = shard.content
        assert isinstance(file, Location)
        with file.reading(), file.filesystem.open_input_file(file.path) as opened:
            parquet = pq.ParquetFile(opened, page_checksum_verification=True)
            for group in range(parquet.num_row_groups):
                if wanted is None:
                    yield parquet.read_row_group(group, columns, use_threads=False)
                    continue
                found = pc.is_in(parquet.read_row_group(group, ["graph_id"], use_threads=False)[0], wanted)
                if pc.any(found).as_py():
                    yield parquet.read_row_group(group, columns, use_threads=False).filter(found)


def rows_by_graph(run: Run, table: str, index: int, ids: Sequence[str]) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for piece in pieces(run, table, index, ids=ids):
        for row in piece.to_pylist():
            rows[row["graph_id"]].append(row)
    return dict(rows)


def present(run: Run, index: int, ids: Sequence[str]) -> list[str]:
    """Those of `ids` that the snapshot has."""
    return [
        each for piece in pieces(run, "changes", index, ["graph_id"], ids) for each in piece[0].to_pylist()
    ]
