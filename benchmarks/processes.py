"""Timing whole commands, and reading what they wrote."""

import contextlib
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.graphs.writer import write_store


@dataclass(frozen=True)
class Cost:
    seconds: float
    driver_gib: float
    largest_gib: float  # the peak resident size of any one process, shared memory included

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, driver {self.driver_gib:.2f} GiB, largest process {self.largest_gib:.2f} GiB"


def python(*arguments, env=None) -> Cost:
    start, peaks = time.perf_counter(), {}
    with psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=env) as command:
        while command.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                for process in [command, *command.children(recursive=True)]:
                    # An ended one reports 0.
                    peaks[process.pid] = max(peaks.get(process.pid, 0), _peak(process))
            with contextlib.suppress(psutil.TimeoutExpired):
                command.wait(0.5)
    if command.returncode:
        raise RuntimeError(f"{arguments} exited with {command.returncode}")
    return Cost(time.perf_counter() - start, peaks[command.pid], max(peaks.values()))


def run_command(store, out, *options, env=None) -> Cost:
    return python("-m", "dygrace_ray", "run", store, "--out", out, "--labels", "first", *options, env=env)


def trees(folder: Path, graphs: int, snapshots: int) -> Path:
    write_store(folder / f"trees-{graphs}-{snapshots}", tree_cycles(graphs, snapshots, 7), append=True)
    return folder / f"trees-{graphs}-{snapshots}"


def later_firsts(explanations: Path, store: Path) -> pd.DataFrame:
    """The first counterfactuals after snapshot 0, with the column `valid`."""
    columns = ["snapshot", "graph_id", "counterfactual_id", "distance"]
    rows = pd.read_parquet(explanations, columns=columns, filters=[("rank", "=", 1), ("snapshot", "!=", "0")])
    label = (
        pd.read_parquet(store, columns=["snapshot", "graph_id", "label"])
        .set_index(["snapshot", "graph_id"])
        .label
    )
    own, other = (
        label.reindex(pd.MultiIndex.from_frame(rows[["snapshot", c]])).to_numpy() for c in columns[1:3]
    )
    return rows.assign(valid=(own != other) & rows.counterfactual_id.notna())


def _peak(process: psutil.Process) -> float:
    if sys.platform != "linux":
        return process.memory_info().rss / 2**30
    high_water = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
    return int(high_water[0]) / 2**20 if high_water else 0.0
