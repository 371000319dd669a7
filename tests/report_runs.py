"""Small real runs for the tests of the report and of `dygrace show`."""

from contextlib import nullcontext

import networkx as nx
import pytest

from dygrace_ray import Explainer
from dygrace_ray.edits.options import EditOptions
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.edit_folder import edit_run
from dygrace_ray.pipeline.engine import InProcess
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.storage.location import Location
from tests.samples import random_graphs

AWKWARD = [
    "<script>window.ran=1</script>",
    "</script><img src=x onerror=window.ran=1>",
    "=1+1",
    "[red]",
    "$x$",
    "$\\frac{$",
    "<!--<script>",
    "{{ 7*7 }}",
    "007",
    "\x1b[31m",
]
EDITED = ["3", "4", "5", "6"]
_made = {}


def _once(name, make, tmp_path_factory):
    """pytest would make a session's fixture again for each module that imports it."""
    if name not in _made:
        _made[name] = tmp_path_factory.mktemp(name) / "run"
        make(_made[name])
    return Run.open(_made[name])


def make_drifting(path):
    graphs = dict(tree_cycles(80, 3, nodes=12, grow=12, drift_from=2))
    Explainer("has-cycle", labels="first", epochs=30, k=3).fit(graphs).save(path)
    options, oracle = EditOptions(answers=2), Oracle.of("has-cycle")
    edit_run(Location.of(path), options, lambda: nullcontext(InProcess()), oracle=oracle, graph_ids=EDITED)


def make_awkward(path):
    snapshots = {}
    for seed, name in enumerate(["<b>first</b>", "$2$ </script>"]):
        graphs = random_graphs(seed, count=40, directed=True, weighted=True, typed=True)
        graphs[-1] = nx.DiGraph(nx.barabasi_albert_graph(300, 2, seed))
        for row, graph in enumerate(graphs):
            graphs[row] = nx.relabel_nodes(graph, {str(node): text for node, text in enumerate(AWKWARD[:5])})
            graph_id = AWKWARD[row] if row < len(AWKWARD) else f"g{row}"
            graphs[row].graph.update(graph_id=graph_id, label=AWKWARD[(row + seed) % 10])
        snapshots[name] = graphs[seed:]
    Explainer(epochs=2, k=2).fit(snapshots).save(path)


@pytest.fixture(name="drifting")
def drifting_run(tmp_path_factory):
    """Tree-Cycles that grow in snapshot 2, with verified edits for the graphs in `EDITED`."""
    return _once("drifting", make_drifting, tmp_path_factory)


@pytest.fixture(name="awkward")
def awkward_run(tmp_path_factory):
    """Ten classes, direction, weights, types and self-loops; `AWKWARD` as ids and labels; no edits.

    Graph g39 is large, and the first of `AWKWARD` is only in the first snapshot.
    """
    return _once("awkward", make_awkward, tmp_path_factory)
