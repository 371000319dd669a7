"""One class's autoencoder while it trains. Everything that goes in or comes out is plain NumPy."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.ragged import spans
from dygrace_ray.model.encoding import Inputs
from dygrace_ray.model.network import build, repeatable
from dygrace_ray.model.scoring import CHUNK
from dygrace_ray.model.state import Weights
from dygrace_ray.model.team import Lesson, StateLost

WEIGHT_DECAY = 0.1


class Member:
    """`begin`, then `step` for every batch of the lesson, then `finish`."""

    def __init__(self, device: str = "cpu") -> None:
        self.device = device
        self._turn: tuple[str, int] | None = None

    def begin(self, lesson: Lesson, weights: Weights | None, seed: int) -> np.ndarray | None:
        """Start from `weights`, or afresh. Returns the autoencoder's output on the first batch."""
        # Ray's arrays are read-only, for which Numba would compile every kernel again.
        inputs, held_out = (Inputs(*map(np.array, own)) for own in (lesson.inputs, lesson.held_out))
        self._lesson, self._seed = lesson._replace(inputs=inputs, held_out=held_out), seed
        with repeatable(seed):
            widths = lesson.inputs.nodes.shape[1], lesson.inputs.graphs.shape[1]
            self._network = build(lesson.architecture, widths, weights, self.device)
            self._optimiser = Adam(self._network.parameters())
            return self._forward(0)

    def step(self, token: str, step: int, gradient: np.ndarray) -> np.ndarray | None:
        """Learn from the loss's gradient on the last output. Returns the output on the next batch, if any."""
        self._expect(token, step)
        with repeatable(self._seed + step + 1):
            upstream = torch.tensor(gradient, device=self.device)
            self._optimiser.step(self._output, upstream, float(self._lesson.rates[step]))
            return self._forward(step + 1)

    def finish(self, token: str, steps: int) -> tuple[Weights, np.ndarray]:
        """The trained weights, and the log errors of the held-out graphs."""
        self._expect(token, steps)
        weights, held = self._network.weights(), self._lesson.held_out
        logs = np.empty(len(held.graphs))
        with repeatable(self._seed):
            self._network.eval()
            for start, stop in spans(np.diff(held.offsets) + 1, CHUNK):
                logs[start:stop] = self._network.log_errors(held.take(np.arange(start, stop)))
        self._turn = None
        del self._lesson, self._network, self._optimiser, self._output
        return weights, logs

    def _expect(self, token: str, step: int) -> None:
        if self._turn != (token, step):
            raise StateLost("An autoencoder's process was restarted during training. Repeat the command.")

    def _forward(self, step: int) -> np.ndarray | None:
        self._turn = self._lesson.token, step
        if step == len(self._lesson.batches):
            return None
        self._output = self._network(self._lesson.inputs.take(self._lesson.batches[step]))
        output = self._output.detach().cpu().numpy()
        if not np.isfinite(output).all():
            raise InputError("Training diverged. Give a lower --learning-rate.")
        return output


class Adam:
    """AdamW on one flat vector, the gradient cut to length 1. `torch.optim` takes seconds to start."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        if not self._parameters:
            raise InputError("The encoder and decoder have no parameters to train. Give them some.")
        self._flat = torch.nn.utils.parameters_to_vector(self._parameters).detach()
        torch.nn.utils.vector_to_parameters(self._flat, self._parameters)  # They become views of it.
        self._mean, self._square, self._steps = torch.zeros_like(self._flat), torch.zeros_like(self._flat), 0

    def step(self, output: Tensor, upstream: Tensor, rate: float) -> None:
        parts = torch.autograd.grad((output * upstream).sum(), self._parameters, materialize_grads=True)
        gradient = torch.cat([part.reshape(-1) for part in parts])
        gradient /= gradient.norm().clamp(min=1)
        self._steps += 1
        self._mean.lerp_(gradient, 0.1 / (1 - 0.9**self._steps))
        self._square.lerp_(gradient.square_(), 0.01 / (1 - 0.99**self._steps))
        self._flat.mul_(1 - rate * WEIGHT_DECAY).addcdiv_(
            self._mean, self._square.sqrt().add_(1e-8), value=-rate
        )
