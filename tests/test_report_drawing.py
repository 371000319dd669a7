"""Drawings, figures and edits in words, from graphs in memory."""

import networkx as nx
import numpy as np
import pytest
from matplotlib.text import Text
from scipy.spatial.distance import pdist

from dygrace_ray import InputError, draw_explanation, from_networkx
from dygrace_ray.report.drawing import MOST_EDGES, MOST_NODES
from dygrace_ray.report.explanation import Route
from dygrace_ray.report.figure import png
from dygrace_ray.report.layout import positions
from dygrace_ray.report.words import percent
from dygrace_ray.search.script import Edit, Script, pair_script
from tests.report_runs import AWKWARD


def route(graph, *edits):
    return Route(from_networkx([graph]), list(edits), "after", "heading")


def test_every_kind_of_edit_has_its_mark_and_its_words():
    graph = nx.DiGraph([("a", "b", {"weight": 2}), ("b", "a", {"type": "x"}), ("b", "b"), ("b", "c")])
    graph.nodes["a"]["type"] = "C"
    every = route(
        graph,
        Edit("remove_edge", "b", "c"),
        Edit("remove_node", "c"),
        Edit("add_node", "d", type="O"),
        Edit("add_edge", "d", "d", -1.5, "y"),
        Edit("set_weight", "a", "b", 2.00001),
        Edit("set_type", "b", "a", type=""),
        Edit("set_type", "a", type="N"),
    )
    assert every.sentences() == [
        "Remove edge b → c",
        "Remove node c",
        "Add node d (type O)",
        "Add edge d → d (weight -1.5, type y)",
        "Raise the weight of edge a → b from 2.0 to 2.00001",
        "Change the type of edge b → a from x to none",
        "Change the type of node a from C to N",
    ]
    drawing = every.drawing()
    names = [node.name for node in drawing.nodes]
    assert {node.name: node.look.tags for node in drawing.nodes} == {
        "a": ("≠ ‹C›", "≠ ‹C›→‹N›"),
        "b": ("", ""),
        "c": ("×", ""),
        "d": ("", "+ ‹O›"),
    }
    assert {names[edge.source] + names[edge.target]: edge.look.tags for edge in drawing.edges} == {
        "ab": ("Δ w=2", "Δ w=2.0→2.00001"),
        "ba": ("≠ ‹x›", "≠ ‹x›→‹›"),
        "bb": ("", ""),
        "bc": ("×", ""),
        "dd": ("", "+ w=-1.5 ‹y›"),
    }


def test_a_large_graph_shows_the_neighbourhood_of_each_edit():
    graph = nx.path_graph(2000)
    graph.add_edges_from((0, leaf) for leaf in range(2000, 2800))
    drawing = route(graph, Edit("remove_edge", "0", "1"), Edit("add_edge", "1000", "1500", 1.0)).drawing()
    names = {node.name for node in drawing.nodes}
    assert len(names) == MOST_NODES and "60 of 2,800 nodes" in drawing.note and "outside" not in drawing.note
    assert names >= {"2", "3", "998", "1002", "1498", "1502", "2000"}, "the hub has not crowded out the rest"
    assert sorted(edge.look.change for edge in drawing.edges if edge.look.change) == ["added", "removed"]


def test_a_dense_graph_keeps_its_edits_and_stays_connected():
    drawing = route(nx.complete_graph(50), Edit("set_weight", "48", "49", 3.0)).drawing()
    shown = nx.Graph(edge[:2] for edge in drawing.edges)
    assert len(drawing.edges) == MOST_EDGES and len(shown) == 50 and nx.is_connected(shown)
    assert [edge.look.change for edge in drawing.edges if edge.look.change] == ["reweighted"]


@pytest.mark.parametrize(
    "graph",
    [nx.empty_graph(2), nx.empty_graph(20), nx.star_graph(30), nx.path_graph(9), nx.balanced_tree(2, 4)],
)
def test_nodes_lie_apart_inside_the_unit_square(graph):
    points = positions(len(graph), dict.fromkeys(graph.edges, 1))
    assert np.abs(points - 0.5).max() <= 0.5 + 1e-9 and pdist(points).min() > 0.02


@pytest.mark.parametrize("nodes", [0, 1])
def test_the_smallest_graphs_are_drawn(nodes):
    assert png(draw_explanation(nx.empty_graph(nodes), nx.empty_graph(nodes), Script({}, [])))


def test_a_figure_writes_ids_as_they_are():
    query = nx.path_graph(AWKWARD[2:6], nx.DiGraph)
    other = nx.DiGraph([*query.edges, ("$x$", "$x$"), ("$x$", "[red]")], graph_id="$\\frac{$", label="$y$")
    script = pair_script(from_networkx([query]), from_networkx([other]), "id")
    figure = draw_explanation(query, other, script)
    assert png(figure)  # Would fail if the broken formula were parsed.
    texts = [text.get_text() for text in figure.findobj(Text)]
    assert {"Counterfactual $\\frac{$ (class $y$)", "Add edge $x$ → [red]", "=1+1", "2 edits"} <= set(texts)
    assert [len(axes.lines) for axes in figure.axes] == [3, 5]
    with pytest.raises(InputError, match="script"):
        draw_explanation(query, other)


def test_shares_are_not_rounded_to_all_or_nothing():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
