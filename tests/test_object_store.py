"""Stores and runs on a real S3-compatible server, on loopback."""

import json
import shutil
import subprocess
import time

import pytest
from pyarrow import fs

from dygrace_ray import ray_engine
from dygrace_ray.errors import InputError
from dygrace_ray.graphs import snapshot as snapshots
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.storage import lock
from dygrace_ray.storage.location import Location
from tests.runs import assert_same_results, free_port, run_here, table, tree_store

KEY, SECRET = "test-key", "test-secret"


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    """A function from a name to its URI in a new bucket."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    folder = tmp_path_factory.mktemp("s3")
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [
        "weed",
        "server",
        "-s3",
        "-dir=.",
        "-ip=127.0.0.1",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
    ]
    command += [
        "-s3.config=users.json",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=40",
        "-volume.minFreeSpace=0",
    ]
    command += ["-master.peers=none", *(f"-{name}={port}" for name, port in ports.items())]
    place = {"region": "us-east-1", "scheme": "http", "endpoint_override": f"127.0.0.1:{ports['s3.port']}"}
    with (
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        try:
            for tries_left in reversed(range(60)):
                try:
                    fs.S3FileSystem(
                        access_key=KEY, secret_key=SECRET, allow_bucket_creation=True, **place
                    ).create_dir("graphs")
                    break
                except OSError:
                    assert tries_left and server.poll() is None
                    time.sleep(0.5)
            yield (
                lambda name: (
                    f"s3://graphs/{name}?" + "&".join(f"{key}={value}" for key, value in place.items())
                )
            )
        finally:
            server.kill()


def test_a_run_on_an_object_store_resumes_and_equals_one_on_disk(uri, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "PART_GRAPHS", 70)
    tree_store(uri("store"), 200, 2)
    store = tree_store(uri("store"), 200, 3)
    searches = []

    def interrupt(stage, done, total):
        if stage == "search" and done == 2:
            searches.append(stage)
            if len(searches) == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_here(store, uri("run"), labels="first", progress=interrupt)
    assert table(uri("run")).groupby("snapshot").size().to_dict() == {"0": 2000}
    with ray_engine() as engine:
        run = run_here(store, uri("run"), engine=engine, labels="first")
    assert_same_results(
        run, run_here(tree_store(tmp_path / "store", 200, 3), tmp_path / "run", labels="first")
    )
    assert len(run.shards("explanations", 1)) == 1, "a snapshot must appear as one object"
    assert len(Run.open(uri("run")).snapshot(2)) == 200


def test_a_live_writer_is_respected_and_a_dead_one_is_not(uri, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 2)
    folder = Location.of(uri("locked"))
    (folder / f"{lock.LOCK_PREFIX}-dead").write_bytes(b"")
    with lock.locked(folder), pytest.raises(InputError, match="Another dygrace command"), lock.locked(folder):
        pass
    assert not folder.children()


def test_credentials_in_a_uri_are_not_kept():
    location = Location.of(f"s3://{KEY}:{SECRET}@graphs/store?region=us-east-1&endpoint_override=127.0.0.1:1")
    assert SECRET not in location.uri and location.uri.endswith("127.0.0.1:1")
