import networkx as nx
import numpy as np
import pytest

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.nx import from_networkx, to_networkx
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.matching import matched_distances
from dygrace_ray.search.script import Edit, apply_edits, pair_script
from dygrace_ray.settings import Align
from tests.samples import random_batch

KINDS = [{}, {"weighted": True, "typed": True}, {"directed": True, "weighted": True, "typed": True}]


def isomorphic(first, second):
    return nx.is_isomorphic(*to_networkx(first), *to_networkx(second), dict.__eq__, dict.__eq__)


@pytest.mark.parametrize("align", list(Align))
@pytest.mark.parametrize("kind", KINDS)
def test_a_script_turns_the_query_into_the_counterfactual(align, kind):
    batch = random_batch(1, count=40, **kind)
    for row in range(0, 40, 2):
        query, counterfactual = batch.take([row]), batch.take([row + 1])
        script = pair_script(query, counterfactual, align, 2)
        assert isomorphic(apply_edits(query, script.edits), counterfactual)
        assert len(set(script.matching.values())) == min(batch.node_counts[row : row + 2])


@pytest.mark.parametrize("most_nodes", [12, 400])
@pytest.mark.parametrize("kind", KINDS)
def test_a_script_is_as_long_as_the_matched_distance(kind, most_nodes):
    batch = random_batch(2, count=12, most_nodes=most_nodes, **kind)
    shapes = shapes_of(batch, Align.MATCH)
    rows, others = np.repeat(np.arange(6), 4), np.random.default_rng(0).integers(12, size=24)
    for effort in (1, 3):
        scripts = [
            pair_script(batch.take([row]), batch.take([other]), Align.MATCH, effort)
            for row, other in zip(rows, others, strict=True)
        ]
        distances = matched_distances(shapes, shapes, rows, others, effort)
        assert [len(script.edits) for script in scripts] == distances.tolist()


def test_shared_ids_are_paired_and_a_new_node_keeps_its_id():
    query, counterfactual = (from_networkx([nx.path_graph(nodes)]) for nodes in ("abc", "bcd"))
    script = pair_script(query, counterfactual, Align.ID)
    assert script.matching == {"b": "b", "c": "c"}
    assert script.edits == [
        Edit("remove_edge", "a", "b"),
        Edit("remove_node", "a"),
        Edit("add_node", "d"),
        Edit("add_edge", "c", "d", 1.0),
    ]


def test_a_new_node_gets_an_unused_id_and_no_features():
    graph = nx.Graph([("2", "3")])
    nx.set_node_attributes(graph, 0.5, "charge")
    query = from_networkx([graph])
    edited = apply_edits(query, pair_script(query, from_networkx([nx.path_graph(3)]), Align.MATCH).edits)
    assert edited.node_ids.to_pylist() == ["2", "3", "4"]
    np.testing.assert_equal(edited.features[:, 0], [0.5, 0.5, np.nan])


@pytest.mark.parametrize(
    "edit",
    [
        Edit("remove_edge", "a", "c"),
        Edit("add_edge", "b", "a", 1.0),
        Edit("add_edge", "a", "z", 1.0),
        Edit("remove_node", "a"),
        Edit("add_node", "a"),
        Edit("set_weight", "a", "b"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused(edit):
    with pytest.raises(InputError):
        apply_edits(from_networkx([nx.path_graph("abc")]), [edit])
