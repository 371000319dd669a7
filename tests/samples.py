"""Graphs for tests."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from dygrace_ray.graphs.nx import from_networkx

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def real_data(name):
    """The folder of a public data set, which is not part of the repository."""
    if not (DATA / name).is_dir():
        pytest.skip(f"the public data set {name} is not in ../shared/data")
    return DATA / name


def random_graphs(seed, count=30, most_nodes=9, directed=False, weighted=False, typed=False):
    """networkx graphs of mixed sizes and densities, with self-loops and isolated nodes."""
    rng = np.random.default_rng(seed)
    graphs = []
    for _ in range(count):
        graph = nx.DiGraph() if directed else nx.Graph()
        size = int(rng.integers(1, most_nodes + 1))
        for node in range(size):
            graph.add_node(str(node), **({"type": str(rng.choice(list("CNO")))} if typed else {}))
        for u, v in rng.integers(size, size=(int(rng.integers(0, 2 * size + 1)), 2)):
            weight = float(rng.choice([-2, 0, 1, 1, 2.5])) if weighted else 1.0
            graph.add_edge(
                str(u), str(v), weight=weight, **({"type": str(rng.choice(list("ab")))} if typed else {})
            )
        graphs.append(graph)
    return graphs


def random_batch(seed, **options):
    return from_networkx(random_graphs(seed, **options))
