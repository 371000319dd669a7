"""The entry point: gathers the commands and turns failures into messages and exit statuses."""

import atexit
import sys

import typer

from dygrace_ray.cli import demo, editing, evaluating, importing, reporting, running, stores
from dygrace_ray.cli.terminal import printable
from dygrace_ray.collector import calm_collector, skip_last_collection
from dygrace_ray.errors import DygraceError

app = typer.Typer(
    name="dygrace",
    help="Counterfactual explanations for graph classifiers whose data changes over time.",
    epilog="Example: dygrace demo --out dygrace-demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (demo, importing, stores, running, editing, evaluating, reporting):
    commands.register(app)


def main(arguments: list[str] | None = None) -> None:
    calm_collector()
    atexit.register(skip_last_collection)
    try:
        app(arguments, prog_name="dygrace")
    except DygraceError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status)
