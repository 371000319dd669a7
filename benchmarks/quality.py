"""Validity, distance, calibration and drift, in-process. `python -m benchmarks.quality [SECTION ...]`."""

import sys
from dataclasses import replace
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.gin import GinOracle
from benchmarks.harness import DATA
from dygrace_ray import Explainer
from dygrace_ray.graphs.batch import by_snapshot
from dygrace_ray.graphs.nx import to_networkx
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.importers.edges import read_edges
from dygrace_ray.importers.events import read_events
from dygrace_ray.importers.tu import read_tu
from dygrace_ray.oracles.oracle import Oracle

SEEDS = (0, 1, 2)
GIN_STEPS = (400, 700, 1000, 1500, 2000)  # One GIN for each, since validity depends on the one at hand.
RULES = {  # Measures that are not among the graph features.
    "transitivity": nx.transitivity,
    "heavy edges": lambda graph: sum(weight >= 2 for *_, weight in graph.edges(data="weight")),
}


@cache
def shipped(name):
    files = (str(DATA / name / file) for file in ("edges.csv.gz", "graphs.csv", "nodes.csv.gz"))
    return by_snapshot(read_edges(*files))


def heavier(snapshots, rate):
    """Weights that grow by `rate` a snapshot, under the same labels."""
    return {
        name: replace(b, weights=b.weights * (1 + rate) ** age)
        for age, (name, b) in enumerate(snapshots.items())
    }


def labels_of(snapshots):
    return {
        (name, i): y
        for name, b in snapshots.items()
        for i, y in zip(b.ids.to_pylist(), b.labels.to_pylist(), strict=True)
    }


def measure(snapshots, seeds=SEEDS, oracle=False, **settings):
    """Means over seeds and later snapshots. The oracle, if any, gives the hidden labels."""
    truth, figures = labels_of(snapshots), []

    def lookup(graphs):
        return [truth[graph.graph["snapshot"], graph.graph["graph_id"]] for graph in graphs]

    for seed in seeds:
        explainer = Explainer(lookup if oracle else None, labels="first", seed=seed, **settings).fit(
            snapshots
        )
        rows, drift = explainer.explanations_, explainer.drift_[1:]
        rows = rows[(rows["rank"] == 1) & rows.snapshot.isin(drift.snapshot)]
        own, other = (
            [truth.get(key) for key in zip(rows.snapshot, rows[c], strict=True)]
            for c in ("graph_id", "counterfactual_id")
        )
        valid = (np.array(own) != np.array(other)) & rows.counterfactual_id.notna()
        gaps = (rows.probability - valid).groupby(np.minimum(rows.probability * 10 // 1, 9)).sum()
        figures.append(
            {
                "validity@1": valid.mean(),
                "distance@1": rows.distance.mean(),
                "ECE": gaps.abs().sum() / len(rows),
                "uncertain": (rows.status == "uncertain").mean(),
                "estimated valid": valid[rows.status == "estimated"].mean(),
                "first alarms": drift.drift.iloc[0],
                "alarms": drift.drift.mean(),
                "updates": drift.action.isin(["adapted", "retrained"]).mean(),
                "calls": drift.oracle_calls.mean(),
            }
        )
    return pd.DataFrame(figures).mean()


def stable():
    for name in ("tree-cycles", "dblp"):
        yield name, measure(shipped(name))
        yield f"{name}, frozen", measure(shipped(name), adapt="never")
        yield f"{name}, canonical order", measure(shipped(name), align="canonical")
        yield f"{name}, oracle", measure(shipped(name), oracle=True)
        yield f"{name}, paper preset", measure(shipped(name), SEEDS[:1], preset="paper")
    rare = by_snapshot(tree_cycles(500, 4, cycle_share=0.04, shift_share=0.46, abrupt=True))
    yield "trees, 4% with a cycle at first", measure(rare)


def other_oracles():
    for name in ("AIDS", "MUTAG"):
        halves = by_snapshot(read_tu(DATA / name, 2))
        labelled = []
        for seed, steps in enumerate(GIN_STEPS):
            gin = GinOracle(halves[next(iter(halves))], seed, steps)
            labelled.append({half: b.with_labels(gin.classify_batch(b)) for half, b in halves.items()})
        runs = pd.DataFrame([measure(each, [seed]) for each in labelled for seed in SEEDS])
        yield f"{name} with a GIN", runs.mean()
        yield f"{name} with a GIN, the worst run", runs.loc[runs["validity@1"].idxmin()]
        yield f"{name} with a GIN, verified", measure(labelled[0], SEEDS[:1], oracle=True, verify=True)
    dblp = shipped("dblp")
    for name, rule in RULES.items():
        values = {year: np.array(list(map(rule, to_networkx(batch)))) for year, batch in dblp.items()}
        cut = np.quantile(next(iter(values.values())), 0.7)
        labelled = {year: b.with_labels([str(x > cut) for x in values[year]]) for year, b in dblp.items()}
        yield f"dblp by {name}", measure(labelled)
    egos = by_snapshot(
        read_events(DATA / "bitcoin-otc/soc-sign-bitcoinotc.csv", directed=True, start="2011", end="2015")
    )
    labelled = {
        year: batch.with_labels(Oracle.of("negative-share").classify(batch)) for year, batch in egos.items()
    }
    yield "bitcoin-otc, negative share", measure(labelled)


def drifting():
    first, *later = shipped("dblp").items()
    flipped = {name: b.with_labels([str(int(size > 32)) for size in b.sizes]) for name, b in later[:4]}
    cases = {
        "trees grow 3 nodes": by_snapshot(tree_cycles(500, 10, grow=3)),
        "dblp weights grow 8%": heavier(shipped("dblp"), 0.08),
        "trees, balance shifts": by_snapshot(tree_cycles(500, 5, shift_share=0.1)),
    }
    for name, snapshots in cases.items():
        yield f"{name}, oracle", measure(snapshots, oracle=True)
        yield f"{name}, no oracle", measure(snapshots)
        yield f"{name}, frozen", measure(snapshots, adapt="never")
        yield f"{name}, adapt always", measure(snapshots, adapt="always")
    yield "dblp, the rule becomes size, oracle", measure(dict([first]) | flipped, oracle=True)


def false_alarms():
    """A hundred snapshots in a row with no drift."""
    yield "500 graphs", measure(by_snapshot(tree_cycles(500, 101)), SEEDS[:1], k=1, align="canonical")
    yield (
        "500 graphs, oracle",
        measure(by_snapshot(tree_cycles(500, 101)), SEEDS[:1], True, k=1, align="canonical"),
    )
    yield (
        "50,000 graphs",
        measure(by_snapshot(tree_cycles(50_000, 101)), SEEDS[:1], k=1, pool=1, align="canonical"),
    )


def main():
    sections = {section.__name__: section for section in (stable, other_oracles, drifting, false_alarms)}
    for name in sys.argv[1:] or sections:
        print(f"\n{name}\n{pd.DataFrame(dict(sections[name]())).T.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
