"""`dygrace run`: bring a run's folder up to date with a store."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Callable, Iterator

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.store import Store
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.context import Context, Progress
from dygrace_ray.pipeline.engine import Engines
from dygrace_ray.pipeline.folder import RUN_FORMAT, Run, described, store_uris
from dygrace_ray.pipeline.process import process
from dygrace_ray.pipeline.record import Record
from dygrace_ray.pipeline.sheet import read_answers, write_sheet
from dygrace_ray.settings import Settings, option_name
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.lock import LOCK_PREFIX, locked


def run_store(
    store: Store,
    out: Location,
    settings: Settings,
    engines: Engines,
    *,
    oracle: Oracle | None = None,
    answers: str | None = None,
    redo: bool = False,
    progress: Progress | None = None,
    finished: Callable[[Record], None] | None = None,
) -> Run:
    """Process the snapshots that `out` lacks. `engines` is called only if there are any.

    `answers` is a filled-in sheet of labels. With `redo`, what has changed is computed again and not refused.
    """
    check_oracle(settings, oracle)
    with _claimed(out) as earlier:
        run = Run(out, store_uris(store.location, out), settings, oracle.name if oracle else None, [], {})
        if earlier is not None:
            run.records, run.answers = earlier.records, earlier.answers
        given = (
            read_answers(answers, store, list(run.records[-1].classes) if run.records else [])
            if answers
            else {}
        )
        still_true = min(_still_true(earlier, run, store, redo), _add_answers(run, given))
        waiting = store.snapshots[still_true:]
        if not waiting:
            run.keep_first(still_true)
            write_sheet(run)
            return run
        previous = run.processed(still_true - 1) if still_true else None
        with engines() as engine:
            engine.check_reach([store.manifest], out)
            run.keep_first(still_true)
            context = Context(engine, settings, oracle, run.scratch / "answers", progress)
            for snapshot in waiting:
                labels = run.answers.get(snapshot.name, {})
                by_position = {at: labels[graph_id] for graph_id, at in snapshot.locate(list(labels)).items()}
                staged = (
                    run.scratch / uuid.uuid4().hex
                )  # A killed run's tasks may still be writing elsewhere.
                previous = run.commit(process(context, previous, snapshot, by_position, staged), staged)
                if finished is not None:
                    finished(previous.record)
        write_sheet(run)
        return run


def check_oracle(settings: Settings, oracle: Oracle | None) -> None:
    if oracle is None and (settings.verify or settings.oracle_budget):
        option = "--verify" if settings.verify else "--oracle-budget"
        raise InputError(f"{option} needs a classifier to ask. Give --oracle FILE.py:NAME.")


@contextlib.contextmanager
def _claimed(out: Location) -> Iterator[Run | None]:
    """Hold the folder and yield the run that it has, if any. Bad input leaves no trace in a new folder."""
    existed = out.exists()
    RUN_FORMAT.claim(out)
    with locked(out):
        earlier = Run.open(out) if RUN_FORMAT.claim(out) else None
        try:
            yield earlier
        except InputError:
            if earlier is None and not (RUN_FORMAT.file(out).exists() and Run.open(out).records):
                for ours in (out / "_work", RUN_FORMAT.file(out), out / LOCK_PREFIX if existed else out):
                    ours.remove()
            raise


def _still_true(earlier: Run | None, run: Run, store: Store, redo: bool) -> int:
    """How many finished snapshots came from these settings and these graphs."""
    if earlier is None or not earlier.records:
        return 0
    before, now = (described(each.settings) | {"oracle": each.oracle} for each in (earlier, run))
    changed = [
        f"{option_name(name)} was {_shown(before[name])} and is now {_shown(now[name])}"
        for name in now
        if _unplaced(before[name]) != _unplaced(now[name])
    ]
    count, problem = 0, "; ".join(changed)
    while not problem and count < len(earlier.records):
        record, snapshot = earlier.records[count], store.snapshots[count : count + 1]
        if record.snapshot not in [each.name for each in store.snapshots[count:]]:
            problem = f"snapshot {record.snapshot} is not in {store.location}"
        elif snapshot[0].name != record.snapshot:
            problem = (
                f"snapshot {snapshot[0].name} is new and comes before {record.snapshot}, which is finished"
            )
        elif snapshot[0].fingerprint != record.fingerprint:
            problem = f"the graphs or labels of snapshot {record.snapshot} have changed"
        else:
            count += 1
    if problem and not redo:
        raise InputError(
            f"{run.location} holds a run that this one cannot continue: {problem}. Undo the change, give another "
            f"--out, or give --redo to replace its results from snapshot {earlier.records[count].snapshot} on."
        )
    return count


def _add_answers(run: Run, given: dict[str, dict[str, str]]) -> int:
    """Merge them in. Returns how many finished snapshots come before the first that has news."""
    news = {name for name, labels in given.items() if not labels.items() <= run.answers.get(name, {}).items()}
    for name in news:
        run.answers[name] = run.answers.get(name, {}) | given[name]
    return next(
        (index for index, record in enumerate(run.records) if record.snapshot in news), len(run.records)
    )


def _unplaced(value: object) -> object:
    """Code is known by its file's name, because each submitted job runs in a new folder."""
    return value.rpartition("/")[2] if isinstance(value, str) else value


def _shown(value: object) -> object:
    return "not given" if value is None else _unplaced(value)
