"""A million graphs a snapshot, two snapshots: time, memory, serial share, growth, and the cost of a pool."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.processes import later_firsts, run_command, trees

POOL = 25_000
PARALLEL = ["labels", "sample", "score", "align", "index", "search", "changes"]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, seconds, firsts = Path(name), {}, {}
        run_command(trees(folder, 100, 2), folder / "compiles")
        modes = {"exact": (), "pool": ("--pool", POOL), "one worker": ("--workers", 1)}
        for graphs in (100_000, 1_000_000):
            store = trees(folder, graphs, 2)
            for mode in list(modes)[: 2 if graphs < 1_000_000 else 3]:
                out = folder / f"{graphs}-{mode}"
                cost = run_command(store, out, *modes[mode])
                rows = firsts[mode] = later_firsts(out / "explanations", store)
                assert len(rows) == graphs
                stages = pd.read_parquet(out / "stages")
                parallel = stages[stages.stage.isin(PARALLEL) & (stages.tasks > 1)].seconds.sum()
                seconds[mode, graphs] = cost.seconds
                print(
                    f"\n{graphs:,} graphs, {mode}: {cost}, {1 - parallel / cost.seconds:.1%} outside parallel stages"
                )
                print(f"validity@1 {rows.valid.mean():.4f}, distance@1 {rows.distance.mean():.2f}")
                print(
                    stages.groupby("stage", sort=False).sum(numeric_only=True).round(1).to_string(),
                    flush=True,
                )
            recall = (firsts["pool"].distance <= firsts["exact"].distance).mean()
            print(
                f"The pool's first counterfactual is as near as the exact search's for {recall:.1%} of graphs"
            )
        for mode in ("exact", "pool"):
            print(
                f"Ten times the graphs, {mode}: {seconds[mode, 1_000_000] / seconds[mode, 100_000]:.1f} × the time"
            )
        print(f"Two workers vs one: {seconds['one worker', 1_000_000] / seconds['exact', 1_000_000]:.2f} ×")


if __name__ == "__main__":
    main()
