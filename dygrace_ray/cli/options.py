"""Options that several commands share."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from dygrace_ray.oracles.oracle import Oracle
    from dygrace_ray.pipeline.engine import Engines
    from dygrace_ray.storage.location import Location

StoreArgument = Annotated[str, typer.Argument(metavar="STORE", help="A snapshot store: a path or a URI.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="The folder that `dygrace run` wrote.")]
K = Annotated[int | None, typer.Option("-k", help="Counterfactuals for each graph.  [default: 10]")]
Seed = Annotated[int | None, typer.Option(help="Decides every random choice.  [default: 0]")]
OracleOption = Annotated[
    str | None,
    typer.Option(
        "--oracle",
        metavar="FILE.py:NAME",
        help="The classifier: FILE.py:NAME, module:NAME, has-cycle, mean-weight[=75] or negative-share[=0.1].",
    ),
]
Workers = Annotated[int | None, typer.Option(min=1, help="Tasks at a time.  [default: every core]")]
Address = Annotated[
    str | None, typer.Option(help="A Ray cluster to join.  [default: RAY_ADDRESS, or a private local Ray]")
]


def oracle_from(name: str | None) -> Oracle | None:
    from dygrace_ray.oracles.oracle import Oracle

    return None if name is None else Oracle.of(name)


def engines_from(address: str | None, workers: int | None, device: str = "cpu") -> Engines:
    """Ray starts only when the result is called and entered."""
    from dygrace_ray.cluster.session import ray_engine

    return partial(ray_engine, address, workers, device)


def output_at(path: str) -> Location:
    """Refuses a place that will not outlive the job."""
    from dygrace_ray.storage.location import Location

    return Location.of(path).lasting()
