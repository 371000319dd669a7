"""The top-k scan on one core, against faiss and SciPy.

Indexes are built beforehand on both sides. The baselines also get their queries ready encoded.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import faiss
import networkx as nx
import numba
import numpy as np
import pandas as pd
from llvmlite.binding import get_host_cpu_features
from scipy import sparse

from benchmarks.harness import DATA, Row, best_seconds
from dygrace_ray.graphs.nx import from_networkx
from dygrace_ray.graphs.ragged import owners
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.lanes import LANES, WORDS, add, load, store
from dygrace_ray.search.scan import build_index, nearest
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.settings import Align

K = 10
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+bmi,+bmi2,+popcnt",
    "FAISS_SIMD_LEVEL": "AVX2",
    "FAISS_OPT_LEVEL": "avx2",
}


def run() -> list[Row]:
    features = get_host_cpu_features()
    rows = [bitset("Bitset scan / faiss", 5 if features.get("avx512vpopcntdq") else 2)]
    if features.get("avx2"):
        rows.append(avx2_only())
    rows.append(against_scipy("Sparse scan / SciPy, skewed graphs", *halves(skewed_graphs()), 5))
    if (DATA / "bitcoin-otc").is_dir():
        rows.append(against_scipy("Sparse scan / SciPy, bitcoin-otc", *halves(ego_networks()), 3))
    else:
        print("Skipped the scan of bitcoin-otc: it is not in ../shared/data.")
    return rows


def avx2_only() -> Row:
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [sys.executable, "-m", "benchmarks.scan"],
            env=os.environ | AVX2_ONLY | {"NUMBA_CACHE_DIR": cache},
            cwd=Path(__file__).parents[1],
            stdout=subprocess.PIPE,
            check=True,
        )
    return Row(**json.loads(done.stdout))


def bitset(name: str, target: float) -> Row:
    """Tree-Cycles graphs all have 28 nodes, so their distance is the Hamming distance of 378 bits."""
    candidates, queries = trees_and_cycles(200_000)
    queries = queries.take(np.arange(2048))
    index = build_index(candidates)
    flat, vectors = faiss.IndexBinaryFlat(384), bit_vectors(queries)
    flat.add(bit_vectors(candidates))
    faiss.omp_set_num_threads(1)

    def search(use_heap: bool) -> np.ndarray:
        flat.use_heap = use_heap
        return flat.search(vectors, K)[0]

    np.testing.assert_array_equal(nearest(index, queries, K)[1], search(True))
    ours, *theirs = best_seconds(
        lambda: nearest(index, queries, K), lambda: search(True), lambda: search(False)
    )
    # The least work: one adder for each edge of each query and each `LANES` distinct candidates.
    adders = len(queries.source) * sum(bucket.tiles for bucket in index.buckets)
    distinct = sum(bucket.graphs for bucket in index.buckets) / candidates.graphs
    return Row(
        name,
        min(theirs) / ours,
        target,
        f"{queries.graphs * candidates.graphs / ours / 1e9:.1f} billion pairs/s, k={K}, "
        f"{candidates.graphs:,} candidates ({distinct:.0%} distinct), faiss on "
        f"{faiss.SIMDConfig.get_level_name()}; {adders * adder_seconds() / ours:.0%} of the processor's limit "
        f"of one adder per query edge and {LANES} candidates",
    )


def adder_seconds() -> float:
    """The time of one adder with no memory traffic: two instructions with AVX-512, ten with AVX2."""
    words, rounds = np.random.default_rng(0).integers(1 << 62, size=7 * WORDS), 2_000_000
    return best_seconds(lambda: spin(words, rounds), rounds=10)[0] / (6 * rounds)


@numba.njit
def spin(words: np.ndarray, rounds: int) -> None:
    a, b, c = load(words, 0), load(words, WORDS), load(words, 2 * WORDS)
    d, e, f = load(words, 3 * WORDS), load(words, 4 * WORDS), load(words, 5 * WORDS)
    g, h, i = load(words, 1), load(words, 2), load(words, 3)
    j, k, m = load(words, 4), load(words, 5), load(words, 6)
    for _ in range(rounds):
        (a, b), (c, d), (e, f), (g, h), (i, j), (k, m) = (
            add(a, b, m), add(c, d, b), add(e, f, d), add(g, h, f), add(i, j, h), add(k, m, j),
        )  # fmt: skip
    for at, lanes in enumerate((a, c, e, g, i, k)):
        store(words, at * WORDS, lanes)


def trees_and_cycles(graphs: int) -> tuple[Shapes, Shapes]:
    shapes = Shapes.concat([shapes_of(batch, Align.CANONICAL) for _, batch in tree_cycles(graphs, 1)])
    cyclic = np.diff(shapes.edge_offsets) >= np.diff(shapes.node_offsets)
    return shapes.take(np.flatnonzero(~cyclic)), shapes.take(np.flatnonzero(cyclic))


def bit_vectors(shapes: Shapes) -> np.ndarray:
    bits, target = np.zeros((shapes.graphs, 384), bool), shapes.target.astype(int)
    bits[owners(shapes.edge_offsets), target * (target - 1) // 2 + shapes.source] = True
    return np.packbits(bits, axis=1)


def against_scipy(name: str, candidates: Shapes, queries: Shapes, target: float | None, k: int = K) -> Row:
    index, baseline = build_index(candidates), scipy_search(candidates, queries, k)
    np.testing.assert_array_equal(nearest(index, queries, k)[1], baseline())
    ours, theirs = best_seconds(lambda: nearest(index, queries, k), baseline)
    nodes = np.diff(candidates.node_offsets)
    return Row(
        name,
        theirs / ours,
        target,
        f"{queries.graphs:,} × {candidates.graphs:,} graphs of {nodes.min()} to {nodes.max():,} nodes, k={k}: "
        f"{ours * 1e3:.1f} ms against {theirs * 1e3:.0f} ms",
    )


def scipy_search(candidates: Shapes, queries: Shapes, k: int) -> Callable[[], np.ndarray]:
    """The product counts only what it must: shared nodes have a closed form, and constants need no column."""
    both = Shapes.concat([candidates, queries])
    edge_rows, node_rows = owners(both.edge_offsets), owners(both.node_offsets)
    slots = both.source.astype(np.int64) << 16 | both.target

    def columns(rows: np.ndarray, *keys: np.ndarray) -> sparse.csr_array:
        codes = pd.DataFrame(dict(enumerate(keys))).groupby(list(range(len(keys)))).ngroup()
        return sparse.csr_array((np.ones(len(rows), np.int32), (rows, codes)), (both.graphs, codes.max() + 1))

    varying = [values for values in (both.weights, both.edge_types) if len(values)]
    parts = [(columns(edge_rows, slots, values), 1) for values in varying]
    if len(varying) < 2:
        parts.append((columns(edge_rows, slots), 2 - len(varying)))
    if len(both.node_types):
        places = np.arange(len(node_rows)) - both.node_offsets[node_rows]
        parts.append((columns(node_rows, places, both.node_types), 1))
    count, node_worth = candidates.graphs, 1 if len(both.node_types) else 2
    left = sparse.hstack([part * worth for part, worth in parts], format="csr")[count:]
    right = sparse.hstack([part for part, _ in parts], format="csr")[:count].T.tocsr()
    sizes, nodes = both.sizes.astype(np.int32), node_worth * np.diff(both.node_offsets).astype(np.int32)

    def search() -> np.ndarray:
        found = []
        for start in range(0, queries.graphs, 64):
            own = slice(count + start, count + start + 64)
            table = sizes[own, None] + sizes[:count]
            table -= (left[start : start + 64] @ right).toarray()
            table -= np.minimum(nodes[own, None], nodes[:count])
            found.append(np.take_along_axis(table, np.argpartition(table, k - 1, axis=1)[:, :k], 1))
        return np.sort(np.concatenate(found), axis=1)

    return search


def halves(graphs: list[nx.Graph]) -> tuple[Shapes, Shapes]:
    shapes = shapes_of(from_networkx(graphs), Align.CANONICAL)
    return shapes.take(np.arange(0, len(graphs), 2)), shapes.take(np.arange(1, len(graphs), 2))


def skewed_graphs(count: int = 6000) -> list[nx.Graph]:
    """Scale-free graphs with weights from 1 to 3, whose sizes follow a power law up to 3,000 nodes."""
    rng, graphs = np.random.default_rng(0), []
    for seed, nodes in enumerate(np.minimum(8 * (1 + rng.pareto(1.2, count)), 3000).astype(int)):
        graph = nx.barabasi_albert_graph(int(nodes), 1 + seed // 2 % 3, seed=seed)
        weights = rng.integers(1, 4, graph.number_of_edges()).tolist()
        nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
        graphs.append(graph)
    return graphs


def ego_networks() -> list[nx.Graph]:
    """Every trader's directed ego-network, over the whole log."""
    ratings = np.loadtxt(DATA / "bitcoin-otc" / "soc-sign-bitcoinotc.csv", delimiter=",")
    whole = nx.DiGraph()
    whole.add_weighted_edges_from(ratings[:, :3].astype(int).tolist())
    return [whole.subgraph({ego, *nx.all_neighbors(whole, ego)}).copy() for ego in whole]


if __name__ == "__main__":
    print(json.dumps(asdict(bitset("Bitset scan / faiss, AVX2 only", 2))))
