"""The edits of one snapshot's graphs, a shard to a task."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.edits.editor import Editor, check_target
from dygrace_ray.edits.options import EditOptions
from dygrace_ray.edits.references import References
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.snapshot import Part, Snapshot
from dygrace_ray.model.state import Model
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.engine import Kept
from dygrace_ray.pipeline.sampling import affordable, balanced
from dygrace_ray.pipeline.search import Assessed
from dygrace_ray.pipeline.shards import gather
from dygrace_ray.settings import Align

REFERENCES = 4000
SHARD_GRAPHS = 128
SHARD_SIZE = 30_000  # nodes plus edges


def edit_graphs(
    context: Context,
    model: Model,
    assessed: Assessed,
    options: EditOptions,
    queries: GraphBatch | None = None,
) -> pa.Table:
    """The edits of a snapshot's graphs, or of `queries` against that snapshot. Writes no file."""
    check_target(options, model.classes)
    snapshot = assessed.snapshot if queries is None else Snapshot.of(assessed.snapshot.name, queries)
    positions = np.arange(len(snapshot))
    check_protected(context, options, [(snapshot, positions)])
    return pa.concat_tables(
        table for _, table in edit_shards(context, model, assessed, options, snapshot, positions)
    )


def edit_shards(
    context: Context,
    model: Model,
    assessed: Assessed,
    options: EditOptions,
    queries: Snapshot,
    positions: np.ndarray,
) -> Iterator[tuple[int, pa.Table]]:
    """Each shard's first position and its rows, for the ascending `positions` of `queries`."""
    snapshot, assessment, rng = assessed.snapshot, assessed.assessment, np.random.default_rng(options.seed)
    sample, _ = balanced(assessment.classes, affordable(snapshot, REFERENCES), rng)
    graphs = _as_the_run_saw(gather(context, snapshot, sample), assessment[sample], model)
    oracle = context.oracle and context.oracle.at(snapshot, model.classes)
    (editor,) = context.engine.keep(
        make_editor, [(model, graphs, context.settings.align, options, oracle, snapshot.name)]
    )
    firsts, calls, offsets = [], [], queries.offsets
    for number, rows in queries.by_part(positions):
        part = queries.parts[number]
        most = max(1, min(SHARD_GRAPHS, SHARD_SIZE * part.graphs // max(1, part.size)))
        for own in np.array_split(rows, -(-len(rows) // most)):
            firsts.append(int(offsets[number] + own[0]))
            calls.append(
                (editor, part, own, assessment[offsets[number] + own] if queries is snapshot else None)
            )
    for done, result in enumerate(zip(firsts, context.engine.map(edit_shard, calls), strict=True), 1):
        yield result
        if context.progress is not None:
            context.progress("edit", done, len(calls))


def check_protected(
    context: Context, options: EditOptions, chosen: list[tuple[Snapshot, np.ndarray]]
) -> None:
    """A mistyped id would protect nothing."""
    wanted = {*options.protect_node, *(end for edge in options.protect_edge for end in edge)}
    if not wanted:
        return
    calls = [
        (snapshot.parts[number], rows, sorted(wanted))
        for snapshot, positions in chosen
        for number, rows in snapshot.by_part(positions)
    ]
    for found in context.engine.map(nodes_among, calls):
        wanted -= set(found)
        if not wanted:
            return
    raise InputError(f"The protected node {min(wanted)!r} is in none of the graphs to edit. Check its id.")


def nodes_among(part: Part, rows: np.ndarray, names: list[str]) -> list[str]:
    ids = part.load().take(rows).node_ids
    return ids.filter(pc.is_in(ids, pa.array(names, pa.string()))).unique().to_pylist()


def make_editor(
    model: Model, graphs: GraphBatch, align: Align, options: EditOptions, oracle: Oracle | None, snapshot: str
) -> Editor:
    references = References.of(graphs, model, align)
    return Editor(model, references, options, oracle.classify if oracle else None, snapshot)


def edit_shard(kept: Kept[Editor], part: Part, rows: np.ndarray, assessment: Assessment | None) -> pa.Table:
    editor, queries = kept.get(), part.load().take(rows)
    if assessment is None:
        return editor.edit(queries)
    return editor.edit(_as_the_run_saw(queries, assessment, editor.model), assessment.doubted)


def _as_the_run_saw(graphs: GraphBatch, assessment: Assessment, model: Model) -> GraphBatch:
    """A run's labels may be fewer than the store's, or more."""
    codes = pa.array(assessment.classes, mask=~assessment.labelled)
    return graphs.with_labels(pa.array(model.classes, pa.string()).take(codes))
