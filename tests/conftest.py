import os

import pytest

from dygrace_ray.cluster.session import QUIET

# Before Ray or Arrow's S3 client is loaded, here or in a child process: nothing may look outside this machine.
os.environ.update(QUIET, AWS_EC2_METADATA_DISABLED="true")
os.environ.pop("RAY_ADDRESS", None)


@pytest.fixture(scope="session")
def trees(tmp_path_factory):
    """A store of three Tree-Cycles snapshots. Read only."""
    from tests.runs import tree_store

    return tree_store(tmp_path_factory.mktemp("trees") / "store", 200, 3)


@pytest.fixture(scope="session")
def trees_run(trees, tmp_path_factory):
    """An in-process run over `trees`, with the labels hidden after the first snapshot. Read only."""
    from tests.runs import run_here

    return run_here(trees, tmp_path_factory.mktemp("trees_run") / "run", labels="first")
