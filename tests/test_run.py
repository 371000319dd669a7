import networkx as nx
import numpy as np
import pandas as pd
import pytest

from dygrace_ray.errors import InputError
from dygrace_ray.graphs import snapshot as snapshots
from dygrace_ray.graphs.nx import from_networkx, to_networkx
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.pipeline import candidates
from dygrace_ray.search.script import pair_script
from tests.runs import assert_same_results, judged, later_firsts, run_here, table, tree_store
from tests.samples import random_graphs


def store_of(path, *snapshots_and_labels):
    return write_store(path, [(str(i), from_networkx(*pair)) for i, pair in enumerate(snapshots_and_labels)])


def test_every_graph_gets_k_valid_counterfactuals_nearest_first(trees, trees_run):
    rows = judged(table(trees_run), trees)
    assert rows.groupby(["snapshot", "graph_id"])["rank"].agg(list).tolist() == [list(range(1, 11))] * 600
    assert rows.groupby(["snapshot", "graph_id"]).distance.is_monotonic_increasing.all()
    assert (rows.graph_id != rows.counterfactual_id).all()
    assert (rows.graph_class != rows.counterfactual_class).all()
    first = rows[rows.snapshot == "0"]
    assert first.valid.all() and (first.status == "verified").all() and (first.probability == 1).all()
    later = later_firsts(trees_run, trees)
    assert later.valid.mean() >= 0.99
    assert (later.status == "estimated").mean() > 0.95
    assert abs(later.probability.mean() - later.valid.mean()) < 0.05
    assert trees_run.records[0].alpha > 0 and trees_run.records[0].beta > 0


def test_the_distance_is_the_length_of_a_script(trees, trees_run):
    for row in table(trees_run).query("snapshot == '2'").sample(15, random_state=0).itertuples():
        pair = trees["2"].graph(row.graph_id), trees["2"].graph(row.counterfactual_id)
        assert (
            len(pair_script(*pair, trees_run.settings.align, trees_run.records[2].effort).edits)
            == row.distance
        )


def test_results_do_not_depend_on_the_sizes_of_shards_and_blocks(trees_run, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "PART_GRAPHS", 37)
    monkeypatch.setattr(candidates, "BLOCK_SIZE", 1500)
    store = tree_store(tmp_path / "store", 200, 3)
    assert len(store["0"].parts) == 6
    assert_same_results(run_here(store, tmp_path / "run", labels="first"), trees_run)


def test_aligned_by_id_the_nearest_is_the_true_nearest(tmp_path):
    graphs = random_graphs(3, count=40, weighted=True)
    labels = [row % 3 for row in range(40)]
    rows = table(run_here(store_of(tmp_path / "store", (graphs, labels)), tmp_path / "run", align="id", k=2))

    def distance(a, b):
        edges = [{frozenset((u, v)): w for u, v, w in graph.edges(data="weight")} for graph in (a, b)]
        return len(set(a) ^ set(b)) + sum(edges[0].get(e) != edges[1].get(e) for e in {*edges[0], *edges[1]})

    for query, graph in enumerate(graphs):
        nearest = sorted((distance(graph, graphs[c]), c) for c in range(40) if labels[c] != labels[query])[:2]
        found = rows[rows.graph_id == str(query)]
        assert list(zip(found.distance, found.counterfactual_id.astype(int), strict=True)) == nearest


def test_odd_graphs_and_snapshots_all_get_rows(tmp_path):
    odd = [nx.empty_graph(1), nx.empty_graph(0), nx.Graph([(0, 0)]), nx.path_graph(3), nx.path_graph(3)]
    store = store_of(
        tmp_path / "store",
        (odd, ["a", "a", "b", "b", "a"]),
        (odd, ["b"] * 5),
        (odd[:1], [None]),
        (odd, ["a", "new", "b", None, None]),
    )
    run = run_here(store, tmp_path / "run")
    rows = table(run)
    assert rows.groupby("snapshot").graph_id.nunique().tolist() == [5, 5, 1, 5]
    assert rows.query("snapshot == '0' and graph_id == '3'").distance.tolist() == [0, 4, 5]
    alone = rows[rows.snapshot.isin(["1", "2"])]
    assert len(alone) == 6 and (alone.status == "none").all()
    assert alone.counterfactual_id.isna().all() and alone.reason.notna().all()
    assert set(rows.query("snapshot == '3' and graph_id == '1'").graph_class) == {"new"}
    assert table(run, "drift").finding[2] == "too small to judge"


