"""Data sets that come as a folder of files named NAME_PART.txt, with one record a line."""

from collections.abc import Callable, Iterator

import numpy as np

from dygrace_ray.errors import InputError
from dygrace_ray.importers import tables, text
from dygrace_ray.importers.rows import Rows
from dygrace_ray.storage.location import Location


def find_files(path: tables.Path, required: list[str], optional: list[str]) -> dict[str, Location]:
    """The file that ends in each of these parts and .txt. The first part gives the data set's name."""
    folder = Location.of(path)
    if folder.is_file() or not folder.exists():
        raise InputError(f"{folder} is not a folder. Give the folder that holds NAME{required[0]}.txt.")
    files = {child.name.lower().removesuffix(".gz"): child for child in reversed(folder.children())}
    ending = f"{required[0]}.txt".lower()
    names = [name.removesuffix(ending) for name in files if name.endswith(ending) and name[0] != "."]
    if len(names) != 1:
        raise InputError(
            f"{folder} has {len(names)} files named NAME{required[0]}.txt. Give the folder of one data set."
        )
    found = {part: files.get(f"{names[0]}{part}.txt".lower()) for part in required + optional}
    for part in required:
        if not found[part]:
            raise InputError(
                f"{folder} has no file that ends in {part}.txt. Unpack the whole data set there."
            )
    return {part: file for part, file in found.items() if file}


def read_lines(file: Location, width: int | None = None) -> Iterator[Rows]:
    """Columns "column 1", "column 2", ..., separated by commas or spaces."""
    with tables.readable(file):
        lines = text.head(file)
    for skip, line in enumerate(lines):
        if not text.is_comment(line):
            separator = "," if "," in line else text.SPACES
            grid = text.Grid(separator, width or len(text.split(line, separator)), skip)
            yield from filter(len, tables.text_blocks(file, grid))
            return


def read_matrix(
    file: Location, convert: Callable[[Rows, str], np.ndarray], width: int | None = None
) -> np.ndarray:
    """Shape (lines, columns)."""
    blocks = [np.array([convert(rows, name) for name in rows.cells]).T for rows in read_lines(file, width)]
    return np.concatenate(blocks) if blocks else np.empty((0, width or 0), np.int32)


def counting(least: int, most: int) -> Callable[[Rows, str], np.ndarray]:
    def convert(rows: Rows, column: str) -> np.ndarray:
        numbers = rows.floats(column)
        bad = (numbers % 1 != 0) | (numbers < least) | (numbers > most)
        rows.refuse(bad, column, f"Give a whole number from {least} to {most:,}.")
        return numbers.astype(np.int32)

    return convert


def check_length(file: Location, found: int, expected: int, why: str) -> None:
    if found != expected:
        raise InputError(f"{file} has {found:,} rows and needs {expected:,}, {why}. Restore the file.")


def read_ids(file: Location) -> list[str]:
    """One id a line."""
    blocks = tables.text_blocks(file, text.Grid(",", 1, 0))
    return [name for rows in blocks for name in rows.ids("column 1").to_pylist()]
