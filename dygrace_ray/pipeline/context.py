"""What every stage is given: where to run, the settings, the oracle, and where to report."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.engine import Engine
from dygrace_ray.settings import Settings
from dygrace_ray.storage.location import Location

type Progress = Callable[[str, int, int], None]  # the stage, tasks done, tasks in all


@dataclass
class Stage:
    """The cost of one stage of one snapshot. `bytes` counts the store's files read and the run's written."""

    seconds: float = 0.0
    tasks: int = 0
    rows: int = 0
    bytes: int = 0


@dataclass
class Context:
    engine: Engine
    settings: Settings
    oracle: Oracle | None = None
    answer_cache: Location | None = None  # Keeps the oracle's answers until their snapshot is finished.
    progress: Progress | None = None
    stages: dict[str, Stage] = field(default_factory=dict)

    @contextlib.contextmanager
    def stage(self, name: str, rows: int = 0, read: int = 0, tasks: int = 1) -> Iterator[Stage]:
        """Time a piece of work and add it to the stage's account."""
        stage, start = self.stages.setdefault(name, Stage()), time.perf_counter()
        self._report(name, 0, tasks)
        yield stage
        stage.seconds += time.perf_counter() - start
        stage.tasks += tasks
        stage.rows += rows
        stage.bytes += read

    def map[T](
        self,
        name: str,
        task: Callable[..., T],
        calls: Sequence[tuple[Any, ...]],
        rows: int = 0,
        read: int = 0,
    ) -> list[T]:
        """`Engine.map` as a stage."""
        results = []
        with self.stage(name, rows, read, len(calls)):
            for result in self.engine.map(task, calls):
                results.append(result)
                self._report(name, len(results), len(calls))
        return results

    def _report(self, name: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(name, done, total)
