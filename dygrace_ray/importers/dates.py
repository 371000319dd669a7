"""Dates as people spell them, and snapshot names that sort in time order."""

import calendar
import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.importers.options import DateOrder
from dygrace_ray.importers.rows import NUMBER, mask

_DATE_AND_CLOCK = (
    r"(?is)^(?P<date>.*?)(?:[T ,]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:\.\d+)?))? ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
_SHORT_YEAR = re.compile(r"(\d\d?[/-]\d\d?[/-]|\d\d\.\d\d\.)\d\d\b")
_NUMERIC_DATE = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{4}\b")
_MONTH = re.compile(
    rf"(?i)(?<![a-z])({'|'.join([*calendar.month_name[1:], *calendar.month_abbr[1:]])})(?![a-z])"
)
_ADVICE = "Write it as 2024-01-31 or 2024-01-31 17:05:00."


def readings(text: pa.Array, order: DateOrder | None) -> np.ndarray:
    """Unix seconds, shape (2, n): with 01/02/2024 read day first, and month first. NaN where not a date."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            text[:16].cast(kind)  # Arrow is slow to fail on a long column.
            return np.broadcast_to(text.cast(kind).cast(pa.int64()).to_numpy() / 1e6, (2, len(text)))
    parts = pc.extract_regex(text, _DATE_AND_CLOCK)

    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()).to_numpy()

    def has(name: str, value: str) -> np.ndarray:
        return mask(pc.equal(pc.ascii_upper(parts.field(name)), value))

    hour = np.where(has("half", ""), number("hour"), number("hour") % 12 + 12 * has("half", "PM"))
    zone = (number("hours") * 60 + number("minutes")) * np.where(has("sign", "-"), -1, 1)
    clock = (hour * 60 + number("minute") - zone) * 60 + number("second")
    dates = parts.field("date").dictionary_encode()
    days = [
        [_midnight(date, order or way, order is not None) for date in dates.dictionary.to_pylist()]
        for way in DateOrder
    ]
    return np.array(days)[:, dates.indices.to_numpy()] + clock


class DateReader:
    """Reads a column a block at a time. One date such as 31/01/2024 settles the order for them all."""

    def __init__(self, order: DateOrder | None) -> None:
        self.order = order
        self.blocks: list[np.ndarray] = []
        self.possible = np.ones(2, bool)
        self.doubt = ""

    def add(self, text: pa.Array, describe: Callable[[int], str]) -> None:
        both = readings(text, self.order)
        possible = np.logical_and.accumulate(~np.isnan(both), axis=1) & self.possible[:, None]
        if not possible[:, -1].any():
            index = int(possible.any(axis=0).argmin())
            if _SHORT_YEAR.match(text[index].as_py()) and not self.order:
                problem = "has a two-digit year. Give --date-order dmy or --date-order mdy."
            elif np.isnan(both[:, index]).all():
                problem = f"is not a date{f' in --date-order {self.order}' if self.order else ''}. {_ADVICE}"
            else:
                problem = f"has day and month in another order than the dates before it. {_ADVICE}"
            raise InputError(f"{describe(index)} {problem}")
        self.possible = possible[:, -1]
        if not self.doubt and (differ := both[0] != both[1]).any():
            self.doubt = describe(int(differ.argmax()))
        self.blocks.append(both)

    def seconds(self) -> np.ndarray:
        if self.doubt and self.possible.all():
            raise InputError(
                f"{self.doubt} could have the day or the month first. Give --date-order dmy or "
                "--date-order mdy."
            )
        return np.concatenate([both[self.possible.argmax()] for both in self.blocks])


def snapshot_names(found: dict[str, str], order: DateOrder | None) -> list[str]:
    """The name to store for each name found, given where it was found. Dates are respelled as ISO."""

    def describe(name: str) -> str:
        return f"{found[name]}: the snapshot {name!r}"

    names = {name: _month_or_quarter(name) for name in found}
    if dated := _dates_among(list(found), order):
        reader = DateReader(order)
        reader.add(pa.array(dated), lambda index: describe(dated[index]))
        for name, seconds in zip(dated, reader.seconds(), strict=True):
            names[name] = datetime.fromtimestamp(seconds, UTC).isoformat()[:-6].removesuffix("T00:00:00")
    if len(names) > 1 and all(_MONTH.search(name) for name in names.values()):
        raise InputError(f"{describe(next(iter(found)))} would sort by alphabet. Write months as 2024-01.")
    if dated and (serial := next((name for name in found if re.match(NUMBER, name)), None)):
        raise InputError(f"{describe(serial)} is a number, and others are dates. {_ADVICE}")
    if all(re.match(NUMBER, name) for name in found):
        first: dict[float | int, str] = {}
        for name in found:
            if (twin := first.setdefault(int(name) if name.isdigit() else float(name), name)) != name:
                raise InputError(f"{describe(name)} is the same number as {twin!r}. Spell it one way.")
    return list(names.values())


def _dates_among(names: Sequence[str], order: DateOrder | None) -> list[str]:
    names = [name for name in names if not name.isdigit()]
    if not names:
        return []
    readable = ~np.isnan(readings(pa.array(names, pa.string()), order)).all(axis=0)
    return [
        name
        for name, is_date in zip(names, readable, strict=True)
        if is_date or _SHORT_YEAR.fullmatch(name.split()[0]) or _NUMERIC_DATE.fullmatch(name.split()[0])
    ]


def _parsed(text: str, formats: Sequence[str]) -> datetime | None:
    words = re.sub(r"[\s,./-]+", " ", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    for spelling in (spelling for spelling in formats if spelling.count(" ") == words.count(" ")):
        with contextlib.suppress(ValueError):
            return datetime.strptime(words, spelling)
    return None


@functools.lru_cache(maxsize=1 << 16)
def _midnight(date: str, order: DateOrder, short_years: bool) -> float:
    numeric = "%d %m" if order == DateOrder.DAY_FIRST else "%m %d"
    formats = ["%Y %m %d", f"{numeric} %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
    if short_years:
        formats += [f"{numeric} %y", "%d %b %y"]
    if len(date) == 8 and date.isdigit():
        formats = ["%Y%m%d"]
    found = _parsed(date, formats)
    return found.replace(tzinfo=UTC).timestamp() if found else np.nan


def _month_or_quarter(name: str) -> str:
    if part := re.fullmatch(r"(?i)([QHW]\d\d?)[ /-](\d{4})", name):
        return f"{part[2]}-{part[1].upper()}"
    month = None if re.match(NUMBER, name) else _parsed(name, ["%b %Y", "%B %Y", "%Y %b", "%Y %B", "%m %Y"])
    return f"{month:%Y-%m}" if month else name
