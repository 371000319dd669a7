"""The search stage: every query of a snapshot against its candidates, a shard of queries to a task."""

import itertools
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.candidates import Aligned, Shelf, align_parts, shelve
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.engine import Kept
from dygrace_ray.pipeline.ranking import Plan, rank
from dygrace_ray.pipeline.tables import Shard, errors_table, explanations_table
from dygrace_ray.search.matching import matching_plan
from dygrace_ray.search.ranker import Ranker
from dygrace_ray.settings import Align, Order, Settings
from dygrace_ray.storage.location import Location

FEWEST_PER_TASK = 64


@dataclass(frozen=True)
class Assessed:
    snapshot: Snapshot
    assessment: Assessment

    def by_part(self) -> list[Assessment]:
        return [self.assessment[start:stop] for start, stop in itertools.pairwise(self.snapshot.offsets)]


@dataclass(frozen=True)
class Found:
    """Shards of the output, and a tally of the first counterfactuals."""

    explanations: list[Shard]
    errors: list[Shard]
    statuses: Counter[str]
    total_distance: int


@dataclass(frozen=True)
class _Job:
    """What all tasks of one search share."""

    snapshot: str
    classes: tuple[str, ...]
    shelves: list[Shelf]
    plan: Plan
    floor: float
    foreign: bool
    folder: Location | None


def plan_for(snapshot: Snapshot, settings: Settings, ranker: Ranker) -> Plan:
    shortlist, effort = settings.k, 0
    if settings.align is Align.MATCH and settings.order is Order.DISTANCE:
        shortlist, effort = matching_plan(len(snapshot), snapshot.size, settings.k)
    return Plan(settings.k, shortlist, effort, settings.order, ranker)


class Searcher:
    """A snapshot's candidates, indexed once for any number of searches."""

    def __init__(self, context: Context, candidates: Assessed, ranker: Ranker) -> None:
        self._context, self._candidates = context, candidates
        self.plan = plan_for(candidates.snapshot, context.settings, ranker)
        self._aligned = align_parts(context, candidates.snapshot)
        self._shelves = shelve(context, candidates.snapshot, self._aligned, candidates.assessment, ranker)

    def search(
        self, classes: tuple[str, ...], folder: Location | None = None, queries: Assessed | None = None
    ) -> Found:
        """Explain `queries`, by default the candidates themselves. Tasks write under `folder`, if there is one."""
        context, asked = self._context, queries or self._candidates
        aligned = self._aligned if queries is None else align_parts(context, queries.snapshot)
        floor, foreign = context.settings.confidence, queries is not None
        job = _Job(asked.snapshot.name, classes, self._shelves, self.plan, floor, foreign, folder)
        wanted, calls = -(-context.engine.workers // len(aligned)), []
        for number, (kept, own) in enumerate(zip(aligned, asked.by_part(), strict=True)):
            pieces = max(1, min(wanted, len(own) // FEWEST_PER_TASK))
            calls += [(job, kept, own, piece, pieces, f"{number:06d}-{piece:03d}") for piece in range(pieces)]
        results = context.map("search", search_shard, calls, len(asked.snapshot))
        found = Found(
            [shard for result in results for shard in result.explanations],
            [shard for result in results for shard in result.errors],
            sum((result.statuses for result in results), Counter()),
            sum(result.total_distance for result in results),
        )
        context.stages["search"].bytes += sum(shard.bytes for shard in found.explanations + found.errors)
        return found

    def top_counterfactuals(self) -> np.ndarray:
        """The positions of the graphs that are among some graph's top k, before nodes are matched."""
        plan = replace(self.plan, shortlist=self.plan.k, effort=0)
        parts = zip(self._aligned, self._candidates.by_part(), strict=True)
        calls = [(kept, own, self._shelves, plan) for kept, own in parts]
        return np.unique(np.concatenate(self._context.map("adapt", counterfactual_positions, calls)))


def search_shard(
    job: _Job, kept: Kept[Aligned], assessment: Assessment, piece: int, pieces: int, name: str
) -> Found:
    """One of `pieces` runs of a part's graphs, cut to equal sizes rather than equal counts."""
    whole = kept.get()
    cost = np.cumsum(whole.shapes.sizes + 1)
    rows = np.flatnonzero((cost - 1) * pieces // cost[-1] == piece)
    queries, assessment = Aligned(whole.ids.take(rows), whole.shapes.take(rows)), assessment[rows]
    ranked = rank(queries, assessment, job.shelves, job.plan, job.foreign)
    table = explanations_table(job.snapshot, queries.ids, assessment, ranked, job.classes, job.floor)
    statuses = table["status"].filter(pc.equal(table["rank"], 1)).value_counts().to_pylist()
    return Found(
        [Shard.write(job.folder, "explanations", name, table)],
        [
            Shard.write(
                job.folder, "errors", name, errors_table(job.snapshot, queries.ids, assessment, job.classes)
            )
        ],
        Counter({entry["values"]: entry["counts"] for entry in statuses}),
        int(ranked.distances[ranked.ranks == 1].sum()),
    )


def counterfactual_positions(
    kept: Kept[Aligned], assessment: Assessment, shelves: list[Shelf], plan: Plan
) -> np.ndarray:
    return np.unique(rank(kept.get(), assessment, shelves, plan, foreign=False).positions)
