"""Building bitcoin-otc's yearly ego-networks from its file, against networkx's `ego_graph`."""

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.harness import DATA, Row, best_seconds
from dygrace_ray.graphs.batch import GraphBatch, by_snapshot
from dygrace_ray.importers.events import ROLES, read_events

FILE = DATA / "bitcoin-otc" / "soc-sign-bitcoinotc.csv"


def ours() -> dict[str, GraphBatch]:
    return by_snapshot(read_events(FILE, ROLES, period="year"))


def with_networkx() -> dict[tuple[str, str], nx.Graph]:
    events = pd.read_csv(FILE, names=ROLES)
    ends = np.sort(events[["source", "target"]], axis=1)
    years = pd.to_datetime(events.time, unit="s").dt.year
    egos = {}
    for year, weights in events.weight.groupby([years, ends[:, 0], ends[:, 1]]).sum().groupby(level=0):
        whole = nx.Graph()
        whole.add_weighted_edges_from((u, v, weight) for (_, u, v), weight in weights.items())
        egos |= {(str(year), str(ego)): nx.ego_graph(whole, ego) for ego in whole}
    return egos


def run() -> list[Row]:
    if not FILE.exists():
        print("Skipped ego-networks: bitcoin-otc is not in ../shared/data.")
        return []
    found = {
        (year, ego): (nodes, edges, weights.sum())
        for year, batch in ours().items()
        for ego, nodes, edges, weights in zip(
            batch.ids.to_pylist(),
            batch.node_counts,
            batch.edge_counts,
            np.split(batch.weights, batch.edge_offsets[1:-1]),
            strict=True,
        )
    }
    expected = {key: (len(ego), ego.size(), ego.size("weight")) for key, ego in with_networkx().items()}
    if found != expected:
        raise AssertionError("The ego-networks differ from networkx's.")
    fast, slow = best_seconds(ours, with_networkx)
    detail = f"{len(found):,} ego-networks, reading included: {fast:.3f} s against {slow:.2f} s"
    return [Row("ego-networks vs networkx ego_graph", slow / fast, 10, detail)]
