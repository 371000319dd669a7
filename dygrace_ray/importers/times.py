"""The time of each event, in whatever unit it came, and the period that it falls in. All in UTC."""

import re
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from dygrace_ray.errors import InputError
from dygrace_ray.importers.dates import DateReader, readings
from dygrace_ray.importers.options import DateOrder, Egos, Period, TimeUnit, check_choice
from dygrace_ray.importers.rows import Rows, is_numeric, parse_numbers

DAY = 86_400
# Units in a second, and the unit's own time at the start of 1970.
_SCALES = {
    TimeUnit.SECONDS: (1.0, 0),
    TimeUnit.MILLISECONDS: (1e3, 0),
    TimeUnit.MICROSECONDS: (1e6, 0),
    TimeUnit.NANOSECONDS: (1e9, 0),
    TimeUnit.MILLISECONDS_FROM_YEAR_0: (1e3, 62_135_683_200_000),  # Julia's, from 0000-12-31
    TimeUnit.SPREADSHEET_DAYS: (1 / DAY, 25_569),
}
# Where all times must lie for a unit to go without saying. The gaps hold 202401311705 and the like.
_RANGES = {
    TimeUnit.YEARS: (1500, 2200),
    TimeUnit.SECONDS: (-1e10, 1e10),
    TimeUnit.MILLISECONDS: (2.2e11, 1e13),
    TimeUnit.MILLISECONDS_FROM_YEAR_0: (5.9e13, 7e13),
    TimeUnit.MICROSECONDS: (2.2e14, 1e16),
    TimeUnit.NANOSECONDS: (2.2e17, 1e19),
}
_FIRST, _LAST = -62_135_596_800, 253_402_300_799  # the years 1 to 9999


class TimeReader:
    """Reads a column of numbers or of dates a block at a time. The whole column settles its unit."""

    def __init__(self, unit: TimeUnit | None, date_order: DateOrder | None, period: Period) -> None:
        check_choice("--time-unit", unit, TimeUnit)
        self.unit, self.period = unit, period
        self.dates = DateReader(date_order)
        self.numbers: list[np.ndarray] = []
        self.extremes: list[tuple[float, str]] = []

    def add(self, rows: Rows, column: str) -> None:
        def describe(index: int) -> str:
            return f"{rows.origin}, row {rows.numbers[index]}: the time {rows.cells[column][index].as_py()!s:.40}"

        if not self.dates.blocks and (self.numbers or _starts_with_number(rows, column)):
            times = rows.floats(column)
            self.numbers.append(times)
            self.extremes += [
                (times[index], describe(int(index))) for index in (times.argmin(), times.argmax())
            ]
        else:
            self.dates.add(rows.ids(column), describe)

    def seconds(self) -> np.ndarray:
        if self.dates.blocks:
            return self.dates.seconds()
        times = np.concatenate(self.numbers)
        (low, earliest), (high, latest) = min(self.extremes), max(self.extremes)
        if not self.unit and low >= 15000101 and high < 22000101 and not (times % 1).any():
            days = readings(pa.array(times.astype(np.int64)).cast(pa.string()), None)[0]  # as in 20240131
            if not np.isnan(days).any():
                return days
        unit = self.unit or _evident_unit(low, high)
        if unit is None:
            raise InputError(
                f"{earliest} is the earliest and {high:.15g} the latest, so the unit is unclear. Correct a "
                f"stray time, check --columns, or give --time-unit as one of {', '.join(TimeUnit)}."
            )
        if unit == TimeUnit.YEARS:
            if self.period != Period.YEAR:
                raise InputError(f"{earliest} is a year. Give --period year, or another --time-unit.")
            years = np.floor(times.clip(0, 10_000)).astype(np.int64) - 1970
            seconds = years.astype("M8[Y]").astype("M8[s]").astype(np.float64)
        else:
            seconds = (times - _SCALES[unit][1]) / _SCALES[unit][0]
        if seconds.min() < _FIRST or seconds.max() > _LAST:
            stray = earliest if seconds.min() < _FIRST else latest
            raise InputError(f"{stray} is outside the years 1 to 9999. Correct it, or check --time-unit.")
        return seconds


def is_time(cell: str) -> bool:
    text = pa.array([cell])
    return bool(np.isfinite([parse_numbers(text)[0], *readings(text, None)[:, 0]]).any())


def within(seconds: np.ndarray, egos: Egos) -> np.ndarray:
    """Whether each time is between `start` and `end`, both included whole."""
    kept = np.ones(len(seconds), bool)
    if egos.start is not None:
        kept &= seconds >= _bound(egos.start, "--start", 0)
    if egos.end is not None:
        kept &= seconds < _bound(egos.end, "--end", 1)
    return kept


def periods_of(seconds: np.ndarray, period: Period) -> np.ndarray:
    """Periods since 1970. Weeks start on Monday."""
    days = np.floor(seconds / DAY).astype(np.int32)
    if period in (Period.DAY, Period.WEEK):
        return days if period == Period.DAY else (days + 3) // 7
    months = days.astype("M8[D]").astype("M8[M]").astype(np.int32)
    return months // {Period.MONTH: 1, Period.QUARTER: 3, Period.YEAR: 12}[period]


def period_name(number: int, period: Period) -> str:
    if period == Period.DAY:
        return (date(1970, 1, 1) + timedelta(number)).isoformat()
    if period == Period.WEEK:
        year, week, _ = (date(1970, 1, 1) + timedelta(weeks=number)).isocalendar()
        return f"{year}-W{week:02d}"
    if period == Period.MONTH:
        return f"{1970 + number // 12}-{number % 12 + 1:02d}"
    return f"{1970 + number // 4}-Q{number % 4 + 1}" if period == Period.QUARTER else str(1970 + number)


def _starts_with_number(rows: Rows, column: str) -> bool:
    values = rows.cells[column]
    if not pa.types.is_string(values.type):
        return is_numeric(values.type)
    return re.fullmatch(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?", values[0].as_py() or "") is not None


def _evident_unit(low: float, high: float) -> TimeUnit | None:
    unit = next((unit for unit, (least, most) in _RANGES.items() if least <= low and high < most), None)
    # As seconds these would all fall in the first days of 1970: steps, spreadsheet days, or 202401.
    doubtful = (
        max(-low, high) < DAY or (low > 150_000 and high < 220_000) or (1500 <= low < 2200 and high > 1e8)
    )
    return None if unit == TimeUnit.SECONDS and doubtful else unit


def _bound(text: str, option: str, later: int) -> float:
    try:
        if not re.fullmatch(r"\d{4}(-\d\d){0,2}", str(text)):
            raise ValueError(text)
        moment = np.datetime64(str(text))
    except ValueError:
        raise InputError(
            f"{option} is {text!r}. Give a year, month or day: 2024, 2024-01, 2024-01-31."
        ) from None
    step = np.array(later, moment.dtype.str.replace("M8", "m8"))  # in the moment's own unit
    return float((moment + step).astype("M8[s]").astype(np.int64))
