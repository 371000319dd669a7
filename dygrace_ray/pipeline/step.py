"""One snapshot's turn: read labels, test for drift, learn if that is called for, and assess every graph."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.model.state import Model
from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.audit import Audit, run_audit
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.doubt import Doubt, doubt_after_drift
from dygrace_ray.pipeline.drift import Profile, Shift, compare
from dygrace_ray.pipeline.labels import Known, ask, read_labels
from dygrace_ray.pipeline.learning import labelled_sample, learn, self_train
from dygrace_ray.pipeline.memory import Memory
from dygrace_ray.pipeline.sampling import affordable, hold_out, some
from dygrace_ray.pipeline.search import Assessed
from dygrace_ray.pipeline.shards import Scored, gather, score_graphs
from dygrace_ray.pipeline.state import Reference, State
from dygrace_ray.pipeline.warm_up import warm_workers
from dygrace_ray.settings import Adapt, Labels

REFERENCE_GRAPHS = 2000
TESTED_GRAPHS = 10_000
FEWEST_LABELS = 10  # Fewer do not answer a drift.
WORTH_RETRAINING = 0.08  # The share of fresh labels that the model has wrong, even if it expected to.
WORTH_ADAPTING = 0.05  # The share of graphs whose class a drift puts in doubt.
OLD_LABELS_WEIGHT = 0.5  # Of all older labels together against the fresh ones, after a failed audit.
ANOTHER_CLASSIFIER = 0.75  # After a failed audit with less agreement than this, older labels are forgotten.


@dataclass(frozen=True)
class Verdict:
    """What was noticed in a snapshot and done about it."""

    action: str
    oracle_calls: int
    shift: Shift | None
    audit: Audit

    @property
    def drift(self) -> bool:
        return self.audit.failed or (self.shift is not None and self.shift.is_drift)


@dataclass(frozen=True)
class Step:
    state: State
    assessed: Assessed
    verdict: Verdict


def advance(context: Context, state: State | None, snapshot: Snapshot, answers: Mapping[int, str]) -> Step:
    """`state` is the previous snapshot's, or None for the first. `answers` are the user's labels by position."""
    settings, index = context.settings, 0 if state is None else state.index + 1
    if state is None:
        context.engine.start_team()
    known = read_labels(context, snapshot, state is None or settings.labels is Labels.ALL, answers)
    rng = np.random.default_rng([settings.seed, index])
    if state is None:
        return _first(context, known, rng)
    state.check_kind(snapshot)
    known.check_spelling(state.learned.model.classes)
    return _Later(context, replace(state, index=index, doubt=None), known, rng).step()


def _first(context: Context, known: Known, rng: np.random.Generator) -> Step:
    snapshot = known.snapshot
    ask(context, known, np.arange(len(snapshot)), known.names)
    if len(known.names) < 2:
        found = f"only the class {known.names[0]!r}" if known.names else "no labels"
        mend = "Check the oracle, or import again from a later snapshot (`import events` has --start)."
        if context.oracle is None:
            mend = "Import labels of two classes or more with --graphs, or give --oracle FILE.py:NAME."
        raise InputError(f"The first snapshot, {snapshot.name}, has {found}. {mend}")
    spare = hold_out(known.codes, rng)
    memory = labelled_sample(context, known, spare, rng)
    warm_workers(context.engine, context.settings)
    learned = learn(context, memory, None, rng)
    scores = score_graphs(context, learned.model, snapshot)[0]
    assessment = Assessment.of(learned.model, scores, known.among(learned.model.classes))
    assessed = Assessed(snapshot, assessment)
    sample = _reference(context, assessed, scores, spare, rng)
    state = State(0, learned, None, memory, sample, sample, tuple(assessment.shares.tolist()))
    return Step(state, assessed, Verdict("trained", known.oracle_calls, None, Audit()))


def _reference(
    context: Context, assessed: Assessed, scores: Scored, spare: np.ndarray, rng: np.random.Generator
) -> Reference:
    snapshot = assessed.snapshot
    untrained = some(np.flatnonzero(spare), affordable(snapshot, REFERENCE_GRAPHS), rng)
    tested = some(np.arange(len(snapshot)), TESTED_GRAPHS, rng)
    return Reference(
        gather(context, snapshot, untrained), scores.scales[tested], assessed.assessment.classes[tested]
    )


class _Later:
    """A snapshot after the first. `state` and `scores` are replaced whenever the model learns."""

    def __init__(self, context: Context, state: State, known: Known, rng: np.random.Generator) -> None:
        self.context, self.state, self.known, self.rng = context, state, known, rng
        self.snapshot = known.snapshot
        self.spare = np.ones(len(known.snapshot), bool)  # Graphs that the autoencoders were not trained on.
        self.tested = some(np.arange(len(known.snapshot)), TESTED_GRAPHS, rng)
        self._score()

    def step(self) -> Step:
        context, known = self.context, self.known
        with context.stage("drift", len(self.tested)):
            shift = compare((earlier, self.profile) for earlier in self.references)
        moved = shift is not None and shift.is_drift
        if moved:
            self._doubt()
        audit = run_audit(context, self.model, self._assess(), known, self.rng)
        enough = known.labelled.sum() >= min(FEWEST_LABELS, len(self.snapshot))
        new_class = not set(known.names) <= set(self.model.classes)
        retrain = new_class or (enough and (moved or audit.failed or audit.mistaken >= WORTH_RETRAINING))
        if retrain:
            action = self._retrain(audit)
        else:
            action = self._adapt(audit, moved)
            if known.labelled.any():
                fresh = labelled_sample(context, known, hold_out(known.codes, self.rng), self.rng)
                self._remember(self.state.memory, fresh)
        assessed = Assessed(self.snapshot, self._assess())
        sample = _reference(context, assessed, self.scores, self.spare, self.rng)
        state = replace(self.state, previous=sample)
        if retrain:
            state = replace(state, anchor=sample, shares=tuple(assessed.assessment.shares.tolist()))
        return Step(state, assessed, Verdict(action, known.oracle_calls, shift, audit))

    @property
    def model(self) -> Model:
        return self.state.learned.model

    def _score(self) -> None:
        references = self.state.anchor, self.state.previous
        samples = (Snapshot.cut("", reference.graphs) for reference in references)
        self.scores, *rescored = score_graphs(self.context, self.model, self.snapshot, *samples)
        self.references = [
            Profile(s.errors, r.scales, r.classes) for s, r in zip(rescored, references, strict=True)
        ]
        tested = self.scores.where(self.tested)
        self.profile = Profile(tested.errors, tested.scales, tested.errors.argmin(1))

    def _assess(self) -> Assessment:
        return Assessment.of(self.model, self.scores, self.known.among(self.model.classes), self.state.doubt)

    def _doubt(self) -> None:
        doubt = doubt_after_drift(self.references[0], self.profile, np.array(self.state.shares))
        self.state = replace(self.state, doubt=doubt)

    def _remember(self, old: Memory, fresh: Memory) -> None:
        self.state = replace(self.state, memory=old.followed_by(fresh, self.context.settings.train_size))

    def _retrain(self, audit: Audit) -> str:
        self.spare = hold_out(self.known.codes, self.rng)
        fresh, old = labelled_sample(self.context, self.known, self.spare, self.rng), self.state.memory
        if audit.failed:
            old = old.faded(OLD_LABELS_WEIGHT * fresh.weights.sum())
            if (audit.agreement or 0) < ANOTHER_CLASSIFIER:
                old = old.without(self.known.names)
        self._remember(old, fresh)
        learned = learn(self.context, self.state.memory, self.model, self.rng)
        self.state = replace(self.state, learned=learned, doubt=None)
        self._score()
        return "retrained"

    def _adapt(self, audit: Audit, moved: bool) -> str:
        """Without enough labels: doubt what must be doubted, and learn from the rest."""
        state, adapt = self.state, self.context.settings.adapt
        if audit.failed:
            self.state = replace(state, doubt=Doubt((1.0,) * len(state.shares), everything=True))
            return "doubted"
        worthwhile = (
            state.doubt is not None and state.doubt.differs(self.scores.errors).mean() > WORTH_ADAPTING
        )
        if adapt is Adapt.NEVER or not (adapt is Adapt.ALWAYS or worthwhile):
            return "none" if state.doubt is None else "doubted"
        spare = hold_out(np.zeros(len(self.snapshot)), self.rng)
        positions = some(np.flatnonzero(~spare), affordable(self.snapshot, REFERENCE_GRAPHS), self.rng)
        # Something has to be learned from, so here only the graphs that depend on the reading are left out.
        doubt = state.doubt and replace(state.doubt, everything=False)
        scores = self.scores.where(positions)
        sample = Assessed(
            Snapshot.cut(self.snapshot.name, gather(self.context, self.snapshot, positions)),
            Assessment.of(self.model, scores, self.known.among(self.model.classes)[positions], doubt),
        )
        learned = self_train(self.context, state, sample, self.rng)
        if learned is None:
            return "update undone"
        self.state, self.spare = replace(state, learned=learned), spare
        self._score()
        if moved:
            self._doubt()
        return "adapted"
