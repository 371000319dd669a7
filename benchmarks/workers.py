"""Two Ray workers against one, on the search stages of 100,000 graphs."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.harness import Row
from benchmarks.processes import run_command, trees


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, seconds = Path(name), []
        store = trees(folder, 100_000, 2)
        for workers in (1, 2):
            run_command(store, folder / str(workers), "--workers", workers)
            # The second snapshot, when the workers have started.
            stages = pd.read_parquet(folder / str(workers) / "stages").query("snapshot == '1'")
            seconds.append(stages[stages.stage.isin(["align", "index", "search"])].seconds.sum())
        one, two = (pd.read_parquet(folder / workers / "explanations") for workers in "12")
        assert one.equals(two)
    return [
        Row(
            "two workers vs one, search of 100,000 graphs",
            seconds[0] / seconds[1],
            1.7,
            f"{seconds[1]:.1f} s vs {seconds[0]:.1f} s",
        )
    ]
