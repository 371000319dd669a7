"""Making runs and reading them as a user would."""

import contextlib
import socket
import subprocess
import sys

import pandas as pd

from dygrace_ray.graphs.tree_cycles import tree_cycles
from dygrace_ray.graphs.writer import write_store
from dygrace_ray.oracles.oracle import Oracle
from dygrace_ray.pipeline.engine import InProcess
from dygrace_ray.pipeline.run import run_store
from dygrace_ray.settings import Settings
from dygrace_ray.storage.location import Location

DYGRACE = [sys.executable, "-m", "dygrace_ray"]


def tree_store(path, graphs, snapshots, **drift):
    return write_store(path, tree_cycles(graphs, snapshots, 1, **drift), append=True)


def run_here(store, out, oracle=None, engine=None, **options):
    hooks = {
        name: options.pop(name) for name in ("answers", "redo", "progress", "finished") if name in options
    }
    return run_store(
        store,
        Location.of(out),
        Settings.of(**options),
        lambda: contextlib.nullcontext(engine or InProcess()),
        oracle=oracle and Oracle.of(oracle),
        **hooks,
    )


def dygrace(*arguments, **options):
    return subprocess.run(
        [*DYGRACE, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def table(run, name="explanations"):
    folder = Location.of(getattr(run, "location", run)) / name
    return pd.read_parquet(folder.path, filesystem=folder.filesystem)


def assert_same_results(one, other):
    for name in ("explanations", "errors", "drift", "changes"):
        pd.testing.assert_frame_equal(table(one, name), table(other, name), check_exact=True)


def judged(rows, store):
    """`rows` with the column `valid`, by the store's labels."""
    truth = pd.read_parquet(store.location.path, columns=["snapshot", "graph_id", "label"])
    label = truth.set_index(["snapshot", "graph_id"]).label
    own, other = (
        label.reindex(pd.MultiIndex.from_arrays([rows.snapshot, rows[column]])).to_numpy()
        for column in ("graph_id", "counterfactual_id")
    )
    return rows.assign(valid=(own != other) & rows.counterfactual_id.notna())


def later_firsts(run, store):
    """The first counterfactuals of every snapshot but the first, judged."""
    rows = table(run)
    return judged(rows[(rows["rank"] == 1) & (rows.snapshot != store.snapshots[0].name)], store)
