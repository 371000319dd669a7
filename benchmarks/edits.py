"""Minimal edits: their quality, and their oracle calls against an oblivious bidirectional search."""

import time

import numpy as np
import pyarrow as pa

from benchmarks.gin import GinOracle
from benchmarks.harness import DATA, Row
from benchmarks.oblivious import oblivious_search
from benchmarks.quality import shipped
from dygrace_ray import Explainer
from dygrace_ray.edits.table import edited_graphs
from dygrace_ray.graphs.batch import GraphBatch, by_snapshot
from dygrace_ray.graphs.snapshot import Snapshot
from dygrace_ray.importers.tu import read_tu
from dygrace_ray.oracles.oracle import Oracle

QUERIES = {"tree-cycles": 600, "dblp": 500, "AIDS": 100}
COMPARED = 100  # The first of each set's queries, which the oblivious search gets too.


def run() -> list[Row]:
    if missing := [name for name in QUERIES if not (DATA / name).is_dir()]:
        print(f"Skipping edits: {', '.join(missing)} not in {DATA}")
        return []
    compared = [measure(name) for name in QUERIES]
    edits, calls, their_edits, their_calls = np.concatenate(compared, axis=1)
    both = (edits > 0) & (their_edits > 0)
    ours, theirs = edits[both].mean(), their_edits[both].mean()
    return [
        Row(
            "edits: oracle calls vs oblivious search",
            their_calls.mean() / calls.mean(),
            5,
            f"{calls.mean():.1f} against {their_calls.mean():.1f} a graph; where both flip it, "
            f"{calls[both].mean():.1f} against {their_calls[both].mean():.1f}",
        ),
        Row("edits: length vs oblivious search", theirs / ours, 1, f"{ours:.2f} against {theirs:.2f} edits"),
    ]


def data_set(name):
    """The snapshots and their oracle."""
    if name != "AIDS":
        return shipped(name), {"tree-cycles": "has-cycle", "dblp": "mean-weight"}[name]
    snapshots = by_snapshot(read_tu(str(DATA / name), 2))
    gin = GinOracle(GraphBatch.concat(list(snapshots.values())))
    return {key: batch.with_labels(gin.classify_batch(batch)) for key, batch in snapshots.items()}, gin


def measure(name):
    """Print the set's figures. Returns, by compared query: our edits and calls, then the oblivious ones."""
    snapshots, oracle = data_set(name)
    explainer = Explainer(labels="first").fit(snapshots)
    later, rng = list(snapshots)[1:], np.random.default_rng(0)
    figures, compared, valid, guessed_edits, seconds = [], [], [], 0, 0.0
    for snapshot in later:
        graphs = snapshots[snapshot]
        queries = graphs.take(rng.permutation(len(graphs))[: QUERIES[name] // len(later)])
        queries = queries.with_labels([None] * len(queries))
        ids, classify = queries.ids.to_pylist(), Oracle.of(oracle).at(Snapshot.of(snapshot, graphs)).classify

        explainer.oracle, start = Oracle.of(oracle), time.process_time()
        rows = explainer.edit(queries, snapshot=snapshot)
        seconds += time.process_time() - start
        figures.append(rows.groupby("graph_id")[["step", "oracle_calls"]].max().loc[ids].to_numpy().T)
        count = COMPARED // len(later)
        compared.append(
            [*figures[-1][:, :count], *oblivious_search(queries.slice(0, count), graphs, classify)]
        )

        explainer.oracle = None
        rows = explainer.edit(queries, snapshot=snapshot)
        guesses = edited_graphs(queries, pa.Table.from_pandas(rows))
        own = dict(zip(ids, classify(queries), strict=True))
        valid += [
            own[key] != found for key, found in zip(guesses.ids.to_pylist(), classify(guesses), strict=True)
        ]
        guessed_edits += (rows["step"] > 0).sum()
    figures, compared = np.concatenate(figures, axis=1), np.concatenate(compared, axis=1)
    total = figures.shape[1]
    print(f"  {name}, {total} graphs: {summary(*figures)}, {seconds / total * 1e3:.0f} ms a graph")
    print(f"    oblivious, {compared.shape[1]} graphs: {summary(*compared[2:])}")
    print(
        f"    no oracle: {len(valid) / total:.1%} answered, {np.mean(valid):.1%} of those valid, "
        f"{guessed_edits / max(len(valid), 1):.2f} edits",
        flush=True,
    )
    return compared


def summary(edits, calls):
    return f"{np.mean(edits > 0):.1%} flipped, {edits[edits > 0].mean():.2f} edits, {calls.mean():.1f} calls"
