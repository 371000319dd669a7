"""One graph's explanation in one snapshot, read from a run: its counterfactuals and the edits to them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import networkx as nx

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.nx import to_networkx
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.report.drawing import Drawing
from dygrace_ray.report.rows import Row, present, rows_by_graph
from dygrace_ray.report.words import counted, sentence
from dygrace_ray.search.script import Edit, apply_edits, pair_script


@dataclass(frozen=True)
class Route:
    """Edits that take a query to another class."""

    query: GraphBatch
    edits: list[Edit]
    outcome: str  # the graph that they lead to
    heading: str

    @cached_property
    def _before(self) -> nx.Graph:
        return to_networkx(self.query)[0]

    def sentences(self, most: int | None = None) -> list[str]:
        return [sentence(edit, self._before) for edit in self.edits[:most]]

    def drawing(self) -> Drawing:
        return Drawing.of(self._before, to_networkx(apply_edits(self.query, self.edits))[0], self.edits)


@dataclass(frozen=True)
class Explanation:
    snapshot: str
    query: GraphBatch
    rows: list[Row]  # of RUN/explanations, by rank
    retrieved: Route | None  # to the first counterfactual
    minimal: list[Route]  # one for each answer in RUN/edits
    unedited: str | None  # why `dygrace edit` found no answer

    @property
    def title(self) -> str:
        return titled("Graph", self.rows[0]["graph_id"], self.rows[0]["graph_class"])

    @property
    def routes(self) -> list[Route]:
        """The most telling first."""
        return self.minimal[:1] + ([self.retrieved] if self.retrieved else [])

    @property
    def standstill(self) -> Route:
        """What is drawn where there is no route."""
        return Route(self.query, [], "", f"No counterfactual: {self.rows[0]['reason']}")


def titled(role: str, graph_id: str, graph_class: str | None) -> str:
    return f"{role} {graph_id}" + ("" if graph_class is None else f" (class {graph_class})")


def explanations_in(run: Run, index: int, ids: Sequence[str]) -> Iterator[Explanation]:
    """Of those of `ids` that the snapshot has."""
    record, found = run.records[index], rows_by_graph(run, "explanations", index, ids)
    edits = rows_by_graph(run, "edits", index, ids)
    firsts = [rows[0]["counterfactual_id"] for rows in found.values()]
    batch = run.snapshot(index).find([*found, *(each for each in firsts if each is not None)])
    graphs = {graph_id: batch.slice(row, row + 1) for row, graph_id in enumerate(batch.ids.to_pylist())}
    for graph_id, rows in found.items():
        query, first, retrieved = graphs[graph_id], rows[0], None
        if (other := first["counterfactual_id"]) is not None:
            script = pair_script(query, graphs[other], run.settings.align, record.effort)
            outcome = titled("Counterfactual", other, first["counterfactual_class"])
            heading = (
                f"{counted(len(script.edits), 'edit')} to graph {other}, the first retrieved counterfactual "
                f"({first['status']})"
            )
            heading += "" if script.edits else ": it has the same nodes, edges, weights and types"
            retrieved = Route(query, script.edits, outcome, heading)
        own = edits.get(graph_id, [])
        answers = itertools.groupby((row for row in own if row["op"]), itemgetter("answer"))
        minimal = [_answer(query, list(steps), first["graph_class"]) for _, steps in answers]
        yield Explanation(record.snapshot, query, rows, retrieved, minimal, own[0]["reason"] if own else None)


def explanation_of(run: Run, graph_id: str, snapshot: str | None) -> Explanation:
    """By default in the last snapshot that has the graph."""
    last = run.index_of(snapshot)
    for index in range(last, -1, -1) if snapshot is None else [last]:
        if present(run, index, [graph_id]):
            return next(explanations_in(run, index, [graph_id]))
    raise unknown_graph(run, graph_id, snapshot)


def unknown_graph(run: Run, graph_id: str, snapshot: str | None = None) -> InputError:
    example = run.snapshot(run.index_of(snapshot)).parts[0].ids_and_labels()[0][0].as_py()
    where = "any snapshot" if snapshot is None else f"snapshot {snapshot}"
    return InputError(
        f"There is no graph {graph_id!r} in {where} of {run.location}. Give an id from the graph_id column of "
        f"{run.location / 'explanations'}, such as {example!r}."
    )


def _answer(query: GraphBatch, steps: list[Row], estimate: str) -> Route:
    first = steps[0]
    judge = "verified by the oracle" if first["verified"] else "as the autoencoders judge; not verified"
    if first["graph_class"] != estimate:
        judge += f"; it disagrees with the run’s class {estimate}"
    heading = (
        f"{counted(len(steps), 'edit')} from class {first['graph_class']} to class {first['edited_class']} "
        f"({judge}{'' if first['minimal'] else '; fewer may do'})"
    )
    edits = [Edit._make(row[name] for name in Edit._fields) for row in steps]
    return Route(query, edits, f"After the edits (class {first['edited_class']})", heading)
