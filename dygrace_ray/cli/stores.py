"""`generate`, `export` and `info`, and the options of every command that writes a store."""

import shlex
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from dygrace_ray.cli.terminal import print_table, say

if TYPE_CHECKING:
    from dygrace_ray.graphs.batch import GraphBatch

Out = Annotated[str, Option(metavar="STORE", help="The store to write: a folder or a URI.")]
Append = Annotated[bool, Option("--append", help="Add new snapshots to an existing store.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing store.")]
StorePath = Annotated[str, Argument(metavar="STORE", help="A snapshot store.")]
_SHOWN_CLASSES = 10


def register(app: typer.Typer) -> None:
    generate = typer.Typer(
        help="Write a store of synthetic graphs.",
        epilog="Example: dygrace generate tree-cycles --out store",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    generate.command(
        "tree-cycles",
        epilog="Example: dygrace generate tree-cycles --graphs 500 --snapshots 4 --grow 3 --out store",
    )(tree_cycles)
    app.add_typer(generate, name="generate")
    app.command(epilog="Example: dygrace export store --out tables")(export)
    app.command(epilog="Example: dygrace info store")(info)


def write(out: str, stream: Iterable[tuple[str, GraphBatch]], append: bool, overwrite: bool) -> None:
    from dygrace_ray.graphs.writer import write_store

    store = write_store(out, stream, append=append, overwrite=overwrite)
    first, last = store.snapshots[0], store.snapshots[-1]
    span = (
        f"snapshot {first.name}"
        if first is last
        else f"{len(store.snapshots):,} snapshots, {first.name} to {last.name}"
    )
    say(f"{store.location} holds {sum(map(len, store.snapshots)):,} graphs in {span}.")
    if store.feature_names:
        say(f"Node features: {textwrap.shorten(', '.join(store.feature_names), 200)}")
    labelled = any(part.ids_and_labels()[1].null_count < part.graphs for part in first.parts)
    oracle = "" if labelled else " --oracle FILE.py:NAME"
    say(f"Next: dygrace run {shlex.quote(store.location.uri)} --out RUN{oracle}")


def tree_cycles(
    out: Out,
    graphs: Annotated[int, Option(help="Graphs in each snapshot.")] = 500,
    snapshots: Annotated[int, Option(help="Snapshots in all, named 0, 1, ...")] = 4,
    seed: Annotated[int, Option(help="The same seed gives the same graphs.")] = 0,
    nodes: Annotated[int, Option(help="Nodes in each graph before any drift.")] = 28,
    cycle_share: Annotated[float, Option(help="The share of graphs with a cycle before any drift.")] = 0.5,
    grow: Annotated[int, Option(help="Drift: nodes added to each graph at each step.")] = 0,
    grow_cycles: Annotated[int, Option(help="Drift: nodes added to each cycle at each step.")] = 0,
    shift_share: Annotated[float, Option(help="Drift: added to --cycle-share at each step.")] = 0.0,
    drift_from: Annotated[int, Option(help="The first snapshot that takes a step.")] = 1,
    abrupt: Annotated[bool, Option("--abrupt", help="Take one step, not one in every snapshot.")] = False,
    append: Append = False,
    overwrite: Overwrite = False,
) -> None:
    """Random trees (class 0), and trees with cycles attached (class 1)."""
    from dygrace_ray.graphs.tree_cycles import tree_cycles as draw

    stream = draw(
        graphs,
        snapshots,
        seed,
        nodes=nodes,
        cycle_share=cycle_share,
        grow=grow,
        grow_cycles=grow_cycles,
        shift_share=shift_share,
        drift_from=drift_from,
        abrupt=abrupt,
    )
    write(out, stream, append, overwrite)


def export(
    store: StorePath,
    out: Annotated[str, Option(metavar="DIR", help="The folder or URI to write.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export.")] = False,
) -> None:
    """Write a store as the CSV tables that `import edges` reads."""
    from dygrace_ray.graphs.store import Store
    from dygrace_ray.importers.export import FILES, export_store

    opened = Store.open(store)
    folder = export_store(opened, out, overwrite)
    directed = " Give --directed when you import them." if opened.directed else ""
    say(f"Wrote {', '.join(FILES)} to {folder}.{directed}")


def info(store: StorePath) -> None:
    """Count a store's graphs, nodes, edges and classes, as the paper's Table 1 does."""
    from dygrace_ray.graphs.order import in_time_order
    from dygrace_ray.graphs.store import Store
    from dygrace_ray.importers.summary import Summary

    opened = Store.open(store)
    summaries = [Summary.of(snapshot) for snapshot in opened.snapshots]
    total = sum(summaries[1:], summaries[0])
    classes = [name for name, _ in total.classes.most_common() if name is not None]
    shown = in_time_order(classes[:_SHOWN_CLASSES])
    columns = [*shown, None] if total.classes[None] else shown

    def row(name: str, summary: Summary, snapshots: int) -> list[str]:
        counts = [summary.graphs, *(summary.classes[label] for label in columns)]
        graphs, *each = (f"{count / snapshots:.2f}".removesuffix(".00") for count in counts)
        return [name, graphs, *(f"{mean:.2f} ± {spread:.2f}" for mean, spread in summary.sizes()), *each]

    say(
        f"{opened.location}: {len(summaries)} snapshots, {total.graphs:,} "
        f"{'directed' if opened.directed else 'undirected'} graphs, {len(classes):,} classes, "
        f"{len(opened.feature_names)} node features"
    )
    print_table(
        [
            "snapshot",
            "graphs",
            "nodes",
            "edges",
            *(f"class {name}" if name else "no label" for name in columns),
        ],
        [
            *(
                row(snapshot.name, summary, 1)
                for snapshot, summary in zip(opened.snapshots, summaries, strict=True)
            ),
            row("mean", total, len(summaries)),
        ],
    )