def test_a_stored_label_is_never_overruled(trees, tmp_path):
    later = trees["1"].load()
    labels = later.labels.to_pylist()
    labels[7] = "10"[int(labels[7])]
    store = write_store(
        tmp_path / "store", [("0", trees["0"].load()), ("1", later.with_labels(labels[:8] + [None] * 192))]
    )
    rows = table(run_here(store, tmp_path / "run")).query("snapshot == '1'")
    assert set(rows[rows.graph_id == "7"].graph_class) == {labels[7]}
    both_labelled = (rows.graph_id.astype(int) < 8) & (rows.counterfactual_id.astype(int) < 8)
    assert ((rows.status == "verified") == both_labelled).all()


@pytest.mark.parametrize(
    ("labels", "message"), [([None] * 4, "has no labels"), (["x"] * 4, "only the class 'x'")]
)
def test_a_first_snapshot_without_two_classes_leaves_nothing(tmp_path, labels, message):
    store = store_of(tmp_path / "store", (random_graphs(1, count=4), labels))
    with pytest.raises(InputError, match=message):
        run_here(store, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_out_never_takes_over_another_folder(trees, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for out in (tmp_path, tmp_path / "thesis.tex", trees.location):
        with pytest.raises(InputError, match="new or empty folder"):
            run_here(trees, out)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_the_paper_preset_ranks_by_equation_4(trees, tmp_path):
    run = run_here(trees, tmp_path / "run", preset="paper", labels="first", epochs=5)
    assert set(table(run, "drift").action[1:]) <= {"adapted", "update undone"}
    record, errors = run.records[0], table(run, "errors").query("snapshot == '0'").set_index("graph_id")
    graphs = to_networkx(trees["0"].load())
    own = int(errors.graph_class["0"])
    scores = {}
    for graph_id in errors.index[errors.graph_class != str(own)]:
        h = np.log(errors.errors[graph_id].astype(float))
        distance = nx.symmetric_difference(graphs[0], graphs[int(graph_id)]).number_of_edges()
        scores[graph_id] = record.alpha * h[own] - record.beta * h[1 - own] + record.gamma / (1 + distance)
    best = pd.Series(scores).nlargest(10).index.tolist()
    assert table(run).query("snapshot == '0' and graph_id == '0'").counterfactual_id.tolist() == best


def test_a_pool_bounds_the_candidates(trees, tmp_path):
    rows = table(run_here(trees, tmp_path / "run", pool=20))
    assert set(rows.groupby(["snapshot", "counterfactual_class"]).counterfactual_id.nunique()) == {20}
    assert len(rows) == 6000


def test_changes_name_new_classes_and_stale_counterfactuals(tmp_path):
    paths = [nx.path_graph(size) for size in (2, 3, 5, 9)]
    first, second = from_networkx(paths, "aabb", "wxyz"), from_networkx(paths[:1] + paths[2:], "aab", "wyz")
    changes = table(
        run_here(write_store(tmp_path / "s", [("1", first), ("2", second)]), tmp_path / "run"), "changes"
    )
    now = changes[changes.snapshot == "2"]
    assert now.previous_counterfactual_id.tolist() == ["y", "x", "x"]
    assert now.class_changed.tolist() == [False, True, False]
    assert now.reason.tolist() == ["it now has the graph's class"] + ["it is not in this snapshot"] * 2
    assert now.stale.all() and not changes[changes.snapshot == "1"].stale.any()
