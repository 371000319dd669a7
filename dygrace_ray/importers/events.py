"""Ego-network snapshots from a timestamped edge list."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.importers import tables, text
from dygrace_ray.importers.codes import FLOAT_TWINS, IdReader, float_twins
from dygrace_ray.importers.egos import ego_snapshots
from dygrace_ray.importers.network import Events, Periods
from dygrace_ray.importers.options import PLAIN, Egos, Spelling, TimeUnit
from dygrace_ray.importers.rows import Rows, mask, note, parse_numbers
from dygrace_ray.importers.tables import Path, Table, column_key
from dygrace_ray.importers.times import TimeReader, is_time
from dygrace_ray.storage.location import Location

REQUIRED = ("source", "target", "time")
ROLES = ("source", "target", "weight", "time")
_EXAMPLE = "such as --columns source,target,weight,time, with _ for a column to skip"


def read_events(
    path: Path,
    columns: str | Sequence[str] = (),
    *,
    time_unit: TimeUnit | None = None,
    spelling: Spelling = PLAIN,
    **egos: Any,
) -> Iterator[tuple[str, GraphBatch]]:
    """`columns` says what each column holds, in the file's order. `egos` are the fields of `Egos`."""
    options = Egos(**egos)
    columns = [name.strip() for name in columns.split(",")] if isinstance(columns, str) else list(columns)
    blocks = _blocks(Location.of(path), columns, spelling)
    events = _events(path, blocks, TimeReader(time_unit, spelling.date_order, options.period))
    pa.default_memory_pool().release_unused()
    return ego_snapshots(Periods.of(events, options), options)


def _events(path: Path, blocks: Iterator[Rows], times: TimeReader) -> Events:
    nodes, weights = IdReader(), []
    for rows in filter(len, blocks):
        in_turn = np.arange(2 * len(rows)).reshape(2, -1).T.ravel()
        nodes.add(pa.concat_arrays([rows.ids("source"), rows.ids("target")]).take(in_turn))
        weights.append(rows.weights())
        times.add(rows, "time")
    if not weights:
        raise InputError(f"{path} has no events. Check that it is the right file.")
    ends, ids = nodes.ranked()
    if twins := float_twins(ids):
        note(f"Note: {path}: {FLOAT_TWINS} ({twins:,} in all).")
    return Events(ids, ends[0::2], ends[1::2], np.concatenate(weights), times.seconds())


def _blocks(file: Location, columns: list[str], spelling: Spelling) -> Iterator[Rows]:
    order = [name.lower() for name in columns]
    if set(order) - {*ROLES, "_"}:  # The file's own names, in our order.
        roles = {3: REQUIRED, 4: ROLES}.get(len(order), ())
        if not roles or any(name in ROLES and name != role for name, role in zip(order, roles, strict=True)):
            raise InputError(
                f"--columns {','.join(columns)} is unclear. List the columns in order, {_EXAMPLE}."
            )
        spelling, order = replace(spelling, columns=dict(zip(roles, columns, strict=True))), []
    elif order and (set(REQUIRED) - set(order) or any(order.count(role) > 1 for role in ROLES)):
        raise InputError(f"--columns must name source, target and time once each, {_EXAMPLE}.")
    listed = [role for role in order if role != "_"]
    table = tables.open_table(file, REQUIRED, spelling)
    named = {column_key(cell) for cell in table.header}
    has_header = tables.is_parquet(file) or not any(map(is_time, table.header))
    if spelling.columns and not has_header:
        raise InputError(
            f"{file} has no header to find those names in. List its columns in order, {_EXAMPLE}."
        )
    if has_header and (tables.is_parquet(file) or named & set(ROLES) or spelling.columns):
        if order and not named >= set(listed):
            return table.read(_places(table, order), spelling)
        places = table.select(listed or REQUIRED, () if order else ("weight",), spelling)
        tables.check_renamed(spelling, ROLES, [table])
        if not order:
            table.note_unused(places, ["weight"])
        return table.read(places, spelling)
    return _headerless(file, order, spelling)


