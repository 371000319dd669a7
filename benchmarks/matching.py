"""Node matching against SciPy's `quadratic_assignment`, and the distances that it reaches on real graphs."""

import numpy as np
from scipy.optimize import quadratic_assignment

from benchmarks.harness import DATA, Row, best_seconds
from benchmarks.quality import shipped
from dygrace_ray.graphs.batch import by_snapshot
from dygrace_ray.importers.tu import read_tu
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.matching import matched_distances, matching_plan
from dygrace_ray.search.scan import build_index, nearest
from dygrace_ray.settings import Align

PAIRS = 600
SETS = ("tree-cycles", "dblp", "AIDS")


def run() -> list[Row]:
    if missing := [name for name in SETS if not (DATA / name).is_dir()]:
        print(f"Skipping matching: {', '.join(missing)} not in {DATA}")
        return []
    for name in SETS:
        snapshots = by_snapshot(read_tu(str(DATA / name), 2)) if name == "AIDS" else shipped(name)
        scanned, matched = np.mean([least_distances(batch) for batch in list(snapshots.values())[1:]], axis=0)
        print(
            f"  {name}: distance@1 by true labels is {scanned:.1f} after the scan, {matched:.1f} after matching"
        )
    return against_scipy(list(shipped("tree-cycles").values())[-1])


def shortlists(batch, length):
    """The shapes, and each graph's nearest rows of the other class with their distances."""
    shapes, codes = shapes_of(batch, Align.MATCH), batch.labels.dictionary_encode().indices.to_numpy()
    rows, distances = np.zeros((2, len(batch), length), np.int64)
    for code in (0, 1):
        own, others = np.flatnonzero(codes == code), np.flatnonzero(codes != code)
        near, distances[own] = nearest(build_index(shapes.take(others)), shapes.take(own), length)
        rows[own] = others[near]
    return shapes, rows, distances


def least_distances(batch):
    length, effort = matching_plan(len(batch), int(batch.sizes.sum()), 10)
    shapes, rows, distances = shortlists(batch, length)
    matched = matched_distances(
        shapes, shapes, np.repeat(np.arange(len(batch)), length), rows.ravel(), effort
    )
    return distances.min(1).mean(), matched.reshape(rows.shape).min(1).mean()


def against_scipy(batch):
    """On plain graphs of one size, where SciPy's objective is exactly the edit distance."""
    shapes, rows, _ = shortlists(batch, 12)
    queries, candidates = np.repeat(np.arange(len(batch)), 12)[:PAIRS], rows.ravel()[:PAIRS]
    nodes = int(batch.node_counts.max())
    matrices = np.zeros((len(batch), nodes, nodes))
    matrices[np.repeat(np.arange(len(batch)), batch.edge_counts), shapes.source, shapes.target] = 1
    matrices += matrices.transpose(0, 2, 1)
    found = {}

    def ours():
        found["ours"] = matched_distances(shapes, shapes, queries, candidates).mean()

    def scipys():
        distances = []
        for first, second in zip(matrices[queries], matrices[candidates], strict=True):
            order = quadratic_assignment(first, second, options={"maximize": True}).col_ind
            distances.append(np.abs(first - second[order][:, order]).sum() / 2)
        found["scipy"] = np.mean(distances)

    own, other = best_seconds(ours, scipys)
    times = f"{own / PAIRS * 1e6:.1f} µs against {other / PAIRS * 1e6:.0f} µs a pair"
    return [
        Row("matching: speed vs SciPy", other / own, 20, times),
        Row(
            "matching: distance vs SciPy",
            found["scipy"] / found["ours"],
            1,
            f"{found['ours']:.1f} against {found['scipy']:.1f}",
        ),
    ]
