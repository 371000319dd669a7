"""What flips graphs in general: the commonest kinds of edit, and the counterfactuals that serve most queries."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow.compute as pc

from dygrace_ray.graphs.nx import to_networkx
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.pipeline.tables import read_all
from dygrace_ray.report.drawing import Drawing
from dygrace_ray.report.rows import pieces
from dygrace_ray.report.words import kind_of_edit
from dygrace_ray.search.script import Edit

MOST_KINDS = 6
MOST_SERVERS = 6


@dataclass
class EditTally:
    """Counts by the query's class. `weights` sums the new weights by class and kind of edit."""

    kinds: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    weights: defaultdict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))
    answered: Counter[str] = field(default_factory=Counter)
    tried: int = 0
    verified: int = 0
    oracle_calls: int = 0

    @classmethod
    def of(cls, run: Run) -> EditTally:
        """Every graph's first answer in `RUN/edits`."""
        tally, keys = cls(), ["graph_class", "op", "on_edge", "type"]
        columns = [
            "graph_class",
            "answer",
            "step",
            "op",
            "target",
            "weight",
            "type",
            "verified",
            "oracle_calls",
        ]
        snapshots = (pieces(run, "edits", index, columns) for index in range(len(run.records)))
        for piece in itertools.chain.from_iterable(snapshots):
            rows = piece.filter(pc.less_equal(piece["answer"], 1))
            graphs = rows.filter(pc.less_equal(rows["step"], 1))
            tally.tried += len(graphs)
            tally.verified += pc.sum(graphs["verified"], min_count=0).as_py()
            tally.oracle_calls += pc.sum(graphs["oracle_calls"], min_count=0).as_py()
            for each in graphs["graph_class"].filter(graphs["op"].is_valid()).value_counts().to_pylist():
                tally.answered[each["values"]] += each["counts"]
            edits = rows.append_column("on_edge", rows["target"].is_valid()).filter(rows["op"].is_valid())
            sums = edits.group_by(keys, use_threads=False).aggregate([([], "count_all"), ("weight", "sum")])
            for each in sums.to_pylist():
                tally._add(*(each[name] for name in (*keys, "weight_sum", "count_all")))
        return tally

    def add_script(self, graph_class: str, edits: Iterable[Edit]) -> None:
        self.answered[graph_class] += 1
        for edit in edits:
            self._add(graph_class, edit.op, edit.target is not None, edit.type, edit.weight, 1)

    def _add(
        self, graph_class: str, op: str, on_edge: bool, new_type: str | None, weight: float | None, count: int
    ) -> None:
        kind = kind_of_edit(op, on_edge, new_type)
        self.kinds[graph_class][kind] += count
        if weight is not None:
            self.weights[graph_class, kind] += weight

    def mean_weight(self, graph_class: str, kind: str) -> float | None:
        """Of the edges that edits of this kind add or reweight."""
        total = self.weights.get((graph_class, kind))
        return None if total is None else total / self.kinds[graph_class][kind]

    @property
    def edits(self) -> int:
        return sum(kinds.total() for kinds in self.kinds.values())

    def commonest(self, graph_class: str) -> list[tuple[str, int]]:
        """Ties go by name, so that the shards' order does not show."""
        kinds = sorted(self.kinds[graph_class].items(), key=lambda pair: (-pair[1], pair[0]))
        rest = sum(count for _, count in kinds[MOST_KINDS:])
        return kinds[:MOST_KINDS] + ([("Other kinds", rest)] if rest else [])


class Server(NamedTuple):
    """A graph that is the first counterfactual of `queries` graphs of its snapshot."""

    graph_id: str
    graph_class: str
    queries: int


def servers(run: Run, index: int) -> list[Server]:
    table = read_all(run.shards("changes", index), ["graph_id", "graph_class", "counterfactual_id"])
    counts = table["counterfactual_id"].drop_null().value_counts()
    order = [("counts", "descending"), ("values", "ascending")]
    top = counts.take(pc.sort_indices(counts, order)[:MOST_SERVERS]).to_pylist()
    rows = table.filter(pc.field("graph_id").isin([each["values"] for each in top] or [""])).to_pylist()
    classes = {row["graph_id"]: row["graph_class"] for row in rows}
    return [Server(each["values"], classes[each["values"]], each["counts"]) for each in top]


def portraits(run: Run, index: int, chosen: list[Server]) -> list[Drawing]:
    found = to_networkx(run.snapshot(index).find([server.graph_id for server in chosen]))
    graphs = {graph.graph["graph_id"]: graph for graph in found}
    return [Drawing.of(graphs[server.graph_id], graphs[server.graph_id], []) for server in chosen]
