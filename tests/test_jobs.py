"""`ray job submit` against a real head node on loopback, and the cluster files."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import ray
import yaml

from dygrace_ray.cluster.session import quiet_environment
from dygrace_ray.settings import Settings, read_settings
from tests.runs import assert_same_results, free_port, run_here

ROOT = Path(__file__).resolve().parents[1]
RAY = str(Path(sys.executable).with_name("ray"))


def status_of(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


@pytest.fixture(scope="module")
def submit():
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        with quiet_environment(folder):
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            environment = os.environ | {
                "RAY_AUTH_TOKEN": secrets.token_hex(32),
                "RAY_TMPDIR": folder,
                "PATH": path,
                "no_proxy": "127.0.0.1",
            }
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        start = [
            RAY,
            "start",
            "--head",
            "--block",
            "--num-cpus=2",
            "--disable-usage-stats",
        ]
        ports = [
            f"--port={free_port()}",
            f"--dashboard-port={port}",
            f"--dashboard-agent-listen-port={free_port()}",
        ]

        def submit(*command):
            arguments = [
                RAY,
                "job",
                "submit",
                "--address",
                url,
                "--working-dir",
                ".",
                "--",
                "python",
                *map(str, command),
            ]
            return subprocess.run(
                arguments, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600
            )

        with subprocess.Popen(start + ports, env=environment) as head:
            try:
                deadline = time.monotonic() + 120
                while status_of(f"{url}/api/jobs/") is None and time.monotonic() < deadline:
                    time.sleep(0.5)
                assert status_of(f"{url}/api/jobs/") == 401, "token authentication must be on"
                yield submit
            finally:
                head.terminate()


def test_a_submitted_job_gives_the_same_rows(submit, trees, tmp_path):
    (tmp_path / "model.py").write_text(
        "def classify(graphs):\n    return [int(len(g.edges) > 27) for g in graphs]\n"
    )
    oracle = f"{tmp_path / 'model.py'}:classify"
    options = ["--labels", "first", "--oracle", oracle, "--settings", "jobs/settings.toml"]
    job = submit("jobs/run.py", trees.location, "--out", tmp_path / "job", *options)
    assert job.returncode == 0, job.stdout + job.stderr
    assert "Snapshot 2: 200 graphs, no drift, 50 oracle calls" in job.stdout
    assert_same_results(tmp_path / "job", run_here(trees, tmp_path / "here", oracle, labels="first"))


def test_an_output_in_the_temporary_folder_fails_the_job(submit, trees):
    job = submit("jobs/run.py", trees.location, "--out", "run")
    assert job.returncode != 0
    assert "lies in the job's temporary folder" in job.stdout + job.stderr


def test_the_cluster_file_fits_rays_schema_and_is_closed_and_pinned(monkeypatch):
    from ray.autoscaler._private.util import prepare_config, validate_config

    monkeypatch.chdir(ROOT)
    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    validate_config(config)
    assert "0.0.0.0" not in str(config) and "ray-wheels" not in str(config)
    assert f"ray:{ray.__version__}-" in config["docker"]["image"]
    assert all(Path(source).exists() for source in config["file_mounts"].values())


def test_the_other_job_files_load():
    job = yaml.safe_load((ROOT / "jobs/rayjob.yaml").read_text())
    assert job["spec"]["rayClusterSpec"]["rayVersion"] == ray.__version__
    assert ray.runtime_env.RuntimeEnv(
        **yaml.safe_load((ROOT / "jobs/runtime_env.yaml").read_text())
    ).has_pip()
    assert Settings.of(read_settings(str(ROOT / "jobs/settings.toml"))) == Settings()
