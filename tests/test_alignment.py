"""Node orders keep each graph as it is, and the canonical one ignores the numbering."""

import networkx as nx
import numpy as np
import pytest

from dygrace_ray.graphs.batch import type_key
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.scan import build_index, nearest, pair_distances
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.settings import Align
from tests.samples import random_batch, random_graphs

KINDS = [{}, {"directed": True}, {"weighted": True}, {"directed": True, "weighted": True, "typed": True}]


def renumbered(graphs):
    rng = np.random.default_rng(0)
    return [nx.relabel_nodes(g, dict(zip(g, rng.permutation(len(g)), strict=True))) for g in graphs]


def distances(left, right, align):
    return pair_distances(shapes_of(from_networkx(left), align), shapes_of(from_networkx(right), align))


@pytest.mark.parametrize("align", Align)
@pytest.mark.parametrize("kind", KINDS)
def test_shapes_hold_the_same_graphs(align, kind):
    graphs = [*random_graphs(1, most_nodes=14, **kind), nx.DiGraph() if kind.get("directed") else nx.Graph()]
    batch = from_networkx(graphs)
    shapes = shapes_of(batch, align)
    for row, graph in enumerate(graphs):
        one, ids = shapes.take(np.array([row])), batch.take([row]).node_ids.to_pylist()
        order = [ids[node] for node in one.origin]
        assert sorted(order) == sorted(graph)
        assert align is not Align.STORED or order == ids
        assert one.names.tolist() == (sorted(map(type_key, order)) if align is Align.ID else [])
        node_types = one.node_types.tolist() or [0] * len(order)
        assert node_types == [type_key(graph.nodes[node].get("type", "")) for node in order]
        pairs = list(zip(one.source.tolist(), one.target.tolist(), strict=True))
        assert pairs == sorted(set(pairs))
        assert len(pairs) == graph.number_of_edges()
        assert graph.is_directed() or all(u <= v for u, v in pairs)
        edges = [graph.edges[order[u], order[v]] for u, v in pairs]
        assert (one.weights.tolist() or [1] * len(pairs)) == [edge["weight"] for edge in edges]
        assert (one.edge_types.tolist() or [0] * len(pairs)) == [
            type_key(edge.get("type", "")) for edge in edges
        ]


@pytest.mark.parametrize("kind", KINDS)
def test_the_canonical_order_ignores_the_numbering(kind):
    graphs = random_graphs(2, 300, most_nodes=16, **kind)
    # Colour refinement cannot settle every tie in a graph with symmetries.
    assert np.mean(distances(graphs, renumbered(graphs), Align.CANONICAL) == 0) >= 0.98
    assert np.mean(distances(graphs, renumbered(graphs), Align.STORED) == 0) < 0.5


def test_symmetric_graphs_and_large_hubs_ignore_the_numbering():
    graphs = [
        nx.cycle_graph(9),
        nx.complete_graph(7),
        nx.path_graph(40),
        nx.star_graph(5000),
        nx.wheel_graph(3000),
    ]
    assert not distances(graphs, renumbered(graphs), Align.CANONICAL).any()


@pytest.mark.parametrize("align", Align)
def test_an_order_does_not_depend_on_the_rest_of_the_batch(align):
    plain, rich = random_graphs(3), random_graphs(4, weighted=True, typed=True)
    apart = Shapes.concat([shapes_of(from_networkx(graphs), align) for graphs in (plain, rich)])
    for together, expected in zip(shapes_of(from_networkx(plain + rich), align), apart, strict=True):
        np.testing.assert_array_equal(together, expected)


def test_match_starts_from_the_canonical_order():
    batch = random_batch(5)
    np.testing.assert_array_equal(
        shapes_of(batch, Align.MATCH).origin, shapes_of(batch, Align.CANONICAL).origin
    )


def test_ids_pair_nodes_whatever_their_place():
    assert distances([nx.Graph(["ab", "bc"])], [nx.Graph(["bc", "cd"])], Align.ID).tolist() == [4]


def test_the_canonical_order_brings_similar_graphs_near():
    _, batch = next(iter(tree_cycles(500, 1)))
    shapes, cyclic = shapes_of(batch, Align.CANONICAL), batch.edge_counts >= batch.node_counts
    _, found = nearest(
        build_index(shapes.take(np.flatnonzero(cyclic))), shapes.take(np.flatnonzero(~cyclic)), 1
    )
    assert found.mean() < 14
