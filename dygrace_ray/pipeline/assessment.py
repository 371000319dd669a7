"""What is believed about each graph of a snapshot, and how firmly."""

from dataclasses import dataclass, fields

import numpy as np

from dygrace_ray.model.state import Model
from dygrace_ray.pipeline.doubt import SLIDE_CHANCE, Doubt
from dygrace_ray.pipeline.labels import UNKNOWN
from dygrace_ray.pipeline.shards import Scored


@dataclass(frozen=True)
class Assessment:
    """One row per graph. Columns follow the model's classes."""

    errors: np.ndarray  # (G, C)
    probabilities: np.ndarray  # (G, C)
    classes: np.ndarray  # (G,) the label where there is one, else the lowest error
    labelled: np.ndarray  # (G,)
    doubted: np.ndarray  # (G,) put in doubt by a drift
    support: np.ndarray  # (G,) the forest's vote for the class with the lowest error

    @classmethod
    def of(cls, model: Model, scores: Scored, known: np.ndarray, doubt: Doubt | None = None) -> Assessment:
        """`known` holds each graph's class index or `UNKNOWN`. A label is never overruled."""
        errors, labelled = scores.errors, known != UNKNOWN
        probabilities = model.probabilities(errors).astype(np.float32)
        doubted = np.zeros(len(errors), bool)
        if doubt is not None:
            differs = doubt.differs(errors)
            other_reading = model.probabilities(errors[differs] * doubt.factors)
            probabilities[differs] += SLIDE_CHANCE * (other_reading - probabilities[differs])
            doubted = (differs | (scores.novelty > 1) | doubt.everything) & ~labelled
        probabilities[labelled] = np.eye(errors.shape[1], dtype=np.float32)[known[labelled]]
        classes = np.where(labelled, known, errors.argmin(1).astype(np.int8))
        return cls(errors, probabilities, classes, labelled, doubted, scores.support)

    @classmethod
    def certain(cls, classes: np.ndarray, count: int) -> Assessment:
        """Graphs that all have a label among `count` classes, and that no model has scored."""
        probabilities, labelled = np.eye(count, dtype=np.float32)[classes], np.ones(len(classes), bool)
        return cls(
            np.ones_like(probabilities),
            probabilities,
            classes,
            labelled,
            ~labelled,
            labelled.astype(np.float32),
        )

    @classmethod
    def concat(cls, pieces: list[Assessment]) -> Assessment:
        return cls(
            *(np.concatenate([getattr(piece, field.name) for piece in pieces]) for field in fields(cls))
        )

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: np.ndarray | slice) -> Assessment:
        return Assessment(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def confidence(self) -> np.ndarray:
        """The chance that each graph's class is right."""
        return self.probabilities[np.arange(len(self)), self.classes]

    @property
    def shares(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=self.errors.shape[1]) / len(self)

    def worth_labelling(self, count: int, rng: np.random.Generator, at_random: float = 0.5) -> np.ndarray:
        """Unlabelled graphs: a share `at_random`, which covers the data, and then the least certain."""
        waiting = rng.permutation(np.flatnonzero(~self.labelled))
        covering, rest = np.split(waiting, [min(int(np.ceil(count * at_random)), len(waiting))])
        least_certain = rest[np.argsort(self.confidence[rest], kind="stable")]
        return np.concatenate([covering, least_certain[: count - len(covering)]])