def _places(table: Table, order: list[str]) -> dict[str, int]:
    names = [] if any(map(is_time, table.header)) else map(column_key, table.header)
    clash = any(name in ROLES and role not in ("_", name) for name, role in zip(names, order, strict=False))
    if clash or len(order) != len(table.header):
        raise InputError(
            f"{table.origin} starts with {str(table.header)[:200]}, which does not fit --columns "
            f"{','.join(order)}. List every column in the file's order, {_EXAMPLE}."
        )
    return {role: place for place, role in enumerate(order) if role != "_"}


def _headerless(file: Location, order: list[str], spelling: Spelling) -> Iterator[Rows]:
    head = tables.head(file)
    lines = {index: line for index, line in enumerate(head) if not text.is_comment(line)}
    if not lines:
        raise InputError(f"{file} has no events in its first {text.HEAD_LINES} lines. Check the file.")
    for separator in text.SEPARATORS:
        cells = {index: text.split(line, separator) for index, line in lines.items()}
        width = Counter(len(row) for row in reversed(cells.values())).most_common(1)[0][0]
        if width >= len(REQUIRED):
            break
    else:
        raise InputError(
            f"{file} has fewer than three columns. Each row needs a source, a target and a time."
        )
    cells = {index: row for index, row in cells.items() if len(row) == width}
    first = next(iter(cells.values()))
    used = max((place + 1 for row in cells.values() for place, cell in enumerate(row) if cell), default=0)
    order = order or _usual_order(file, [row[:used] for row in cells.values()])
    places = _places(Table(str(file), first[: max(used, min(width, len(order)))], ()), order)
    # A title or header has no digit where the time is. Any other row is data, to be read or refused.
    start = next((index for index, row in cells.items() if _is_data(row, places)), min(cells))
    if above := [line for line in head[:start] if not text.is_comment(line) or re.match(r"[#%]\w", line)]:
        note(f"Note: {file}: the rows start at row {start + 1}, below {above[-1][:80]!r}.")
    table = Table(
        str(file), first, _without_comments(tables.text_blocks(file, text.Grid(separator, width, start)))
    )
    return table.read(places, spelling)


def _is_data(row: list[str], places: dict[str, int]) -> bool:
    return any(map(str.isdigit, row[places["time"]])) or row[places["target"]].isdigit()


def _usual_order(file: Location, rows: list[list[str]]) -> list[str]:
    """SNAP's order, unless the rows speak against it."""
    width = len(rows[0])
    data = [row for row in rows if any(map(str.isdigit, "".join(row)))] or rows

    def holds_times(place: int) -> bool:
        numbers = parse_numbers(pa.array([row[place] for row in data]))
        if np.isnan(numbers).all():
            return is_time(data[0][place])
        return bool(np.all((numbers > 1e8) | ((numbers > 1900) & (numbers < 2100))))

    timely = [holds_times(place) for place in range(width)]
    has_header = all(cell and not any(map(str.isdigit, cell)) for cell in rows[0])
    if width > 4 or has_header or any(timely[2:-1]) or (any(timely) and not timely[-1]):
        raise InputError(
            f"{file} does not say which column is which: it starts with {str(rows[0])[:200]}. Name them in "
            f"order, {_EXAMPLE}."
        )
    order = list(ROLES if width == 4 else REQUIRED)
    note(f"Note: {file} has no header and is read as --columns {','.join(order)}.")
    return order


def _without_comments(blocks: Iterator[Rows]) -> Iterator[Rows]:
    skipped = 0
    for rows in blocks:
        comments = mask(pc.starts_with(rows.cells["column 1"], "#"))
        skipped += comments.sum()
        yield rows.keep(~comments)
    if skipped:
        note(
            f"Note: {skipped:,} rows start with # and are skipped. If those are ids, give the file a header."
        )
