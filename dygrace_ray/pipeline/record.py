"""One snapshot's figures, which the manifest keeps and `RUN/drift` shows."""

from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa

from dygrace_ray.pipeline.changes import Changes
from dygrace_ray.pipeline.context import Stage
from dygrace_ray.pipeline.search import Found
from dygrace_ray.pipeline.step import Step
from dygrace_ray.pipeline.tables import STATUSES

_DRIFT_SCHEMA = pa.schema(
    {
        "snapshot": pa.string(),
        "ks_statistic": pa.float64(),
        "p_value": pa.float64(),
        "drift": pa.bool_(),
        "action": pa.string(),
        "oracle_calls": pa.int64(),
        "finding": pa.string(),
        "audited": pa.int64(),
        "agreement": pa.float64(),
        "graphs": pa.int64(),
        "changed_class": pa.int64(),
        "stale": pa.int64(),
        "alpha": pa.float64(),
        "beta": pa.float64(),
        "gamma": pa.float64(),
    }
)


@dataclass(frozen=True)
class Record:
    snapshot: str
    fingerprint: str
    graphs: int
    classes: dict[str, int]  # graphs of each class, in the order of the model's errors
    statuses: dict[str, int]  # of the first counterfactuals
    mean_distance: float | None  # to the first counterfactual
    effort: int  # of the node matching; 0 where nodes stay as aligned
    ks_statistic: float | None
    p_value: float | None
    drift: bool
    finding: str
    action: str
    oracle_calls: int
    audited: int
    agreement: float | None
    changed_class: int
    stale: int
    alpha: float
    beta: float
    gamma: float
    to_label: list[str]  # ids of the graphs most worth labelling

    @classmethod
    def of(cls, step: Step, effort: int, found: Found, changes: Changes, to_label: list[str]) -> Record:
        snapshot, verdict, learned = step.assessed.snapshot, step.verdict, step.state.learned
        counts = np.bincount(step.assessed.assessment.classes, minlength=len(learned.model.classes))
        explained = len(snapshot) - found.statuses["none"]
        return cls(
            snapshot=snapshot.name,
            fingerprint=snapshot.fingerprint,
            graphs=len(snapshot),
            classes=dict(zip(learned.model.classes, counts.tolist(), strict=True)),
            statuses={status: found.statuses[status] for status in STATUSES},
            mean_distance=found.total_distance / explained if explained else None,
            effort=effort,
            ks_statistic=verdict.shift.statistic if verdict.shift else None,
            p_value=verdict.shift.p_value if verdict.shift else None,
            drift=verdict.drift,
            finding=_finding(step),
            action=verdict.action,
            oracle_calls=verdict.oracle_calls,
            audited=verdict.audit.audited,
            agreement=verdict.audit.agreement,
            changed_class=changes.changed_class,
            stale=changes.stale,
            alpha=learned.ranker.alpha,
            beta=learned.ranker.beta,
            gamma=learned.ranker.gamma,
            to_label=to_label,
        )


def drift_table(records: list[Record]) -> pa.Table:
    return pa.Table.from_pylist([asdict(record) for record in records], _DRIFT_SCHEMA)


def stages_table(snapshot: str, stages: dict[str, Stage]) -> pa.Table:
    return pa.Table.from_pylist(
        [{"snapshot": snapshot, "stage": name, **asdict(cost)} for name, cost in stages.items()]
    )


def _finding(step: Step) -> str:
    verdict = step.verdict
    if step.state.index == 0:
        return "first snapshot"
    if verdict.shift is not None and verdict.shift.is_drift:
        return "data moved and labels disagree" if verdict.audit.failed else "data moved"
    if verdict.audit.failed:
        return "labels disagree"
    return "too small to judge" if verdict.shift is None else "no drift"
