import sys

import networkx as nx
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from dygrace_ray import Explainer
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.nx import from_networkx, to_networkx
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.oracles.estimator import SklearnOracle
from dygrace_ray.oracles.oracle import Oracle
from tests.runs import run_here, table
from tests.samples import random_graphs


def ask(given, graphs, classes=()):
    batch = from_networkx(graphs)
    return Oracle.of(given).at(Snapshot.of("may", batch), classes).classify(batch)


def has_cycle(graph):
    return int(next(nx.simple_cycles(graph), None) is not None)


class Counting:
    def __init__(self, rule=has_cycle, fail_at=None):
        self.rule, self.fail_at, self.asked = rule, fail_at, []

    def __call__(self, graphs):
        if graphs[0].graph["snapshot"] == self.fail_at:
            raise RuntimeError("out of coffee")
        assert all("label" not in graph.graph for graph in graphs)
        self.asked += [(graph.graph["snapshot"], graph.graph["graph_id"]) for graph in graphs]
        return [self.rule(graph) for graph in graphs]


@pytest.fixture(scope="module")
def unlabelled(trees, tmp_path_factory):
    batches = [(each.name, each.load().with_labels([None] * len(each))) for each in trees.snapshots]
    return write_store(tmp_path_factory.mktemp("unlabelled"), batches)


@pytest.mark.parametrize("directed", [False, True])
def test_built_in_rules_agree_with_plain_ones(directed):
    graphs = random_graphs(5, count=200, directed=directed, weighted=True)
    weights = [np.array([w for *_, w in graph.edges(data="weight")] or [0]) for graph in graphs]
    means = [own.mean() for own in weights]
    assert ask("has-cycle", graphs) == [str(has_cycle(graph)) for graph in graphs]
    assert ask("mean-weight=60", graphs) == [str(int(mean > np.percentile(means, 60))) for mean in means]
    assert ask("negative-share=0.25", graphs) == [str(int((own < 0).mean() > 0.25)) for own in weights]


def test_answers_are_spelled_as_the_labels_are():
    graphs = random_graphs(1, count=4)
    assert ask(lambda _: [True, 0.0, np.int64(1), "0"], graphs, ["0", "1"]) == list("1010")
    assert ask(lambda _: [True, False] * 2, graphs, ["1"]) == ["1", "False"] * 2


@pytest.mark.parametrize(
    ("oracle", "message"),
    [
        (lambda _: 1 / 0, "raised ZeroDivisionError.*graph '0', '1' of snapshot may"),
        (lambda _: [0], "returned 1 classes for 2 graphs"),
        (lambda _: [0, "cat"], "returned 'cat', which is not one of the classes 0, 1, on graph '1'"),
        (lambda _: np.eye(2), "not one of the classes"),
        (lambda _: {"0": 1, "1": 0}, "returned a dict"),
        ("has-cycles", "There is no oracle"),
        ("mean-weight=300", "from 0 to 100"),
        ("nowhere.py:f", "there is no file"),
        ("json:nothing", "defines no 'nothing'"),
    ],
)
def test_a_faulty_oracle_is_named(oracle, message):
    with pytest.raises(InputError, match=message):
        ask(oracle, random_graphs(1, count=2), ["0", "1"])


def test_an_estimator_is_an_oracle():
    estimator = DecisionTreeClassifier().fit([[1], [9]], ["small", "large"])
    assert ask(
        SklearnOracle(estimator, lambda graph: [len(graph)]), [nx.path_graph(2), nx.path_graph(8)]
    ) == ["small", "large"]


def test_the_first_snapshot_is_labelled_once_and_later_ones_within_the_budget(unlabelled, tmp_path):
    oracle = Counting()
    run = run_here(unlabelled, tmp_path / "run", oracle, oracle_budget=15)
    assert table(run, "drift").oracle_calls.tolist() == [200, 15, 15]
    assert len(oracle.asked) == len(set(oracle.asked)) == 230


