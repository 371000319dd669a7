"""Steps worth scoring. A step is a short plan: one move and the moves that it needs."""

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from dygrace_ray.edits.moves import (
    ADD_EDGE,
    ADD_NODE,
    NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    SET_TYPE,
    SET_WEIGHT,
    Move,
    Plan,
    Query,
)
from dygrace_ray.edits.references import References, Values
from dygrace_ray.search.script import pair_script
from dygrace_ray.settings import Align

LONGEST_STEP = 8
TRIES = 3  # Draws for each step wanted, since some repeat and some are forbidden.


class Proposer:
    """Draws favour what stands out in any graph: hubs, leaves, unusual weights and extreme values."""

    def __init__(self, query: Query, references: References, rng: random.Random) -> None:
        self._query, self._references, self._random = query, references, rng.random
        graph = query.graph
        self._weights: list[float] = graph.weights.tolist()
        self._node_types, self._edge_types = graph.node_types.to_pylist(), graph.edge_types.to_pylist()
        self._edge_numbers = dict(zip(query.edges, itertools.count()))
        self._by_degree = sorted(
            range(query.nodes), key=lambda node: (len(query.incident[node]), rng.random())
        )
        usual = references.weights.usual
        oddness = np.abs(graph.weights / 2 - usual[len(usual) // 2] / 2).tolist()
        self._by_oddness = sorted(range(len(oddness)), key=lambda edge: (-oddness[edge], rng.random()))
        self._skew = 3 if any(oddness) else 1
        kinds = [
            (self._remove_edge, REMOVE_EDGE, query.edges),
            (self._add_edge, ADD_EDGE, query.nodes > 1),
            (self._set_weight, SET_WEIGHT, query.edges and len(references.weights.distinct) > 1),
            (self._set_node_type, SET_TYPE, query.nodes and len(references.node_types.distinct) > 1),
            (self._set_edge_type, SET_TYPE, query.edges and len(references.edge_types.distinct) > 1),
            (self._remove_node, REMOVE_NODE, query.nodes > 1),
            (self._add_node, ADD_NODE, query.nodes and references.align is not Align.ID),
        ]
        self.kinds: list[Callable[[], Plan]] = [draw for draw, op, fits in kinds if fits and op in query.ops]

    def fresh(self, count: int, kinds: Sequence[Callable[[], Plan]] = ()) -> list[Plan]:
        """Up to `count` steps, of each kind in turn."""
        draws = itertools.islice(itertools.cycle(kinds or self.kinds), TRIES * count + len(self.kinds))
        return self._permitted((draw() for draw in draws), count)

    def variants(self, steps: Sequence[Plan], count: int) -> list[Plan]:
        """Up to `count` steps like these: the same change elsewhere, or another value in the same place."""
        draws = itertools.islice(itertools.cycle(steps), TRIES * count)
        return self._permitted(map(self._vary, draws), count)

    def script(self, counterfactual: int) -> Plan:
        """The permitted part of the script toward a reference graph."""
        query, references = self._query, self._references
        goal = references.graphs.slice(counterfactual, counterfactual + 1)
        edits = pair_script(query.graph, goal, references.align).edits
        return query.sound(filter(query.permits, map(query.move, edits)))

    def steps_of(self, script: Plan, count: int) -> list[Plan]:
        """Up to `count` of a script's moves, each with what it needs."""
        new_nodes = {move.source: move for move in script if move.op == ADD_NODE}

        def step(move: Move) -> Plan:
            if move.op == REMOVE_NODE:
                return self._without_node(move.source)
            return tuple(sorted({move, *(new_nodes[end] for end in move[1:3] if end in new_nodes)}))

        return self._permitted(map(step, sorted(script, key=lambda _: self._random())), count)

    def _permitted(self, steps: Iterable[Plan], count: int) -> list[Plan]:
        found: dict[Plan, None] = {}
        for step in steps:
            if step and all(map(self._query.permits, step)):
                found[step] = None
                if len(found) >= count:
                    break
        return list(found)

    def _vary(self, step: Plan) -> Plan:
        move, elsewhere = step[-1], self._random() < 0.6
        if move.op == REMOVE_EDGE:
            return self._remove_edge()
        if move.op == REMOVE_NODE:
            return self._remove_node()
        if step[0].op == ADD_NODE:
            return self._add_node(step if elsewhere else ()) if self._add_node in self.kinds else ()
        if move.op == ADD_EDGE:
            if not elsewhere:
                return (move._replace(weight=self._weight(), type=self._type(self._references.edge_types)),)
            return self._add_edge(move)
        if move.target == NODE:
            return self._set_node_type(kind=move.type) if elsewhere else self._set_node_type(move.source)
        edge = self._edge_numbers[move.source, move.target]
        if move.op == SET_WEIGHT:
            return self._set_weight(weight=move.weight) if elsewhere else self._set_weight(edge)
        return self._set_edge_type(kind=move.type) if elsewhere else self._set_edge_type(edge)

    def _remove_edge(self) -> Plan:
        return (Move(REMOVE_EDGE, *self._query.edges[self._edge()]),)

    def _add_edge(self, like: Move | None = None) -> Plan:
        query = self._query
        u = self._pick(like[1:3]) if like and self._random() < 0.5 else self._node()
        v = self._neighbour(self._neighbour(u)) if self._random() < 0.3 else self._node()
        ends = query.pair(u, v) if self._random() < 0.5 else query.pair(v, u)
        if u == v or ends in self._edge_numbers:
            return ()
        values = like[3:] if like else (self._weight(), self._type(self._references.edge_types))
        return (Move(ADD_EDGE, *ends, *values),)

    def _set_weight(self, edge: int | None = None, weight: float | None = None) -> Plan:
        edge, weight = self._edge() if edge is None else edge, self._weight() if weight is None else weight
        return (Move(SET_WEIGHT, *self._query.edges[edge], weight),) if weight != self._weights[edge] else ()

    def _set_node_type(self, node: int | None = None, kind: str | None = None) -> Plan:
        node = self._node() if node is None else node
        kind = self._type(self._references.node_types) if kind is None else kind
        return (Move(SET_TYPE, node, type=kind),) if kind != self._node_types[node] else ()

    def _set_edge_type(self, edge: int | None = None, kind: str | None = None) -> Plan:
        edge = self._edge() if edge is None else edge
        kind = self._type(self._references.edge_types) if kind is None else kind
        return (
            (Move(SET_TYPE, *self._query.edges[edge], type=kind),) if kind != self._edge_types[edge] else ()
        )

    def _remove_node(self) -> Plan:
        return self._without_node(self._pick(self._by_degree, 2))

    def _without_node(self, node: int) -> Plan:
        edges = self._query.incident[node]
        if len(edges) >= LONGEST_STEP:
            return ()
        return (*(Move(REMOVE_EDGE, *edge) for edge in edges), Move(REMOVE_NODE, node))

    def _add_node(self, like: Plan = ()) -> Plan:
        new = self._query.new_node()
        node = Move(ADD_NODE, new, type=like[0].type if like else self._type(self._references.node_types))
        if len(like) == 1 or ADD_EDGE not in self._query.ops or (not like and self._random() < 0.3):
            return (node,)
        u = self._node()
        ends = self._query.pair(u, new) if self._random() < 0.5 else self._query.pair(new, u)
        values = like[-1][3:] if like else (self._weight(), self._type(self._references.edge_types))
        return node, Move(ADD_EDGE, *ends, *values)

    def _pick(self, items: Sequence[Any], skew: int = 1) -> Any:
        """One item. The greater `skew` is, the likelier the first ones are."""
        return items[int(self._random() ** skew * len(items))]

    def _node(self) -> int:
        share = self._random()
        if share < 0.6:
            return self._pick(self._by_degree, 1 if share < 0.45 else 4)
        return self._by_degree[-1 - self._pick(range(self._query.nodes), 4)]

    def _neighbour(self, node: int) -> int:
        edges = self._query.incident[node]
        return sum(self._pick(edges)) - node if edges else node

    def _edge(self) -> int:
        return self._pick(self._by_oddness, self._skew)

    def _weight(self) -> float:
        weights, share = self._references.weights, self._random()
        if share < 0.6:
            return weights.distinct[0 if share < 0.3 else -1]
        return self._pick(weights.distinct if share < 0.85 else weights.usual)

    def _type(self, types: Values) -> str:
        return self._pick(types.distinct if self._random() < 0.6 else types.usual)
