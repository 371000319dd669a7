"""The one reader of users' tables: separated text, Parquet and DataFrames."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.labels import label_text
from dygrace_ray.importers import text
from dygrace_ray.importers.options import PLAIN, Spelling
from dygrace_ray.importers.rows import Rows, is_blank, mask, note, tidy
from dygrace_ray.storage.location import Location

if TYPE_CHECKING:
    import pandas as pd

type Path = str | os.PathLike[str] | Location
_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class Table:
    """A table with its header found and its rows not yet read. Cells are in the order of `header`."""

    origin: str
    header: list[str]
    blocks: Iterable[Rows]

    def select(self, required: Sequence[str], optional: Sequence[str], spelling: Spelling) -> dict[str, int]:
        """The place of each of these columns, whatever its letter case, spaces and underscores."""
        places = {}
        for role in (*required, *optional):
            name = spelling.columns.get(role, role)
            found = [
                place for place, cell in enumerate(self.header) if column_key(cell) in _keys(role, spelling)
            ]
            if len(found) > 1:  # A name that was asked for goes before the usual one.
                found = [
                    place for place in found if column_key(self.header[place]) == column_key(name)
                ] or found
            if len(found) > 1:
                raise InputError(f"{self.origin} has {len(found)} columns named {name!r}. Keep one.")
            if found:
                places[role] = found[0]
            elif role in required:
                raise InputError(
                    f"{self.origin} has no column {name!r}: its header is {str(self.header)[:300]}. It needs "
                    f"{', '.join(required)}. Add the column, or name it with --columns {role}=NAME."
                )
        return places

    def others(self, places: dict[str, int]) -> dict[str, int]:
        """The place of each other column, without the nameless index that pandas and R write."""
        rest = [
            (name, place)
            for place, name in enumerate(self.header)
            if place not in places.values() and not re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", name)
        ]
        return dict(rest)

    def note_unused(self, places: dict[str, int], optional: Sequence[str]) -> None:
        if unused := list(self.others(places)):
            absent = [role for role in optional if role not in places]
            mend = f" If one is the {absent[0]}, give --columns {absent[0]}=NAME." if absent else ""
            note(f"Note: {self.origin}: the columns {unused} are not used.{mend}")

    def read(self, places: dict[str, int], spelling: Spelling) -> Iterator[Rows]:
        for block in self.blocks:
            columns = list(block.cells.values())
            cells = {role: columns[place] for role, place in places.items()}
            if len(block):
                yield Rows(self.origin, block.numbers, cells, spelling.decimal_comma)


def open_table(path: Path, required: Sequence[str], spelling: Spelling = PLAIN) -> Table:
    """A Parquet or text file. The header is the first line that names most of the `required` columns."""
    file = Location.of(path)
    if is_parquet(file):
        with readable(file), file.filesystem.open_input_file(file.path) as stream:
            names = pq.read_schema(stream).names
        return Table(str(file), [name.strip() for name in names], _parquet_blocks(file))
    header, grid = _find_header(file, required, spelling)
    return Table(str(file), header, text_blocks(file, grid, header))


def frame_table(frame: pd.DataFrame, origin: str) -> Table:
    """Rows are numbered from 0, as `iloc` does. A named index counts as columns."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def blocks() -> Iterator[Rows]:
        step = block_rows(len(frame.columns))
        for start in range(0, len(frame), step):
            block = frame.iloc[start : start + step]
            yield _typed_rows(origin, start, [_from_pandas(column) for _, column in block.items()])

    return Table(origin, [str(name).strip() for name in frame.columns], blocks())


def read_small_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """These columns as text, None where blank or absent. The index is each row's number in the file."""
    import pandas as pd

    table = open_table(path, required)
    blocks = list(table.read(table.select(required, optional, PLAIN), PLAIN))
    columns = {
        name: [
            value or None
            for rows in blocks
            for value in (rows.text(name).to_pylist() if name in rows.cells else [None] * len(rows))
        ]
        for name in (*required, *optional)
    }
    return pd.DataFrame(columns, [number for rows in blocks for number in rows.numbers], dtype=object)


def check_renamed(spelling: Spelling, roles: Iterable[str], tables: Sequence[Table]) -> None:
    """A slip in --columns must not pass as a table without that optional column."""
    roles = list(dict.fromkeys(roles))
    for role, name in spelling.columns.items():
        if role not in roles:
            raise InputError(f"--columns names {role!r}. Give OURS=YOURS with one of {', '.join(roles)}.")
        if not any(column_key(cell) == column_key(name) for table in tables for cell in table.header):
            origins = " or ".join(table.origin for table in tables)
            raise InputError(f"--columns {role}={name}: there is no column {name!r} in {origins}. Check it.")


