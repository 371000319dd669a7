"""Real Ray: the private local one, and three nodes on this machine."""

import itertools
import os
import secrets
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

from dygrace_ray import Explainer, ray_engine
from dygrace_ray.cluster.session import QUIET, quiet_environment
from dygrace_ray.errors import InputError
from dygrace_ray.graphs import snapshot as snapshots
from dygrace_ray.pipeline import candidates
from dygrace_ray.storage.location import Location
from tests.runs import DYGRACE, assert_same_results, run_here, table, tree_store


def test_local_ray_is_quiet_works_on_one_core_and_agrees_with_in_process(trees, trees_run, monkeypatch):
    for name in QUIET:
        monkeypatch.delenv(name)  # The product must set them itself.
    home = str(Path.home())
    with ray_engine(workers=1) as engine:
        explainer = Explainer(engine=engine, labels="first").fit(trees)
        assert list(engine.map(os.path.expanduser, [("~",)])) == [home] == [str(Path.home())]
        ours = psutil.Process().children(recursive=True)
        listening = [c.laddr.ip for p in ours for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
        assert listening and {ip.removeprefix("::ffff:") for ip in listening} <= {"127.0.0.1", "::1"}
        raylet = next(process for process in ours if process.name() == "raylet").environ()
        assert QUIET.items() <= raylet.items() and raylet["RAY_AUTH_TOKEN"]
        assert raylet["HOME"] != home and Path(raylet["HOME"], "ray_bootstrap_config.yaml").exists()
        assert sum("AutoencoderActor" in " ".join(process.cmdline()) for process in ours) == 2
    assert not ray.is_initialized() and not Path(raylet["HOME"]).exists()
    assert explainer.explanations_.equals(table(trees_run))


@pytest.fixture(scope="module")
def cluster():
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        quiet_environment(folder),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        patch.setenv("RAY_TMPDIR", folder)
        patch.setattr(snapshots, "PART_GRAPHS", 40)
        patch.setattr(candidates, "BLOCK_SIZE", 3000)
        quick = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
        head = {"num_cpus": 0, "include_dashboard": False}
        nodes = Cluster(initialize_head=True, head_node_args=head | {"_system_config": quick})
        for _ in range(2):
            nodes.add_node()
        ray.init(nodes.address)
        yield nodes
        ray.shutdown()
        nodes.shutdown()


@pytest.fixture(scope="module")
def sharded(cluster, tmp_path_factory):
    return tree_store(tmp_path_factory.mktemp("sharded"), 200, 3)


@pytest.fixture(scope="module")
def undisturbed(sharded, tmp_path_factory):
    return run_here(sharded, tmp_path_factory.mktemp("undisturbed"), labels="first")


def kill_children(*titles):
    """Kill this test's own Ray workers that have one of `titles`. Each is read once, as it changes with the task."""
    victims = [
        p
        for p in psutil.Process().children(recursive=True)
        if p.status() != "zombie" and " ".join(p.cmdline()).startswith(titles)
    ]
    for process in victims:
        process.kill()
    return len(victims)


def test_losing_an_actor_a_worker_and_a_node_changes_no_row(cluster, sharded, undisturbed, tmp_path):
    killed, searches, steps = {}, itertools.count(), itertools.count()

    def sabotage(stage, done, total):
        if stage == "search" and done == 1:
            turn = next(searches)
            if turn == 0:
                killed["worker"] = kill_children("ray::search_shard", "ray::IDLE")
            elif turn == 1:
                cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
                killed["node"] = cluster.add_node()

    with ray_engine() as engine:
        call = engine.team.call

        def failing_call(method, arguments):
            if next(steps) == 20:
                killed["actor"] = kill_children("ray::AutoencoderActor")
            return call(method, arguments)

        engine.team.call = failing_call
        run = run_here(sharded, tmp_path / "run", engine=engine, labels="first", progress=sabotage)
    assert killed.keys() == {"actor", "worker", "node"} and all(killed.values())
    assert_same_results(run, undisturbed)


def test_a_killed_driver_resumes(cluster, sharded, undisturbed, tmp_path):
    command = [
        *DYGRACE,
        "run",
        str(sharded.location),
        "--out",
        str(tmp_path),
        "--labels",
        "first",
        "--address",
        cluster.address,
    ]
    with subprocess.Popen(command) as driver:
        while not (tmp_path / "explanations").exists() and driver.poll() is None:
            time.sleep(0.005)
        driver.kill()
    assert driver.returncode == -signal.SIGKILL
    subprocess.run(command, check=True, timeout=300)
    assert_same_results(tmp_path, undisturbed)


def test_a_path_that_workers_cannot_see_is_caught_before_any_work(cluster, tmp_path):
    with ray_engine() as engine, pytest.raises(InputError, match=r"cannot reach .*laptop.*every node mounts"):
        engine.check_reach([Location.of(tmp_path / "laptop/store")], Location.of(tmp_path))
