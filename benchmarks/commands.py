"""`dygrace run` as a whole process, against what it cannot avoid and against a plain script."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import DATA, Row
from benchmarks.processes import later_firsts, python, run_command, trees
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.importers.edges import read_edges

BARE_RAY = """
import tempfile

import ray

from dygrace_ray.cluster.session import quiet_environment

with tempfile.TemporaryDirectory(dir="/tmp") as folder, quiet_environment(folder):
    ray.init("local", include_dashboard=False, _temp_dir=folder)

    @ray.remote(num_cpus=0)
    class Actor:
        def load(self):
            import torch, torch_geometric

    actors = [Actor.remote() for _ in range(2)]
    ray.get([actor.load.remote() for actor in actors])
    ray.shutdown()
"""


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_command(trees(folder, 100, 2), folder / "compiles")
        return [row for rows in (start_up, sizes, against_script, appending) for row in rows(folder)]


def start_up(folder: Path) -> Iterator[Row]:
    if not (DATA / "tree-cycles").is_dir():
        print("Skipping the shipped Tree-Cycles, which is not in ../shared/data")
        return
    files = (str(DATA / "tree-cycles" / file) for file in ("edges.csv.gz", "graphs.csv", "nodes.csv.gz"))
    store = write_store(folder / "shipped", read_edges(*files)).location
    turns = [
        (python("-c", BARE_RAY).seconds, run_command(store, folder / f"shipped-{i}").seconds)
        for i in range(3)
    ]
    bare, ours = map(min, zip(*turns, strict=True))
    yield Row(
        "starting Ray, torch and PyG vs whole run, shipped Tree-Cycles",
        bare / ours,
        1 / 1.5,
        f"{bare:.1f} s vs {ours:.1f} s",
    )
    cold = run_command(
        store, folder / "cold", env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba")}
    ).seconds
    yield Row(
        "the same, with Numba's first compile", bare / cold, None, f"{cold:.1f} s, once per installation"
    )


def sizes(folder: Path) -> Iterator[Row]:
    for graphs in (2_000, 20_000, 200_000):
        cost = run_command(trees(folder, graphs, 2), folder / f"size-{graphs}")
        yield Row(
            f"2 GiB vs peak memory, whole run of {graphs:,} graphs × 2", 2 / cost.largest_gib, 1, str(cost)
        )


def against_script(folder: Path) -> Iterator[Row]:
    store = trees(folder, 50_000, 4)
    script = python("-m", "benchmarks.peer", store, folder / "peer").seconds
    theirs = later_firsts(folder / "peer", store)
    for align, target, name in (
        ("canonical", 3, "the same work"),
        ("match", None, "and node matching, which it lacks"),
    ):
        seconds = run_command(store, folder / align, "--align", align).seconds
        ours = later_firsts(folder / align / "explanations", store)
        assert (
            ours.valid.mean() >= theirs.valid.mean() - 0.001
            and ours.distance.mean() <= theirs.distance.mean()
        )
        detail = "; ".join(
            f"{who} {time:.1f} s, validity {rows.valid.mean():.3f}, distance {rows.distance.mean():.1f}"
            for who, time, rows in (("ours", seconds, ours), ("script", script, theirs))
        )
        yield Row(f"whole run vs a plain script, 50,000 × 4, {name}", script / seconds, target, detail)


def appending(folder: Path) -> Iterator[Row]:
    seconds = {}
    for finished in (2, 100):
        store, run = trees(folder, 200, finished), folder / f"after-{finished}"
        run_command(store, run)
        write_store(store, tree_cycles(200, finished + 1, 7), append=True)
        copies = [shutil.copytree(run, f"{run}-{turn}") for turn in range(3)]
        seconds[finished] = min(run_command(store, copy).seconds for copy in copies)
    detail = f"{seconds[2]:.1f} s vs {seconds[100]:.1f} s"
    yield Row("adding a snapshot to a run of 2 vs to one of 100", seconds[2] / seconds[100], 1 / 1.2, detail)
