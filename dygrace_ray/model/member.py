"""One class's autoencoder while it trains. Everything that goes in or comes out is plain NumPy."""

from __future__ import annotations

import numpy as np
import torch

from dygrace_ray.model.network import build, repeatable
from dygrace_ray.model.operations import Graphs
from dygrace_ray.model.state import Weights
from dygrace_ray.model.team import StateLost
from dygrace_ray.model.training import Lesson


class Member:
    def __init__(self, device: str = "cpu") -> None:
        self.device = device
        self.turn: tuple[str, int] | None = None

    def begin(self, token: str, lesson: Lesson, weights: Weights | None, seed: int) -> np.ndarray:
        self.lesson = lesson._replace(inputs=type(lesson.inputs)(*(array.copy() for array in lesson.inputs)))
        columns = lesson.inputs.nodes.shape[1], lesson.inputs.graphs.shape[1]
        with repeatable(seed):
            self.network = build(lesson.architecture, columns, weights, self.device)
            self.optimiser = torch.optim.AdamW(self.network.parameters())
            return self._forward(token, 0)

    def step(self, token: str, step: int, gradient: np.ndarray) -> np.ndarray:
        if self.turn != (token, step):
            raise StateLost("An autoencoder's process was restarted during training.")
        with repeatable(step):
            self.optimiser.zero_grad()
            self.output.backward(torch.tensor(gradient, device=self.device))
            self.optimiser.param_groups[0]["lr"] = float(self.lesson.rates[step])
            self.optimiser.step()
            return self._forward(token, step + 1)

    def finish(self, token: str) -> Weights:
        if self.turn is None or self.turn != (token, len(self.lesson.rates)):
            raise StateLost("An autoencoder's process was restarted during training.")
        return self.network.weights()

    def _forward(self, token: str, step: int) -> np.ndarray:
        self.output = self.network(Graphs(self.lesson.inputs.take(self.lesson.batches[step]), self.device))
        self.turn = token, step
        return self.output.detach().cpu().numpy()
