"""Where tasks run. The in-process engine is here and Ray's is in `dygrace_ray.cluster`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from dygrace_ray.model.team import LocalTeam, Team
from dygrace_ray.storage.location import Location


class Kept[T](Protocol):
    """A value that stays among the workers. Tasks take it as an argument and fetch it when they need it."""

    def get(self) -> T: ...


class Engine(Protocol):
    """A task is a module-level function. It may run twice, so it must give the same result each time."""

    @property
    def workers(self) -> int: ...

    @property
    def team(self) -> Team:
        """Holds the autoencoders while they train."""

    def map[T](self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """`task(*call)` for each call, in order, with a bounded number in flight."""

    def keep[T](self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[Kept[T]]:
        """Like `map`, but the results do not come to the caller."""

    def start(self, task: Callable[..., None], calls: Iterable[tuple[Any, ...]]) -> None:
        """Begin tasks that only save time later. They may never run."""

    def start_team(self) -> None:
        """Have the team's processes load their libraries, since training is near."""

    def check_reach(self, inputs: Sequence[Location], output: Location) -> None:
        """Raise `InputError` unless every worker sees these files and the folder `output`."""


type Engines = Callable[[], AbstractContextManager[Engine]]  # Starts an engine, once there is work for it.


@dataclass(frozen=True)
class _Value[T]:
    value: T

    def get(self) -> T:
        return self.value


class InProcess:
    """Runs each task in the calling process."""

    workers = 1

    def __init__(self, device: str = "cpu") -> None:
        self.team: Team = LocalTeam(device)

    def map[T](self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        return (task(*call) for call in calls)

    def keep[T](self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[Kept[T]]:
        return [_Value(result) for result in self.map(task, calls)]

    def start(self, task: Callable[..., None], calls: Iterable[tuple[Any, ...]]) -> None:
        """Nothing is saved by doing them now."""

    def start_team(self) -> None:
        """The team has no processes."""

    def check_reach(self, inputs: Sequence[Location], output: Location) -> None:
        """This process is the only worker."""
