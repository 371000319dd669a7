"""`dygrace edit`: bring `RUN/edits` up to date. A graph is finished once a shard there holds its rows."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.edits.editor import check_target
from dygrace_ray.edits.options import EditOptions
from dygrace_ray.edits.table import SCHEMA, edited_graphs
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.store import STORE_FORMAT
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.context import Context, Progress
from dygrace_ray.pipeline.editing import check_protected, edit_shards
from dygrace_ray.pipeline.engine import Engines
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.pipeline.search import Assessed
from dygrace_ray.pipeline.tables import assessment_from, read_all
from dygrace_ray.settings import changed_options
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.lock import locked
from dygrace_ray.storage.manifest import Format
from dygrace_ray.storage.publish import withdraw

EDITS_FORMAT = Format("edits", 1)


@dataclass(frozen=True)
class Edited:
    """The figures of one snapshot's chosen graphs. Means are over first answers."""

    snapshot: str
    graphs: int
    kept: int  # of them, those that an earlier command had finished
    answered: int
    mean_edits: float | None
    mean_calls: float


def edit_run(
    folder: Location,
    options: EditOptions,
    engines: Engines,
    *,
    oracle: Oracle | None = None,
    snapshots: Sequence[str] = (),
    graph_ids: Sequence[str] = (),
    store: Location | None = None,
    redo: bool = False,
    progress: Progress | None = None,
    warn: Callable[[str], None] = print,
) -> list[Edited]:
    """Edit the chosen graphs, by default all, that have no rows yet. `engines` is called only if there are any.

    With `redo`, edits made under other options are replaced and not refused. `store` gets the edited graphs.
    """
    Run.open(folder)  # Locking would leave a file in a folder that is not a run.
    if store is not None and STORE_FORMAT.claim(store) and STORE_FORMAT.read(store)["snapshots"]:
        raise InputError(f"{store} already holds a store, so it is left alone. Give --store a new folder.")
    with locked(folder):
        run, manifest = Run.open(folder), _manifest(options, oracle)
        chosen = _chosen(run, snapshots, graph_ids)
        for index in chosen:
            check_target(options, list(run.records[index].classes))
        replacing = _must_replace(run, manifest, redo, warn)
        waiting = {index: at if replacing else _unfinished(run, index, at) for index, at in chosen.items()}
        if any(map(len, waiting.values())):
            with engines() as engine:
                engine.check_reach([run.store.manifest], folder)
                context = Context(engine, run.settings, oracle, progress=progress)
                check_protected(context, options, [(run.snapshot(index), at) for index, at in chosen.items()])
                _write(run, manifest, replacing, _shards(context, run, options, waiting))
        summaries = [
            _summary(run, index, graph_ids, len(at) - len(waiting[index])) for index, at in chosen.items()
        ]
        if store is not None and any(summary.answered for summary in summaries):
            write_store(store, _edited_graphs(run, chosen))
        elif store is not None:
            warn(f"No graph has an answer, so {store} was not written.")
        return summaries


def read_edits(run: Run, index: int, graph_ids: Sequence[str] = ()) -> pa.Table:
    """One snapshot's rows, or those of some of its graphs. Empty if none has been edited."""
    tables = (shard.read() for shard in run.shards("edits", index))
    if graph_ids:
        tables = (table.filter(pc.field("graph_id").isin(graph_ids)) for table in tables)
    return pa.concat_tables([SCHEMA.empty_table(), *tables])


def _manifest(options: EditOptions, oracle: Oracle | None) -> dict[str, Any]:
    chosen = asdict(options) | {"oracle": oracle and oracle.name}
    return {
        "options": json.loads(json.dumps(chosen)),
        "oracle_source": oracle.plugin.digest if oracle else "",
    }


