"""One explanation as a matplotlib figure: the query beside its counterfactual, and the edits in words."""

from __future__ import annotations

import io
import os
from typing import Any, overload

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyArrowPatch

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.report.drawing import Drawing, Edge, Node
from dygrace_ray.report.explanation import Explanation, Route, explanation_of, titled
from dygrace_ray.report.output import MAKER
from dygrace_ray.report.words import clipped, counted
from dygrace_ray.search.script import Script

Graph = GraphBatch | nx.Graph
RunFolder = Run | str | os.PathLike[str]

MOST_SENTENCES = 12
_WIDTH, _PANEL, _LINE = 10.0, 3.7, 0.22  # inches
_INK, _MUTED = "#1c2430", "#5b6675"
# colour, dashes, sign, node outline
_LOOKS: dict[str, tuple[str, Any, str, str]] = {
    "": ("#9aa4b2", "-", "", "round"),
    "added": ("#0b7a53", "-", "+", "square"),
    "removed": ("#c4321c", (0, (2.2, 1.4)), "×", "round"),
    "reweighted": ("#1f5fc4", (0, (4, 1, 1, 1)), "Δ", "round"),
    "retyped": ("#8a3ab9", (0, (1, 1)), "≠", "round"),
}


@overload
def draw_explanation(
    run: RunFolder, graph_id: Any, /, *, snapshot: Any = None, retrieved: bool = False
) -> Figure: ...


@overload
def draw_explanation(query: Graph, counterfactual: Graph, script: Script, /) -> Figure: ...


def draw_explanation(
    first: Any, second: Any, script: Script | None = None, /, *, snapshot: Any = None, retrieved: bool = False
) -> Figure:
    """Draw a query beside its counterfactual, in one layout and with the edits marked.

    `draw_explanation(run, graph_id)` reads a run folder: `snapshot`, or else the last one that has the graph.
    It shows the graph's minimal edits if the run has them, unless `retrieved` asks for the nearest real graph.

    `draw_explanation(query, counterfactual, script)` takes two networkx graphs or one-graph batches, and
    what `Explainer.script` gives for them.
    """
    if isinstance(first, Run | str | os.PathLike):
        run = first if isinstance(first, Run) else Run.open(first)
        name = None if snapshot is None else str(snapshot)
        return figure_of(explanation_of(run, str(second), name), retrieved)
    if script is None:
        raise InputError("Give a run folder and a graph id, or two graphs and their script.")
    query, other = _batch(first, "A"), _batch(second, "B")
    left, right = (
        titled(role, graph.ids[0].as_py(), graph.labels[0].as_py())
        for role, graph in (("Graph", query), ("Counterfactual", other))
    )
    return _figure(left, Route(query, script.edits, right, counted(len(script.edits), "edit")))


def figure_of(explanation: Explanation, retrieved: bool = False) -> Figure:
    routes = explanation.routes or [explanation.standstill]
    return _figure(f"{explanation.title} in snapshot {explanation.snapshot}", routes[-1 if retrieved else 0])


def png(figure: Figure) -> bytes:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=150, metadata={"Software": MAKER})
    return data.getvalue()


def _batch(graph: Graph, name: str) -> GraphBatch:
    if isinstance(graph, nx.Graph):
        return from_networkx([graph], ids=[graph.graph.get("graph_id", name)])
    if not isinstance(graph, GraphBatch) or len(graph) != 1:
        raise InputError("Give each graph as a networkx graph, or as a GraphBatch of one graph.")
    return graph


