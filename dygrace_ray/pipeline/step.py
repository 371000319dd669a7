"""One snapshot's turn: read labels, test for drift, learn if that is called for, and assess every graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.model.state import Model, Scores
from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.doubt import Doubt, doubt_after_drift
from dygrace_ray.pipeline.drift import Shift, audit_fails, compare
from dygrace_ray.pipeline.labels import Known, ask, read_labels
from dygrace_ray.pipeline.learning import labelled_sample, learn, self_train
from dygrace_ray.pipeline.sampling import affordable, hold_out, some
from dygrace_ray.pipeline.search import Assessed
from dygrace_ray.pipeline.shards import gather, score_graphs
from dygrace_ray.pipeline.state import State
from dygrace_ray.settings import Adapt, Labels

REFERENCE_GRAPHS = 2000
TESTED_GRAPHS = 10_000
FEWEST_LABELS = 10  # Fewer do not answer a drift.
OLD_LABELS_WEIGHT = (
    0.5  # Of all older labels together against the fresh ones, once these contradict the model.
)
WORTH_ADAPTING = 0.05  # The share of graphs in doubt.


@dataclass(frozen=True)
class Verdict:
    """What was noticed in a snapshot and done about it."""

    action: str
    shift: Shift | None = None
    contradicted: bool = False  # Fresh labels disagree with the model.
    audited: int = 0
    agreement: float | None = None
    oracle_calls: int = 0

    @property
    def drift(self) -> bool:
        return self.contradicted or (self.shift is not None and self.shift.is_drift)


@dataclass(frozen=True)
class Step:
    state: State
    assessed: Assessed
    verdict: Verdict


def advance(context: Context, state: State | None, snapshot: Snapshot, answers: Mapping[int, str]) -> Step:
    """`state` is the previous snapshot's, or None for the first. `answers` are the user's labels by position."""
    settings, index = context.settings, 0 if state is None else state.index + 1
    known = read_labels(context, snapshot, state is None or settings.labels is Labels.ALL, answers)
    rng = np.random.default_rng([settings.seed, index])
    if state is None:
        return _first(context, known, rng)
    state.check_kind(snapshot)
    return _Later(context, replace(state, index=index, doubt=None), known, rng).step()


def _first(context: Context, known: Known, rng: np.random.Generator) -> Step:
    snapshot = known.snapshot
    ask(context, known, np.arange(len(snapshot)), known.names if len(known.names) > 1 else ())
    if len(known.names) < 2:
        found = f"only the class {known.names[0]!r}" if known.names else "no labels"
        mend = "Check the oracle, or start from a later snapshot."
        if context.oracle is None:
            mend = "Import labels of two classes or more with --graphs, or give --oracle FILE.py:NAME."
        raise InputError(f"The first snapshot, {snapshot.name}, has {found}. {mend}")
    spare = hold_out(known.codes, rng)
    memory = labelled_sample(context, known, spare, rng)
    learned = learn(context, memory, None, rng)
    (scores,) = score_graphs(context, learned.model, snapshot)
    assessment = Assessment.of(learned.model, scores, known.among(learned.model.classes))
    sample = _reference(context, snapshot, spare, rng)
    state = State(0, learned, None, memory, sample, sample, tuple(assessment.shares.tolist()))
    return Step(state, Assessed(snapshot, assessment), Verdict("trained", oracle_calls=known.oracle_calls))


def _reference(
    context: Context, snapshot: Snapshot, spare: np.ndarray, rng: np.random.Generator
) -> GraphBatch:
    return gather(context, snapshot, some(np.flatnonzero(spare), affordable(snapshot, REFERENCE_GRAPHS), rng))


class _Later:
    """A snapshot after the first. `state` and `scores` are replaced whenever the model learns."""

    def __init__(self, context: Context, state: State, known: Known, rng: np.random.Generator) -> None:
        self.context, self.state, self.known, self.rng = context, state, known, rng
        self.snapshot = known.snapshot
        self.spare = np.ones(len(known.snapshot), bool)  # Graphs that the autoencoders were not trained on.
        self._score()

    def step(self) -> Step:
        tested = self.scores.errors[some(np.arange(len(self.snapshot)), TESTED_GRAPHS, self.rng)]
        with self.context.stage("drift", len(tested)):
            shift = compare((errors, tested) for errors in self.references)
        verdict = Verdict("none", shift)
        if verdict.drift:
            self._doubt()
        verdict = self._audit(verdict)
        labels = int(self.known.labelled.sum())
        new_class = not set(self.known.names) <= set(self.model.classes)
        if new_class or (verdict.drift and labels >= min(FEWEST_LABELS, len(self.snapshot))):
            action = self._retrain(verdict)
        else:
            action = self._adapt(verdict)
            if labels:
                fresh = labelled_sample(self.context, self.known, self.spare & False, self.rng)
                memory = self.state.memory.followed_by(fresh, self.context.settings.train_size)
                self.state = replace(self.state, memory=memory)
        assessment, sample = self._assess(), _reference(self.context, self.snapshot, self.spare, self.rng)
        state = replace(self.state, previous=sample)
        if action == "retrained":
            state = replace(state, anchor=sample, shares=tuple(assessment.shares.tolist()))
        verdict = replace(verdict, action=action, oracle_calls=self.known.oracle_calls)
        return Step(state, Assessed(self.snapshot, assessment), verdict)

    @property
    def model(self) -> Model:
        return self.state.learned.model

    def _score(self) -> None:
        samples = (Snapshot.cut("", sample) for sample in (self.state.anchor, self.state.previous))
        self.scores, *references = score_graphs(self.context, self.model, self.snapshot, *samples)
        self.references = [scores.errors for scores in references]

    def _assess(self) -> Assessment:
        return Assessment.of(self.model, self.scores, self.known.among(self.model.classes), self.state.doubt)

    def _doubt(self) -> None:
        tested = self.scores.errors[some(np.arange(len(self.snapshot)), TESTED_GRAPHS, self.rng)]
        doubt = doubt_after_drift(self.references[0], tested, np.array(self.state.shares))
        self.state = replace(self.state, doubt=doubt)

    def _audit(self, verdict: Verdict) -> Verdict:
        """Spend the budget, and compare the model with every label that this snapshot now has."""
        settings, known = self.context.settings, self.known
        budget = settings.budget if self.context.oracle else 0
        if settings.verify:
            budget = int(np.sum(~known.labelled))
            if settings.oracle_budget is not None and budget > settings.oracle_budget:
                raise InputError(
                    f"--verify needs {budget} oracle calls in snapshot {self.snapshot.name}, and --oracle-budget "
                    f"is {settings.oracle_budget}. Raise the budget or leave it out."
                )
        audited = known.labelled
        if budget:
            asked = self._assess().worth_labelling(budget, self.rng)
            # The least certain graphs would understate the agreement.
            audited[asked if budget >= np.sum(~audited) else asked[: (budget + 1) // 2]] = True
            ask(self.context, known, asked, sorted({*self.model.classes, *known.names}))
        if not audited.any():
            return verdict
        classes, labelled = known.among(self.model.classes), known.labelled
        return replace(
            verdict,
            contradicted=audit_fails(
                self.model.probabilities(self.scores.errors[labelled]), classes[labelled]
            ),
            audited=int(audited.sum()),
            agreement=float(np.mean(self.scores.errors[audited].argmin(1) == classes[audited])),
        )

    def _retrain(self, verdict: Verdict) -> str:
        self.spare = hold_out(self.known.codes, self.rng)
        fresh, old = labelled_sample(self.context, self.known, self.spare, self.rng), self.state.memory
        if verdict.contradicted:
            old = old.faded(OLD_LABELS_WEIGHT * fresh.weights.sum())
        memory = old.followed_by(fresh, self.context.settings.train_size)
        learned = learn(self.context, memory, self.model, self.rng)
        self.state = replace(self.state, learned=learned, memory=memory, doubt=None)
        self._score()
        return "retrained"

    def _adapt(self, verdict: Verdict) -> str:
        """Without enough labels: doubt what must be doubted, and learn from the rest."""
        state, adapt = self.state, self.context.settings.adapt
        if verdict.contradicted:
            self.state = replace(state, doubt=Doubt((1.0,) * len(state.shares), everything=True))
            return "doubted"
        idle = "none" if state.doubt is None else "doubted"
        worthwhile = (
            state.doubt is not None and state.doubt.differs(self.scores.errors).mean() > WORTH_ADAPTING
        )
        if adapt is Adapt.NEVER or not (adapt is Adapt.ALWAYS or worthwhile):
            return idle
        spare = hold_out(np.zeros(len(self.snapshot)), self.rng)
        positions = some(np.flatnonzero(~spare), affordable(self.snapshot, REFERENCE_GRAPHS), self.rng)
        doubt = state.doubt and replace(state.doubt, everything=False)
        known = self.known.among(self.model.classes)[positions]
        scores = Scores(self.scores.errors[positions], np.zeros(len(positions)))
        sample = Assessed(
            Snapshot.cut(self.snapshot.name, gather(self.context, self.snapshot, positions)),
            Assessment.of(self.model, scores, known, doubt),
        )
        learned = self_train(self.context, state.learned, sample, np.array(state.shares), self.rng)
        if learned is None:
            return "update undone"
        self.state, self.spare = replace(state, learned=learned), spare
        self._score()
        if verdict.drift:
            self._doubt()
        return "adapted"
