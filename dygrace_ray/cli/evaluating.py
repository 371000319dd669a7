"""`dygrace evaluate`."""

from typing import Annotated

import typer

from dygrace_ray.cli import options
from dygrace_ray.cli.progress import progress_display
from dygrace_ray.cli.terminal import print_table, say
from dygrace_ray.settings import Settings

_COLUMNS = {  # heading: column and decimals
    "seconds": ("runtime", 2),
    "correct@1": ("correctness_at_1", 2),
    "correct@k": ("correctness_at_k", 2),
    "sparsity@1": ("sparsity_at_1", 2),
    "distance@1": ("distance_at_1", 1),
    "distance@k": ("distance_at_k", 1),
    "oracle calls": ("oracle_calls", 0),
}


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: dygrace evaluate store --sample 100")(evaluate)


def evaluate(
    store: options.StoreArgument,
    out: Annotated[
        str, typer.Option(metavar="DIR", help="Where to write the table as Parquet.")
    ] = "dygrace-evaluation",
    folds: Annotated[int, typer.Option(min=2, max=100, help="Folds of the cross-validation.")] = 10,
    sample: Annotated[
        int, typer.Option(min=2, max=20_000, help="The most graphs to take from each snapshot.")
    ] = 2000,
    k: options.K = None,
    oracle: options.OracleOption = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    address: options.Address = None,
) -> None:
    """Cross-validate as the paper does, beside its own method, a random candidate and the true nearest (DCE).

    True classes come from the store's labels, and from --oracle where there are none.
    """
    import pyarrow as pa

    from dygrace_ray.graphs.store import Store
    from dygrace_ray.pipeline import evaluate as protocol
    from dygrace_ray.pipeline.context import Context

    graphs, folder, settings = Store.open(store), options.output_at(out), Settings.of(k=k, seed=seed)
    classifier = options.oracle_from(oracle)
    protocol.EVALUATION_FORMAT.claim(folder)
    with progress_display() as progress, options.engines_from(address, workers)() as engine:
        table = protocol.evaluate(
            Context(engine, settings, classifier, progress=progress), graphs.snapshots, folds, sample
        )
    about = {
        "store": graphs.location.uri,
        "folds": folds,
        "sample": sample,
        "k": settings.k,
        "seed": settings.seed,
    }
    protocol.EVALUATION_FORMAT.write(folder, about)
    (folder / "evaluation.parquet").write_table(pa.Table.from_pandas(table))
    print_table(
        ["method", "snapshot", *_COLUMNS],
        (
            [
                row["method"],
                row["snapshot"],
                *(f"{row[c]:.{d}f} ± {row[c + '_std']:.{d}f}" for c, d in _COLUMNS.values()),
            ]
            for row in table.to_dict("records")
        ),
    )
    say(f"\nMean ± deviation over {folds} folds, k = {settings.k}. Parquet: {folder}")