def test_two_oracles_give_different_explanations_each_verified_by_its_own(unlabelled, tmp_path):
    graphs = {
        (each.name, g.graph["graph_id"]): g for each in unlabelled.snapshots for g in to_networkx(each.load())
    }
    answers = []
    for name, rule in (
        ("cycle", has_cycle),
        ("hub", lambda graph: int(max(dict(graph.degree).values()) > 4)),
    ):
        oracle = Counting(rule)
        rows = table(run_here(unlabelled, tmp_path / name, oracle, verify=True, k=2))
        assert (rows.status == "verified").all() and sorted(oracle.asked) == sorted(graphs)
        assert all(
            rule(graphs[r.snapshot, r.graph_id]) != rule(graphs[r.snapshot, r.counterfactual_id])
            for r in rows.itertuples()
        )
        answers.append(rows.counterfactual_id)
    assert (answers[0] != answers[1]).mean() > 0.5


def test_a_failing_oracle_keeps_the_finished_snapshots(unlabelled, tmp_path):
    with pytest.raises(InputError, match="Counting raised RuntimeError: out of coffee"):
        run_here(unlabelled, tmp_path / "run", Counting(fail_at="2"))
    assert set(table(tmp_path / "run").snapshot) == {"0", "1"}
    mended = Counting()
    run_here(unlabelled, tmp_path / "run", mended)
    assert {snapshot for snapshot, _ in mended.asked} == {"2"}


def test_a_resumed_run_does_not_ask_again(unlabelled, tmp_path):
    (tmp_path / "model.py").write_text(
        f"def classify(graphs):\n    open({str(tmp_path / 'calls')!r}, 'a').write('x' * len(graphs))\n"
        "    return [g.number_of_edges() > 27 for g in graphs]\n"
    )

    def interrupt(stage, done, total):
        if stage == "train":
            raise KeyboardInterrupt

    oracle = f"{tmp_path / 'model.py'}:classify"
    with pytest.raises(KeyboardInterrupt):
        run_here(unlabelled, tmp_path / "run", oracle, oracle_budget=0, progress=interrupt)
    assert set(table(run_here(unlabelled, tmp_path / "run", oracle, oracle_budget=0)).graph_class) == {
        "True",
        "False",
    }
    assert len((tmp_path / "calls").read_text()) == 200


def test_scores_are_not_classes():
    with pytest.raises(InputError, match=r"returned 0\.13, which is not a class"):
        ask(lambda _: np.array([0.13, 0.93]), random_graphs(1, count=2))


def test_a_file_finds_its_neighbours_and_its_own_pickled_classes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path / "elsewhere"), *sys.path])
    for folder, answer in (("elsewhere", "wrong"), ("models", "right")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "neighbour_of_oracle.py").write_text(f"ANSWER = {answer!r}")
    (tmp_path / "models/model.py").write_text(
        "import pickle, neighbour_of_oracle\n"
        "class Net:\n    def __call__(self, graphs):\n        return [neighbour_of_oracle.ANSWER] * len(graphs)\n"
        "net = pickle.loads(b'c__main__\\nNet\\n(tR.')\n"
    )
    assert ask(f"{tmp_path}/models/model.py:net", random_graphs(1, count=1)) == ["right"]


def test_a_percentile_is_that_of_the_snapshot_explained_against():
    graphs = [nx.Graph([(0, 1, {"weight": weight})]) for weight in range(1, 21)]
    explainer = (
        Explainer("mean-weight", preset="paper", verify=True, k=1, epochs=1).fit(graphs).update(graphs)
    )
    assert explainer.explain(graphs[-1:])[["graph_class", "status"]].values.tolist() == [["1", "verified"]]


def test_a_rewritten_oracle_is_named_and_redone_on_request(trees, tmp_path, capsys):
    store, model = (
        write_store(tmp_path / "store", [("0", trees["0"].load().with_labels([None] * 200))]),
        tmp_path / "m.py",
    )

    def classes(source, **options):
        model.write_text(f"def f(graphs):\n    return [{source} for g in graphs]\n")
        return set(table(run_here(store, tmp_path / "run", f"{model}:f", **options)).graph_class)

    assert classes("'ab'[len(g.edges) > 27]") == classes("'xy'[len(g.edges) > 27]") == {"a", "b"}
    assert "oracle's file has changed" in capsys.readouterr().out
    with pytest.raises(InputError, match="NameError"):
        classes("typo", redo=True)
    assert set(table(tmp_path / "run").graph_class) == {"a", "b"}
    assert classes("'xy'[len(g.edges) > 27]", redo=True) == {"x", "y"}
