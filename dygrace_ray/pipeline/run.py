"""`dygrace run`: bring a run's folder up to date with a store."""

import contextlib
import uuid
from collections.abc import Callable, Iterator

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.graphs.store import Store
from dygrace_ray.oracles.oracle import Oracle, OracleError
from dygrace_ray.pipeline.context import Context, Progress
from dygrace_ray.pipeline.continuity import carry_over
from dygrace_ray.pipeline.engine import Engines
from dygrace_ray.pipeline.folder import RUN_FORMAT, Run
from dygrace_ray.pipeline.process import Processed, process
from dygrace_ray.pipeline.record import Record
from dygrace_ray.pipeline.sheet import read_answers, write_sheet
from dygrace_ray.settings import Settings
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
    finished: Callable[[Record], None] = lambda record: None,
    warn: Callable[[str], None] = print,
) -> Run:
    """Process the snapshots that `out` lacks. `engines` is called only if there are any.

    `answers` is a filled-in sheet of labels. With `redo`, what has changed is computed again and not refused.
    """
    check_oracle(settings, oracle)
    with _claimed(out) as earlier:
        run = Run.new(out, store.location, settings, oracle)
        still_true = carry_over(earlier, run, store, redo, warn) if earlier else 0
        if answers:
            still_true = min(still_true, _add_answers(run, read_answers(answers, store, run)))
        if still_true == len(store.snapshots):
            run.keep_first(still_true)
        else:
            previous = run.processed(still_true - 1) if still_true else None
            with engines() as engine:
                engine.check_reach([store.manifest], out)
                if earlier is None:
                    run.save()
                context = Context(engine, settings, oracle, run.scratch / "answers", progress)
                for record in _process(context, run, previous, store.snapshots[still_true:]):
                    finished(record)
        write_sheet(run)
        return run


def _process(
    context: Context, run: Run, previous: Processed | None, snapshots: tuple[Snapshot, ...]
) -> Iterator[Record]:
    if context.oracle is not None:
        context.map("oracle", load_oracle, [(context.oracle,)])
    for snapshot in snapshots:
        labels = run.answers.get(snapshot.name, {})
        by_position = {at: labels[graph_id] for graph_id, at in snapshot.locate(list(labels)).items()}
        staged = run.scratch / uuid.uuid4().hex  # A killed run's tasks may still write to theirs.
        done = process(context, previous, snapshot, by_position, staged)
        if snapshot is snapshots[0]:  # Old results go only when there is something to put in their place.
            run.keep_first(done.state.index)
        previous = run.commit(done, staged)
        yield previous.record


def load_oracle(oracle: Oracle) -> None:
    """A mistyped name is reported at once, even if no graph needs the oracle yet."""
    oracle.plugin.load()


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
        except InputError as error:
            # An oracle that stopped half-way keeps its answers. After any other fault they may be the cause.
            if not (isinstance(error, OracleError) and (out / "_work/answers").children()):
                (out / "_work").remove()
                if earlier is None and not (RUN_FORMAT.file(out).exists() and Run.open(out).records):
                    for ours in (RUN_FORMAT.file(out), out / LOCK_PREFIX if existed else out):
                        ours.remove()
            raise


def _add_answers(run: Run, given: dict[str, dict[str, str]]) -> int:
    """Merge them in. Returns how many finished snapshots come before the first that has news."""
    news = {name for name, labels in given.items() if not labels.items() <= run.answers.get(name, {}).items()}
    for name in news:
        run.answers[name] = run.answers.get(name, {}) | given[name]
    return next(
        (index for index, record in enumerate(run.records) if record.snapshot in news), len(run.records)
    )
