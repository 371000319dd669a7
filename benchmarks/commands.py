"""`dygrace run` as a whole process, against what it cannot avoid and against a plain script."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peer
from benchmarks.harness import DATA, Row
from benchmarks.processes import later_firsts, python, run_command, trees
from dygrace_ray.cluster.session import usable_cores
from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.importers.edges import read_edges

BARE_RAY = """
import tempfile

import ray

from dygrace_ray.cluster.session import quiet_environment

with tempfile.TemporaryDirectory(dir="/tmp") as folder, quiet_environment(folder):
    ray.init("local", include_dashboard=False, logging_level="error", _temp_dir=folder)

    @ray.remote(num_cpus=0)
    class Actor:
        def load(self):
            import dygrace_ray, torch, torch_geometric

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
    cold = run_command(
        store, folder / "cold", env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba")}
    ).seconds
    detail = f"{bare:.1f} s vs {ours:.1f} s; {cold:.1f} s with Numba's first compile"
    yield Row("starting Ray, torch and PyG vs whole run, shipped Tree-Cycles", bare / ours, 1 / 1.5, detail)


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
    # SciPy would take many minutes over all two million pairs, so it is timed on a sample and given perfect scaling.
    sample = (
        pd.read_parquet(folder / "peer/1.parquet")
        .groupby("graph_id")
        .filter(lambda g: int(g.name) % 500 == 0)
    )
    seconds_a_pair, matched = peer.matching_cost(store, sample[["graph_id", "counterfactual_id"]].to_numpy())
    with_matching = script + seconds_a_pair * 2_000_000 / usable_cores()
    nearest = np.minimum(matched, sample.distance.to_numpy().reshape(matched.shape)).min(1).mean()
    cases = [
        ("match", "defaults; the script's matching projected from a sample", with_matching, nearest),
        ("canonical", "neither matches nodes", script, theirs.distance.mean()),
    ]
    for align, name, their_seconds, their_distance in cases:
        seconds = run_command(store, folder / align, "--align", align).seconds
        ours = later_firsts(folder / align / "explanations", store)
        assert ours.valid.mean() >= theirs.valid.mean() - 0.001 and ours.distance.mean() <= their_distance
        detail = (
            f"{seconds:.1f} s vs {their_seconds:.1f} s, validity {ours.valid.mean():.3f} vs {theirs.valid.mean():.3f}, "
            f"distance {ours.distance.mean():.1f} vs {their_distance:.1f}"
        )
        yield Row(f"whole run vs a plain script, 50,000 × 4, {name}", their_seconds / seconds, 3, detail)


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
