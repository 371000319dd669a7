"""The searches of many queries, run side by side so that the model and the oracle get large batches."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dygrace_ray.edits.judge import Judge
from dygrace_ray.edits.moves import Plan, Query
from dygrace_ray.edits.options import EditOptions
from dygrace_ray.edits.references import References, class_codes
from dygrace_ray.edits.shrinking import Answer, Asking, Classify, Reading, Score, Search
from dygrace_ray.edits.table import SCHEMA, answer_rows, reason_row
from dygrace_ray.edits.trials import component_counts, edited
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import spans
from dygrace_ray.model.scoring import score
from dygrace_ray.model.state import Model

SIDE_BY_SIDE = 512  # queries, of at most
SIDE_BY_SIDE_SIZE = 100_000  # nodes plus edges in all
TRIALS_SIZE = 200_000  # nodes plus edges of edited graphs held at once

type Classifier = Callable[[GraphBatch], Sequence[str]]


class Editor:
    """Edits graphs of one snapshot. Without `classify`, which is the oracle, the autoencoders judge."""

    def __init__(
        self,
        model: Model,
        references: References,
        options: EditOptions,
        classify: Classifier | None = None,
        snapshot: str = "",
    ) -> None:
        check_target(options, model.classes)
        self.model, self.references, self.options = model, references, options
        self.classify, self.snapshot = classify, snapshot
        self.judge = None if classify else Judge(model, references)

    def edit(self, queries: GraphBatch, doubted: np.ndarray | None = None) -> pa.Table:
        """Rows in the layout of `table.SCHEMA`. Each graph's depend on no other query.

        `doubted` marks the queries that a drift has put in doubt. Only an oracle can judge their edits.
        """
        doubted = np.zeros(len(queries), bool) if doubted is None else doubted
        groups = (
            _Group(self, queries.slice(start, stop), doubted[start:stop])
            for start, stop in spans(queries.sizes, SIDE_BY_SIDE_SIZE, SIDE_BY_SIDE)
        )
        return pa.Table.from_pylist([row for group in groups for row in group.rows()], SCHEMA)


def check_target(options: EditOptions, classes: Sequence[str]) -> None:
    if options.target_class not in (None, *classes):
        raise InputError(f"--target-class is {options.target_class!r}. Choose from: {', '.join(classes)}.")


class _Group:
    def __init__(self, editor: Editor, graphs: GraphBatch, doubted: np.ndarray) -> None:
        self._editor, self._graphs = editor, graphs
        model, references, options = editor.model, editor.references, editor.options
        if editor.judge is None:
            # Even a stored label is checked, since `verified` compares two of the oracle's answers.
            self._classes, self._unsure = self._classified(graphs), np.zeros(len(graphs), bool)
        else:
            errors = score(model, graphs).errors
            self._classes, sure = class_codes(graphs, model, errors)
            self._unsure = ~sure | (errors.argmin(1) != self._classes) | doubted
        self._wanted = self._classes[:, None] != np.arange(len(model.classes))
        if options.target_class is not None:
            self._wanted &= np.array(model.classes) == options.target_class
        self._pieces = component_counts(graphs) if options.connected else None
        ops, near = options.ops or references.suitable_ops, references.counterfactuals(graphs, self._wanted)
        self._searches = [
            Search(
                Query(graphs.slice(row, row + 1), ops, options),
                references,
                near[row],
                options,
                random.Random(repr((options.seed, editor.snapshot, graph_id))),
                editor.classify is not None,
            )
            for row, graph_id in enumerate(graphs.ids.to_pylist())
        ]

    def rows(self) -> Iterator[dict[str, Any]]:
        editor, classes = self._editor, self._editor.model.classes
        searched = np.flatnonzero(self._wanted.any(1) & ~self._unsure).tolist()
        answers = self._run({row: self._searches[row].answers() for row in searched})
        plausibility = self._plausibility(answers)
        for row, (search, graph_id) in enumerate(
            zip(self._searches, self._graphs.ids.to_pylist(), strict=True)
        ):
            about = {
                "snapshot": editor.snapshot,
                "graph_id": graph_id,
                "graph_class": classes[self._classes[row]],
                "oracle_calls": search.calls if editor.classify else 0,
            }
            if not answers.get(row):
                yield about | reason_row(self._reason(row))
            for number, answer in enumerate(answers.get(row, ()), 1):
                outcome = {
                    "answer": number,
                    "edited_class": classes[answer.new_class],
                    "verified": editor.classify is not None,
                    "minimal": answer.minimal,
                    "plausibility": next(plausibility),
                }
                yield from answer_rows(
                    about | outcome, map(search.query.edit, answer.plan), editor.references
                )

    def _run(self, running: dict[int, Asking[list[Answer]]]) -> dict[int, list[Answer]]:
        """The oracle is called only when every search is waiting for it."""
        answers: dict[int, list[Answer]] = {}
        scoring: dict[int, list[Plan]] = {}
        classifying: dict[int, Plan] = {}
        replies: dict[int, Any] = dict.fromkeys(running)
        while replies:
            for row, reply in replies.items():
                try:
                    request = running[row].send(reply)
                except StopIteration as finished:
                    answers[row] = finished.value
                    continue
                match request:
                    case Score(plans):
                        scoring[row] = plans
                    case Classify(plan):
                        classifying[row] = plan
            if scoring:
                replies, scoring = self._readings(scoring), {}
            else:
                replies, classifying = self._verdicts(classifying), {}
        return dict(sorted(answers.items()))

    def _readings(self, requests: dict[int, list[Plan]]) -> dict[int, list[Reading]]:
        readings: list[Reading] = []
        for rows, trials in self._trials([(row, plan) for row, plans in requests.items() for plan in plans]):
            logs, wanted, each = self._log_errors(trials), self._wanted[rows], np.arange(len(rows))
            best = np.where(wanted, logs, np.inf).argmin(1)
            lean = np.where(wanted, np.inf, logs).min(1) - logs[each, best]
            plausibility = self._editor.references.plausibility(logs)[each, best]
            judge = self._editor.judge
            convincing = (
                judge.accepts(trials, best, lean, plausibility) if judge else np.zeros(len(rows), bool)
            )
            lean[(trials.node_counts == 0) & (self._graphs.node_counts[rows] > 0)] = -np.inf
            if self._pieces is not None:
                lean[component_counts(trials) > self._pieces[rows]] = -np.inf
            columns = lean, plausibility, best, convincing
            readings += map(Reading, *(column.tolist() for column in columns), strict=True)
        stream = iter(readings)
        return {row: list(itertools.islice(stream, len(plans))) for row, plans in requests.items()}

    def _verdicts(self, requests: dict[int, Plan]) -> dict[int, int | None]:
        return {
            row: code if self._wanted[row, code] else None
            for rows, trials in self._trials(list(requests.items()))
            for row, code in zip(rows, self._classified(trials).tolist(), strict=True)
        }

    def _plausibility(self, answers: dict[int, list[Answer]]) -> Iterator[float]:
        """Of each answer in turn, in the class that it was judged to have."""
        codes = (answer.new_class for own in answers.values() for answer in own)
        for _, trials in self._trials([(row, answer.plan) for row, own in answers.items() for answer in own]):
            for shares in self._editor.references.plausibility(self._log_errors(trials)).tolist():
                yield shares[next(codes)]

    def _reason(self, row: int) -> str:
        options = self._editor.options
        if not self._wanted[row].any():
            return "it already has the target class"
        if self._unsure[row]:
            return "the autoencoders are unsure of its class, so they cannot judge its edits: give --oracle"
        within = f" within --max-edits {options.max_edits}" if options.max_edits else ""
        if self._searches[row].exhausted:
            return f"no answer{within} was found in {options.budget} tries: raise --budget"
        return f"none of the permitted edits that were tried changes its class{within}"

    def _trials(self, requests: list[tuple[int, Plan]]) -> Iterator[tuple[list[int], GraphBatch]]:
        rows, plans = [row for row, _ in requests], [plan for _, plan in requests]
        names = [search.query.names for search in self._searches]
        sizes = self._graphs.sizes[rows] + np.array(list(map(len, plans)), np.int64)
        for start, stop in spans(sizes, TRIALS_SIZE):
            yield (
                rows[start:stop],
                edited(
                    self._graphs,
                    rows[start:stop],
                    plans[start:stop],
                    names,
                    self._editor.references.features_for,
                ),
            )

    def _log_errors(self, graphs: GraphBatch) -> np.ndarray:
        return np.log(score(self._editor.model, graphs).errors.astype(np.float64))

    def _classified(self, graphs: GraphBatch) -> np.ndarray:
        assert self._editor.classify is not None
        return np.array([self._editor.model.classes.index(name) for name in self._editor.classify(graphs)])
