"""Ego-network snapshots from timestamped simplices in Benson's three-file format."""

from collections.abc import Iterator
from math import isqrt
from typing import Any

import numpy as np

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import MAX_EDGES, GraphBatch
from dygrace_ray.graphs.ragged import offsets_of, owners
from dygrace_ray.importers.codes import IdReader, run_starts
from dygrace_ray.importers.egos import ego_snapshots
from dygrace_ray.importers.folders import check_length, counting, find_files, read_lines, read_matrix
from dygrace_ray.importers.network import Events, Periods
from dygrace_ray.importers.options import Egos, TimeUnit
from dygrace_ray.importers.tables import Path
from dygrace_ray.importers.times import TimeReader, within

MAX_SIMPLEX = isqrt(2 * MAX_EDGES)  # A larger one has more pairs than a graph may have edges.
MAX_PAIRS = 200_000_000


def read_simplices(
    folder: Path, *, time_unit: TimeUnit | None = None, **egos: Any
) -> Iterator[tuple[str, GraphBatch]]:
    """Each simplex adds 1 to the weight of every pair in it. `egos` are the fields of `Egos`."""
    options = Egos(**egos)
    if options.directed:
        raise InputError("Simplices have no direction. Leave out `directed`.")
    return ego_snapshots(Periods.of(_events(folder, time_unit, options), options), options)


def _events(folder: Path, time_unit: TimeUnit | None, egos: Egos) -> Events:
    files = find_files(folder, ["-nverts", "-simplices", "-times"], [])
    sizes = read_matrix(files["-nverts"], counting(1, MAX_SIMPLEX), 1)[:, 0]
    listed, mentions = IdReader(), 0
    for rows in read_lines(files["-simplices"], 1):
        listed.add(rows.ids("column 1"))
        mentions += len(rows)
    times, count = TimeReader(time_unit, None, egos.period), 0
    for rows in read_lines(files["-times"], 1):
        times.add(rows, "column 1")
        count += len(rows)
    check_length(files["-simplices"], mentions, sizes.sum(), f"the sum of {files['-nverts'].name}")
    check_length(files["-times"], count, len(sizes), f"one for each row of {files['-nverts'].name}")
    if sizes.max(initial=0) < 2:
        raise InputError(f"{folder} has no simplex of two nodes or more. Check that it is the right folder.")
    seconds = times.seconds()
    members, ids = listed.ranked()
    keys = np.sort(owners(offsets_of(sizes)) << 32 | members)
    keys = keys[run_starts(keys)]  # A node that is listed twice is one member.
    members, sizes = keys.astype(np.int32), np.bincount(keys >> 32)
    starts, kept = offsets_of(sizes), within(seconds, egos)
    total = int((sizes[kept] * (sizes[kept] - 1) // 2).sum())
    if total > MAX_PAIRS:
        raise InputError(
            f"The simplices in {folder} make {total:,} pairs and the limit is {MAX_PAIRS:,}. Import a part at "
            "a time with --start, --end and --append."
        )
    source, target, at = np.empty(total, np.int32), np.empty(total, np.int32), np.empty(total)
    filled = slice(0, 0)
    for size in np.unique(sizes[kept]):
        chosen = np.flatnonzero(kept & (sizes == size))
        left, right = np.triu_indices(size, 1)
        filled = slice(filled.stop, filled.stop + len(chosen) * len(left))
        block = members[starts[chosen, None] + np.arange(size)]
        source[filled], target[filled] = block[:, left].ravel(), block[:, right].ravel()
        at[filled] = np.repeat(seconds[chosen], len(left))
    return Events(ids, source, target, np.broadcast_to(1.0, total), at)
