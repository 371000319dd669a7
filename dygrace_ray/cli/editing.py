"""`dygrace edit`."""

import csv
from typing import Annotated

import typer

from dygrace_ray.cli import options
from dygrace_ray.cli.progress import progress_display
from dygrace_ray.cli.terminal import print_table, say

Repeated = list[str] | None  # Typer cannot read a `type` alias.


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: dygrace edit run --oracle my_model.py:classify --connected")(edit)


def edit(
    run: options.RunArgument,
    oracle: options.OracleOption = None,
    budget: Annotated[int, typer.Option(help="The most oracle calls for each graph.")] = 200,
    answers: Annotated[int, typer.Option(help="Different answers to look for, for each graph.")] = 1,
    max_edits: Annotated[int | None, typer.Option(help="The most edits in an answer.")] = None,
    ops: Annotated[
        str | None,
        typer.Option(
            metavar="OP,OP",
            help="The kinds of edit allowed: add_edge, remove_edge, set_weight, add_node, remove_node, set_type.",
        ),
    ] = None,
    protect_node: Annotated[
        Repeated, typer.Option(metavar="ID", help="Leave this node and its edges alone. May be repeated.")
    ] = None,
    protect_edge: Annotated[
        Repeated, typer.Option(metavar="ID,ID", help="Leave this pair of nodes alone. May be repeated.")
    ] = None,
    connected: Annotated[
        bool, typer.Option("--connected", help="Never split a graph into more pieces.")
    ] = False,
    target_class: Annotated[
        str | None, typer.Option(help="The class to reach.  [default: any other]")
    ] = None,
    snapshot: Annotated[
        Repeated, typer.Option(metavar="NAME", help="Only this snapshot. May be repeated.")
    ] = None,
    graph: Annotated[Repeated, typer.Option(metavar="ID", help="Only this graph. May be repeated.")] = None,
    store: Annotated[
        str | None, typer.Option(metavar="DIR", help="Also write the edited graphs, as a new snapshot store.")
    ] = None,
    redo: Annotated[
        bool, typer.Option("--redo", help="If options have changed, replace all of RUN/edits.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Decides every random choice.")] = 0,
    workers: options.Workers = None,
    address: options.Address = None,
) -> None:
    """Find the few edits that change each graph's class. With no oracle, the autoencoders judge."""
    from dygrace_ray.edits.options import EditOptions
    from dygrace_ray.pipeline.edit_folder import edit_run

    chosen = EditOptions(
        budget=budget,
        answers=answers,
        max_edits=max_edits,
        ops=() if ops is None else tuple(op.strip() for op in ops.split(",")),
        protect_node=tuple(protect_node or ()),
        protect_edge=tuple(map(tuple, csv.reader(protect_edge or ()))),
        connected=connected,
        target_class=target_class,
        seed=seed,
    )
    folder = options.output_at(run)
    with progress_display() as progress:
        summaries = edit_run(
            folder,
            chosen,
            options.engines_from(address, workers),
            oracle=options.oracle_from(oracle),
            snapshots=snapshot or (),
            graph_ids=graph or (),
            store=None if store is None else options.output_at(store),
            redo=redo,
            progress=progress,
            warn=say,
        )
    print_table(
        ("snapshot", "graphs", "done before", "answered", "mean edits", "mean oracle calls"),
        (
            (
                each.snapshot,
                f"{each.graphs:,}",
                f"{each.kept:,}",
                f"{each.answered / each.graphs:.1%}",
                "-" if each.mean_edits is None else f"{each.mean_edits:.2f}",
                f"{each.mean_calls:.1f}",
            )
            for each in summaries
        ),
    )
    if oracle is None:
        say(
            "No oracle has confirmed these edits, and the autoencoders can be fooled. Give --oracle to be sure."
        )
    say(f"Edits: {folder / 'edits'}")
    if store is not None and any(each.answered for each in summaries):
        say(f"Edited graphs: {store}")