def _figure(title: str, route: Route) -> Figure:
    drawing, lines = route.drawing(), route.sentences(MOST_SENTENCES)
    if len(route.edits) > MOST_SENTENCES:
        lines[-1] = f"and {len(route.edits) - MOST_SENTENCES + 1:,} more"
    rows = -(-len(lines) // 2)
    below = 0.85 + _LINE * rows
    height = 0.5 + _PANEL + below
    # Not from pyplot, so no window opens and no global state changes.
    figure = Figure((_WIDTH, height), facecolor="white")
    for side, name in enumerate((title, route.outcome) if route.outcome else (title,)):
        left = 0.015 + 0.49 * side
        axes = figure.add_axes((left, below / height, 0.48, _PANEL / height), facecolor="#f7f8fa")
        axes.set(xticks=[], yticks=[], xlim=(-0.1, 1.1), ylim=(1.1, -0.1))
        axes.spines[:].set_color("#dfe3e9")
        _write(figure, left, 1 - 0.3 / height, clipped(name, 50), size=11, weight="bold")
        _panel(axes, drawing, side)
    _write(figure, 0.985, (below - 0.22) / height, drawing.note, size=7.5, color=_MUTED, ha="right")
    _write(figure, 0.015, (below - 0.58) / height, clipped(route.heading, 105), size=10.5, weight="bold")
    for number, line in enumerate(lines):
        at = 0.015 + 0.49 * (number // rows), (below - 0.86 - _LINE * (number % rows)) / height
        _write(figure, *at, clipped(line, 66), size=9.5)
    _legend(figure, drawing, below / height)
    return figure


def _legend(figure: Figure, drawing: Drawing, top: float) -> None:
    used = {node.change for node in drawing.nodes} | {edge.change for edge in drawing.edges}
    handles = [
        Line2D([], [], color=colour, linestyle=dashes, linewidth=2.5, label=f"{sign} {change}")
        for change, (colour, dashes, sign, _) in _LOOKS.items()
        if change and change in used
    ]
    if handles:
        options = {"ncols": 4, "frameon": False, "fontsize": 8, "columnspacing": 1, "handletextpad": 0.4}
        figure.legend(handles=handles, loc="upper left", bbox_to_anchor=(0.005, top), **options)


def _panel(axes: Axes, drawing: Drawing, side: int) -> None:
    points = np.array([(node.x, node.y) for node in drawing.nodes])
    boxes = {
        at: _node(axes, node, side) for at, node in enumerate(drawing.nodes) if node.labels[side] is not None
    }
    pairs = {edge[:2] for edge in drawing.edges}
    for edge in drawing.edges:
        if edge.labels[side] is None:
            continue
        colour, dashes, sign, _ = _LOOKS[edge.change]
        style = {"color": colour, "linestyle": dashes, "linewidth": 2.6 if edge.change else 1.1}
        style["zorder"] = 2 if edge.change else 1
        start, end = points[edge.source], points[edge.target]
        if edge.source == edge.target:
            axes.add_patch(Circle(start - (0, 0.045), 0.032, fill=False, **style))
            middle = start - (0, 0.08)
        else:
            bend = 0.15 if (edge.target, edge.source) in pairs else 0
            style |= {"arrowstyle": "-|>" if drawing.directed else "-", "connectionstyle": f"arc3,rad={bend}"}
            axes.add_patch(FancyArrowPatch(start, end, patchB=boxes[edge.target], mutation_scale=11, **style))
            middle = (start + end) / 2 + bend / 2 * (end - start)[::-1] * (-1, 1)
        _edge_label(axes, middle, f"{sign} {_written(edge, side)}".strip(), colour if edge.change else _MUTED)


def _written(edge: Edge, side: int) -> str:
    return edge.labels[side] or "" if edge.labelled else ""


def _edge_label(axes: Axes, at: np.ndarray, text: str, colour: str) -> None:
    if text:
        edited = colour != _MUTED
        box = {
            "boxstyle": "round,pad=0.12",
            "fc": "white" if edited else "#f7f8fa",
            "ec": colour,
            "lw": edited,
        }
        look = {
            "size": 8 if edited else 6,
            "weight": "bold" if edited else "normal",
            "zorder": 3 + 2 * edited,
        }
        _write(axes, *at, text, color=colour, ha="center", va="center", bbox=box, **look)


def _node(axes: Axes, node: Node, side: int) -> Any:
    """Returns the node's outline, at which arrows stop."""
    colour, dashes, sign, shape = _LOOKS[node.change]
    box = {"boxstyle": "square,pad=0.3" if shape == "square" else "round,pad=0.3,rounding_size=0.75"}
    box |= {
        "fc": "white",
        "ec": colour if node.change else _MUTED,
        "ls": dashes,
        "lw": 1.8 if node.change else 0.9,
    }
    look = {"size": 7.5 if node.text else 3.5, "ha": "center", "va": "center", "zorder": 4}
    text = _write(
        axes, node.x, node.y, node.text.center(2, "\u2007" * (not node.text) or " "), bbox=box, **look
    )
    if tag := f"{sign} {node.labels[side]}".strip():
        look = {"size": 8, "weight": "bold", "color": colour} if node.change else {"size": 6.5, "color": _INK}
        _write(axes, node.x + 0.015, node.y - 0.035, tag, zorder=6, **look)
    return text.get_bbox_patch()


def _write(canvas: Axes | Figure, x: float, y: float, text: str, **look: Any) -> Any:
    """All text goes through here, so that an id such as `$x$` is never read as a formula."""
    return canvas.text(x, y, text, parse_math=False, usetex=False, **{"color": _INK} | look)
