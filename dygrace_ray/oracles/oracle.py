"""Calling a classifier in batches, and checking what it answers."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.labels import class_named, label_text
from dygrace_ray.graphs.ragged import spans
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.oracles.builtin import MeanWeight, named_rule
from dygrace_ray.plugins import Plugin

BATCH_GRAPHS = 512
BATCH_SIZE = 200_000  # nodes plus edges


class OracleError(InputError):
    """An oracle raised, or gave something other than one class a graph."""


@dataclass(frozen=True)
class Oracle:
    """A classifier that can be sent to workers. Use `Oracle.of(...).at(snapshot, classes).classify(batch)`.

    The user's object is called on a list of networkx graphs, unless it has `classify_batch(GraphBatch)`.
    """

    plugin: Plugin
    snapshot: str = ""
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Any) -> Oracle:
        """From a built-in's name, `FILE.py:NAME`, `module:NAME` or a function."""
        if isinstance(given, str) and ":" not in given:
            return cls(Plugin(given, value=named_rule(given), token=given))
        return cls(Plugin.of(given))

    @property
    def name(self) -> str:
        return self.plugin.name

    def at(self, snapshot: Snapshot, classes: Sequence[str] = ()) -> Oracle:
        """For graphs of `snapshot`, edited or not. If two or more `classes` are known, others are refused."""
        plugin = self.plugin
        if isinstance(plugin.value, MeanWeight):
            plugin = replace(plugin, value=plugin.value.at(snapshot))
        return Oracle(plugin, snapshot.name, tuple(classes))

    def classify(self, batch: GraphBatch) -> list[str]:
        """One class per graph. Each graph is one call."""
        hidden = batch.with_labels([None] * len(batch))
        pieces = (hidden.slice(*span) for span in spans(hidden.sizes, BATCH_SIZE, BATCH_GRAPHS))
        return [label for piece in pieces for label in self._ask(piece)]

    def _ask(self, batch: GraphBatch) -> list[str]:
        classifier = self.plugin.load()
        try:
            if hasattr(classifier, "classify_batch"):
                given = classifier.classify_batch(batch)
            else:
                from dygrace_ray.graphs.nx import to_networkx

                given = classifier(to_networkx(batch, self.snapshot))
            answers = list(given.tolist() if hasattr(given, "tolist") else given)
        except (Exception, SystemExit) as error:
            raise self._fault(f"raised {type(error).__name__}: {error}", batch) from error
        if isinstance(given, Mapping | Set | str):
            raise self._fault(f"returned a {type(given).__name__}, not a list,", batch)
        if len(answers) != len(batch):
            raise self._fault(f"returned {len(answers)} classes for {len(batch)} graphs", batch)
        labels = []
        for row, answer in enumerate(answers):
            label = self._class_of(answer)
            if label is None:
                known = f"one of the classes {', '.join(self.classes)}" if self.classes[1:] else "a class"
                raise self._fault(f"returned {answer!r}, which is not {known},", batch.slice(row, row + 1))
            labels.append(label)
        return labels

    def _class_of(self, answer: Any) -> str | None:
        single = getattr(answer, "ndim", 0) == 0 and not isinstance(answer, list | tuple | dict | set)
        if not single or (label := label_text(answer)) is None:
            return None
        value = answer.item() if hasattr(answer, "item") else answer
        is_score = isinstance(value, float) and not value.is_integer()
        return class_named(label, self.classes) or (None if self.classes[1:] or is_score else label)

    def _fault(self, what: str, batch: GraphBatch) -> OracleError:
        shown = ", ".join(map(repr, batch.ids[:5].to_pylist()))
        more = f" and {len(batch) - 5} more" if len(batch) > 5 else ""
        return OracleError(
            f"The oracle {self.name} {what} on graph {shown}{more} of snapshot {self.snapshot}. It must take a "
            "list of networkx graphs and return one class each. Mend it and repeat the command: finished "
            "snapshots are kept."
        )
