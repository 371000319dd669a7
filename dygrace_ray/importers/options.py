"""The choices that importers offer. The command line reads them too, so nothing heavy is imported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from dygrace_ray.errors import InputError


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


class Period(StrEnum):
    YEAR = "year"
    QUARTER = "quarter"
    MONTH = "month"
    WEEK = "week"
    DAY = "day"


class TimeUnit(StrEnum):
    YEARS = "years"
    SECONDS = "s"
    MILLISECONDS = "ms"
    MICROSECONDS = "us"
    NANOSECONDS = "ns"
    MILLISECONDS_FROM_YEAR_0 = "ms-from-year-0"
    SPREADSHEET_DAYS = "spreadsheet-days"


class Combine(StrEnum):
    """How the events between two nodes in one period become one weight."""

    SUM = "sum"
    MEAN = "mean"
    MIN = "min"
    MAX = "max"
    FIRST = "first"
    LAST = "last"
    COUNT = "count"
    ONE = "one"


def check_choice(option: str, given: str | None, choices: type[StrEnum]) -> None:
    if given is not None and given not in list(choices):
        raise InputError(f"{option} is {given!r}. Give one of {', '.join(choices)}.")


@dataclass(frozen=True)
class Spelling:
    """What a table cannot say about itself."""

    columns: Mapping[str, str] = field(default_factory=dict)  # our name of a column → the file's
    decimal_comma: bool = False
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        check_choice("--date-order", self.date_order, DateOrder)


PLAIN = Spelling()


@dataclass(frozen=True)
class Egos:
    """Which ego-networks to build. By default, one for every node with an edge in the period."""

    period: Period = Period.YEAR
    start: str | None = None  # the first and the last year, month or day to keep
    end: str | None = None
    directed: bool = False
    combine: Combine = Combine.SUM
    radius: int = 1
    min_nodes: int = 1
    only: Sequence[str] | None = None
    min_neighbours: int = 0  # in the first snapshot
    sample: float | None = None  # a share under 1, or a count
    seed: int = 0
    carry_forward: bool = False
    label_percentile: float | None = None

    def __post_init__(self) -> None:
        check_choice("--period", self.period, Period)
        check_choice("--combine", self.combine, Combine)
        for name, least in (("radius", 1), ("min_nodes", 1), ("min_neighbours", 0), ("seed", 0)):
            if getattr(self, name) < least:
                raise InputError(
                    f"--{name.replace('_', '-')} is {getattr(self, name)}. Give {least} or more."
                )
        if self.sample is not None and not (self.sample > 0 and (self.sample < 1 or self.sample % 1 == 0)):
            raise InputError(f"--sample is {self.sample}. Give a share such as 0.01, or a count such as 500.")
        if self.label_percentile is not None and not 0 <= self.label_percentile <= 100:
            raise InputError(f"--label-percentile is {self.label_percentile}. Give a number from 0 to 100.")
