"""`import edges`, `import events`, `import simplices` and `import tu`."""

from typing import Annotated

import typer
from typer import Argument, Option

from dygrace_ray.cli.stores import Append, Out, Overwrite, write
from dygrace_ray.errors import InputError
from dygrace_ray.importers.options import Combine, DateOrder, Period, Spelling, TimeUnit

Folder = Annotated[str, Argument(metavar="FOLDER", help="The unpacked data set.")]
Directed = Annotated[bool, Option("--directed", help="Edges run from source to target only.")]
DecimalComma = Annotated[bool, Option("--decimal-comma", help="Numbers are written 1,5 for 1.5.")]
Dates = Annotated[DateOrder | None, Option(help="Whether 01/02/2024 has the day or the month first.")]
Every = Annotated[Period, Option(help="The length of a snapshot, in UTC.")]
Unit = Annotated[
    TimeUnit | None, Option(help="The unit of times that are numbers, if their size does not show it.")
]
Start = Annotated[str | None, Option(metavar="DATE", help="The first year, month or day to keep.")]
End = Annotated[str | None, Option(metavar="DATE", help="The last year, month or day to keep.")]
Radius = Annotated[int, Option(help="How many steps from the ego a graph reaches.")]
MinNodes = Annotated[int, Option(help="Leave out graphs with fewer nodes.")]
EgoList = Annotated[
    str | None, Option(metavar="FILE|ID,ID", help="Only these egos: a file of one id a line, or a list.")
]
MinNeighbours = Annotated[int, Option(help="Only egos with this many neighbours in the first snapshot.")]
Sample = Annotated[float | None, Option(help="A random share (0.01) or count (500) of the egos.")]
Seed = Annotated[int, Option(help="The same seed gives the same choice.")]
CarryForward = Annotated[
    bool, Option("--carry-forward", help="An ego with no activity keeps its last graph.")
]


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Turn your files into a snapshot store.",
        epilog="Example: dygrace import events ratings.csv --period year --out store",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    for command, example in (
        (edges, "edges.csv --graphs graphs.csv --nodes nodes.csv"),
        (events, "ratings.csv --columns source,target,weight,time --period year"),
        (
            simplices,
            "coauth-DBLP --start 2000 --end 2010 --min-neighbours 10 --sample 0.01 --carry-forward "
            "--label-percentile 75",
        ),
        (tu, "MUTAG --snapshots 2"),
    ):
        group.command(epilog=f"Example: dygrace import {command.__name__} {example} --out store")(command)
    app.add_typer(group, name="import")


def edges(
    file: Annotated[
        str,
        Argument(metavar="EDGES", help="Columns snapshot, graph_id, source, target; optional weight, type."),
    ],
    out: Out,
    graphs: Annotated[
        str | None, Option(metavar="FILE", help="Columns snapshot, graph_id; optional label.")
    ] = None,
    nodes: Annotated[
        str | None,
        Option(metavar="FILE", help="Columns snapshot, graph_id, node; optional type and features."),
    ] = None,
    directed: Directed = False,
    columns: Annotated[
        str, Option(metavar="OURS=YOURS,...", help="Other column names, such as source=from,label=class.")
    ] = "",
    features: Annotated[
        str | None, Option(metavar="NAME,...", help="The node features. By default, every column of numbers.")
    ] = None,
    keep_empty: Annotated[
        bool, Option("--keep-empty", help="Accept labels for graphs that have no edges and no nodes.")
    ] = False,
    decimal_comma: DecimalComma = False,
    date_order: Dates = None,
    append: Append = False,
    overwrite: Overwrite = False,
) -> None:
    """Tables of edges, graphs and nodes: CSV, TSV or Parquet, gzip too."""
    from dygrace_ray.importers.edges import read_edges

    stream = read_edges(
        file,
        graphs,
        nodes,
        directed=directed,
        features=None if features is None else _items(features),
        keep_empty=keep_empty,
        spelling=Spelling(_renamed(columns), decimal_comma, date_order),
    )
    write(out, stream, append, overwrite)


