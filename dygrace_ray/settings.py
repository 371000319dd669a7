"""Everything besides the data that decides a run's results."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from dygrace_ray.errors import InputError

DEFAULT_ORACLE_BUDGET = 50
MAX_K = 1000


class Preset(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


class Labels(StrEnum):
    """Which stored labels a run may see."""

    ALL = "all"
    FIRST = "first"


class Align(StrEnum):
    """How the nodes of two graphs are paired when their distance is counted."""

    MATCH = "match"
    CANONICAL = "canonical"
    STORED = "stored"
    ID = "id"


class Order(StrEnum):
    """What ranks the candidates: distance among those that the ranker trusts, or Eq. 4's score."""

    DISTANCE = "distance"
    SCORE = "score"


class Training(StrEnum):
    """Whether the autoencoders learn against each other, or each from its own class alone."""

    CONTRASTIVE = "contrastive"
    OWN_CLASS = "own-class"


class Adapt(StrEnum):
    """When the oracle-free update runs."""

    DRIFT = "drift"
    ALWAYS = "always"
    NEVER = "never"


class Device(StrEnum):
    """Where the autoencoders train."""

    CPU = "cpu"
    CUDA = "cuda"


@dataclass(frozen=True)
class Settings:
    """Checked when made. `docs/running.md` describes each field."""

    k: int = 10
    seed: int = 0
    labels: Labels = Labels.ALL
    oracle_budget: int | None = None
    verify: bool = False
    align: Align = Align.MATCH
    order: Order = Order.DISTANCE
    pool: int | None = None
    confidence: float = 0.9
    adapt: Adapt = Adapt.DRIFT
    training: Training = Training.CONTRASTIVE
    encoder: Any = "default"  # "default", "paper", or what `Plugin.of` takes
    decoder: Any = "inner-product"  # or what `Plugin.of` takes
    epochs: int | None = None
    learning_rate: float | None = None
    train_size: int = 4000

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(field.default, StrEnum):
                object.__setattr__(self, field.name, _choice(type(field.default), getattr(self, field.name)))
        limits = {
            "k": (1, MAX_K),
            "seed": (0, 2**32 - 1),
            "oracle_budget": (0, 10**9),
            "pool": (self.k, 10**9),
            "confidence": (0.0, 1),
            "epochs": (1, 10**5),
            "learning_rate": (1e-9, 1),
            "train_size": (10, 10**6),
        }
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if value is None and getattr(Settings, name) is None:
                continue
            kind, number = (Real, float) if isinstance(low, float) else (Integral, int)
            if not isinstance(value, kind) or not low <= number(value) <= high:
                what = "number" if number is float else "whole number"
                raise InputError(f"{option_name(name)} is {value!r}. Give a {what} from {low} to {high}.")
            object.__setattr__(self, name, number(value))
        if not isinstance(self.verify, bool):
            raise InputError(f"verify is {self.verify!r}. Give true or false.")

    @classmethod
    def of(cls, base: Mapping[str, Any] | None = None, /, **chosen: Any) -> Settings:
        """The `preset`'s settings, overruled by `base` and then by each of `chosen` that is not None."""
        values = {**(base or {}), **{name: value for name, value in chosen.items() if value is not None}}
        paper = _choice(Preset, values.pop("preset", Preset.DEFAULT)) is Preset.PAPER
        names = [field.name for field in fields(cls)]
        if unknown := sorted(set(values) - set(names)):
            raise InputError(f"There is no setting {unknown[0]!r}. Choose from: preset, {', '.join(names)}.")
        if paper and not values.get("verify"):
            values.setdefault("oracle_budget", 0)
        return cls(**(_PAPER if paper else {}) | values)

    @property
    def budget(self) -> int:
        """Oracle calls for each snapshot after the first, without `verify`."""
        return DEFAULT_ORACLE_BUDGET if self.oracle_budget is None else self.oracle_budget


_PAPER: dict[str, Any] = {
    "encoder": "paper",
    "training": Training.OWN_CLASS,
    "epochs": 50,
    "learning_rate": 1e-3,
    "align": Align.STORED,
    "order": Order.SCORE,
    "adapt": Adapt.ALWAYS,
}


def read_settings(path: str) -> dict[str, Any]:
    """A TOML file's settings, for `Settings.of`."""
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from error
    return {name.replace("-", "_"): value for name, value in values.items()}


def option_name(field: str) -> str:
    """The command-line spelling of a field."""
    return "-k" if field == "k" else "--" + field.replace("_", "-")


def changed_options(before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """The differences in words, or "". Code is known by its file's name: each submitted job has a new folder."""

    def shown(value: Any) -> Any:
        if isinstance(value, str) and ".py:" in value:
            return Path(value).name
        return "not given" if value is None or value == [] else value

    pairs = ((option_name(name), shown(before[name]), shown(now[name])) for name in now)
    return "; ".join(f"{option} was {old} and is now {new}" for option, old, new in pairs if old != new)


def _choice(choices: type[StrEnum], value: str) -> StrEnum:
    if value not in list(choices):
        raise InputError(f"{choices.__name__.lower()} is {value!r}. Choose from: {', '.join(choices)}.")
    return choices(value)
