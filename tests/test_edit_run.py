import contextlib
import shutil

import networkx as nx
import pandas as pd
import pytest

from dygrace_ray.edits.options import EditOptions
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.nx import from_networkx, to_networkx
from dygrace_ray.graphs.store import Store
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline import editing
from dygrace_ray.pipeline.edit_folder import edit_run
from dygrace_ray.pipeline.engine import InProcess
from dygrace_ray.pipeline.run import run_store
from dygrace_ray.settings import Settings
from dygrace_ray.storage.location import Location
from tests.runs import dygrace

HAS_CYCLE = Oracle.of("has-cycle")


def in_process():
    return contextlib.nullcontext(InProcess())


def never_started():
    raise AssertionError("There was no work for an engine.")


def snapshot(name):
    graphs = [nx.random_labeled_tree(10, seed=100 * name + seed) for seed in range(40)]
    for graph in graphs[::2]:
        graph.add_edge(*next(nx.non_edges(graph)))
    return str(name), from_networkx(graphs, [1, 0] * 20)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    store = write_store(folder / "store", map(snapshot, (1, 2)))
    run_store(store, Location.of(folder / "run"), Settings(), in_process)
    return folder / "run"


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def edit(run, oracle=HAS_CYCLE, engines=in_process, options=None, **choices):
    summaries = edit_run(Location.of(run), EditOptions(**options or {}), engines, oracle=oracle, **choices)
    rows = pd.read_parquet(run / "edits")
    return summaries, rows.sort_values(["snapshot", "graph_id", "answer", "step"], ignore_index=True)


def test_every_graph_is_flipped_and_the_edited_graphs_make_a_store(run, tmp_path):
    summaries, rows = edit(run, store=Location.of(tmp_path / "edited"))
    assert [(each.snapshot, each.graphs, each.answered) for each in summaries] == [
        ("1", 40, 40),
        ("2", 40, 40),
    ]
    assert len(rows) < 90 and rows["verified"].all() and set(rows["op"]) == {"add_edge", "remove_edge"}
    for each in Store.open(tmp_path / "edited").snapshots:
        graphs = to_networkx(each.load())
        assert [graph.graph["label"] for graph in graphs] == ["0", "1"] * 20
        assert [nx.is_forest(graph) for graph in graphs] == [True, False] * 20
    with pytest.raises(InputError, match="new folder"):
        edit(run, store=Location.of(tmp_path / "edited"))


def test_pieces_and_an_interruption_add_up_to_the_same_rows(run, finished, tmp_path, monkeypatch):
    _, whole = edit(shutil.copytree(finished, tmp_path / "whole"))
    monkeypatch.setattr(editing, "SHARD_GRAPHS", 7)
    _, few = edit(run, snapshots=["2"], graph_ids=["3", "17"])
    assert set(zip(few["snapshot"], few["graph_id"], strict=True)) == {("2", "3"), ("2", "17")}

    def interrupt(stage, done, total):
        if stage == "edit" and done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        edit(run, progress=interrupt)
    summaries, resumed = edit(run)
    assert [each.kept for each in summaries] == [14, 2]
    pd.testing.assert_frame_equal(resumed, whole)
    pd.testing.assert_frame_equal(edit(run, engines=never_started)[1], whole)


def test_other_options_replace_earlier_edits_only_on_request_and_on_success(run):
    _, guessed = edit(run, oracle=None, snapshots=["1"])
    with pytest.raises(InputError, match=r"--oracle was not given and is now has-cycle.*--redo"):
        edit(run)
    with pytest.raises(InputError, match="ZeroDivisionError"):
        edit(run, oracle=Oracle.of(lambda graphs: 1 / 0), redo=True)
    pd.testing.assert_frame_equal(edit(run, None, never_started, snapshots=["1"])[1], guessed)
    _, rows = edit(run, snapshots=["2"], redo=True)
    assert set(rows["snapshot"]) == {"2"} and rows["verified"].all() and not guessed["verified"].any()


def test_a_rewritten_oracle_is_pointed_out(run, tmp_path):
    file, warnings = tmp_path / "rule.py", []
    for edges, redo, kept in ((10, False, 0), (11, False, 1), (11, True, 0)):
        file.write_text(f"def rule(graphs):\n    return [graph.size() >= {edges} for graph in graphs]\n")
        summaries, _ = edit(run, Oracle.of(f"{file}:rule"), graph_ids=["0"], redo=redo, warn=warnings.append)
        assert summaries[0].kept == kept
    assert len(warnings) == 1 and "--redo" in warnings[0]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"snapshots": ["9"]}, "no snapshot '9'"),
        ({"graph_ids": ["1", "x"]}, "no graph 'x'"),
        ({"options": {"target_class": "blue"}}, "Choose from: 0, 1"),
        ({"options": {"protect_edge": [("1", "x")]}}, "protected node 'x'"),
    ],
)
def test_a_mistyped_choice_is_refused_and_nothing_is_written(run, choices, message):
    with pytest.raises(InputError, match=message):
        edit(run, **choices)
    assert not (run / "edits").exists()


def test_the_command_gives_the_same_rows_on_ray(run, finished, tmp_path):
    done = dygrace(
        "edit", run, "--oracle", "has-cycle", "--snapshot", 2, "--protect-edge", "0,1", "--workers", 2
    )
    assert done.returncode == 0 and "100.0%" in done.stdout, done.stderr
    here = shutil.copytree(finished, tmp_path / "here")
    edit(here, snapshots=["2"], options={"protect_edge": [(0, 1)]})
    pd.testing.assert_frame_equal(pd.read_parquet(run / "edits"), pd.read_parquet(here / "edits"))
