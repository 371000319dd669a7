"""A progress bar on a terminal. Elsewhere, as in a job's log, a line now and then."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from dygrace_ray.cli.terminal import say

LOG_SECONDS = 15


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function of (stage, tasks done, tasks in all)."""
    if not (sys.stdout.isatty() and sys.stderr.isatty()):
        yield _log_lines()
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description:<12}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, transient=True) as bar:
        task = bar.add_task("starting", total=None)

        def show(stage: str, done: int, total: int) -> None:
            if done < total:  # A bar that fills up would stop its clock.
                bar.update(task, description=stage, completed=done, total=total)

        yield show


def _log_lines() -> Callable[[str, int, int], None]:
    last = time.monotonic()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > LOG_SECONDS:
            last = time.monotonic()
            say(f"  {stage}: {done} of {total} tasks")

    return show
