"""Joining a Ray cluster, or starting a private one that listens on loopback and contacts nothing."""

import contextlib
import logging
import os
import secrets
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dygrace_ray.errors import InputError

if TYPE_CHECKING:
    from dygrace_ray.cluster.engine import RayEngine

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    # Despite its name this works on Linux: Ray binds loopback and does not probe for its public address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
# Ray's sockets lie under its temporary folder, and a socket's path is limited to about 100 bytes.
LONGEST_TEMPORARY_FOLDER = 24


@contextlib.contextmanager
def ray_engine(
    address: str | None = None, workers: int | None = None, device: str = "cpu"
) -> "Iterator[RayEngine]":  # noqa: UP037  Unquoted, `inspect.signature` would look the name up, and fail.
    """Use the Ray that this process has joined, else `address` or `RAY_ADDRESS`, else a new local one."""
    if workers is not None and workers < 1:
        raise InputError(f"--workers is {workers}. Give 1 or more.")
    import ray

    from dygrace_ray.cluster.engine import RayEngine

    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with contextlib.ExitStack() as stack:
        private = address == "local" and not ray.is_initialized()
        if private:
            stack.enter_context(_local_ray(workers or usable_cores()))
        elif not ray.is_initialized():
            stack.enter_context(_joined_ray(address))
        engine = RayEngine(None if private else workers, device, str(Path.home()) if private else None)
        stack.callback(engine.team.disband)
        yield engine


def usable_cores() -> int:
    """Ray's count respects a container's quota, but not this process's CPU affinity."""
    from ray._private.utils import get_num_cpus

    quota = get_num_cpus(override_docker_cpu_warning=True)
    return max(1, min(quota, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else quota))


@contextlib.contextmanager
def quiet_environment(folder: str) -> Iterator[None]:
    """While this holds, the Ray processes that start make no outside contact. `folder` is their home."""
    # Unless it finds this file, Ray asks the clouds' metadata addresses which of them it runs on.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    with (
        _switched_off("ENABLE_RAY_CLUSTER"),
        _environment(**QUIET, HOME=folder, PYTHONUSERBASE=site.getuserbase()),
    ):
        yield


@contextlib.contextmanager
def _local_ray(workers: int) -> Iterator[None]:
    import ray

    parent = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    parent = parent if len(parent) <= LONGEST_TEMPORARY_FOLDER else "/tmp"
    home = str(Path.home())
    with (
        tempfile.TemporaryDirectory(prefix="dg", dir=parent, ignore_cleanup_errors=True) as folder,
        _environment(RAY_AUTH_TOKEN=os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)),
        quiet_environment(folder),
    ):
        try:
            # Under `uv run`, Ray would start the workers in a copy of this folder, less what git ignores.
            with _lean_node(), _switched_off("RAY_ENABLE_UV_RUN_RUNTIME_ENV"):
                ray.init(
                    "local",
                    num_cpus=workers,
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    _temp_dir=folder,
                )
            os.environ["HOME"] = home  # Only Ray's own processes keep the private home.
            yield
        finally:
            ray.shutdown()


@contextlib.contextmanager
def _lean_node() -> Iterator[None]:
    """One machine needs no autoscaler, and no dashboard process, which Ray starts even without a dashboard.

    They cost seconds to start and stop, and `ray.init` has no option to leave them out.
    """
    from ray._private import node

    usual = node.Node
    left_out = dict.fromkeys(("start_monitor", "start_api_server"), lambda *_, **__: None)
    node.Node = type("LeanNode", (usual,), {**left_out, "_webui_url": None})
    try:
        yield
    finally:
        node.Node = usual


@contextlib.contextmanager
def _joined_ray(address: str) -> Iterator[None]:
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Cannot join Ray at {address}: {error} Check --address and the token.") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _switched_off(name: str) -> Iterator[None]:
    """One of the switches that Ray reads from the environment only when it is imported."""
    from ray._private import ray_constants

    before = getattr(ray_constants, name)
    setattr(ray_constants, name, False)
    try:
        yield
    finally:
        setattr(ray_constants, name, before)


@contextlib.contextmanager
def _environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
