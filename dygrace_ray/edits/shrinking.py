"""One query's search: grow a plan until the class flips, shrink it, then try to trade two edits for one.

The search is a generator. It yields what it needs to know and is sent the reply, so that `editor` can
score and classify for many queries at once.
"""

import itertools
import math
import random
from collections.abc import Generator, Iterable
from typing import Any, NamedTuple

from dygrace_ray.edits.moves import ADD_NODE, Move, Plan, Query, grown
from dygrace_ray.edits.options import EditOptions
from dygrace_ray.edits.proposals import Proposer
from dygrace_ray.edits.references import ROUNDING, References

WIDEST = 40  # Plans scored at a time ...
NARROWEST = 8
ROUND_SIZE = 40_000  # ... or fewer, to stay within this many nodes and edges.
LEAST_CLIMB = 32  # A plan may grow to this many edits, plus the query's nodes and edges.
COARSE_GROUPS = 8
SCRIPTS = 3
FORBIDDEN_TRIES = 2000
LARGEST_GROUP = 256
PATIENCE_SHARE = 20  # The budget over this is how many calls in a row may fail to shorten an answer.
TRADES = 4  # Trades tried for each round of scoring.


class Reading(NamedTuple):
    """What the autoencoders make of an edited graph."""

    lean: float  # How much lower the log error is in a wanted class. Minus infinity if a constraint breaks.
    plausibility: float
    wanted_class: int  # the one with the lowest error
    convincing: bool  # enough to count as flipped where there is no oracle


class Score(NamedTuple):
    """Asks for a `Reading` of each plan."""

    plans: list[Plan]


class Classify(NamedTuple):
    """Asks for the oracle's class of a plan if it is a wanted one, and otherwise None."""

    plan: Plan


class Answer(NamedTuple):
    plan: Plan
    new_class: int
    minimal: bool  # False if the budget ran out before every edit was shown to be needed


type Asking[T] = Generator[Score | Classify, Any, T]


