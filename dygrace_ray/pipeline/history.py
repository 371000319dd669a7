"""Snapshots that were processed in memory, saved as a run's folder and loaded from one."""

from __future__ import annotations

from dataclasses import replace

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.folder import RUN_FORMAT, Run, store_uris
from dygrace_ray.pipeline.process import Processed
from dygrace_ray.pipeline.tables import Shard, read_all
from dygrace_ray.settings import Settings
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.lock import locked

History = list[tuple[Snapshot, Processed]]


def save_history(
    out: Location, history: History, settings: Settings, oracle: Oracle | None, overwrite: bool
) -> None:
    if RUN_FORMAT.claim(out) and not overwrite:
        raise InputError(f"{out} already holds a run. Give overwrite=True to replace it, or another path.")
    with locked(out):
        run = Run(out, store_uris(out / "store", out), settings, oracle.name if oracle else None, [], {})
        run.keep_first(0)
        batches = ((snapshot.name, part.load()) for snapshot, _ in history for part in snapshot.parts)
        store = write_store(out / "store", batches, overwrite=True)
        for snapshot, done in history:
            for name, shards in done.tables.items():
                Shard.write(run.scratch, name, "000000", read_all(shards))
            record = replace(done.record, fingerprint=store[snapshot.name].fingerprint)
            run.commit(replace(done, record=record), run.scratch)


def load_history(path: Location) -> tuple[Settings, History]:
    """Nothing that is returned refers to the folder, so it can be saved over."""
    run, history = Run.open(path), []
    for index in range(run.index_of(None) + 1):
        snapshot, done = run.snapshot(index), run.processed(index)
        tables = {name: [Shard(read_all(shards))] for name, shards in done.tables.items()}
        history.append((Snapshot.cut(snapshot.name, snapshot.load()), replace(done, tables=tables)))
    return run.settings, history
