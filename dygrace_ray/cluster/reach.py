"""Checking, before any work, that a cluster can use the paths that it was given."""

import uuid
from collections.abc import Sequence

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dygrace_ray.cluster.failures import fetch
from dygrace_ray.errors import InputError
from dygrace_ray.storage.location import PARTIAL_PREFIX, SHARED_PLACES, Location


def check_reach(inputs: Sequence[Location], output: Location) -> None:
    """Every node that runs tasks must see the inputs, and a file that was just written to `output`."""
    marker = output / f"{PARTIAL_PREFIX}{uuid.uuid4().hex}"
    marker.write_bytes(b"")
    try:
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        looks = [
            _unseen.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
            ).remote([*inputs, marker])
            for node in nodes
        ]
        for node, unseen in zip(nodes, fetch(looks), strict=True):
            if unseen:
                raise InputError(
                    f"The node at {node['NodeManagerAddress']} cannot reach {unseen[0]}. {SHARED_PLACES}"
                )
    finally:
        marker.remove()


@ray.remote(num_cpus=0)
def _unseen(files: list[Location]) -> list[str]:
    return [str(file.parent) for file in files if not file.exists()]