class Search:
    def __init__(
        self,
        query: Query,
        references: References,
        counterfactuals: list[int],
        options: EditOptions,
        rng: random.Random,
        has_oracle: bool,
    ) -> None:
        self.query, self._counterfactuals = query, counterfactuals[:SCRIPTS]
        self._options, self._rng, self._has_oracle = options, rng, has_oracle
        self._proposer = Proposer(query, references, rng)
        self._width = max(NARROWEST, min(WIDEST, ROUND_SIZE // (1 + query.size)))
        self._longest = options.max_edits or math.inf
        self._readings: dict[Plan, Reading] = {}
        self._verdicts: dict[Plan, int | None] = {(): None}
        self._promising: list[Plan] = []  # the best first steps
        self._forbidden = 0  # Tries that broke a constraint. They cost no call, but they do cost time.

    @property
    def calls(self) -> int:
        """Graphs judged so far, the query included."""
        return len(self._verdicts)

    @property
    def exhausted(self) -> bool:
        return self.calls >= self._options.budget or self._forbidden >= FORBIDDEN_TRIES

    def answers(self) -> Asking[list[Answer]]:
        """The shortest first. None holds another, since each must do without an edit of each before it."""
        found: list[Answer] = []
        while len(found) < self._options.answers and not self.exhausted:
            plan = yield from self._find()
            if not plan or len(plan) > self._longest:
                break
            found = [answer for answer in found if not set(plan) < set(answer.plan)]
            minimal = all(self._is_settled(self._without(plan, [move])) for move in plan)
            found.append(Answer(plan, self._verdicts[plan] or 0, minimal))
            self.query.spend(self._rng.choice([move for move in plan if move.op != ADD_NODE] or plan))
        return sorted(found, key=lambda answer: (len(answer.plan), -self._readings[answer.plan].plausibility))

    def _find(self) -> Asking[Plan]:
        scripts = map(self._proposer.script, self._counterfactuals)
        script = next(scripts, ())
        steps = self._proposer.steps_of(script, self._width // 4)
        best = yield from self._climb(steps + self._proposer.fresh(self._width - len(steps)), script)
        for plan in itertools.chain([script], scripts):
            if 0 < len(best) <= self._longest or self.exhausted:
                break
            if (yield from self._flips(plan)):
                best = min((yield from self._shrink(plan, coarse=True)), best or plan, key=len)
        best = best or (yield from self._scatter())
        best = yield from self._shrink((yield from self._rival(best)))
        return (yield from self._trade(best))

    def _climb(self, steps: list[Plan], script: Plan) -> Asking[Plan]:
        """Add the steps that the autoencoders like best, half as many again after each refusal."""
        plan: Plan = ()
        while len(plan) < LEAST_CLIMB + self.query.size:
            ranked = yield from self._ranked(plan, steps)
            if not plan:
                self._promising = ranked[: self._width // 4]
            more, good = max(1, len(plan) // 2), ranked[: (len(ranked) + 1) // 2]
            unscored = self._proposer.variants(good[:2], 2 * more) if more > len(good) else []
            longer = grown(plan, good + unscored, len(plan) + more)
            if 0 < len(script) <= len(longer) and (yield from self._flips(script)):
                return (yield from self._shrink(script, coarse=True))
            if longer == plan or self.exhausted:
                break
            plan = longer
            if (yield from self._flips(plan)):
                return (yield from self._shrink(plan, coarse=True))
            steps = self._next_steps(ranked)
        return ()

    def _scatter(self) -> Asking[Plan]:
        """The last resort: random groups of edits, of each kind and mixed, in every size."""
        largest, before = min(LARGEST_GROUP, 2 * self.query.size), 0
        mixes = [self._proposer.kinds, *([kind] for kind in self._proposer.kinds)]
        while before < self.calls:
            before = self.calls
            for power, kinds in itertools.product(range(largest.bit_length()), mixes):
                if self.exhausted:
                    break
                plan = grown((), self._proposer.fresh(2**power, kinds), 2**power)
                if (yield from self._flips(plan)):
                    return (yield from self._shrink(plan, coarse=True))
        return ()

    def _shrink(self, plan: Plan, coarse: bool = False) -> Asking[Plan]:
        """Drop groups of edits, the least missed first, until no single edit can go.

        If `coarse`, make one pass in a few large groups, since a shorter plan may yet replace this one.
        """
        while len(plan) > 1:
            before, waiting = plan, list(plan)
            if len(plan) <= self._width:
                rests = [self._without(plan, [move]) for move in plan]
                readings = yield from self._read(rests)
                waiting = _best_first({move: own[:2] for move, own in zip(plan, readings, strict=True)})
            group = max(1, len(plan) // 3)
            while waiting and not self.exhausted:
                rest = self._without(plan, waiting[:group])
                if (yield from self._flips(rest)):
                    plan, left = rest, set(rest)
                    waiting = [move for move in waiting if move in left]
                    group = max(1, min(2 * group, len(waiting) // 2))
                elif group > max(1, coarse * len(plan) // COARSE_GROUPS):
                    group //= 2
                else:
                    del waiting[:group]
            if coarse or plan == before:
                break
        return plan

    def _rival(self, plan: Plan) -> Asking[Plan]:
        """The oracle may answer to a kind of edit that the autoencoders overlook, so try each kind alone."""
        for kind in self._proposer.kinds:
            if len(plan) < 3 or self.exhausted:
                break
            length = len(plan) * 3 // 4
            steps = yield from self._ranked(
                (), self._proposer.fresh(max(NARROWEST, self._width // 4), [kind])
            )
            rival = grown((), [*steps[:1], *self._proposer.variants(steps[:1], 2 * length), *steps], length)
            if len(rival) < len(plan) and (yield from self._flips(rival)):
                plan = yield from self._shrink(rival, coarse=True)
        return plan

    def _trade(self, plan: Plan) -> Asking[Plan]:
        """Look for a shorter plan: this one with two edits traded for one, or a single edit."""
        failures, patience = 0, max(TRADES, self._options.budget // PATIENCE_SHARE // self._options.answers)
        while len(plan) > 1 and not self.exhausted:
            if failures >= (patience if len(plan) <= self._longest else self._options.budget):
                break
            base = () if failures // TRADES % 3 == 2 else self._without(plan, self._rng.sample(plan, 2))
            steps = self._next_steps(self._promising)
            trades = {step: grown(base, [step]) for step in steps}
            untried = [
                step
                for step, trade in trades.items()
                if len(trade) < len(plan) and trade not in self._verdicts
            ]
            ranked = yield from self._ranked(base, untried)
            failures += TRADES
            for step in ranked[:TRADES]:
                if (yield from self._flips(trades[step])):
                    plan, failures = (yield from self._shrink(trades[step])), 0
                    break
        return plan

    def _next_steps(self, ranked: list[Plan]) -> list[Plan]:
        quarter = self._width // 4
        return [
            *ranked[:quarter],
            *self._proposer.variants(ranked[:3], quarter),
            *self._proposer.fresh(quarter),
        ]

    def _ranked(self, plan: Plan, steps: list[Plan]) -> Asking[list[Plan]]:
        """The steps that can follow `plan`, by falling gain for each edit that they add."""
        plans = {step: both for step in steps if (both := grown(plan, [step]) if plan else step) != plan}
        base, *readings = yield from self._read([plan, *plans.values()])
        lean = base.lean if base.lean > -math.inf else 0.0
        gains = {
            step: ((reading.lean - lean) / (len(both) - len(plan)), reading.plausibility)
            for (step, both), reading in zip(plans.items(), readings, strict=True)
            if reading.lean > -math.inf
        }
        return _best_first(gains)

    def _flips(self, plan: Plan) -> Asking[bool]:
        """No graph is judged twice, none that breaks a constraint, and none past the budget."""
        if plan not in self._verdicts and not self.exhausted:
            (reading,) = yield from self._read([plan])
            if reading.lean > -math.inf:
                guess = reading.wanted_class if reading.convincing else None
                self._verdicts[plan] = (yield Classify(plan)) if self._has_oracle else guess
            else:
                self._forbidden += 1
        return self._verdicts.get(plan) is not None

    def _read(self, plans: list[Plan]) -> Asking[list[Reading]]:
        if new := [plan for plan in dict.fromkeys(plans) if plan not in self._readings]:
            self._readings.update(zip(new, (yield Score(new)), strict=True))
        return [self._readings[plan] for plan in plans]

    def _is_settled(self, plan: Plan) -> bool:
        """Whether `plan` is known to be no answer."""
        if plan in self._verdicts:
            return self._verdicts[plan] is None
        return plan in self._readings and self._readings[plan].lean == -math.inf

    def _without(self, plan: Plan, moves: Iterable[Move]) -> Plan:
        return self.query.sound(set(plan).difference(moves))


def _best_first[T](merits: dict[T, tuple[float, float]]) -> list[T]:
    """By falling lean. Leans that differ only by rounding go by plausibility, and then by the order given."""
    ranks, rank, above = {}, 0, math.inf
    for item, (lean, plausibility) in sorted(merits.items(), key=lambda pair: -pair[1][0]):
        rank += above - lean > ROUNDING
        ranks[item], above = (rank, -plausibility), lean
    return sorted(merits, key=ranks.__getitem__)
