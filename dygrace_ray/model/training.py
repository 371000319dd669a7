"""Training the autoencoders against each other. The members hold the networks, and this drives them."""

import math
import uuid
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.model.calibration import Calibration
from dygrace_ray.model.cuts import CUT_COLUMNS, Rule, balanced
from dygrace_ray.model.encoding import Encoding, Range, Scale
from dygrace_ray.model.features import Vocabulary, describe
from dygrace_ray.model.forest import Forest
from dygrace_ray.model.loss import Loss
from dygrace_ray.model.state import Architecture, Model, Weights
from dygrace_ray.model.team import Lesson, StateLost, Team
from dygrace_ray.settings import Settings, Training

LEARNING_RATE = 1e-2
WARM_UP = 20
EPOCHS = 40
FEWEST_STEPS, MOST_STEPS = 200, 1200
TUNING_SHARE = 0.4  # Of a first fit's steps.
FRESH = 0.6  # Of the heaviest weight in a class. Labels that weigh less have faded.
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
    architecture = Architecture.of(settings)
    base = start if start and start.classes == classes else None
    train = batch.take(rows)
    base = base if base and (not architecture.precision or _suits(base.encoding, train)) else None
    vocabulary = base.encoding.vocabulary if base else Vocabulary.of(train)
    seen, unseen = describe(train, vocabulary), describe(batch.take(held), vocabulary)
    table = np.empty((len(seen.graphs), len(batch)), np.float32)
    table[:, rows], table[:, held] = seen.graphs, unseen.graphs
    rule, weights = _rule(table, targets, weights, rows)
    scales = (
        (base.encoding.nodes, base.encoding.graphs) if base else (Scale.of(seen.nodes), Scale.of(seen.graphs))
    )
    encoding = Encoding(vocabulary, *scales, Range.of(seen.graphs), rule.cuts)

    rng = np.random.default_rng(seed)
    settled = rule.settled and architecture.precision
    rates, size = _schedule(train, settings, settled, tuning=base is not None)
    batches = _batches(targets[rows], weights[rows], len(rates), size, rng)
    lesson = Lesson("", architecture, encoding.inputs(seen), encoding.inputs(unseen), batches, rates)
    contrastive = architecture.precision or start is not None
    loss = Loss(targets[rows], contrastive, rule.cuts.depths(seen.graphs) if settled else None)
    first = [_without_cuts(own) for own in base.weights] if base else [None] * len(classes)
    beginnings = list(zip(first, rng.integers(2**31, size=len(classes)).tolist(), strict=True))
    trained, logs = zip(*teach(team, lesson, beginnings, loss), strict=True)

    # The paper's autoencoders have no priors: the plain lowest error gives the class.
    shares = np.bincount(targets, weights, len(classes)) * architecture.precision + 0.5
    calibration = Calibration.of(np.column_stack(logs), targets[held], weights[held], shares)
    if start and not len(held):  # Nothing has tested the new weights, so they earn no new trust.
        calibration = start.calibration._replace(offsets=calibration.offsets)
        encoding = replace(encoding, range=base.encoding.range) if base else encoding
    forest = None
    if architecture.precision and not settled:
        forest = Forest.of(table, targets, balanced(targets, weights), len(classes))
    return Model(classes, architecture, encoding, trained, calibration, forest)


def teach(
    team: Team, lesson: Lesson, beginnings: Sequence[tuple], loss: Loss, tries: int = TRIES
) -> list[tuple[Weights, np.ndarray]]:
    """Run the lesson from each member's (weights, seed). Gives its weights and held-out log errors."""
    lesson = lesson._replace(token=uuid.uuid4().hex)
    try:
        outputs = team.call("begin", [(lesson, *beginning) for beginning in beginnings])
        for step, rows in enumerate(lesson.batches):
            gradients = loss.gradient(np.stack(outputs), rows)
            outputs = team.call("step", [(lesson.token, step, gradient) for gradient in gradients])
        return team.call("finish", [(lesson.token, len(lesson.batches))] * len(beginnings))
    except StateLost:
        if tries == 1:
            raise
        return teach(team, lesson, beginnings, loss, tries - 1)


def _suits(encoding: Encoding, train: GraphBatch) -> bool:
    """Whether the old columns still describe the data. If not, a fresh fit does better than a fine-tune."""
    nodes = Scale.of(describe(train, encoding.vocabulary).nodes)
    return encoding.vocabulary.covers(train) and encoding.nodes.covers(nodes)


def _rule(
    table: np.ndarray, targets: np.ndarray, weights: np.ndarray, rows: np.ndarray
) -> tuple[Rule, np.ndarray]:
    """The tree that explains the labels at `rows`, and the weights to go on with.

    If a tree settles only the heaviest labels, which are the freshest, lighter ones against it are out of date.
    """
    rule = Rule(table[:, rows], targets[rows], weights[rows])
    heaviest = np.zeros(targets.max() + 1)
    np.maximum.at(heaviest, targets[rows], weights[rows])
    fresh = weights > FRESH * heaviest[targets]
    if rule.settled or fresh[rows].all():
        return rule, weights
    rows = rows[fresh[rows]]
    recent = Rule(table[:, rows], targets[rows], weights[rows])
    if not recent.settled:
        return rule, weights
    return recent, np.where(fresh | recent.agrees(table, targets), weights, weights * 1e-6)


def _without_cuts(weights: Weights) -> Weights:
    """Every fit finds its own cuts, so what was learned of the old ones is dropped."""
    weights = {name: value.copy() for name, value in weights.items()}
    for name in weights.keys() & {"precision.hidden", "precision.out"}:
        weights[name][-CUT_COLUMNS:] = 0
    return weights


def _schedule(train: GraphBatch, settings: Settings, settled: bool, tuning: bool) -> tuple[np.ndarray, int]:
    """Each step's learning rate, and the number of graphs in a step."""
    size = int(np.clip(BATCH_SIZE / (train.sizes.mean() + 1), BATCH_GRAPHS // 4, BATCH_GRAPHS))
    share = TUNING_SHARE if tuning else 1
    steps = math.ceil((settings.epochs or EPOCHS) * math.ceil(len(train) / size) * share)
    if settings.epochs is None:
        steps = FEWEST_STEPS if settled else int(np.clip(steps, FEWEST_STEPS, MOST_STEPS * share))
    rates = np.full(steps, settings.learning_rate or LEARNING_RATE)
    if settings.training is Training.CONTRASTIVE:  # The paper's rate is constant.
        rates *= np.minimum(np.arange(1, steps + 1) / WARM_UP, np.linspace(1, 0, steps, endpoint=False))
    return rates, size


def _batches(
    targets: np.ndarray, weights: np.ndarray, steps: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """(steps, size) rows, one from each equal slice of the weights, so that every batch is class-balanced."""
    order = np.lexsort((rng.random(len(targets)), targets))
    ends = np.cumsum(balanced(targets, weights)[order])
    points = (np.arange(size) + rng.random((steps, size))) / size
    return order[np.searchsorted(ends[:-1] / ends[-1], points)]
