import csv

import networkx as nx
import numpy as np
import pytest

from dygrace_ray.cli.main import main
from dygrace_ray.errors import InputError
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.graphs.store import Store
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.importers.edges import read_edges
from dygrace_ray.importers.export import FILES, export_store
from tests.samples import random_batch, random_graphs

AWKWARD = [
    "=1+1",
    "'=1+1",
    "+1",
    "-1",
    "-x",
    "@a",
    "007",
    "NA",
    'a,"b"',
    "'quoted'",
    "#tag",
    "two\nlines",
    "節点",
]


def fingerprints(store):
    return [(snapshot.name, snapshot.fingerprint) for snapshot in store.snapshots]


def round_trip(tmp_path, store, *options):
    edges, graphs, nodes = (tmp_path / "tables" / name for name in FILES)
    for command in (
        ["export", store.location, "--out", (tmp_path / "tables").as_uri()],
        [
            "import",
            "edges",
            edges,
            "--graphs",
            graphs,
            "--nodes",
            nodes,
            "--out",
            tmp_path / "again",
            *options,
        ],
    ):
        with pytest.raises(SystemExit, match="0"):
            main(list(map(str, command)))
    return Store.open(tmp_path / "again")


@pytest.mark.parametrize("directed", [False, True])
def test_importing_an_export_gives_the_same_store(tmp_path, directed):
    rng = np.random.default_rng(0)
    graphs = random_graphs(0, directed=directed, weighted=True, typed=True)
    for graph in graphs:
        for _, data in graph.nodes(data=True):
            data.update(Age=rng.normal() * 1e-20, unknown=np.nan)
        for *_, data in graph.edges(data=True):
            data["weight"] /= 7
    batch = from_networkx(graphs, rng.choice([None, "a", -1], 30))
    store = write_store(tmp_path / "store", [("2024-01-31", batch), ("2024-02-01", batch.slice(0, 1))])
    assert fingerprints(round_trip(tmp_path, store, *["--directed"] * directed)) == fingerprints(store)


def test_awkward_text_survives_and_is_never_a_formula(tmp_path):
    names = sorted(AWKWARD, key=lambda name: (len(name.encode()), name))
    graph = nx.path_graph(names)
    nx.set_node_attributes(graph, {name: {"type": name, "=f": 1} for name in names})
    store = write_store(tmp_path / "store", [("=now", from_networkx([graph] * len(names), names, names))])
    assert fingerprints(round_trip(tmp_path, store)) == fingerprints(store)
    for name in FILES:
        with open(tmp_path / "tables" / name, newline="", encoding="utf-8") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} == {"-1"}


def test_a_store_with_no_edges(tmp_path):
    store = write_store(tmp_path / "store", [("0", from_networkx([nx.empty_graph(2), nx.Graph()], [0, 1]))])
    assert fingerprints(round_trip(tmp_path, store, "--keep-empty")) == fingerprints(store)


def test_nothing_is_overwritten_unasked(tmp_path):
    store = write_store(tmp_path / "store", [("0", random_batch(1))])
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "edges.csv").write_text("mine")
    for folder in ("mine", "store"):
        with pytest.raises(InputError, match="left alone"):
            export_store(store, tmp_path / folder, overwrite=True)
    assert (tmp_path / "mine" / "edges.csv").read_text() == "mine"
    export_store(store, tmp_path / "tables")
    with pytest.raises(InputError, match="--overwrite"):
        export_store(store, tmp_path / "tables")
    export_store(store, tmp_path / "tables", overwrite=True)
    again = write_store(tmp_path / "again", read_edges(*(tmp_path / "tables" / name for name in FILES)))
    assert fingerprints(again) == fingerprints(store)
