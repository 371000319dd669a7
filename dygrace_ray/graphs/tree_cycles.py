"""Tree-Cycles: random trees (class 0), and smaller trees with cycles attached (class 1)."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.batch import MAX_NODES, GraphBatch, untyped
from dygrace_ray.graphs.ragged import offsets_of

# (cycles, nodes in each): equal cycles of 3 nodes or more, and 7 nodes at most in all.
CYCLES = np.array([(1, 3), (2, 3), (1, 4), (1, 5), (1, 6), (1, 7)])
_BATCH_NODES = 120_000


def tree_cycles(
    graphs: int,
    snapshots: int,
    seed: int = 0,
    *,
    nodes: int = 28,
    cycle_share: float = 0.5,
    grow: int = 0,
    grow_cycles: int = 0,
    shift_share: float = 0.0,
    drift_from: int = 1,
    abrupt: bool = False,
) -> Iterator[tuple[str, GraphBatch]]:
    """Snapshots "0", "1", ... of independent draws. None depends on how many are asked for.

    One step of drift adds `grow` nodes to every graph, `grow_cycles` nodes to every cycle and `shift_share`
    to the share of class 1. Every snapshot from `drift_from` on takes a step; if `abrupt`, only that one.
    """
    if min(graphs, snapshots) < 1 or min(seed, grow_cycles, drift_from) < 0:
        raise InputError(
            "Give --graphs and --snapshots 1 or more, and --seed, --grow-cycles and --drift-from 0 or more."
        )
    if not (0 <= cycle_share <= 1 and -1 <= shift_share <= 1):
        raise InputError("Give --cycle-share between 0 and 1, and --shift-share between -1 and 1.")
    steps = np.clip(np.arange(snapshots) - drift_from + 1, 0, 1 if abrupt else None).tolist()
    for snapshot, step in enumerate(steps):
        size, least = nodes + grow * step, int(np.add(CYCLES, (0, grow_cycles * step)).prod(axis=1).max()) + 1
        if not least <= size <= MAX_NODES:
            raise InputError(
                f"Graphs in snapshot {snapshot} would have {size:,} nodes, and need between {least} (to hold "
                f"their cycles) and {MAX_NODES:,}. Change --nodes, --grow or --grow-cycles."
            )

    def stream() -> Iterator[tuple[str, GraphBatch]]:
        for snapshot, step in enumerate(steps):
            rng = np.random.default_rng([seed, snapshot])
            size = nodes + grow * step
            cyclic = rng.permutation(graphs) < round(graphs * (cycle_share + shift_share * step))
            at_once = max(1, _BATCH_NODES // size)
            for first in range(0, graphs, at_once):
                yield (
                    str(snapshot),
                    _draw(rng, first, cyclic[first : first + at_once], size, grow_cycles * step),
                )

    return stream()


def _draw(rng: np.random.Generator, first: int, cyclic: np.ndarray, nodes: int, longer: int) -> GraphBatch:
    count = len(cyclic)
    cycles, length = rng.choice(np.add(CYCLES, (0, longer)), count).T
    cycles = cycles * cyclic
    tree = nodes - cycles * length
    # Aldous (1990): joining node i to min(a uniform node, i - 1), then renumbering, gives a uniform tree.
    child = np.tile(np.arange(1, nodes), (count, 1))
    uniform = rng.integers(tree[:, None], size=child.shape)
    # The nodes after the tree form one path a cycle, which hangs from any tree node and is then closed.
    in_tree = child < tree[:, None]
    parent = np.where(in_tree, np.minimum(uniform, child - 1), child - 1)
    slots = np.arange(CYCLES[:, 0].max())
    used = slots < cycles[:, None]
    starts = np.where(used, tree[:, None] + slots * length[:, None], 0)
    hung = np.nonzero(used)[0], starts[used] - 1
    parent[hung] = uniform[hung]

    names = rng.permuted(np.tile(np.arange(nodes), (count, 1)), axis=1)
    u = np.take_along_axis(names, np.hstack([child, starts]), axis=1)
    v = np.take_along_axis(names, np.hstack([parent, used * (starts + length[:, None] - 1)]), axis=1)
    keys, unused = np.minimum(u, v) << 16 | np.maximum(u, v), 1 << 32
    keys[:, nodes - 1 :][~used] = unused
    keys.sort(axis=1)
    keys = keys[keys != unused]
    return GraphBatch(
        ids=pa.array(np.arange(first, first + count)).cast(pa.string()),
        labels=pa.array(cyclic.astype(np.int8)).cast(pa.string()),
        node_offsets=np.arange(count + 1) * nodes,
        edge_offsets=offsets_of(nodes - 1 + cycles),
        node_ids=pa.concat_arrays([pa.array(np.arange(nodes)).cast(pa.string())] * count),
        node_types=untyped(count * nodes),
        features=np.empty((count * nodes, 0)),
        source=(keys >> 16).astype(np.int32),
        target=(keys & 0xFFFF).astype(np.int32),
        weights=np.ones(len(keys)),
        edge_types=untyped(len(keys)),
    )
