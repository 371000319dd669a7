"""Separated text, read a block at a time with each row's number."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from dygrace_ray.errors import InputError
from dygrace_ray.importers.rows import Rows, holds, is_blank, mask, tidy
from dygrace_ray.storage.location import Location

SPACES = " "  # any run of spaces and tabs
SEPARATORS = ("\t", ";", "|", ",", SPACES)
HEAD_LINES = 200
_BLOCK_BYTES = 1 << 21  # also the longest row
_FORMULA = r"'*[=+\-@\t\r]"


@dataclass(frozen=True)
class Grid:
    """Where the cells are in a text file."""

    separator: str
    width: int
    skip: int  # lines above the first row


def head(file: Location) -> list[str]:
    with io.TextIOWrapper(_open(file), encoding="utf-8-sig") as stream:
        lines = iter(lambda: stream.readline(csv.field_size_limit() - 1), "")
        return [line.rstrip("\n") for line in itertools.islice(lines, HEAD_LINES)]


def split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [cell.strip('"') for cell in line.split()]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def is_comment(line: str) -> bool:
    """Whether the line is a comment or holds nothing."""
    return line.lstrip().startswith(("#", "%")) or not line.strip("".join(SEPARATORS) + '"\xa0\r\n')


def spreadsheet_safe(text: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_cells` drops."""
    risky = pc.and_not(
        pc.match_substring_regex(text, f"^{_FORMULA}"), pc.match_substring_regex(text, r"^-\d+(\.\d+)?$")
    )
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def unescaped(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1") if holds(text, b"'") else text


def read_cells(file: Location, grid: Grid) -> Iterator[Rows]:
    """Text columns named "column 1", "column 2", ..., without blank rows and comments of another width."""
    names = [f"column {place + 1}" for place in range(grid.width)]
    for numbers, columns in (_spaced if grid.separator == SPACES else _blocks)(file, grid):
        rows = Rows(str(file), numbers, dict(zip(names, map(_cleaned, columns), strict=True)))
        # An open quote swallows the rows after it, with no fault that the parser could see.
        cell = f"[^{grid.separator}\\r\\n]*"
        swallowed = f"[\\r\\n]{cell}([{grid.separator}]{cell}){{{min(grid.width - 1, 999)}}}([\\r\\n]|$)"
        for name, values in rows.cells.items():
            if holds(values, b"\r\n"):
                bad = mask(pc.match_substring_regex(values, swallowed))
                rows.refuse(bad, name, "Its opening quote is not closed on that row. Close or remove it.")
        yield rows.keep(~np.all([is_blank(values) for values in rows.cells.values()], axis=0))


def _open(file: Location) -> pa.NativeFile:
    return file.filesystem.open_input_stream(
        file.path, compression="gzip" if file.name.lower().endswith(".gz") else "detect"
    )


def _cleaned(text: pa.Array) -> pa.Array:
    if holds(text, b'"'):  # The parser takes a quote after a space as text.
        text = pc.replace_substring_regex(text, r'^ +"([^"]*)" *$', r"\1")
    return unescaped(tidy(text))


def _blocks(file: Location, grid: Grid, quoted: bool = True) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
    skipped: list[int] = []
    uneven: list[arrow_csv.InvalidRow] = []

    def on_uneven(row: arrow_csv.InvalidRow) -> str:
        if is_comment(row.text) and "\n" not in row.text.strip():
            skipped.append(row.number)
            return "skip"
        uneven.append(row)
        return "error"

    names = [str(place) for place in range(grid.width)]
    reading = arrow_csv.ReadOptions(
        use_threads=False, block_size=_BLOCK_BYTES, skip_rows=grid.skip, column_names=names
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=grid.separator,
        quote_char='"' if quoted else False,
        newlines_in_values=quoted,
        ignore_empty_lines=False,
        invalid_row_handler=on_uneven,
    )
    converting = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    next_row = grid.skip + 1
    try:
        with _open(file) as stream, arrow_csv.open_csv(stream, reading, parsing, converting) as reader:
            for block in reader:
                if len(block):
                    span = np.arange(next_row, next_row + len(block) + len(skipped))
                    numbers = span[~np.isin(span, skipped)][: len(block)]
                    next_row = numbers[-1] + 1
                    del skipped[: np.searchsorted(skipped, next_row)]
                    yield numbers, block.columns
    except pa.ArrowInvalid as error:
        if uneven:
            raise _uneven(file, uneven[0].number, uneven[0].text, uneven[0].actual_columns, grid) from error
        if "straddl" in str(error):
            raise InputError(
                f"{file}: a row after row {next_row - 1} is over {_BLOCK_BYTES >> 20} MiB long. Look for a "
                "quote that is not closed."
            ) from error
        raise


def _spaced(file: Location, grid: Grid) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
    for numbers, (lines,) in _blocks(file, Grid("\x1f", 1, grid.skip), quoted=False):
        cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        widths = pc.list_value_length(cells).to_numpy()
        for index in np.flatnonzero(widths != grid.width):
            if not is_comment(line := lines[index].as_py()):
                raise _uneven(file, numbers[index], line, widths[index], grid)
        even = widths == grid.width
        cells = cells.filter(even)
        yield numbers[even], [pc.ascii_trim(pc.list_element(cells, at), '"') for at in range(grid.width)]


def _uneven(file: Location, number: int, line: str, width: int, grid: Grid) -> InputError:
    shown = re.sub(r"(?s)(.{80}).+", r"\1…", line)
    return InputError(
        f"{file}, row {number} has {width} cells where the table has {grid.width}: {shown!r}. Complete or "
        "remove the row, and put quotes around any value that holds the separator."
    )
