"""The autoencoders that train together, one member per class."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from dygrace_ray.errors import DygraceError
from dygrace_ray.model.encoding import Inputs
from dygrace_ray.model.state import Architecture


class Lesson(NamedTuple):
    """All that a member needs for one training, sent once. It holds no labels."""

    token: str  # Names this attempt, so that a member can tell that it missed the beginning.
    architecture: Architecture
    inputs: Inputs
    held_out: Inputs
    batches: np.ndarray  # (steps, batch size): rows of `inputs`
    rates: np.ndarray  # (steps,): learning rates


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
