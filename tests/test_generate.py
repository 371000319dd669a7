from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chisquare

from dygrace_ray.cli.main import main
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.arrow import fingerprint
from dygrace_ray.graphs.batch import by_snapshot
from dygrace_ray.graphs.nx import from_networkx, to_networkx
from dygrace_ray.graphs.store import Store
from dygrace_ray.graphs.tree_cycles import _draw, tree_cycles


def cycles(graph):
    return tuple(map(len, nx.cycle_basis(graph)))


def test_graphs_follow_the_recipe():
    (batch,) = by_snapshot(tree_cycles(200, 1)).values()
    graphs = to_networkx(batch)
    assert fingerprint(from_networkx(graphs)) == fingerprint(batch)
    assert all(len(graph) == 28 and nx.is_connected(graph) for graph in graphs)
    shapes = {(graph.graph["label"], cycles(graph)) for graph in graphs}
    assert shapes == {("0", ()), ("1", (3, 3)), *(("1", (length,)) for length in range(3, 8))}
    rings = [(graph, ring) for graph in graphs for ring in nx.cycle_basis(graph)]
    assert all(nx.cut_size(graph, ring) == 1 for graph, ring in rings)
    assert {node for _, ring in rings for node in ring} == set(graphs[0])


def test_trees_are_uniform():
    batch = _draw(np.random.default_rng(0), 0, np.zeros(20_000, bool), 5, 0)
    counts = Counter(map(tuple, (batch.source * 5 + batch.target).reshape(-1, 4).tolist()))
    assert len(counts) == 5**3  # Cayley's formula
    assert chisquare(list(counts.values())).pvalue > 0.01


@pytest.mark.parametrize(("abrupt", "steps"), [(False, [0, 0, 1, 2]), (True, [0, 0, 1, 1])])
def test_drift(abrupt, steps):
    stream = tree_cycles(100, 4, grow=3, grow_cycles=2, shift_share=0.2, drift_from=2, abrupt=abrupt)
    for batch, step in zip(by_snapshot(stream).values(), steps, strict=True):
        assert set(batch.node_counts) == {28 + 3 * step}
        assert batch.labels.to_pylist().count("1") == 50 + 20 * step
        assert min(length for graph in to_networkx(batch) for length in cycles(graph)) == 3 + 2 * step


def test_one_more_snapshot_can_be_appended(tmp_path):
    for out, options in (("a", "--snapshots 2"), ("a", "--snapshots 3 --append"), ("b", "--snapshots 3")):
        with pytest.raises(SystemExit, match="0"):
            main(
                [
                    "generate",
                    "tree-cycles",
                    "--graphs=5000",
                    "--grow=1",
                    f"--out={tmp_path / out}",
                    *options.split(),
                ]
            )
    a, b = ([snapshot.fingerprint for snapshot in Store.open(tmp_path / out).snapshots] for out in "ab")
    assert a == b and len(set(a)) == 3
    assert Store.open(tmp_path / "a")["2"].load().ids.to_pylist() == list(map(str, range(5000)))


@pytest.mark.parametrize("options", [{"grow": -10}, {"nodes": 10**6}, {"cycle_share": 2}, {"seed": -1}])
def test_impossible_settings_are_refused_at_once(options):
    with pytest.raises(InputError, match=f"--{next(iter(options)).replace('_', '-')}"):
        tree_cycles(10, 4, **options)
