"""Explaining graphs that the run has not seen, against one of its snapshots."""

import uuid
from collections.abc import Iterable, Iterator

import numpy as np

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.graphs.store import Store
from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.doubt import Doubt
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.pipeline.labels import ask, read_labels
from dygrace_ray.pipeline.search import Assessed, Found, Searcher
from dygrace_ray.pipeline.shards import score_graphs
from dygrace_ray.pipeline.state import State
from dygrace_ray.pipeline.tables import assessment_from
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.lock import locked
from dygrace_ray.storage.manifest import Format
from dygrace_ray.storage.publish import publish, withdraw

EXPLAINED_FORMAT = Format("explain", 1)


def explain_queries(
    context: Context, state: State, candidates: Assessed, queries: Iterable[tuple[Snapshot, Location | None]]
) -> Iterator[Found]:
    """Each snapshot's explanations, written under its folder if it has one. Changes no state."""
    searcher = Searcher(context, candidates, state.learned.ranker)
    for snapshot, folder in queries:
        assessed = _assess(context, state, snapshot, candidates.snapshot)
        yield searcher.search(state.learned.model.classes, folder, assessed)


def _assess(context: Context, state: State, queries: Snapshot, against: Snapshot) -> Assessed:
    """An oracle, if there is one, labels every query that has no label."""
    model = state.learned.model
    state.check_kind(queries)
    known = read_labels(context, queries, True, {})
    if strange := sorted(set(known.names) - set(model.classes)):
        raise InputError(
            f"A query of snapshot {queries.name} has the label {strange[0]!r}, and the classes are "
            f"{', '.join(model.classes)}. Mend the label, or add the queries to the run as a snapshot."
        )
    ask(context, known, np.arange(len(queries)), model.classes, against)
    scores = score_graphs(context, model, queries)[0]
    # No drift test has seen these graphs, so those unlike any in training are always in doubt.
    doubt = state.doubt or Doubt((1.0,) * len(model.classes))
    return Assessed(queries, Assessment.of(model, scores, known.among(model.classes), doubt))


def explain_store(context: Context, run: Run, index: int, queries: Store, out: Location) -> dict[str, Found]:
    """Write `out/explanations` for every snapshot of `queries`, in place of what an earlier call wrote."""
    state, scratch = run.state(index), out / "_work"
    classes = state.learned.model.classes
    candidates = Assessed(run.snapshot(index), assessment_from(run.shards("errors", index), classes))
    with locked(out):
        EXPLAINED_FORMAT.claim(out)
        EXPLAINED_FORMAT.write(out, {"run": run.location.uri, "against": candidates.snapshot.name})
        context.engine.check_reach([queries.manifest, run.store.manifest], out)
        staged = {snapshot.name: scratch / uuid.uuid4().hex for snapshot in queries.snapshots}
        results = explain_queries(
            context, state, candidates, zip(queries.snapshots, staged.values(), strict=True)
        )
        found = dict(zip(staged, results, strict=True))
        for child in (out / "explanations").children():
            if child.name.isdecimal():
                withdraw(child, scratch)
        for number, folder in enumerate(staged.values()):
            publish(folder / "explanations", out / "explanations" / f"{number:06d}")
        scratch.remove()
    return found
