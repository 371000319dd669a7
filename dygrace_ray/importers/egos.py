"""Choosing the egos of each period, and streaming their ego-networks."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.importers.codes import run_starts
from dygrace_ray.importers.network import Network, Periods
from dygrace_ray.importers.options import Egos
from dygrace_ray.importers.rows import mask, note, tidy


def ego_snapshots(periods: Periods, egos: Egos) -> Iterator[tuple[str, GraphBatch]]:
    """One snapshot for each period that has events."""
    network = Network(periods, egos.directed)
    wanted = _wanted(periods, egos)

    def chosen() -> Iterator[tuple[str, np.ndarray]]:
        latest = np.full(len(periods.ids), -1)  # each ego's vertex in its last active period
        for name, (start, stop) in zip(periods.names, itertools.pairwise(periods.offsets), strict=True):
            active = start + np.flatnonzero(wanted[periods.nodes[start:stop]])
            latest[periods.nodes[active]] = active
            yield name, latest[latest >= 0] if egos.carry_forward else active

    def graphs(name: str, vertices: np.ndarray) -> Iterator[GraphBatch]:
        for batch in network.ego_networks(name, vertices, egos.radius):
            large = np.flatnonzero(batch.node_counts >= egos.min_nodes)
            yield batch if len(large) == len(batch) else batch.take(large)

    for name, vertices in chosen():
        network.check_hubs(name, vertices)
    for name, vertices in chosen():
        if egos.label_percentile is None:
            yield from ((name, batch) for batch in graphs(name, vertices))
        elif len(means := np.concatenate([[], *(b.edge_means(b.weights) for b in graphs(name, vertices))])):
            threshold = np.percentile(means, egos.label_percentile)
            for batch in graphs(name, vertices):
                labels = pa.array((batch.edge_means(batch.weights) > threshold).astype(np.int8))
                yield name, batch.with_labels(labels.cast(pa.string()))


def _wanted(periods: Periods, egos: Egos) -> np.ndarray:
    """Whether each node may be an ego. It is the same in every period, so egos can be followed."""
    wanted = np.zeros(len(periods.ids), bool)
    wanted[periods.nodes] = True
    if egos.only is not None:
        listed = tidy(pa.array([str(ego) for ego in egos.only], pa.string()))
        absent = listed.filter(~mask(pc.is_in(listed, periods.ids.filter(wanted))))
        if len(absent) == len(listed):
            raise InputError(
                f"None of the egos {listed[:3].to_pylist()} has an event. Check the ids in --egos."
            )
        if len(absent):
            note(f"Note: {len(absent):,} of the listed egos have no events, such as {absent[0].as_py()!r}.")
        wanted &= mask(pc.is_in(periods.ids, listed))
    if egos.min_neighbours:
        wanted &= _first_neighbours(periods) >= egos.min_neighbours
    if egos.sample is not None:
        # A lot drawn from the id alone, so that a share keeps its egos when next month's events arrive.
        rows = np.flatnonzero(wanted)
        lots = pd.util.hash_array(
            periods.ids.take(rows).to_numpy(zero_copy_only=False), hash_key=f"{egos.seed % 2**64:016x}"
        )
        losers = lots / 2**64 >= egos.sample if egos.sample < 1 else np.argsort(lots)[int(egos.sample) :]
        wanted[rows[losers]] = False
    return wanted


def _first_neighbours(periods: Periods) -> np.ndarray:
    first = (periods.source < periods.offsets[1]) & (periods.source != periods.target)
    source, target = (
        periods.nodes[ends[first]].astype(np.int64) for ends in (periods.source, periods.target)
    )
    pairs = np.sort(np.concatenate([source << 32 | target, target << 32 | source]))
    return np.bincount(pairs[run_starts(pairs)] >> 32, minlength=len(periods.ids))
