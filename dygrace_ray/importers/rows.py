"""Some rows of a user's table, and their cells as ids, labels or numbers."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import untyped
from dygrace_ray.graphs.labels import label_text

# What was read in a way that the user may not expect. With no handler set, Python prints it to stderr.
note = logging.getLogger("dygrace_ray.importers").warning

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MISSING = ["na", "n/a", "nan", "null", "none"]


@dataclass(frozen=True)
class Rows:
    origin: str  # the file, as messages name it
    numbers: np.ndarray  # each row's number there
    cells: dict[str, pa.Array]  # by column: trimmed text, or the type that Parquet or pandas had
    decimal_comma: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    def keep(self, chosen: np.ndarray) -> Rows:
        if chosen.all():
            return self
        cells = {name: values.filter(chosen) for name, values in self.cells.items()}
        return Rows(self.origin, self.numbers[chosen], cells, self.decimal_comma)

    def refuse(self, bad: np.ndarray, column: str, problem: str) -> None:
        """Raise for the first `bad` row, if there is one."""
        if bad.any():
            index = int(bad.argmax())
            value = self.cells[column][index].as_py()
            shown = "empty" if value in (None, "") else repr(value)[:80]
            raise InputError(f"{self.origin}, row {self.numbers[index]}: {column} is {shown}. {problem}")

    def text(self, column: str) -> pa.Array:
        """Blank cells are "". A number is spelled as a CSV file would have it, so 7.0 is "7"."""
        values = self.cells[column]
        if pa.types.is_floating(values.type):
            exact = 2.0 ** (np.finfo(values.type.to_pandas_dtype()).nmant + 1)
            self.refuse(
                np.abs(values.to_numpy(zero_copy_only=False)) >= exact,
                column,
                "A float this large has lost digits. Save the column as integers or text.",
            )
        if pa.types.is_nested(values.type):
            self.refuse(mask(values.is_valid()), column, "Give one value a cell.")
            return untyped(len(self))
        if pa.types.is_timestamp(values.type):
            values = values.cast(pa.timestamp(values.type.unit))  # in UTC
        elif not (pa.types.is_string(values.type) or pa.types.is_integer(values.type)):
            values = _as_labels(values)
        return values.cast(pa.string()).fill_null("")

    def ids(self, column: str) -> pa.Array:
        values = self.text(column)
        self.refuse(is_blank(values), column, "Fill it in, or remove the row.")
        return values

    def labels(self, column: str) -> pa.Array:
        """Classes or types, "" where blank or where the table has no such column."""
        return _as_labels(self.text(column)) if column in self.cells else untyped(len(self))

    def floats(self, column: str, missing: bool = False, mend: str = "") -> np.ndarray:
        """Finite numbers. With `missing`, blanks and words such as NA are allowed and become NaN."""
        values = self.cells[column]
        if is_numeric(values.type):
            numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            bad = np.isinf(numbers) if missing else ~np.isfinite(numbers)
        else:
            values = self.text(column)
            numbers = parse_numbers(values, self.decimal_comma)
            bad = ~np.isfinite(numbers)
            if missing and bad.any():
                bad &= ~mask(pc.is_in(pc.ascii_lower(values), pa.array(["", *MISSING])))
            if bad.any() and "," in values[bad.argmax()].as_py() and not self.decimal_comma:
                mend = " If the comma marks decimals, give --decimal-comma; if thousands, remove it."
        example = "1234,5" if self.decimal_comma else "1234.5"
        self.refuse(bad, column, f"Give a finite number, such as {example}.{mend}")
        return numbers + 0.0  # -0.0 is 0.0

    def weights(self) -> np.ndarray:
        return self.floats("weight") if "weight" in self.cells else np.ones(len(self))


def mask(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)


def is_blank(values: pa.Array) -> np.ndarray:
    if pa.types.is_string(values.type):
        return mask(pc.equal(values, "").fill_null(True))
    return mask(values.is_null(nan_is_null=True))


def is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def parse_numbers(text: pa.Array, decimal_comma: bool = False) -> np.ndarray:
    """NaN where the text is not a number."""
    if decimal_comma:  # A point then marks thousands or is a slip, so it must not parse.
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    try:
        text[:16].cast(pa.float64())  # Arrow is slow to fail on a long column of words.
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        text = pc.replace_substring(text, "−", "-")
        valid = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None)
        return valid.cast(pa.float64()).to_numpy(zero_copy_only=False)


def holds(text: pa.Array, characters: bytes) -> bool:
    """Whether any of these bytes may occur. It takes a fraction of a regular expression's time."""
    data = text.buffers()[2]
    content = data.to_pybytes() if data else b""
    return any(character in content for character in characters)


def tidy(text: pa.Array) -> pa.Array:
    """Without surrounding spaces, and with accents composed, so that equal-looking ids are equal."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return pc.ascii_trim_whitespace(text)
    return pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFC")


def _as_labels(values: pa.Array) -> pa.Array:
    distinct = values.dictionary_encode(null_encoding="encode")
    spelled = [label_text(value) or "" for value in distinct.dictionary.to_pylist()]
    return pa.array(spelled, pa.string()).take(distinct.indices)
