"""`dygrace report` and `dygrace show`."""

from typing import TYPE_CHECKING, Annotated

import typer

from dygrace_ray.cli import options
from dygrace_ray.cli.terminal import print_table, say
from dygrace_ray.errors import InputError

if TYPE_CHECKING:
    from dygrace_ray.report.explanation import Explanation, Route

MOST_RETRIEVED_EDITS = 25


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: dygrace show run 17 --plot 17.png")(show)
    app.command(epilog="Example: dygrace report run --out report.html --graph 17")(report)


def report(
    run: options.RunArgument,
    out: Annotated[str, typer.Option(metavar="FILE.html", help="A new file, or an earlier report.")],
    graph: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A graph to show besides the sample. Repeatable.")
    ] = None,
) -> None:
    """Write one page about a run, which opens offline: trust, drift, explanations and patterns."""
    from dygrace_ray.pipeline.folder import Run
    from dygrace_ray.report.page import write_report

    file = options.output_at(out)
    write_report(Run.open(run), file, graph or ())
    say(f"Report: {file}")


def show(
    run: options.RunArgument,
    graph_id: Annotated[str, typer.Argument(metavar="GRAPH_ID", help="The graph to explain.")],
    snapshot: Annotated[
        str | None, typer.Option(help="Which snapshot.  [default: the last that has the graph]")
    ] = None,
    plot: Annotated[str | None, typer.Option(metavar="FILE.png", help="Draw the explanation too.")] = None,
    retrieved: Annotated[
        bool,
        typer.Option(
            "--retrieved", help="Give every edit to the first counterfactual, not the minimal ones."
        ),
    ] = False,
) -> None:
    """Print one graph's class, its counterfactuals and the edits that flip it."""
    from dygrace_ray.pipeline.folder import Run
    from dygrace_ray.report.explanation import explanation_of
    from dygrace_ray.report.output import PICTURE_MARK, claim

    file = None if plot is None else options.output_at(plot)
    if file is not None:
        if not file.name.lower().endswith(".png"):
            raise InputError(f"--plot is {plot!r}, and the picture is a PNG. Give a name that ends in .png.")
        claim(file, PICTURE_MARK, "--plot")
    explanation = explanation_of(Run.open(run), graph_id, snapshot)
    _say_counterfactuals(explanation)
    _say_edits(explanation, run, retrieved)
    if file is not None:
        from dygrace_ray.report.figure import figure_of, png

        file.write_bytes(png(figure_of(explanation, retrieved)))
        say(f"\nPicture: {file}")


def _say_counterfactuals(explanation: Explanation) -> None:
    from dygrace_ray.report.words import counted

    first, query = explanation.rows[0], explanation.query
    size = f"{counted(int(query.node_counts[0]), 'node')} and {counted(int(query.edge_counts[0]), 'edge')}"
    say(f"Graph {first['graph_id']} has class {first['graph_class']} in snapshot {explanation.snapshot}.")
    say(f"It has {size}.\n")
    if explanation.retrieved is None:
        say(f"{explanation.standstill.heading}.")
        return
    print_table(
        ["rank", "counterfactual", "class", "distance", "probability", "status"],
        [
            [
                *(row[name] for name in ("rank", "counterfactual_id", "counterfactual_class", "distance")),
                f"{row['probability']:.3f}",
                row["status"],
            ]
            for row in explanation.rows
        ],
    )
    for reason in dict.fromkeys(row["reason"] for row in explanation.rows if row["reason"]):
        say(f"Uncertain: {reason}.")


def _say_edits(explanation: Explanation, run: str, retrieved: bool) -> None:
    import shlex

    if explanation.minimal and not retrieved:
        for route in explanation.minimal:
            _say_route(route, None)
        return
    if explanation.retrieved:
        _say_route(explanation.retrieved, None if retrieved else MOST_RETRIEVED_EDITS)
    if explanation.unedited:
        say(f"\nNo minimal edits: {explanation.unedited}.")
    elif not explanation.minimal:
        say(f"\nFor the few edits that flip it, run: dygrace edit {shlex.quote(run)} --oracle FILE.py:NAME")


def _say_route(route: Route, most: int | None) -> None:
    say(f"\n{route.heading}:")
    lines = route.sentences(most)
    for step, line in enumerate(lines, 1):
        say(f"{step:3}. {line}")
    if len(route.edits) > len(lines):
        say(f"     and {len(route.edits) - len(lines):,} more, which --retrieved lists")
