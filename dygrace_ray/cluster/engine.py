"""The pipeline's `Engine` as Ray tasks."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray

from dygrace_ray.cluster.actors import RayTeam
from dygrace_ray.cluster.failures import RETRIES, fetch
from dygrace_ray.cluster.reach import check_reach
from dygrace_ray.collector import calm_collector
from dygrace_ray.pipeline.engine import Kept
from dygrace_ray.storage.location import Location

QUEUED_PER_CORE = 3  # Keeps cores fed, and shows an autoscaler that there is more to do.


@ray.remote(num_cpus=1, max_retries=RETRIES)
def _run[T](home: str | None, task: Callable[..., T], call: tuple[Any, ...]) -> T:
    calm_collector()
    if home is not None:
        os.environ["HOME"] = home  # Users' oracles and object stores look there for credentials.
    return task(*call)


@dataclass(frozen=True)
class _Stored:
    """An object in Ray's store, which copies it to a node once and rebuilds it if that node is lost."""

    reference: ray.ObjectRef

    def get(self) -> Any:
        return fetch(self.reference)


class RayEngine:
    """`most_tasks` caps the tasks that run at once. `home` is the user's, where Ray runs under another."""

    def __init__(self, most_tasks: int | None, device: str, home: str | None) -> None:
        self._most_tasks, self._home = most_tasks, home
        self.team = RayTeam(max(2, self.workers), device)

    @property
    def workers(self) -> int:
        return self._most_tasks or max(1, int(ray.cluster_resources().get("CPU", 0)))

    def map[T](self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        return (fetch(reference) for reference in self._finished(task, calls))

    def keep[T](self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[Kept[T]]:
        return [_Stored(reference) for reference in self._finished(task, calls)]

    def start(self, task: Callable[..., None], calls: Iterable[tuple[Any, ...]]) -> None:
        self._started = [_run.options(name=task.__name__).remote(self._home, task, call) for call in calls]

    def start_team(self) -> None:
        self.team.grow(2)

    def check_reach(self, inputs: Sequence[Location], output: Location) -> None:
        if self._home is None:
            check_reach(inputs, output)

    def _finished(
        self, task: Callable[..., Any], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[ray.ObjectRef]:
        remote, waiting = _run.options(name=task.__name__), iter(calls)
        ordered: list[ray.ObjectRef] = []
        running: list[ray.ObjectRef] = []
        window = 0
        try:
            for turn in itertools.count():
                if turn % 64 == 0:  # The cluster may have grown.
                    window = self._most_tasks or QUEUED_PER_CORE * self.workers
                for call in itertools.islice(waiting, max(0, window - len(running))):
                    ordered.append(remote.remote(self._home, task, call))
                    running.append(ordered[-1])
                if not running:
                    return
                _, running = ray.wait(running, fetch_local=False)
                while ordered and ordered[0] not in running:
                    yield ordered.pop(0)
        finally:
            for reference in running if ray.is_initialized() else ():
                ray.cancel(reference)
