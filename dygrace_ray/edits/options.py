"""Everything besides the graphs, the model and the oracle that decides the edits."""

from __future__ import annotations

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
    protected_nodes: tuple[str, ...] = ()
    protected_edges: tuple[tuple[str, str], ...] = ()
    connected: bool = False
    target_class: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{option_name(name)} is {value}. Give a value from {low} to {high}.")
        for name in ("ops", "protected_nodes", "protected_edges"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} is the text {getattr(self, name)!r}. Give a list.")
        for op in self.ops:
            if op not in list(Op):
                raise InputError(f"--ops names {op!r}. Choose from: {', '.join(Op)}.")
        for edge in self.protected_edges:
            if isinstance(edge, str) or len(edge) != 2:
                raise InputError(
                    f"The protected edge {edge!r} is not a pair. Give its source and its target."
                )
        # One spelling for each choice, so that equal options compare equal.
        spelled = {
            "ops": tuple(sorted({str(op) for op in self.ops})),
            "protected_nodes": tuple(sorted({str(node) for node in self.protected_nodes})),
            "protected_edges": tuple(sorted({(str(u), str(v)) for u, v in self.protected_edges})),
            "target_class": label_text(self.target_class),
        }
        for name, value in spelled.items():
            object.__setattr__(self, name, value)