@contextlib.contextmanager
def readable(file: Location) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeDecodeError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {file} ({error}). Give a whole file of UTF-8 text (CSV or TSV, named .gz if "
            "gzipped) or Parquet."
        ) from error


def is_parquet(file: Location) -> bool:
    with readable(file):
        if not file.is_file():
            raise InputError(
                f"{file} {'is not a file' if file.exists() else 'does not exist'}. Check the path."
            )
        with file.filesystem.open_input_stream(file.path, compression=None) as stream:
            return stream.read(4) == b"PAR1"


def head(file: Location) -> list[str]:
    with readable(file):
        lines = text.head(file)
    if not any(line.strip() for line in lines):
        raise InputError(f"{file} is empty. Save or export it again.")
    return lines


def _find_header(file: Location, required: Sequence[str], spelling: Spelling) -> tuple[list[str], text.Grid]:
    lines, wanted = head(file), [_keys(role, spelling) for role in required]

    def named(cells: list[str]) -> int:
        keys = set(map(column_key, cells))
        return sum(bool(keys & choices) for choices in wanted)

    def candidates() -> Iterator[tuple[list[str], text.Grid]]:
        for index, line in enumerate(lines):
            below = next((row for row in lines[index + 1 :] if not text.is_comment(row)), "")
            for separator in text.SEPARATORS:
                cells = text.split(re.sub(r"^[#%] *", "", line), separator)
                # A comment may be the header, but not if it merely mentions some columns.
                fits = named(cells) == len(required) and len(cells) == len(text.split(below, separator))
                if fits or not text.is_comment(line):
                    yield cells, text.Grid(separator, len(cells), index + 1)

    nothing: tuple[list[str], text.Grid] = [], text.Grid(",", 1, 0)
    header, grid = max(candidates(), key=lambda found: (named(found[0]), len(found[0]) > 1), default=nothing)
    if named(header) == len(required):
        for number, line in enumerate(lines[: grid.skip - 1], 1):
            cells = text.split(line, grid.separator)
            is_full = len(cells) == grid.width and sum(map(bool, cells)) >= max(3, len(required))
            if is_full and re.search(r"\d", line) and not text.is_comment(line):
                raise InputError(
                    f"{file}, row {number} looks like data but is above the header in row {grid.skip}. Move "
                    "the header to the top, or remove that row."
                )
    return text.unescaped(tidy(pa.array(header, pa.string()))).to_pylist(), grid


def text_blocks(file: Location, grid: text.Grid, header: Sequence[str] = ()) -> Iterator[Rows]:
    with readable(file):
        if len(text.head(file)) == grid.skip < text.HEAD_LINES:
            return  # Arrow takes a header with no rows for a fault.
        for rows in text.read_cells(file, grid):
            if header:  # Files that were joined end to end repeat it.
                same = [mask(pc.equal(*pair)) for pair in zip(rows.cells.values(), header, strict=True)]
                rows = rows.keep(~np.all(same, axis=0))
            yield rows


def block_rows(columns: int) -> int:
    return max(1000, _BLOCK_CELLS // max(columns, 5))


def column_key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name).casefold()


def _keys(role: str, spelling: Spelling) -> set[str]:
    """One --columns serves several tables, so a column may keep its usual name, unless that is taken."""
    taken = set(map(column_key, spelling.columns.values()))
    return ({column_key(role)} - taken) | (
        {column_key(spelling.columns[role])} if role in spelling.columns else set()
    )


def _parquet_blocks(file: Location) -> Iterator[Rows]:
    with readable(file), file.filesystem.open_input_file(file.path) as stream:
        parquet, first = pq.ParquetFile(stream, pre_buffer=False), 1
        for block in parquet.iter_batches(block_rows(len(parquet.schema)), use_threads=False):
            yield _typed_rows(str(file), first, block.columns)
            first += len(block)


def _from_pandas(column: pd.Series) -> pa.Array:
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
        values = pa.array(column, from_pandas=True)
        if not isinstance(values.type, pa.BaseExtensionType):
            return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    # Mixed objects, and pandas' own types such as periods.
    cells = zip(column, column.isna(), strict=True)
    spelled = [
        None if blank else cell if isinstance(cell, str) else label_text(cell) for cell, blank in cells
    ]
    return pa.array(spelled, pa.string())


def _typed_rows(origin: str, first: int, columns: list[pa.Array]) -> Rows:
    def plain(values: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if re.fullmatch(r"null|(large_)?string(_view)?", str(values.type)):
            return tidy(values.cast(pa.string()))
        return values

    cells = {str(place): plain(values) for place, values in enumerate(columns)}
    rows = Rows(origin, np.arange(first, first + len(columns[0])), cells)
    return rows.keep(~np.all([is_blank(values) for values in cells.values()], axis=0))
