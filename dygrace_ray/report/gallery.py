"""The explanations that the page holds, as the JSON that its script draws."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dygrace_ray.errors import InputError
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.report.explanation import Explanation, Route, explanations_in
from dygrace_ray.report.patterns import EditTally
from dygrace_ray.report.sample import followed
from dygrace_ray.report.words import clipped

MOST_SENTENCES = 20
MOST_ROWS = 10
_COLUMNS = ("rank", "counterfactual_id", "counterfactual_class", "distance", "probability", "status")


@dataclass(frozen=True)
class Gallery:
    graphs: dict[str, list[dict[str, Any]]]  # each graph's explanations in time order
    scripts: EditTally  # of the edits toward retrieved counterfactuals

    @classmethod
    def of(cls, run: Run, asked: Sequence[str]) -> Gallery:
        steps, scripts = followed(run, asked), EditTally()
        graphs: dict[str, list[dict[str, Any]]] = {graph_id: [] for graph_id in steps}
        for index in sorted({index for own in steps.values() for index in own}):
            for explanation in explanations_in(run, index, [each for each in steps if index in steps[each]]):
                first = explanation.rows[0]
                graphs[first["graph_id"]].append(_entry(explanation))
                if explanation.retrieved:
                    scripts.add_script(first["graph_class"], explanation.retrieved.edits)
        return cls(graphs, scripts)

    def within(self, room: int, asked: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
        """The first graphs, as many as fit in `room` bytes."""
        kept = {}
        for graph_id, entries in self.graphs.items():
            room -= len(script_json([graph_id, entries]).encode()) + 30
            if room >= 0:
                kept[graph_id] = entries
            elif graph_id in asked:
                raise InputError(
                    f"The page has room for {len(kept)} of the {len(set(asked))} graphs that --graph names. Name "
                    "fewer, or draw the others with `dygrace show --plot`."
                )
        return kept


def script_json(value: Any) -> str:
    """JSON that can stand in a script element: with no `<`, nothing in it can end the element."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False).replace(
        "<", "\\u003c"
    )


def _entry(explanation: Explanation) -> dict[str, Any]:
    first = explanation.rows[0]
    routes = [("Minimal edits", route) for route in explanation.minimal[:1]]
    routes.append(("Retrieved counterfactual", explanation.retrieved or explanation.standstill))
    return {
        "snapshot": explanation.snapshot,
        "class": first["graph_class"],
        "counterfactual": first["counterfactual_id"],
        "title": explanation.title,
        "uncertain": first["reason"] if explanation.retrieved else None,
        "unedited": explanation.unedited,
        "rows": [
            [row[name] for name in _COLUMNS] for row in explanation.rows[:MOST_ROWS] if explanation.retrieved
        ],
        "routes": [{"name": name} | _route(route) for name, route in routes],
    }


def _route(route: Route) -> dict[str, Any]:
    lines = [clipped(line, 200) for line in route.sentences(MOST_SENTENCES)]
    return {
        "heading": route.heading,
        "outcome": route.outcome,
        "sentences": lines,
        "more": len(route.edits) - len(lines),
        "drawing": vars(route.drawing()),
    }
