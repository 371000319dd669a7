import inspect
import runpy
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dygrace_ray
from dygrace_ray import Explainer, InputError, from_frames, to_networkx, to_pyg
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.engine import InProcess
from dygrace_ray.pipeline.explain import explain_store
from dygrace_ray.storage.location import Location
from tests.runs import assert_same_results, judged, run_here, table
from tests.samples import real_data

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture(scope="module")
def fitted(trees):
    """From shuffled networkx graphs, and then from PyG's."""
    graphs = to_networkx(trees["0"].load())
    np.random.default_rng(0).shuffle(graphs)
    return Explainer(labels="first").fit(graphs).update(to_pyg(trees["1"].load()))


def test_a_saved_explainer_goes_on_as_a_run_would(fitted, trees, trees_run, tmp_path):
    fitted.save(tmp_path)
    with pytest.raises(InputError, match="overwrite=True"):
        fitted.save(tmp_path)
    loaded = Explainer.load(tmp_path).update(trees["2"].load())
    assert loaded.explanations_.equals(table(trees_run)) and loaded.drift_.equals(table(trees_run, "drift"))
    (tmp_path / "edits/000001").mkdir(parents=True)
    loaded.save(tmp_path, overwrite=True)
    assert (tmp_path / "edits/000001").exists()
    assert_same_results(tmp_path, trees_run)
    assert len(run_here(trees, tmp_path, labels="first", finished=pytest.fail).records) == 3


def test_new_graphs_are_explained_without_a_change_of_state(fitted, trees, trees_run, tmp_path):
    queries = write_store(
        tmp_path / "queries", [(n, b.with_labels([None] * 60)) for n, b in tree_cycles(60, 1, 9)]
    )
    before = fitted.explanations_
    rows = fitted.explain(queries)
    assert fitted.explanations_.equals(before)
    own, other = next(tree_cycles(60, 1, 9))[1].labels, trees["1"].load().labels
    assert len(rows) == 600 and (rows.graph_id != rows.counterfactual_id).all()
    assert (
        np.mean([own[int(r.graph_id)] != other[int(r.counterfactual_id)] for r in rows.itertuples()]) > 0.97
    )
    for _ in range(2):
        explain_store(
            Context(InProcess(), trees_run.settings), trees_run, 1, queries, Location.of(tmp_path / "out")
        )
    assert table(tmp_path / "out").equals(rows)


def test_scripts_and_edits(trees):
    explainer = Explainer("has-cycle", k=1).fit(trees["0"].load())
    row = judged(explainer.explain(), trees).iloc[0]
    assert row.valid and len(explainer.script(row.graph_id, row.counterfactual_id).edits) == row.distance
    edits = explainer.edit([nx.path_graph(28)])
    assert edits.op.tolist() == ["add_edge"] and edits.verified.all()


def test_data_frames_go_in():
    edges = pd.DataFrame({"snapshot": 1, "graph_id": ["007", "007", "x"], "source": 0, "target": [1, 2, 1]})
    graphs = pd.DataFrame({"snapshot": 1, "graph_id": ["007", "x"], "label": ["fraud", "fine"]})
    rows = Explainer().fit(from_frames(edges, graphs)).explain()
    assert rows[["graph_id", "counterfactual_class", "distance"]].values.tolist() == [
        ["x", "fraud", 2],
        ["007", "fine", 2],
    ]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda _: Explainer().explain(), "Call fit first"),
        (lambda _: Explainer().fit(nx.path_graph(2)), "Give a list of graphs"),
        (lambda _: Explainer().fit([nx.path_graph(2)] * 2, pd.array([0, None])), "only the class"),
        (lambda _: Explainer(k=0), "-k is 0"),
        (lambda _: Explainer(k=2.5), "whole number"),
        (lambda _: Explainer(kay=1), "no setting 'kay'"),
        (lambda _: Explainer(align="best"), "Choose from"),
        (lambda _: Explainer(verify=True).fit([nx.path_graph(2)]), "needs a classifier"),
        (lambda _: Explainer().fit([nx.path_graph(2)], [0, 1]), "1 graphs and 2 labels"),
        (lambda _: Explainer().fit([nx.Graph(graph_id="a")] * 2, [0, 1]), "two graphs with the id 'a'"),
        (lambda fitted: fitted.update([nx.path_graph(2)], snapshot=1), "explained already"),
        (lambda fitted: fitted.explain([nx.DiGraph([(0, 1)])]), "these are directed"),
        (lambda fitted: fitted.script("0", "nobody"), "no graph 'nobody'"),
    ],
)
def test_mistakes_are_named(fitted, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(fitted)


def test_every_exported_name_loads_and_shows_its_signature():
    exported = [getattr(dygrace_ray, name) for name in dygrace_ray.__all__]
    assert all(map(callable, exported))
    assert all(inspect.signature(each).parameters for each in exported if inspect.isfunction(each))


def test_the_trust_network_example(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(real_data("bitcoin-otc") / "soc-sign-bitcoinotc.csv")])
    result = runpy.run_path(str(EXAMPLES / "trust_network.py"))
    assert result["nearest"].counterfactual_class == "sound" and len(result["explainer"].drift_) == 6


def test_the_molecules_example(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(real_data("MUTAG"))])
    result = runpy.run_path(str(EXAMPLES / "molecules.py"))
    rows, new = result["explainer"].explain(), result["new"]
    said = dict(zip(new.ids.to_pylist(), result["oracle"].classify_batch(new), strict=True))
    assert (rows.status == "verified").all() and (
        rows.graph_id.map(said) != rows.counterfactual_id.map(said)
    ).all()


def test_many_query_snapshots_share_one_index(fitted, trees_run, tmp_path):
    queries, rows_indexed = list(tree_cycles(20, 3, 9)), []
    for count in (1, 3):
        context, store = Context(InProcess(), trees_run.settings), tmp_path / f"queries-{count}"
        explain_store(
            context, trees_run, 1, write_store(store, queries[:count]), Location.of(tmp_path / "out")
        )
        rows_indexed.append(context.stages["index"].rows)
    assert rows_indexed[0] == rows_indexed[1] > 0
    last = table(tmp_path / "out").query("snapshot == '2'").reset_index(drop=True)
    assert last.equals(fitted.explain(dict(queries[2:])))