def _chosen(run: Run, snapshots: Sequence[str], graph_ids: Sequence[str]) -> dict[int, np.ndarray]:
    """Ascending positions, by the index of each snapshot that has any."""
    indices = sorted(set(map(run.index_of, snapshots))) or range(run.index_of(None) + 1)
    if not graph_ids:
        return {index: np.arange(len(run.snapshot(index))) for index in indices}
    found = {index: run.snapshot(index).locate(list(graph_ids)) for index in indices}
    if absent := set(graph_ids).difference(*found.values()):
        where = f"snapshot {', '.join(snapshots)}" if snapshots else "any snapshot"
        raise InputError(f"There is no graph {min(absent)!r} in {where} of {run.location}. Check --graph.")
    return {index: np.array(sorted(at.values())) for index, at in found.items() if at}


def _must_replace(run: Run, manifest: dict[str, Any], redo: bool, warn: Callable[[str], None]) -> bool:
    folder = run.location / "edits"
    if not EDITS_FORMAT.claim(folder) or not any(
        run.shards("edits", index) for index in range(len(run.records))
    ):
        return True
    earlier = EDITS_FORMAT.read(folder)
    changed = changed_options(earlier["options"], manifest["options"])
    if changed and not redo:
        raise InputError(
            f"{folder} holds edits that these cannot be added to: {changed}. Undo the change, move "
            "that folder elsewhere, or give --redo to replace all that it holds."
        )
    rewritten = earlier["oracle_source"] != manifest["oracle_source"]
    if rewritten and not redo:
        warn(
            "The oracle's file has changed. Earlier edits are kept: give --redo if its answers have changed too."
        )
    return redo and (rewritten or bool(changed))


def _unfinished(run: Run, index: int, positions: np.ndarray) -> np.ndarray:
    shards = run.shards("edits", index)
    if not shards:
        return positions
    ids = read_all(run.shards("errors", index), ["graph_id"])["graph_id"].take(positions)
    return positions[~pc.is_in(ids, read_all(shards, ["graph_id"])["graph_id"]).to_numpy()]


def _shards(
    context: Context, run: Run, options: EditOptions, waiting: dict[int, np.ndarray]
) -> Iterator[tuple[Location, pa.Table]]:
    for index, positions in waiting.items():
        if len(positions):
            model, snapshot = run.state(index).learned.model, run.snapshot(index)
            assessed = Assessed(snapshot, assessment_from(run.shards("errors", index), model.classes))
            for first, table in edit_shards(context, model, assessed, options, snapshot, positions):
                yield run.folder("edits", index) / f"{first:09d}.parquet", table


def _write(
    run: Run, manifest: dict[str, Any], replacing: bool, shards: Iterator[tuple[Location, pa.Table]]
) -> None:
    """Only the holder of the lock writes, so a killed command's tasks cannot add a graph twice."""
    for file, table in shards:
        if replacing:  # Not before there is something to put in their place.
            for index in range(len(run.records)):
                withdraw(run.folder("edits", index), run.scratch)
            if not run.scratch.children():
                run.scratch.remove()
            EDITS_FORMAT.write(run.location / "edits", manifest)
            replacing = False
        file.write_table(table)


def _summary(run: Run, index: int, graph_ids: Sequence[str], kept: int) -> Edited:
    firsts = read_edits(run, index, graph_ids).filter(pc.field("answer") <= 1)
    steps, calls = firsts["step"].to_numpy(), firsts["oracle_calls"].to_numpy()
    answered, own_calls = int(np.sum(steps == 1)), calls[steps <= 1]
    mean_edits = float(np.sum(steps > 0) / answered) if answered else None
    return Edited(
        run.records[index].snapshot, len(own_calls), kept, answered, mean_edits, float(own_calls.mean())
    )


def _edited_graphs(run: Run, chosen: dict[int, np.ndarray]) -> Iterator[tuple[str, GraphBatch]]:
    for index, positions in chosen.items():
        snapshot, edits = run.snapshot(index), read_edits(run, index)
        for number, rows in snapshot.by_part(positions):
            yield snapshot.name, edited_graphs(snapshot.parts[number].load().take(rows), edits)
