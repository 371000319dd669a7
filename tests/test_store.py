import gc

import networkx as nx
import pandas as pd
import pytest

from dygrace_ray.errors import DygraceError, InputError
from dygrace_ray.graphs import snapshot as snapshots
from dygrace_ray.graphs.arrow import fingerprint
from dygrace_ray.graphs.nx import from_networkx, to_networkx
from dygrace_ray.graphs.order import in_time_order
from dygrace_ray.graphs.store import Store
from dygrace_ray.graphs.writer import write_store
from tests.samples import random_batch, random_graphs


@pytest.mark.parametrize("directed", [False, True])
def test_graphs_come_back_from_a_store_whole(tmp_path, directed):
    graphs = random_graphs(1, directed=directed, weighted=True, typed=True)
    for row, graph in enumerate(graphs):
        nx.set_node_attributes(graph, 0.1 * row, "charge")
        graph.graph.update(snapshot="a", graph_id=str(row), label="007")
    store = write_store(tmp_path / "store", [("a", from_networkx(graphs))])
    back = to_networkx(store["a"].load(), "a")
    assert all(nx.utils.graphs_equal(a, b) for a, b in zip(graphs, back, strict=True))
    assert len(pd.read_parquet(tmp_path / "store")) == len(graphs)


@pytest.mark.parametrize("directed", [False, True])
def test_graphs_for_an_oracle_act_as_networkx_s_own(directed):
    graphs = random_graphs(2, directed=directed, weighted=True, typed=True)
    for own, made in zip(graphs, to_networkx(from_networkx(graphs)), strict=True):
        for graph in (own, made):
            for u, v in graph.edges:
                graph[u][v]["seen"] = True
            graph.add_edge("0", "new")
            graph.remove_nodes_from(["1"])
        assert made.adj == own.adj and dict(made.degree) == dict(own.degree)
        assert not directed or made.pred == own.pred
    assert gc.isenabled()


def test_parts_do_not_depend_on_how_the_graphs_arrived(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "PART_SIZE", 60)
    batch = random_batch(2)
    whole = write_store(tmp_path / "a", [("1", batch)])["1"]
    pieces = write_store(tmp_path / "b", [("1", batch.slice(i, i + 3)) for i in range(0, 30, 3)])["1"]
    assert len(whole.parts) > 3
    assert whole.fingerprint == pieces.fingerprint
    in_memory = snapshots.Snapshot.of("1", batch.take(range(29, -1, -1)))
    assert [fingerprint(p.load()) for p in in_memory.parts] == [fingerprint(p.load()) for p in whole.parts]
    assert whole.find(["17", "3", "x"]).ids.to_pylist() == ["3", "17"]


def test_append_keeps_time_order_and_refuses_a_changed_snapshot(tmp_path):
    write_store(tmp_path, [("10", random_batch(1))])
    store = write_store(tmp_path, [("10", random_batch(1)), ("2", random_batch(2))], append=True)
    assert [snapshot.name for snapshot in store.snapshots] == ["2", "10"]
    with pytest.raises(InputError, match="already has a snapshot 2"):
        write_store(tmp_path, [("3", random_batch(3)), ("2", random_batch(3))], append=True)
    assert len(pd.read_parquet(tmp_path)) == 60


def test_a_failed_write_leaves_nothing(tmp_path):
    def stream():
        yield "1", random_batch(1)
        yield "2", random_batch(1, directed=True)

    with pytest.raises(InputError, match="undirected"):
        write_store(tmp_path / "store", stream())
    assert not list(tmp_path.iterdir())


def test_other_files_are_never_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="left alone"):
        write_store(tmp_path, [("1", random_batch(1))], overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_truncated_part_is_named(tmp_path):
    write_store(tmp_path, [("1", random_batch(1))])
    part = next(tmp_path.glob("*.parquet"))
    part.write_bytes(part.read_bytes()[:200])
    with pytest.raises(DygraceError, match=part.name):
        Store.open(tmp_path)["1"].load()


def test_snapshots_are_in_natural_order():
    for names in (
        ["-1", "0.25", "0.5", "2", "10"],
        ["week 9", "Week 10"],
        ["2023-12-01", "2024-2-1", "2024-10-1"],
    ):
        assert in_time_order(reversed(names)) == names
