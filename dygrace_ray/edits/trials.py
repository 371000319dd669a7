"""Many edited graphs built at once, for the autoencoders and the oracle to look at."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dygrace_ray.edits.moves import (
    ADD_EDGE,
    ADD_NODE,
    NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    SET_TYPE,
    SET_WEIGHT,
    Plan,
)
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.ragged import offsets_of, owners

_BITS = 20  # Holds any node's number.
_MASK = (1 << _BITS) - 1


def edited(
    batch: GraphBatch,
    rows: Sequence[int],
    plans: Sequence[Plan],
    names: Sequence[list[str]],
    features_for: Callable[[pa.Array], np.ndarray],
) -> GraphBatch:
    """Graph `rows[i]` after `plans[i]`, for each i. `names[row]` has the ids of that graph's new nodes.

    `features_for` gives new nodes their features, by type.
    """
    copies = batch.take(rows)
    moves = list(itertools.chain.from_iterable(plans))
    if not moves:
        return copies
    *numbers, move_types = zip(*moves, strict=True)
    op, source, target, weight = map(np.array, numbers)
    kinds, trial = pa.array(move_types, pa.string()), np.repeat(np.arange(len(plans)), list(map(len, plans)))
    on_node = target == NODE

    # A key sorts nodes by (trial, node) and edges by (trial, source, target). A `from` array indexes the
    # copies' own values followed by the moves'.
    node_owner = owners(copies.node_offsets)
    node_keys = node_owner << _BITS | np.arange(len(node_owner)) - copies.node_offsets[node_owner]
    node_keys, (node_from, node_type_from) = _changed(
        node_keys, trial << _BITS | source, op == ADD_NODE, op == REMOVE_NODE, on_node & (op == SET_TYPE)
    )
    edge_keys = (owners(copies.edge_offsets) << _BITS | copies.source) << _BITS | copies.target
    edge_keys, (_, weight_from, edge_type_from) = _changed(
        edge_keys,
        (trial << _BITS | source) << _BITS | target,
        op == ADD_EDGE,
        op == REMOVE_EDGE,
        op == SET_WEIGHT,
        ~on_node & (op == SET_TYPE),
    )
    edge_owner = edge_keys >> 2 * _BITS
    node_offsets = offsets_of(np.bincount(node_keys >> _BITS, minlength=len(plans)))
    ends = [edge_keys >> _BITS & _MASK, edge_keys & _MASK]
    if np.isin(op, (ADD_NODE, REMOVE_NODE)).any():
        ends = [
            np.searchsorted(node_keys, edge_owner << _BITS | end) - node_offsets[edge_owner] for end in ends
        ]
    move_ids = pa.array([names[rows[at]][node] for at, node in zip(trial.tolist(), numbers[1], strict=True)])
    return replace(
        copies,
        node_offsets=node_offsets,
        edge_offsets=offsets_of(np.bincount(edge_owner, minlength=len(plans))),
        node_ids=pa.concat_arrays([copies.node_ids, move_ids]).take(node_from),
        node_types=pa.concat_arrays([copies.node_types, kinds]).take(node_type_from),
        features=np.concatenate([copies.features, features_for(kinds)])[node_from],
        source=ends[0].astype(np.int32),
        target=ends[1].astype(np.int32),
        weights=np.concatenate([copies.weights, weight])[weight_from],
        edge_types=pa.concat_arrays([copies.edge_types, kinds]).take(edge_type_from),
    )


def component_counts(batch: GraphBatch) -> np.ndarray:
    """How many pieces each graph is in, whatever the direction of its edges."""
    from scipy.sparse import coo_array, csgraph

    first, nodes = np.repeat(batch.node_offsets[:-1], batch.edge_counts), batch.node_offsets[-1]
    edges = coo_array((np.ones(len(first)), (first + batch.source, first + batch.target)), (nodes, nodes))
    count, component = csgraph.connected_components(edges, directed=False)
    owner = np.zeros(count, np.int64)
    owner[component] = owners(batch.node_offsets)
    return np.bincount(owner, minlength=len(batch))


def _changed(
    keys: np.ndarray, move_keys: np.ndarray, adds: np.ndarray, removes: np.ndarray, *sets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys after the moves, with each item's `from` and one more for each mask in `sets`."""
    places, numbers = np.searchsorted(keys, move_keys), len(keys) + np.arange(len(move_keys))
    origins = np.tile(np.arange(len(keys) + len(move_keys)), (1 + len(sets), 1))
    for origin, chosen in zip(origins[1:], sets, strict=True):
        origin[places[chosen]] = numbers[chosen]
    kept = np.concatenate([np.ones(len(keys), bool), adds])
    kept[places[removes]] = False
    keys, items = np.concatenate([keys, move_keys]), np.flatnonzero(kept)
    items = items[np.argsort(keys[items], kind="stable")]  # Two sorted runs, so this is one merge.
    return keys[items], origins[:, items]
