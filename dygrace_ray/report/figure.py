"""One explanation as a matplotlib figure: the query beside its counterfactual, and the edits in words."""

import io
import os
from typing import Any, overload

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.report.drawing import SIGNS, Drawing, Edge, Node
from dygrace_ray.report.explanation import Explanation, Route, explanation_of, titled
from dygrace_ray.report.output import MAKER
from dygrace_ray.report.words import clipped, counted
from dygrace_ray.search.script import Script

type Graph = GraphBatch | nx.Graph
type RunFolder = Run | str | os.PathLike[str]

MOST_SENTENCES = 12
_WIDTH, _PANEL, _LINE = 10.0, 3.7, 0.22  # inches
_SIZE = 72 * complex(0.48 * _WIDTH, _PANEL)  # A panel in points. Places in it are x + y·i.
_LEFTS = (0.015, 0.505)
_INK, _MUTED, _PAPER = "#1c2430", "#5b6675", "#f7f8fa"
_STROKES: dict[str, tuple[str, Any]] = {  # colour and dashes, as in page.css
    "": ("#9aa4b2", "-"),
    "added": ("#0b7a53", "-"),
    "removed": ("#c4321c", (0, (2.2, 1.4))),
    "reweighted": ("#1f5fc4", (0, (4, 1, 1, 1))),
    "retyped": ("#8a3ab9", (0, (1, 1))),
}
_CENTRED = {"ha": "center", "va": "center"}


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
    below = 0.75 + _LINE * (rows + bool(drawing.note))
    height = 0.45 + _PANEL + below
    # Not from pyplot, so no window opens and no global state changes.
    figure = Figure((_WIDTH, height), facecolor="white")
    for side, name in enumerate((title, route.outcome) if route.outcome else (title,)):
        axes = figure.add_axes((_LEFTS[side], below / height, 0.48, _PANEL / height), facecolor=_PAPER)
        axes.set(xticks=[], yticks=[], xlim=(0, _SIZE.real), ylim=(_SIZE.imag, 0))
        axes.spines[:].set_color("#dfe3e9")
        _write(figure, _LEFTS[side], 1 - 0.32 / height, clipped(name, 48), size=11, weight="bold")
        for node in drawing.nodes:
            if node.look.labels[side] is not None:
                _node(axes, node, side)
        for edge in drawing.edges:
            if edge.look.labels[side] is not None:
                _edge(axes, drawing, edge, side)
    _legend(figure, drawing, below / height)
    _write(figure, _LEFTS[0], (below - 0.55) / height, clipped(route.heading, 105), size=10.5, weight="bold")
    for number, line in enumerate(lines):
        y = (below - 0.82 - _LINE * (number % rows)) / height
        _write(figure, _LEFTS[number // rows], y, clipped(line, 64), size=9.5)
    _write(figure, _LEFTS[0], 0.12 / height, drawing.note, size=7.5, color=_MUTED)
    return figure


def _legend(figure: Figure, drawing: Drawing, top: float) -> None:
    used = {node.look.change for node in drawing.nodes} | {edge.look.change for edge in drawing.edges}
    handles = [
        Line2D([], [], color=colour, linestyle=dashes, linewidth=2.5, label=f"{SIGNS[change]} {change}")
        for change, (colour, dashes) in _STROKES.items()
        if change and change in used
    ]
    if handles:
        figure.legend(
            handles=handles, loc="upper right", bbox_to_anchor=(0.99, top), ncols=4, frameon=False, fontsize=9
        )


def _place(node: Node) -> complex:
    return complex(32 + node.x * (_SIZE.real - 64), 24 + node.y * (_SIZE.imag - 60))


def _radii(node: Node) -> tuple[float, float]:
    return (max(7, 2.5 * len(node.text) + 3), 7) if node.text else (3, 3)


def _node(axes: Axes, node: Node, side: int) -> None:
    (change, _, tags), at = node.look, _place(node)
    colour, dashes = _STROKES[change]
    shape = "square" if change == "added" else "circle" if len(node.text) <= 2 else "round"
    box = {"boxstyle": f"{shape},pad=0.25", "fc": "white", "ec": _MUTED, "lw": 0.9}
    box |= {"ec": colour, "ls": dashes, "lw": 1.8} if change else {}
    size = 7.5 if node.text else 3.5
    _write(axes, at.real, at.imag, node.text or " ", size=size, bbox=box, zorder=4, **_CENTRED)
    look = {"size": 8, "weight": "bold", "color": colour} if change else {"size": 6.5}
    _write(axes, at.real, at.imag - _radii(node)[1] - 3, tags[side], ha="center", zorder=6, **look)


def _edge(axes: Axes, drawing: Drawing, edge: Edge, side: int) -> None:
    (change, _, tags), target = edge.look, drawing.nodes[edge.target]
    colour, dashes = _STROKES[change]
    start, end, along = _place(drawing.nodes[edge.source]), _place(target), np.linspace(0, 1, 101)
    if edge.source == edge.target:
        curve, middle = start + 11j - 9j * np.exp(2j * np.pi * along), start + 27j
    else:
        bend = 0.3j * any(other[:2] == (edge.target, edge.source) for other in drawing.edges)
        curve = start + (end - start) * (along - bend * along * (1 - along))
        middle = curve[50]
        if drawing.directed:
            wide, high = _radii(target)
            outside = np.hypot((curve - end).real / wide, (curve - end).imag / high) > 1
            heading = np.exp(1j * np.angle(curve[-1] - curve[-2]))
            head = curve[max(50, int(outside.sum()))] + heading * np.array([0, -7 + 3.4j, -7 - 3.4j])
            axes.add_patch(Polygon(np.column_stack([head.real, head.imag]), color=colour, lw=0, zorder=2))
    width = 1.1 if not change or (drawing.crowded and change != "added") else 2.6
    axes.plot(
        curve.real, curve.imag, color=colour, linestyle=dashes, linewidth=width, zorder=1 + bool(change)
    )
    box = {
        "boxstyle": "round,pad=0.15",
        "fc": "white" if change else _PAPER,
        "ec": colour,
        "lw": bool(change),
    }
    look = (
        {"size": 8, "weight": "bold", "color": colour, "zorder": 3.5} if change else {"size": 6, "zorder": 3}
    )
    _write(axes, middle.real, middle.imag, tags[side], bbox=box, **look | _CENTRED)


def _write(canvas: Axes | Figure, x: float, y: float, text: str, **look: Any) -> None:
    """All text goes through here, so that an id such as `$x$` is never read as a formula."""
    look.setdefault("color", _INK)
    canvas.text(x, y, text, parse_math=False, usetex=False, **look)