def events(
    file: Annotated[str, Argument(metavar="FILE", help="Rows of source, target, optional weight, and time.")],
    out: Out,
    period: Every = Period.YEAR,
    columns: Annotated[
        str,
        Option(
            metavar="LIST",
            help="What each column holds, such as source,target,weight,time, with _ for one to skip. Or the "
            "header's names for them, such as source=from,target=to.",
        ),
    ] = "",
    directed: Directed = False,
    combine: Annotated[Combine, Option(help="How repeated edges become one weight.")] = Combine.SUM,
    radius: Radius = 1,
    min_nodes: MinNodes = 1,
    egos: EgoList = None,
    min_neighbours: MinNeighbours = 0,
    sample: Sample = None,
    seed: Seed = 0,
    carry_forward: CarryForward = False,
    start: Start = None,
    end: End = None,
    time_unit: Unit = None,
    decimal_comma: DecimalComma = False,
    date_order: Dates = None,
    append: Append = False,
    overwrite: Overwrite = False,
) -> None:
    """A timestamped edge list, as ego-networks for each period."""
    from dygrace_ray.importers.events import read_events

    by_name = "=" in columns
    stream = read_events(
        file,
        () if by_name else _items(columns),
        time_unit=time_unit,
        spelling=Spelling(_renamed(columns) if by_name else {}, decimal_comma, date_order),
        period=period,
        start=start,
        end=end,
        directed=directed,
        combine=combine,
        radius=radius,
        min_nodes=min_nodes,
        only=_egos(egos),
        min_neighbours=min_neighbours,
        sample=sample,
        seed=seed,
        carry_forward=carry_forward,
    )
    write(out, stream, append, overwrite)


def simplices(
    folder: Folder,
    out: Out,
    period: Every = Period.YEAR,
    radius: Radius = 1,
    min_nodes: MinNodes = 1,
    egos: EgoList = None,
    min_neighbours: MinNeighbours = 0,
    sample: Sample = None,
    seed: Seed = 0,
    carry_forward: CarryForward = False,
    label_percentile: Annotated[
        float | None, Option(help="Label 1 where the mean weight is above this percentile of the snapshot's.")
    ] = None,
    start: Start = None,
    end: End = None,
    time_unit: Unit = None,
    append: Append = False,
    overwrite: Overwrite = False,
) -> None:
    """Benson's three files of timestamped simplices, as ego-networks for each period."""
    from dygrace_ray.importers.simplices import read_simplices

    stream = read_simplices(
        folder,
        time_unit=time_unit,
        period=period,
        start=start,
        end=end,
        radius=radius,
        min_nodes=min_nodes,
        only=_egos(egos),
        min_neighbours=min_neighbours,
        sample=sample,
        seed=seed,
        carry_forward=carry_forward,
        label_percentile=label_percentile,
    )
    write(out, stream, append, overwrite)


def tu(
    folder: Folder,
    out: Out,
    snapshots: Annotated[int, Option(help="Split each class at random into this many snapshots.")] = 1,
    seed: Seed = 0,
    in_order: Annotated[bool, Option("--in-order", help="Split in the file's order instead.")] = False,
    directed: Directed = False,
    weight_column: Annotated[
        int | None,
        Option(
            help="The edge attribute that is the weight, from 1, or 0 for none. By default, the only one."
        ),
    ] = None,
    append: Append = False,
    overwrite: Overwrite = False,
) -> None:
    """A data set in the TU format, with its types, attributes and labels."""
    from dygrace_ray.importers.tu import read_tu

    stream = read_tu(
        folder, snapshots, seed=seed, in_order=in_order, directed=directed, weight_column=weight_column
    )
    write(out, stream, append, overwrite)


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _renamed(text: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in _items(text)]
    renamed = {ours.strip().lower(): yours.strip() for ours, _, yours in pairs}
    if len(renamed) < len(pairs) or not all(renamed.values()):
        raise InputError(
            f"--columns is {text!r}. Give each name once as OURS=YOURS, as in source=from,target=to."
        )
    return renamed


def _egos(given: str | None) -> list[str] | None:
    from dygrace_ray.importers.folders import read_ids
    from dygrace_ray.storage.location import Location

    if given is None:
        return None
    is_file = "," not in given and Location.of(given).is_file()
    return read_ids(Location.of(given)) if is_file else _items(given)
