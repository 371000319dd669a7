"""Training the autoencoders against each other. The members hold the networks, and this holds the loss."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.model.calibration import SHARPNESS, Calibration, softmin
from dygrace_ray.model.cuts import CUT_COLUMNS, Cuts
from dygrace_ray.model.encoding import Encoding, Range, Scale
from dygrace_ray.model.features import Features, Vocabulary, describe
from dygrace_ray.model.state import Architecture, Model, Weights
from dygrace_ray.model.team import Lesson, StateLost, Team
from dygrace_ray.settings import Settings

OWN_CLASS = 0.1  # The weight of the own-class error beside the cross-entropy.
LEARNING_RATE = 1e-2
WARM_UP = 20
EPOCHS = 40
FEWEST_STEPS, MOST_STEPS = 200, 1200
TUNING_SHARE = 0.4  # Of a first fit's steps.
SETTLED = 0.995  # Cuts that explain this share of the labels leave little to learn.
BATCH_GRAPHS, BATCH_SIZE = 32, 8000  # The second is in nodes plus edges.
TRIES = 4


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
    """Train one autoencoder per class of `batch.labels`, afresh or as a quick fine-tune of `start`.

    Graphs that are `held_out`, (G,) bool, serve only for calibration. `weights`, (G,), say how many graphs
    each stands for: they set the class priors and each graph's share within its class.
    """
    classes = tuple(sorted({*batch.labels.unique().to_pylist(), *(start.classes if start else ())}))
    targets = pc.index_in(batch.labels, pa.array(classes, pa.string())).to_numpy()
    weights = np.ones(len(batch)) if weights is None else weights / weights.mean()
    rows, held = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    train, taught = batch.take(rows), targets[rows]
    chances = weights[rows] / np.bincount(taught, weights[rows])[taught]

    architecture = Architecture.of(settings)
    contrastive = architecture.precision or start is not None
    base = start if start and start.classes == classes else None
    encoding, features, explained, base = _encode(train, taught, chances, base)
    unseen = encoding.inputs(describe(batch.take(held), encoding.vocabulary))
    rng = np.random.default_rng(seed)
    steps, size = _length(train, settings, explained >= SETTLED and architecture.precision, base is not None)
    ramp = np.minimum(np.arange(1, steps + 1) / WARM_UP, np.linspace(1, 0, steps, endpoint=False))
    rates = (settings.learning_rate or LEARNING_RATE) * (ramp if architecture.precision else np.ones(steps))
    batches = _batches(taught, chances, steps, size, rng)
    lesson = Lesson("", architecture, encoding.inputs(features), unseen, batches, rates)
    first = [_without_cuts(own) for own in base.weights] if base else [None] * len(classes)
    beginnings = list(zip(first, rng.integers(2**31, size=len(classes)).tolist(), strict=True))
    trained, logs = zip(*_train(team, lesson, beginnings, taught, contrastive), strict=True)

    # The paper's autoencoders have no priors: the plain lowest error gives the class.
    shares = np.bincount(targets, weights, len(classes)) * architecture.precision + 0.5
    calibration = Calibration.of(np.column_stack(logs), targets[held], weights[held], shares)
    if start and start.classes == classes and not len(held):
        # Nothing has tested the new weights, so they earn no new trust.
        calibration = calibration._replace(
            sharpness=start.calibration.sharpness, doubt=start.calibration.doubt
        )
        encoding = replace(encoding, range=start.encoding.range) if base else encoding
    return Model(classes, architecture, encoding, trained, calibration)


def loss_gradient(outputs: np.ndarray, targets: np.ndarray, contrastive: bool) -> np.ndarray:
    """The loss's gradient on the members' (C, 2, G) outputs: log squared errors, and log precisions.

    The loss is the cross-entropy of softmin(SHARPNESS × log error), plus OWN_CLASS × the log squared error
    in each graph's own autoencoder.
    """
    own = targets == np.arange(len(outputs))[:, None]
    pull = contrastive * SHARPNESS * (own - softmin(SHARPNESS * outputs.sum(axis=1).T).T)
    return np.stack([pull + OWN_CLASS * own, pull], axis=1) / len(targets)


def _train(
    team: Team,
    lesson: Lesson,
    beginnings: Sequence[tuple],
    targets: np.ndarray,
    contrastive: bool,
    tries: int = TRIES,
) -> list[tuple[Weights, np.ndarray]]:
    lesson = lesson._replace(token=uuid.uuid4().hex)
    try:
        outputs = team.call("begin", [(lesson, *beginning) for beginning in beginnings])
        for step, rows in enumerate(lesson.batches):
            gradients = loss_gradient(np.stack(outputs), targets[rows], contrastive)
            outputs = team.call("step", [(lesson.token, step, gradient) for gradient in gradients])
        return team.call("finish", [(lesson.token, len(lesson.batches))] * len(beginnings))
    except StateLost:
        if tries == 1:
            raise
        return _train(team, lesson, beginnings, targets, contrastive, tries - 1)


def _encode(
    train: GraphBatch, targets: np.ndarray, chances: np.ndarray, base: Model | None
) -> tuple[Encoding, Features, float, Model | None]:
    """Also the share of labels that the cuts explain, and `base` unless the data has outgrown its columns."""
    vocabulary = base.encoding.vocabulary if base else Vocabulary.of(train)
    features = describe(train, vocabulary)
    nodes, graphs = Scale.of(features.nodes), Scale.of(features.graphs)
    if base:
        fits = vocabulary.covers(train) and base.encoding.nodes.covers(nodes)
        if base.architecture.precision and not fits:
            return _encode(train, targets, chances, None)
        nodes, graphs = base.encoding.nodes, base.encoding.graphs
    cuts, explained = Cuts.of(features.graphs, targets, chances)
    return Encoding(vocabulary, nodes, graphs, Range.of(features.graphs), cuts), features, explained, base


def _without_cuts(weights: Weights) -> Weights:
    """Every fit finds its own cuts, so what was learned of the old ones is dropped."""
    weights = {name: value.copy() for name, value in weights.items()}
    for name in weights.keys() & {"precision.hidden.weight", "precision.out.weight"}:
        weights[name][:, -CUT_COLUMNS:] = 0
    return weights


def _length(train: GraphBatch, settings: Settings, settled: bool, tuning: bool) -> tuple[int, int]:
    """The number of steps, and of graphs in each."""
    size = int(np.clip(BATCH_SIZE / (train.sizes.mean() + 1), BATCH_GRAPHS // 4, BATCH_GRAPHS))
    steps = (settings.epochs or EPOCHS) * -(-len(train) // size) * (TUNING_SHARE if tuning else 1)
    if settings.epochs is None:
        most = FEWEST_STEPS if settled else MOST_STEPS * (TUNING_SHARE if tuning else 1)
        steps = min(max(steps, FEWEST_STEPS), most)
    return int(np.ceil(steps)), size


def _batches(
    targets: np.ndarray, chances: np.ndarray, steps: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """(steps, size) rows drawn by their `chances`, one from each equal slice, so every batch is balanced."""
    order = np.lexsort((rng.random(len(targets)), targets))
    points = (np.arange(size) + rng.random((steps, size))) / size
    return order[np.searchsorted(np.cumsum(chances[order])[:-1] / chances.sum(), points)]
