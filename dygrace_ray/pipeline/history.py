"""Snapshots that were processed in memory, saved as a run's folder and loaded from one."""

from dataclasses import replace

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.folder import RUN_FORMAT, Run
from dygrace_ray.pipeline.process import Processed
from dygrace_ray.pipeline.tables import Shard, read_all
from dygrace_ray.settings import Settings
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.lock import locked

type History = list[tuple[Snapshot, Processed]]


def save_history(
    out: Location, history: History, settings: Settings, oracle: Oracle | None, overwrite: bool
) -> None:
    if RUN_FORMAT.claim(out) and not overwrite:
        raise InputError(f"{out} already holds a run. Give overwrite=True to replace it, or another path.")
    for part in (settings.encoder, settings.decoder):
        if not isinstance(part, str) and not getattr(part, "__qualname__", "").isidentifier():
            raise InputError(
                f"Code is saved by name, and this {type(part).__name__} has none to import. Give the encoder and "
                "decoder as classes or functions at the top of a module, or as FILE.py:NAME."
            )
    with locked(out):
        run = Run.new(out, out / "store", settings, oracle)
        saved = Run.open(out).records if RUN_FORMAT.claim(out) else []
        for record, (_, done) in zip(saved, history, strict=False):  # What is there already keeps its edits.
            if record != done.record:
                break
            run.records.append(record)
        if not saved:
            run.save()
        batches = ((snapshot.name, part.load()) for snapshot, _ in history for part in snapshot.parts)
        write_store(out / "store", batches, overwrite=True)
        run.keep_first(len(run.records))
        for _, done in history[len(run.records) :]:
            for name, shards in done.tables.items():
                Shard.write(run.scratch, name, "000000", read_all(shards))
            run.commit(done, run.scratch)


def load_history(path: Location) -> tuple[Settings, History]:
    """Nothing that is returned refers to the folder, so it can be saved over."""
    run, history = Run.open(path), []
    for index in range(run.index_of(None) + 1):
        snapshot, done = run.snapshot(index), run.processed(index)
        tables = {name: [Shard(read_all(shards))] for name, shards in done.tables.items()}
        history.append((Snapshot.cut(snapshot.name, snapshot.load()), replace(done, tables=tables)))
    return run.settings, history
