"""`dygrace run` and `dygrace explain`."""

from typing import Annotated

import typer

from dygrace_ray.cli import options
from dygrace_ray.cli.progress import progress_display
from dygrace_ray.cli.summary import say_finished, say_summary, shares
from dygrace_ray.cli.terminal import say
from dygrace_ray.settings import (
    Adapt,
    Align,
    Device,
    Labels,
    Order,
    Preset,
    Settings,
    Training,
    read_settings,
)


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: dygrace run store --out run --labels first")(run)
    app.command(epilog="Example: dygrace explain run new-graphs --out answers")(explain)


def run(
    store: options.StoreArgument,
    out: Annotated[str, typer.Option(metavar="RUN", help="A new folder, or an earlier run to continue.")],
    k: options.K = None,
    labels: Annotated[
        Labels | None, typer.Option(help="Whose stored labels to use: all snapshots', or the first's.")
    ] = None,
    oracle: options.OracleOption = None,
    oracle_budget: Annotated[
        int | None, typer.Option(help="Oracle calls for each later snapshot.  [default: 50]")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Ask the oracle about every unlabelled graph, once.")
    ] = False,
    preset: Annotated[Preset | None, typer.Option(help="`paper` is the method as it was published.")] = None,
    align: Annotated[
        Align | None, typer.Option(help="How nodes are paired; `id` for graphs on one set of nodes.")
    ] = None,
    pool: Annotated[
        int | None, typer.Option(help="Search a sample of this many candidates a class, not all.")
    ] = None,
    confidence: Annotated[
        float | None, typer.Option(help="Rows under this probability are uncertain.  [default: 0.9]")
    ] = None,
    adapt: Annotated[
        Adapt | None, typer.Option(help="When to update without labels.  [default: drift]")
    ] = None,
    encoder: Annotated[str | None, typer.Option(metavar="FILE.py:NAME", help="Your own PyG encoder.")] = None,
    decoder: Annotated[str | None, typer.Option(metavar="FILE.py:NAME", help="Your own PyG decoder.")] = None,
    order: Annotated[Order | None, typer.Option(help="`score` ranks by the paper's Eq. 4.")] = None,
    training: Annotated[Training | None, typer.Option(help="`own-class` trains each class alone.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Of the autoencoders.  [default: automatic]")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Of the autoencoders.  [default: 0.01]")] = None,
    train_size: Annotated[
        int | None, typer.Option(help="The most labelled graphs to train on.  [default: 4000]")
    ] = None,
    seed: options.Seed = None,
    settings: Annotated[
        str | None, typer.Option(metavar="FILE.toml", help="Settings that options overrule.")
    ] = None,
    answers: Annotated[
        str | None, typer.Option(metavar="FILE", help="A filled-in to_label.csv to learn from.")
    ] = None,
    redo: Annotated[
        bool, typer.Option("--redo", help="Replace results whose settings or graphs have changed.")
    ] = False,
    workers: options.Workers = None,
    address: options.Address = None,
    device: Annotated[Device, typer.Option(help="Where the autoencoders train.")] = Device.CPU,
) -> None:
    """Find every graph's nearest counterfactuals, in each snapshot that RUN does not have yet."""
    from dygrace_ray.graphs.store import Store
    from dygrace_ray.pipeline.run import run_store

    chosen = Settings.of(
        read_settings(settings) if settings else {},
        preset=preset,
        k=k,
        labels=labels,
        oracle_budget=oracle_budget,
        verify=verify or None,
        align=align,
        pool=pool,
        confidence=confidence,
        adapt=adapt,
        encoder=encoder,
        decoder=decoder,
        order=order,
        training=training,
        epochs=epochs,
        learning_rate=learning_rate,
        train_size=train_size,
        seed=seed,
    )
    with progress_display() as progress:
        done = run_store(
            Store.open(store),
            options.output_at(out),
            chosen,
            options.engines_from(address, workers, device),
            oracle=options.oracle_from(oracle),
            answers=answers,
            redo=redo,
            progress=progress,
            finished=say_finished,
            warn=say,
        )
    say_summary(done)


def explain(
    run: options.RunArgument,
    query_store: Annotated[
        str, typer.Argument(metavar="QUERY_STORE", help="A store of the graphs to explain.")
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="Where to write the explanations.")],
    snapshot: Annotated[
        str | None, typer.Option(help="Whose model and candidates to use.  [default: the last]")
    ] = None,
    k: options.K = None,
    oracle: options.OracleOption = None,
    workers: options.Workers = None,
    address: options.Address = None,
) -> None:
    """Explain new graphs against one snapshot of a run, which stays as it is."""
    from dataclasses import replace

    from dygrace_ray.graphs.store import Store
    from dygrace_ray.pipeline.context import Context
    from dygrace_ray.pipeline.explain import EXPLAINED_FORMAT, explain_store
    from dygrace_ray.pipeline.folder import Run

    done, queries, folder, classifier = (
        Run.open(run),
        Store.open(query_store),
        options.output_at(out),
        options.oracle_from(oracle),
    )
    index, settings = done.index_of(snapshot), done.settings if k is None else replace(done.settings, k=k)
    EXPLAINED_FORMAT.claim(folder)
    with progress_display() as progress, options.engines_from(address, workers)() as engine:
        found = explain_store(
            Context(engine, settings, classifier, progress=progress), done, index, queries, folder
        )
    for name, result in found.items():
        say(f"Snapshot {name} against {done.records[index].snapshot}: {shares(result.statuses)}")
    say(f"Explanations: {folder / 'explanations'}")
