import networkx as nx
import pandas as pd
import pytest

from dygrace_ray import InputError, Settings, from_networkx
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.engine import InProcess
from dygrace_ray.pipeline.evaluate import evaluate, measure


def test_the_four_methods_stand_side_by_side(trees):
    rows = evaluate(Context(InProcess(), Settings()), trees.snapshots[:2], folds=2, sample=100)
    assert rows.oracle_calls.tolist() == [50, 0, 50, 0, 0, 0, 100, 100]
    later = rows[rows.snapshot == "1"].set_index("method")
    assert later.correctness_at_1["dce"] == 1 and later.correctness_at_1["default"] >= 0.9
    assert 0.3 < later.correctness_at_1["random"] < 0.7
    assert later.distance_at_1["default"] < later.distance_at_1["random"] < later.distance_at_1["paper"]


def test_an_unexplained_graph_is_a_failure_and_not_a_distance_of_zero():
    graphs = from_networkx([nx.path_graph(3)] * 4, "aabb")
    rows = [("0", 1, "1", 2), ("0", 2, "2", 8), ("1", 1, None, None), ("2", 1, "0", 3)]
    pairs = pd.DataFrame(rows, columns=["graph_id", "rank", "counterfactual_id", "distance"])
    assert measure(pairs, graphs, graphs) == {
        "explained": 0.5,
        "correctness_at_1": 0.25,
        "correctness_at_k": 0.5,
        "distance_at_1": 2.5,
        "distance_at_k": 4,
        "sparsity_at_1": 0.5,
        "sparsity_at_k": 0.8,
    }


def test_every_graph_needs_its_true_class():
    snapshot = Snapshot.of("1", from_networkx([nx.path_graph(3)] * 3, ["a", "b", None]))
    with pytest.raises(InputError, match="Graph '2' of snapshot 1 has no label"):
        evaluate(Context(InProcess(), Settings()), (snapshot,), folds=2, sample=10)
