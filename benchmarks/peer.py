"""The same job as a competent one-process script of PyG, scikit-learn, faiss and SciPy.

`python -m benchmarks.peer STORE OUT`, for unweighted graphs of one size and two classes. It trains two
autoencoders against each other, tests for drift, fits the ranker, orders nodes breadth-first and scans with faiss.
"""

import json
import sys
import time
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
from scipy import optimize, sparse, stats
from scipy.sparse import csgraph
from sklearn.linear_model import LogisticRegression
from torch_geometric.nn import GraphConv, global_add_pool, global_mean_pool

K, HIDDEN, LATENT, STEPS, BATCH, CHUNK = 10, 32, 8, 200, 32, 512


class Graphs:
    def __init__(self, files):
        table = pq.read_table(files, columns=["graph_id", "label", "node_id", "source", "target"])
        self.ids, self.labels = table["graph_id"].to_numpy(), table["label"].to_numpy().astype(int)
        self.count, self.n = len(table), len(table["node_id"][0])
        self.owner = pc.list_parent_indices(table["source"]).to_numpy()
        self.u, self.v = (
            pc.list_flatten(table[end]).to_numpy() + self.owner * self.n for end in ("source", "target")
        )
        half = sparse.csr_array(
            (np.ones(len(self.u), np.float32), (self.u, self.v)), (self.count * self.n,) * 2
        )
        self.adjacency = half + half.T
        self.degree = self.adjacency.sum(1)
        triangles = (self.adjacency @ self.adjacency).multiply(self.adjacency).sum(1) / 2
        local = np.column_stack([self.degree, self.adjacency @ self.degree, triangles])
        component = csgraph.connected_components(self.adjacency, directed=False)[1]
        components = np.bincount(np.unique(component, return_index=True)[1] // self.n)
        overall = np.column_stack([np.bincount(self.owner), components])
        self.x = np.log1p(np.hstack([local, overall.repeat(self.n, 0)]), dtype=np.float32)

    def batch(self, rows, centre, scale):
        nodes = (rows[:, None] * self.n + np.arange(self.n)).ravel()
        edges = self.adjacency[nodes].tocoo()
        index = np.stack([edges.row, edges.col % self.n + edges.row // self.n * self.n])
        owner = torch.arange(len(rows)).repeat_interleave(self.n)
        return torch.from_numpy((self.x[nodes] - centre) / scale), torch.from_numpy(index).long(), owner

    def bits(self):
        """One breadth-first search, from a root above each graph's highest degree, orders every graph."""
        total = self.count * self.n
        by_degree = np.argsort(-self.degree.reshape(-1, self.n), 1, kind="stable").argsort(1).ravel()
        renamed = by_degree + np.arange(total) // self.n * self.n
        u, v = (
            np.r_[renamed[self.u], np.full(self.count, total)],
            np.r_[renamed[self.v], np.arange(0, total, self.n)],
        )
        forest = sparse.csr_array((np.ones(2 * len(u)), (np.r_[u, v], np.r_[v, u])))
        order = csgraph.breadth_first_order(forest, total, return_predecessors=False)[1:]
        place = np.zeros(total, int)
        place[order[np.argsort(order // self.n, kind="stable")]] = np.arange(total) % self.n
        low, high = np.sort([place[renamed[self.u]], place[renamed[self.v]]], 0)
        dense = np.zeros((self.count, -(-self.n * (self.n - 1) // 128) * 64), bool)
        dense[self.owner, high * (high - 1) // 2 + low] = True
        return np.packbits(dense, 1)


class Autoencoder(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.first, self.second = GraphConv(features, HIDDEN, "mean"), GraphConv(HIDDEN, LATENT, "mean")
        self.context = torch.nn.Linear(HIDDEN, LATENT)

    def forward(self, x, edges, owner):
        """Each graph's log reconstruction error, with no n × n matrix."""
        hidden = self.first(x, edges).relu()
        z = self.second(hidden, edges) + self.context(global_mean_pool(hidden, owner))[owner]
        dense = z.view(int(owner[-1]) + 1, -1, LATENT)
        on_edges = global_add_pool(1 - 2 * (z[edges[0]] * z[edges[1]]).sum(1), owner[edges[0]])
        return ((dense.mT @ dense).square().sum((1, 2)) + on_edges).log()


def train(graphs, rng, scaling):
    models = torch.nn.ModuleList(Autoencoder(graphs.x.shape[1]) for _ in range(2))
    optimiser = torch.optim.Adam(models.parameters(), 1e-2)
    for _ in range(STEPS):
        rows = rng.choice(graphs.count, BATCH)
        batch, labels = graphs.batch(rows, *scaling), torch.from_numpy(graphs.labels[rows])
        errors = torch.stack([model(*batch) for model in models], 1)
        loss = (
            torch.nn.functional.cross_entropy(-4 * errors, labels)
            + 0.1 * errors.gather(1, labels[:, None]).mean()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return models


@torch.inference_mode()
def score(models, graphs, scaling):
    batches = (
        graphs.batch(rows, *scaling)
        for rows in np.array_split(np.arange(graphs.count), graphs.count // CHUNK + 1)
    )
    return torch.cat([torch.stack([model(*batch) for model in models], 1) for batch in batches]).numpy()


def fit_ranker(errors, bits, labels, rng):
    query, candidate = rng.choice(len(labels), (2, 4000))
    similarity = 1 / (1 + np.bitwise_count(bits[query] ^ bits[candidate]).sum(1))
    features = np.column_stack(
        [errors[candidate, labels[query]], errors[candidate, 1 - labels[query]], similarity]
    )
    return LogisticRegression(alpha=0.01).fit(features, labels[query] != labels[candidate]), similarity.mean()


def matching_cost(store, pairs):
    """Seconds a pair, and the (queries, K) distances, when SciPy matches the nodes of these pairs of ids."""
    entry = json.loads((store / "_dygrace_store.json").read_text())["snapshots"][1]
    graphs = Graphs([store / part["file"] for part in entry["parts"]])
    rows, distances, start = (
        pd.Index(graphs.ids).get_indexer(pairs.ravel()).reshape(-1, 2),
        [],
        time.perf_counter(),
    )
    for pair in rows * graphs.n:
        a, b = (graphs.adjacency[at : at + graphs.n, at : at + graphs.n].toarray() for at in pair)
        distances.append(
            (a.sum() + b.sum()) / 2 - optimize.quadratic_assignment(a, b, options={"maximize": True}).fun
        )
    return (time.perf_counter() - start) / len(rows), np.reshape(distances, (-1, K))


def main(store, out):
    torch.manual_seed(0)
    rng, previous = np.random.default_rng(0), None
    out.mkdir(parents=True)
    for entry in json.loads((store / "_dygrace_store.json").read_text())["snapshots"]:
        graphs = Graphs([store / part["file"] for part in entry["parts"]])
        if previous is None:
            scaling = graphs.x.mean(0), graphs.x.std(0) + 1e-3
            models = train(graphs, rng, scaling)
        errors, bits = score(models, graphs, scaling), graphs.bits()
        if previous is None:
            (ranker, typical), classes = fit_ranker(errors, bits, graphs.labels, rng), graphs.labels
        else:
            print(entry["name"], stats.ks_2samp(previous.min(1), errors.min(1), method="asymp").pvalue)
            classes = errors.argmin(1)
        tables = []
        for own in (0, 1):
            trust = ranker.predict_proba(
                np.column_stack([errors[:, own], errors[:, 1 - own], np.full(len(errors), typical)])
            )[:, 1]
            queries, candidates = (
                np.flatnonzero(classes == own),
                np.flatnonzero((classes != own) & (trust >= 0.99)),
            )
            index = faiss.IndexBinaryFlat(bits.shape[1] * 8)
            index.add(bits[candidates])
            distances, rows = index.search(bits[queries], K)
            found = candidates[rows.ravel()]
            columns = {
                "graph_id": graphs.ids[queries.repeat(K)],
                "rank": np.tile(np.arange(1, K + 1), len(queries)),
                "counterfactual_id": graphs.ids[found],
                "probability": trust[found],
                "distance": distances.ravel(),
            }
            tables.append(pd.DataFrame(columns).assign(snapshot=entry["name"]))
        pd.concat(tables).to_parquet(out / f"{entry['name']}.parquet", index=False)
        previous = errors


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
