"""Oblivious bidirectional search (Abrate and Bonchi, 2021): random edits until the class flips, then undo them.

The original only adds and removes edges. So that it can flip every data set here, this one also changes
weights and types and adds nodes, where the data varies in those.
"""

import random

from dygrace_ray.edits.moves import (
    ADD_EDGE,
    ADD_NODE,
    NODE,
    OPS,
    REMOVE_EDGE,
    SET_TYPE,
    SET_WEIGHT,
    Move,
    Query,
)
from dygrace_ray.edits.options import EditOptions
from dygrace_ray.edits.trials import edited

STRIDE = 5  # edits for each call
BUDGET = 1000


def oblivious_search(queries, data, classify):
    """Each query's number of edits, 0 if it never flipped, and its oracle calls."""
    values = data.weights.tolist(), data.node_types.to_pylist(), data.edge_types.to_pylist()
    kinds = [_remove_edge, _add_edge]
    kinds += [kind for kind, seen in ((_set_weight, values[0]), (_set_type, values[1])) if len(set(seen)) > 1]
    kinds += [_add_leaf] if len(set(data.node_counts)) > 1 else []
    states = [Query(queries.take([row]), OPS, EditOptions()) for row in range(len(queries))]
    running = {row: _search(query, kinds, values, random.Random(row)) for row, query in enumerate(states)}
    own, edits, calls = classify(queries), [0] * len(states), [1] * len(states)
    replies = dict.fromkeys(running)
    while replies:
        asked = {}
        for row, reply in replies.items():
            plan = running[row].send(reply)
            if plan is not None and calls[row] < BUDGET:
                asked[row] = plan
        trials = edited(
            queries,
            list(asked),
            list(asked.values()),
            [query.names for query in states],
            lambda types: data.features[[0] * len(types)],
        )
        replies = {row: found != own[row] for row, found in zip(asked, classify(trials), strict=True)}
        for row, flipped in replies.items():
            calls[row] += 1
            edits[row] = len(asked[row]) if flipped else edits[row]
    return edits, calls


def _search(query, kinds, values, rng):
    """Yields plans and is sent whether each one flips the class. Yields None when it is done."""
    moves, flipped = {}, False
    while not flipped:
        if len(moves) > 2 * query.size + STRIDE:  # Nothing of the query is left, so start again.
            moves = {}
        before = len(moves)
        for _ in range(10 * STRIDE):
            if len(moves) < before + STRIDE:
                moves = {move[1:3]: move for move in rng.choice(kinds)(query, values, rng)} | moves
        if len(moves) == before:
            moves = {}
        flipped = yield query.sound(moves.values())
    plan, stride = query.sound(moves.values()), STRIDE
    pool = list(plan)
    while pool and len(plan) > 1:
        undone = rng.sample(pool, min(stride, len(pool)))
        rest = query.sound(set(plan).difference(undone))
        if rest and (yield rest):
            plan, pool, stride = rest, [move for move in pool if move in rest], len(undone) + 1
        elif len(undone) > 1:
            stride = len(undone) - 1
        else:
            pool.remove(undone[0])
    yield None


def _remove_edge(query, values, rng):
    return [Move(REMOVE_EDGE, *rng.choice(query.edges))] if query.edges else []


def _add_edge(query, values, rng):
    u, v = ends = query.pair(rng.randrange(query.nodes), rng.randrange(query.nodes))
    if u == v or ends in query.incident[u]:
        return []
    return [Move(ADD_EDGE, u, v, rng.choice(values[0]), rng.choice(values[2]))]


def _set_weight(query, values, rng):
    if not query.edges:
        return []
    edge, weight = rng.randrange(len(query.edges)), rng.choice(values[0])
    return [Move(SET_WEIGHT, *query.edges[edge], weight)] if weight != query.graph.weights[edge] else []


def _set_type(query, values, rng):
    node, kind = rng.randrange(query.nodes), rng.choice(values[1])
    return [Move(SET_TYPE, node, type=kind)] if kind != query.graph.node_types[node].as_py() else []


def _add_leaf(query, values, rng):
    new, (weight, node_type, edge_type) = query.new_node(), map(rng.choice, values)
    return [
        Move(ADD_NODE, new, NODE, type=node_type),
        Move(ADD_EDGE, rng.randrange(query.nodes), new, weight, edge_type),
    ]
