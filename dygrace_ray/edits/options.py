"""Everything besides the graphs, the model and the oracle that decides the edits."""

from dataclasses import dataclass

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.labels import label_text
from dygrace_ray.search.script import Op
from dygrace_ray.settings import option_name

_LIMITS = {"budget": (2, 100_000), "answers": (1, 100), "max_edits": (1, 10**6), "seed": (0, 2**32 - 1)}


@dataclass(frozen=True)
class EditOptions:
    """Checked when made. `docs/edits.md` describes each field."""

    budget: int = 200
    answers: int = 1
    max_edits: int | None = None
    ops: tuple[str, ...] = ()  # Empty: the kinds of edit that suit the data.
    protect_node: tuple[str, ...] = ()
    protect_edge: tuple[tuple[str, ...], ...] = ()  # pairs
    connected: bool = False
    target_class: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{option_name(name)} is {value}. Give a value from {low} to {high}.")
        for name in ("ops", "protect_node", "protect_edge"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} is the text {getattr(self, name)!r}. Give a list.")
        for op in self.ops:
            if op not in list(Op):
                raise InputError(f"--ops names {op!r}. Choose from: {', '.join(Op)}.")
        for edge in self.protect_edge:
            if isinstance(edge, str) or len(edge) != 2:
                raise InputError(f"--protect-edge names {edge!r}. Give two node ids, as in 3,7.")
        # One spelling for each choice, so that equal options compare equal.
        spelled = {
            "ops": tuple(sorted({str(op) for op in self.ops})),
            "protect_node": tuple(sorted({str(node) for node in self.protect_node})),
            "protect_edge": tuple(sorted({(str(u), str(v)) for u, v in self.protect_edge})),
            "target_class": label_text(self.target_class),
        }
        for name, value in spelled.items():
            object.__setattr__(self, name, value)
