"""The autoencoders that train together, one member per class."""

from collections.abc import Sequence
from typing import Any, Protocol

from dygrace_ray.errors import DygraceError


class StateLost(DygraceError):
    """A member died or was restarted, so the training that it was part of must begin again."""


class Team(Protocol):
    def call(self, method: str, arguments: Sequence[tuple]) -> list:
        """Call `method` on member i with `arguments[i]`, making members as needed. Results are in order."""
        ...


class LocalTeam:
    """Members in this process, called in turn."""

    def __init__(self, device: str = "cpu") -> None:
        self.device = device
        self.members: list[Any] = []

    def call(self, method: str, arguments: Sequence[tuple]) -> list:
        from dygrace_ray.model.member import Member  # Imports torch, which a driver on Ray never needs.

        self.members += [Member(self.device) for _ in range(len(arguments) - len(self.members))]
        return [getattr(member, method)(*own) for member, own in zip(self.members, arguments, strict=False)]
