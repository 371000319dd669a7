"""A snapshot from start to finish. Runs and the Python API both go through `process`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.pipeline.changes import track_changes
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.record import Record, drift_table, stages_table
from dygrace_ray.pipeline.search import Searcher
from dygrace_ray.pipeline.shards import gather
from dygrace_ray.pipeline.state import State
from dygrace_ray.pipeline.step import Step, advance
from dygrace_ray.pipeline.tables import Shard
from dygrace_ray.settings import DEFAULT_ORACLE_BUDGET
from dygrace_ray.storage.location import Location


@dataclass(frozen=True)
class Processed:
    state: State
    record: Record
    tables: dict[str, list[Shard]]


def process(
    context: Context,
    previous: Processed | None,
    snapshot: Snapshot,
    answers: Mapping[int, str],
    folder: Location | None,
) -> Processed:
    """Tables are written under `folder`, or kept in memory without one."""
    context.stages = {}
    step = advance(context, previous.state if previous else None, snapshot, answers)
    learned = step.state.learned
    searcher = Searcher(context, step.assessed, learned.ranker)
    found, effort = searcher.search(learned.model.classes, folder), searcher.plan.effort
    del searcher  # Frees its blocks in the object store.
    changes = track_changes(context, snapshot, found, previous.tables["changes"] if previous else [], folder)
    record = Record.of(step, effort, found, changes, _to_label(context, step))
    tables = {
        "explanations": found.explanations,
        "errors": found.errors,
        "changes": changes.shards,
        "drift": [Shard.write(folder, "drift", "000000", drift_table([record]))],
        "stages": [Shard.write(folder, "stages", "000000", stages_table(snapshot.name, context.stages))],
    }
    return Processed(step.state, record, tables)


def _to_label(context: Context, step: Step) -> list[str]:
    assessment = step.assessed.assessment
    if not assessment.doubted.any():
        return []
    rng = np.random.default_rng(context.settings.seed)
    positions = np.sort(assessment.worth_labelling(DEFAULT_ORACLE_BUDGET, rng))
    return gather(context, step.assessed.snapshot, positions).ids.to_pylist()
