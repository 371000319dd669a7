"""The autoencoders' `Team` as Ray actors."""

from collections.abc import Sequence
from typing import Any

import ray

from dygrace_ray.cluster.failures import fetch
from dygrace_ray.collector import calm_collector
from dygrace_ray.errors import InputError
from dygrace_ray.model.team import LocalTeam, StateLost


@ray.remote(num_cpus=0)  # Tasks wait while the actors train, so actors that reserved cores would starve them.
class AutoencoderActor:
    """Holds one class's autoencoder, or several where classes outnumber cores."""

    def __init__(self, device: str) -> None:
        calm_collector()
        import dygrace_ray.model.member  # noqa: F401  Loads torch while the driver reads labels.

        self._team = LocalTeam(device)

    def call(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        return self._team.call(method, arguments)


class RayTeam:
    def __init__(self, most_actors: int, device: str) -> None:
        self._most_actors, self._device = most_actors, device
        self._actors: list[Any] = []

    def call(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        count = min(len(arguments), self._most_actors)
        self.grow(count)
        calls = [self._actors[i].call.remote(method, arguments[i::count]) for i in range(count)]
        try:
            results = fetch(calls)
        except StateLost:
            self.disband()  # Training starts again on new actors, never on one that lost its weights.
            raise
        return [results[member % count][member // count] for member in range(len(arguments))]

    def grow(self, actors: int) -> None:
        self._actors += [self._start() for _ in range(actors - len(self._actors))]

    def disband(self) -> None:
        while self._actors:
            ray.kill(self._actors.pop())

    def _start(self) -> Any:
        share = 0.0
        if self._device != "cpu":
            gpus = ray.cluster_resources().get("GPU", 0)
            if not gpus:
                raise InputError("--device cuda needs a GPU, and Ray sees none. Leave the option out.")
            share = 1 / -(-self._most_actors // gpus)
        return AutoencoderActor.options(num_gpus=int(share * 1e4) / 1e4).remote(self._device)  # type: ignore[attr-defined]
