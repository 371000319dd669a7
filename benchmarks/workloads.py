"""Every command as a whole process, on many kinds of input. `python -m benchmarks.workloads [NAME ...]`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import later_firsts, python

# Differences from: 2,000 graphs of about 10 nodes, 2 snapshots, 2 classes, k = 10.
WORKLOADS = {
    "200 graphs": {"graphs": 200},
    "20,000 graphs": {"graphs": 20_000},
    "200,000 graphs": {"graphs": 200_000},
    "100 nodes": {"nodes": 100},
    "2,000 nodes": {"nodes": 2000, "graphs": 200},
    "skewed": {"skewed": True},
    "continuous weights": {"weighted": True, "graphs": 20_000},
    "typed": {"typed": True, "nodes": 25},
    "100 snapshots": {"graphs": 200, "snapshots": 100},
    "10 classes": {"classes": 10},
    "k = 1": {"graphs": 20_000, "k": 1},
    "k = 100": {"graphs": 20_000, "k": 100},
}
ORACLE = """
import numpy as np

def classify(graphs):
    return np.digitize([g.size("weight") / max(len(g), 1) for g in graphs], {cuts})
"""
API = {
    "API fit": "d.Explainer(labels='first', k=k).fit(store)",
    "API explain": "d.Explainer.load(run).explain(store)",
    "API edit 50": "d.Explainer.load(run, oracle).edit(store['1'].find(list(map(str, range(50)))), snapshot=1)",
}


def write_tables(
    folder, graphs=2000, nodes=10, snapshots=2, classes=2, skewed=False, weighted=False, typed=False, k=10
):
    """Random trees with extra edges. The class is a band of the total weight per node."""
    rng, count = np.random.default_rng(0), graphs * snapshots
    sizes = (
        np.minimum(3 + 4 * rng.pareto(1.2, count), 4000) if skewed else rng.uniform(0.7, 1.3, count) * nodes
    )
    sizes = sizes.astype(int)
    graph = np.repeat(np.arange(count), sizes)
    node = np.arange(len(graph)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    again = rng.random(len(graph)) < rng.random(count)[graph]
    owner, source = (
        np.concatenate([column[node > 0], column[(node > 0) & again]]) for column in (graph, node)
    )
    target = (source * rng.random(len(source)) ** (6 if skewed else 1)).astype(int)
    edges = pd.DataFrame({"graph": owner, "source": source, "target": target}).drop_duplicates()
    edges["weight"] = rng.lognormal(0, 0.5, len(edges)) if weighted else 1.0
    density = np.bincount(edges.graph, edges.weight) / sizes
    cuts = np.quantile(density, np.arange(1, classes) / classes) + 1e-9
    tables = {
        "edges": edges,
        "graphs": pd.DataFrame({"graph": range(count), "label": np.digitize(density, cuts)}),
    }
    tables["nodes"] = pd.DataFrame({"graph": graph, "node": node})
    if typed:
        tables["nodes"]["type"], edges["type"] = (
            rng.geometric(0.5, len(graph)),
            rng.geometric(0.7, len(edges)),
        )
    for name, table in tables.items():
        table["snapshot"], table["graph_id"] = np.divmod(table.pop("graph"), graphs)
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "model.py").write_text(ORACLE.format(cuts=cuts.tolist()))


def measure(folder: Path, k: int) -> dict[str, object]:
    store, run, oracle = folder / "store", folder / "run", f"{folder / 'model.py'}:classify"
    tables = [folder / "edges.csv", "--graphs", folder / "graphs.csv", "--nodes", folder / "nodes.csv"]
    some = [option for graph in range(50) for option in ("--graph", graph)]
    briefly = ["--sample", 100, "--folds", 2]
    commands = {
        "import": ["import", "edges", *tables, "--out", store],
        "info": ["info", store],
        "export": ["export", store, "--out", folder / "export"],
        "run": ["run", store, "--out", run, "--labels", "first", "-k", k],
        "explain": ["explain", run, store, "--out", folder / "explained"],
        "edit 50": ["edit", run, "--oracle", oracle, "--snapshot", 1, *some],
        "evaluate": ["evaluate", store, "--out", folder / "evaluation", *briefly, "-k", k],
        "show": ["show", run, 7],
        "report": ["report", run, "--out", folder / "report.html"],
    }
    costs = {name: python("-m", "dygrace_ray", *arguments) for name, arguments in commands.items()}
    start = (
        f"import dygrace_ray as d; store = d.Store.open('{store}'); run, oracle, k = {str(run), oracle, k}"
    )
    costs |= {name: python("-c", f"{start}; {call}") for name, call in API.items()}
    figures = {name: round(cost.seconds, 1) for name, cost in costs.items()}
    peak = max(cost.largest_gib for cost in costs.values())
    return figures | {
        "peak GiB": round(peak, 2),
        "validity@1": round(later_firsts(run / "explanations", store).valid.mean(), 3),
    }


def main() -> None:
    rows = {}
    for name in sys.argv[1:] or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            write_tables(Path(folder), **WORKLOADS[name])
            rows[name] = measure(Path(folder), WORKLOADS[name].get("k", 10))
            print(name, rows[name], flush=True)
    print(f"\nSeconds\n{pd.DataFrame(rows).T.to_string()}")


if __name__ == "__main__":
    main()
