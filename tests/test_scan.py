"""The scans against a plain count of edits over networkx graphs."""

import pickle

import networkx as nx
import numpy as np
import pytest

from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.search import index as index_module
from dygrace_ray.search import tokens
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.scan import FAR, best_scoring, build_index, nearest, pair_distances, similarity
from dygrace_ray.settings import Align
from tests.samples import random_graphs


def aligned(graphs, align):
    """The shapes of `graphs`, and each graph as a dict from its paired nodes and edges to their values."""
    batch = from_networkx(graphs)
    shapes, ids, items = shapes_of(batch, align), batch.node_ids.to_pylist(), []
    for graph, first, stop in zip(graphs, shapes.node_offsets, shapes.node_offsets[1:], strict=False):
        order = [ids[first + node] for node in shapes.origin[first:stop]]
        place = {node: node if align is Align.ID else at for at, node in enumerate(order)}
        pair = tuple if graph.is_directed() else frozenset
        items.append(
            {place[str(node)]: (0, kind) for node, kind in graph.nodes(data="type")}
            | {
                pair((place[str(u)], place[str(v)])): (data.get("weight", 1), data.get("type"))
                for u, v, data in graph.edges(data=True)
            }
        )
    return shapes, items


def edits(a, b):
    changed = sum((a[key][0] != b[key][0]) + (a[key][1] != b[key][1]) for key in a.keys() & b.keys())
    return len(a.keys() ^ b.keys()) + changed


def check(candidate_graphs, query_graphs, align, ks=(1, 7)):
    (candidates, theirs), (queries, ours) = aligned(candidate_graphs, align), aligned(query_graphs, align)
    table = np.array([[edits(a, b) for b in theirs] for a in ours], int).reshape(len(ours), len(theirs))
    index = build_index(candidates)
    bias = np.random.default_rng(0).integers(4, size=len(theirs)) / 8

    def agree(found, merit, k):
        rows = np.argsort(-merit, axis=1, kind="stable")[:, :k]
        wanted = (rows, np.take_along_axis(table, rows, 1), np.take_along_axis(merit, rows, 1))
        for got, values, filler in zip(found, wanted, (-1, FAR, -np.inf), strict=False):
            assert got.shape == (len(ours), k)
            np.testing.assert_array_equal(got[:, : len(theirs)], values)
            assert (got[:, len(theirs) :] == filler).all()
        assert found[0].dtype == found[1].dtype == np.int32

    for k in ks:
        agree(nearest(index, queries, k), -table, k)
        for gamma in (-2.0, 0.0, 3.0):
            agree(best_scoring(index, queries, k, bias, gamma), bias + gamma * similarity(table), k)
    left, right = (axis.ravel()[:2000] for axis in np.indices(table.shape))
    np.testing.assert_array_equal(
        pair_distances(queries.take(left), candidates.take(right)), table[left, right]
    )
    return index


@pytest.fixture(params=["bitmaps", "postings", "both"])
def storage(request, monkeypatch):
    """Force each way of storing a token, which must not change any result."""
    holders = {"bitmaps": 0, "postings": 10**6, "both": index_module.BITMAP_HOLDERS}[request.param]
    monkeypatch.setattr(index_module, "BITMAP_HOLDERS", holders)


@pytest.mark.parametrize("align", Align)
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("weighted", "typed"), [(False, False), (True, False), (False, True), (True, True)])
def test_scans_match_the_reference(storage, align, directed, weighted, typed):
    graphs = random_graphs(1, 70, directed=directed, weighted=weighted, typed=typed)
    check(graphs[:55], graphs[50:], align, ks=(1, 7, 60))


@pytest.mark.parametrize("align", [Align.CANONICAL, Align.ID])
@pytest.mark.parametrize("options", [{"weighted": True}, {"typed": True}, {"weighted": True, "typed": True}])
def test_only_one_side_has_weights_or_types(storage, align, options):
    plain, rich = random_graphs(2, most_nodes=5), random_graphs(3, most_nodes=12, **options)
    check(plain, rich, align)
    check(rich, plain, align)


