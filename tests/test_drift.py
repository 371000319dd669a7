import csv
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from dygrace_ray import InputError, from_networkx, write_store
from dygrace_ray.pipeline import learning
from dygrace_ray.pipeline.audit import too_many_mistakes
from dygrace_ray.pipeline.doubt import doubt_after_drift
from dygrace_ray.pipeline.drift import Profile, compare
from tests.runs import later_firsts, run_here, table, tree_store


def errors(rng, count, shift=0.0, share=0.5):
    """Two classes, told apart by the difference of their log errors."""
    side = np.where(rng.random(count) < share, 2.0, -2.0)
    logs = rng.normal(size=(count, 2)) / 2 + np.outer(side + shift, [0.5, -0.5])
    return Profile(np.exp(logs), rng.normal(size=(count, 2)), logs.argmin(1))


@pytest.mark.parametrize("count", [500, 50_000])
def test_false_alarms_are_rare(count):
    rng = np.random.default_rng(0)
    assert sum(compare([(errors(rng, count // 5), errors(rng, count))]).is_drift for _ in range(20)) <= 1


def test_an_alarm_needs_an_effect_and_enough_graphs():
    rng = np.random.default_rng(0)
    slight = compare([(errors(rng, 100_000), errors(rng, 100_000, 0.1))])
    assert slight.p_value < 1e-6 and not slight.is_drift
    assert compare([(errors(rng, 300), errors(rng, 300, 1.5))]).is_drift
    assert compare([(errors(rng, 300), errors(rng, 5, 9))]) is None


def test_single_precision_errors_give_p_values_below_its_range():
    rng = np.random.default_rng(0)
    earlier, later = (errors(rng, 2000) for _ in range(2))
    earlier = replace(earlier, errors=earlier.errors.astype(np.float32))
    later = replace(later, errors=4 * later.errors.astype(np.float32))
    assert 0 < compare([(earlier, later)]).p_value < 1e-50


def test_a_new_class_balance_casts_no_doubt_and_a_slide_does():
    rng, shares = np.random.default_rng(0), np.array([0.5, 0.5])
    rebalanced = [doubt_after_drift(errors(rng, 500), errors(rng, 500, share=0.8), shares) for _ in range(20)]
    assert rebalanced.count(None) >= 15
    assert doubt_after_drift(errors(rng, 500), errors(rng, 500, shift=3), shares).everything
    assert doubt_after_drift(errors(rng, 500), errors(rng, 500, share=1), shares).everything


def test_an_audit_allows_the_mistakes_that_the_model_expects():
    wrong = np.arange(50) < 8
    assert too_many_mistakes(np.tile([0.99, 0.01], (50, 1)), wrong)
    assert not too_many_mistakes(np.tile([0.8, 0.2], (50, 1)), wrong)


@pytest.fixture(scope="module")
def inflation(tmp_path_factory):
    """Class 1 is the heaviest third of each snapshot, and all weights grow by 15% a snapshot."""
    rng, batches = np.random.default_rng(0), []
    for age in range(3):
        levels = rng.lognormal(1, 0.4, 400)
        graphs = [nx.gnm_random_graph(8, 12, seed=int(seed)) for seed in rng.integers(10**6, size=400)]
        for graph, level in zip(graphs, levels, strict=True):
            nx.set_edge_attributes(graph, level * 1.15**age, "weight")
        ids = [f"={row:03d}" for row in range(400)]
        batches.append((str(age), from_networkx(graphs, levels > np.quantile(levels, 2 / 3), ids)))
    return write_store(tmp_path_factory.mktemp("inflation"), batches)


def test_growth_is_signalled_and_an_oracle_restores_validity(tmp_path):
    store = tree_store(tmp_path / "store", 300, 4, grow=4, drift_from=2)
    run = run_here(store, tmp_path / "run", "has-cycle", labels="first")
    drift = table(run, "drift")
    assert drift.drift.tolist() == [False, False, True, True]
    assert drift.action.tolist() == ["trained", "none", "retrained", "retrained"]
    assert drift.oracle_calls.tolist() == [0, 50, 50, 50]
    assert later_firsts(run, store).valid.mean() >= 0.95


def test_a_changed_classifier_is_noticed_though_the_data_stands_still(trees, tmp_path):
    def fickle(graphs):
        return [int(nx.is_forest(graph) == (graph.graph["snapshot"] == "2")) for graph in graphs]

    run = run_here(trees, tmp_path / "run", fickle, labels="first")
    drift = table(run, "drift")
    assert drift.finding.tolist()[1:] == ["no drift", "labels disagree"]
    assert drift.agreement[2] < 0.1 and drift.drift[2]
    classes = table(run, "errors").query("snapshot == '2'").graph_class
    assert np.mean(classes.to_numpy() != trees["2"].load().labels.to_pylist()) > 0.9


def test_without_labels_doubt_is_shown_and_a_filled_sheet_lifts_it(inflation, tmp_path):
    run = run_here(inflation, tmp_path / "run", labels="first")
    rows = later_firsts(run, inflation)
    assert rows[rows.status == "estimated"].valid.mean() >= 0.9
    assert (rows.status == "uncertain").mean() > 0.05

    sheet = list(csv.DictReader((tmp_path / "run/to_label.csv").read_text().splitlines()))
    assert all(row["graph_id"].startswith("'=") for row in sheet)
    for row in sheet:
        row["label"] = inflation[row["snapshot"]].graph(row["graph_id"][1:]).labels[0].as_py().upper()
        row["graph_id"] = "mangled by a spreadsheet"
    with (tmp_path / "run/to_label.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([sheet[0].keys(), *(row.values() for row in sheet)])
    run = run_here(inflation, tmp_path / "run", labels="first", answers=str(tmp_path / "run/to_label.csv"))
    assert table(run, "drift").action.iloc[-1] == "retrained"
    assert not table(run, "errors").query("snapshot == '2'").doubted.any()
    assert later_firsts(run, inflation).valid.mean() > 0.9
    again = run_here(inflation, tmp_path / "run", labels="first", answers=str(tmp_path / "run/to_label.csv"))
    assert again.records == run.records


@pytest.mark.parametrize(
    ("row", "message"), [("1,nobody,0,", "no graph 'nobody'"), ("1,5,0,k0", "key of another")]
)
def test_answers_about_unknown_graphs_are_refused(trees, tmp_path, row, message):
    (tmp_path / "answers.csv").write_text(f"snapshot,graph_id,label,key\n{row}\n")
    with pytest.raises(InputError, match=message):
        run_here(trees, tmp_path / "run", answers=str(tmp_path / "answers.csv"))


def test_a_new_spelling_of_a_class_is_refused(tmp_path):
    graphs = [nx.path_graph(2), nx.path_graph(3)]
    batches = [
        ("1", from_networkx(graphs, ["True", "False"])),
        ("2", from_networkx(graphs, ["TRUE", "False"])),
    ]
    with pytest.raises(InputError, match="'TRUE' where earlier ones have 'True'"):
        run_here(write_store(tmp_path / "store", batches), tmp_path / "run")


def test_an_update_that_collapses_a_class_is_undone(trees, trees_run, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "COLLAPSE", 2)  # Now every update counts as one.
    run = run_here(trees, tmp_path / "run", labels="first", adapt="always")
    assert table(run, "drift").action.tolist() == ["trained", "update undone", "update undone"]
    assert table(run).equals(table(trees_run))
