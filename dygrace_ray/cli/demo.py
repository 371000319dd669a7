"""`dygrace demo`: the whole product on generated graphs."""

from typing import TYPE_CHECKING, Annotated

import typer

from dygrace_ray.cli import options
from dygrace_ray.cli.progress import progress_display
from dygrace_ray.cli.summary import say_finished, say_summary
from dygrace_ray.cli.terminal import say
from dygrace_ray.settings import Labels, Settings

if TYPE_CHECKING:
    from dygrace_ray.pipeline.folder import Run

GRAPHS, SNAPSHOTS, GROWTH = 300, 4, 8


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: dygrace demo --out dygrace-demo")(demo)


def demo(out: Annotated[str, typer.Option(metavar="DIR", help="Where to write.")] = "dygrace-demo") -> None:
    """Generate trees that grow and may have cycles, explain them, find minimal edits and write a report."""
    from contextlib import nullcontext

    from dygrace_ray.cluster.session import ray_engine
    from dygrace_ray.edits.options import EditOptions
    from dygrace_ray.graphs.tree_cycles import tree_cycles
    from dygrace_ray.graphs.writer import write_store
    from dygrace_ray.oracles.oracle import Oracle
    from dygrace_ray.pipeline.edit_folder import edit_run
    from dygrace_ray.pipeline.run import run_store
    from dygrace_ray.report.page import write_report
    from dygrace_ray.storage.manifest import Format

    folder, oracle, kind = options.output_at(out), Oracle.of("has-cycle"), Format("demo", 1)
    kind.claim(folder)
    kind.write(folder, {})
    graphs = tree_cycles(GRAPHS, SNAPSHOTS, grow=GROWTH, drift_from=2, abrupt=True)
    store = write_store(folder / "store", graphs, overwrite=True)
    say(f"Tree-Cycles: class 1 has a cycle. In snapshot 2 every graph grows by {GROWTH} nodes.\n")
    with progress_display() as progress, ray_engine() as engine:
        run = run_store(
            store,
            folder / "run",
            Settings(labels=Labels.FIRST),
            lambda: nullcontext(engine),
            oracle=oracle,
            redo=True,
            progress=progress,
            finished=say_finished,
        )
        edited = edit_run(
            run.location,
            EditOptions(),
            lambda: nullcontext(engine),
            oracle=oracle,
            redo=True,
            progress=progress,
        )
    say_summary(run)
    _say_quality(run)
    answered = sum(each.answered for each in edited)
    edits = sum(each.answered * (each.mean_edits or 0) for each in edited) / max(answered, 1)
    say(
        f"Verified edits flip {answered:,} of {GRAPHS * SNAPSHOTS:,} graphs, with {edits:.2f} edits on average."
    )
    write_report(run, folder / "report.html")
    say(f"Report: {folder / 'report.html'}")


def _say_quality(run: Run) -> None:
    import numpy as np

    from dygrace_ray.pipeline.evaluate import measure
    from dygrace_ray.pipeline.tables import read_all

    figures = []
    for index in range(1, len(run.records)):
        graphs = run.snapshot(index).load()
        figures.append(measure(read_all(run.shards("explanations", index)).to_pandas(), graphs, graphs))
    validity, distance = (
        np.mean([each[name] for each in figures]) for name in ("correctness_at_1", "distance_at_1")
    )
    say(f"\nAgainst the labels that were hidden: validity@1 {validity:.3f}, distance@1 {distance:.1f}.")