@pytest.mark.parametrize("weighted", [False, True])
def test_many_buckets_of_many_tiles_with_duplicates(storage, monkeypatch, weighted):
    monkeypatch.setattr(index_module, "BUCKET_GRAPHS", 1024)
    graphs = random_graphs(4, 2600, most_nodes=20, weighted=weighted)
    index = check(
        graphs + graphs[:300], random_graphs(5, 12, 30, weighted=weighted) * 2, Align.STORED, (1, 20, 1000)
    )
    assert len(index.buckets) > 2
    assert max(bucket.tiles for bucket in index.buckets) == 2
    assert sum(bucket.graphs for bucket in index.buckets) < len(graphs)


@pytest.mark.parametrize("align", [Align.CANONICAL, Align.ID])
def test_large_graphs_among_small_ones_with_continuous_weights(storage, align):
    rng = np.random.default_rng(6)
    graphs = [
        nx.barabasi_albert_graph(nodes, 2, seed=nodes % 3) for nodes in (2000, 10, 100, 1997, 400, 11, 1994)
    ]
    check(graphs[:5], graphs[3:], align, ks=(3,))
    for graph in graphs:
        nx.set_edge_attributes(graph, {edge: rng.random() for edge in graph.edges}, "weight")
    check(graphs[:5], graphs[3:], align, ks=(3,))


def test_the_largest_graphs_allowed():
    star, path = nx.star_graph(49_999), nx.path_graph(50_000)
    shapes = shapes_of(from_networkx([star, path, nx.star_graph(3)]), Align.STORED)
    rows, distances = nearest(build_index(shapes), shapes.take(np.array([0])), 3)
    assert rows.tolist() == [[0, 2, 1]]
    assert distances.tolist() == [[0, 2 * 49_996, 2 * 49_998]]


@pytest.mark.parametrize("align", Align)
def test_nothing_to_compare(align):
    some, bare = random_graphs(7, 4), [nx.Graph(), nx.empty_graph(3), nx.Graph()]
    for candidates, queries in [
        ([], some),
        (some, []),
        ([], []),
        (bare, some),
        (some, bare),
        (bare[:1], some + bare),
    ]:
        check(candidates, queries, align)


def test_a_worked_example():
    small, large = (shapes_of(from_networkx([nx.star_graph(leaves)]), Align.CANONICAL) for leaves in (2, 5))
    assert pair_distances(small, large).tolist() == [6]
    assert similarity(np.array([0, 3])).tolist() == [1, 0.25]


def test_zero_weights_of_either_sign_are_equal():
    check([nx.Graph([(0, 1, {"weight": 0.0})])], [nx.Graph([(0, 1, {"weight": -0.0})])], Align.STORED)


def test_an_index_works_from_read_only_memory():
    shapes = shapes_of(from_networkx(random_graphs(8, 80, weighted=True)), Align.ID)
    index, buffers = build_index(shapes), []
    pickled = pickle.dumps((index, shapes), protocol=5, buffer_callback=buffers.append)
    shared_index, shared_shapes = pickle.loads(pickled, buffers=[bytes(buffer) for buffer in buffers])
    assert not shared_index.buckets[0].entries.flags.writeable
    np.testing.assert_array_equal(nearest(shared_index, shared_shapes, 5), nearest(index, shapes, 5))


def test_graphs_with_equal_digests_are_not_taken_for_copies(monkeypatch):
    monkeypatch.setattr(tokens, "_digest", lambda *_: None)
    graphs = random_graphs(9, weighted=True)
    check(graphs * 2, graphs[:5] * 2, Align.CANONICAL)


def test_calls_that_make_no_sense_are_refused():
    shapes = shapes_of(from_networkx(random_graphs(10, 3)), Align.STORED)
    with pytest.raises(ValueError, match="k must be at least 1"):
        nearest(build_index(shapes), shapes, 0)
    with pytest.raises(ValueError, match="Cannot pair 3 graphs with 2"):
        pair_distances(shapes, shapes.take(np.arange(2)))
