"""Training the autoencoders against each other. The members hold the networks; this holds the loss."""

from __future__ import annotations

import uuid
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.model.encoding import Encoding, Inputs, Range
from dygrace_ray.model.features import describe
from dygrace_ray.model.state import Architecture, Model
from dygrace_ray.model.team import StateLost, Team
from dygrace_ray.settings import Settings

TRIES = 4
SHARPNESS = 2.0


class Lesson(NamedTuple):
    architecture: Architecture
    inputs: Inputs
    batches: np.ndarray
    rates: np.ndarray


def fit(
    team: Team,
    batch: GraphBatch,
    settings: Settings,
    *,
    held_out: np.ndarray,
    seed: int,
    weights: np.ndarray | None = None,
    start: Model | None = None,
) -> Model:
    """Train one autoencoder per class on the graphs that are not `held_out`."""
    labels = batch.labels.to_pylist()
    classes = tuple(sorted({*labels, *(start.classes if start else ())}))
    start = start if start and start.classes == classes else None
    rows = np.flatnonzero(~held_out)
    targets = np.array([classes.index(label) for label in labels])[rows]
    train = batch.take(rows)
    encoding = start.encoding if start else Encoding.of(train)
    features = describe(train, encoding.vocabulary)
    encoding = replace(encoding, range=Range.of(features.graphs))
    chances = np.ones(len(rows)) if weights is None else weights[rows]
    chances = chances / np.bincount(targets, chances)[targets]
    steps = 100 if start else 200
    batches = np.random.default_rng(seed).choice(len(rows), (steps + 1, 32), p=chances / chances.sum())
    architecture = Architecture.of(settings)
    lesson = Lesson(architecture, encoding.inputs(train, features), batches, np.linspace(1e-2, 0, steps))
    for tries_left in reversed(range(TRIES)):
        token = uuid.uuid4().hex
        try:
            begun = [(token, lesson, start and start.weights[c], seed + c) for c in range(len(classes))]
            outputs = team.call("begin", begun)
            for step in range(steps):
                logits = -SHARPNESS * np.sum(outputs, axis=1)
                odds = np.exp(logits - logits.max(axis=0))
                own = targets[batches[step]] == np.arange(len(classes))[:, None]
                pull = SHARPNESS * (own - odds / odds.sum(axis=0))
                gradients = np.stack([pull + 0.1 * own, pull], axis=1) / 32
                outputs = team.call("step", [(token, step, gradient) for gradient in gradients])
            trained = team.call("finish", [(token,)] * len(classes))
            break
        except StateLost:
            if not tries_left:
                raise
    return Model(classes, architecture, encoding, tuple(trained), np.zeros(len(classes)), SHARPNESS, 0.005)
