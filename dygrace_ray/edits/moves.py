"""Edits as the search handles them, and the rules by which they combine on one query."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from dygrace_ray.edits.options import EditOptions
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.search.script import Edit, Op, unused_ids

OPS = tuple(op.value for op in Op)
REMOVE_EDGE, REMOVE_NODE, ADD_NODE, ADD_EDGE, SET_WEIGHT, SET_TYPE = range(len(OPS))
NODE = -1
_CLASHES = {  # The kinds of move that cannot share a node or an edge with each kind.
    REMOVE_EDGE: (SET_WEIGHT, SET_TYPE),
    REMOVE_NODE: (SET_TYPE,),
    ADD_NODE: (ADD_NODE,),
    ADD_EDGE: (ADD_EDGE,),
    SET_WEIGHT: (REMOVE_EDGE, SET_WEIGHT),
    SET_TYPE: (REMOVE_EDGE, REMOVE_NODE, SET_TYPE),
}


class Move(NamedTuple):
    """An `Edit` on node numbers. New nodes are numbered after the query's own."""

    op: int  # indexes `OPS`
    source: int
    target: int = NODE  # at least `source` if undirected
    weight: float = 1.0
    type: str = ""


# Sorted, which is an order in which the moves can be applied. No move repeats or undoes another, so two
# plans give the same graph only if they are equal.
type Plan = tuple[Move, ...]


class Query:
    """One graph, and the moves that its constraints permit."""

    def __init__(self, graph: GraphBatch, ops: Collection[str], options: EditOptions) -> None:
        self.graph = graph
        self.names: list[str] = graph.node_ids.to_pylist()  # New nodes' ids are appended.
        self.nodes = len(self.names)
        self.edges = list(zip(graph.source.tolist(), graph.target.tolist(), strict=True))
        self.size = self.nodes + len(self.edges)
        self.incident: list[list[tuple[int, int]]] = [[] for _ in self.names]
        for edge in self.edges:
            for node in set(edge):
                self.incident[node].append(edge)
        self.ops = {OPS.index(op) for op in ops}
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._protected_nodes = set(options.protect_node)
        self._protected_edges = set(options.protect_edge)
        if not graph.directed:
            self._protected_edges |= {(v, u) for u, v in options.protect_edge}
        self._spent: set[tuple[int, int]] = set()

    def number(self, name: str) -> int:
        """A node's number. An id that the query lacks becomes that of a new node."""
        if name not in self._numbers:
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]

    def new_node(self) -> int:
        return self.number(next(unused_ids(self._numbers)))

    def pair(self, u: int, v: int) -> tuple[int, int]:
        return (u, v) if self.graph.directed or u <= v else (v, u)

    def move(self, edit: Edit) -> Move:
        source = self.number(edit.source)
        ends = (source, NODE) if edit.target is None else self.pair(source, self.number(edit.target))
        return Move(OPS.index(edit.op), *ends, 1.0 if edit.weight is None else edit.weight, edit.type or "")

    def edit(self, move: Move) -> Edit:
        target = None if move.target == NODE else self.names[move.target]
        weight = move.weight if move.op in (ADD_EDGE, SET_WEIGHT) else None
        kind = move.type if move.type or move.op == SET_TYPE else None
        return Edit(OPS[move.op], self.names[move.source], target, weight, kind)

    def permits(self, move: Move) -> bool:
        if move.op not in self.ops or (self._spent and self._place(move) in self._spent):
            return False
        ends = (self.names[move.source], None if move.target == NODE else self.names[move.target])
        return self._protected_nodes.isdisjoint(ends) and ends not in self._protected_edges

    def spend(self, move: Move) -> None:
        """Forbid further moves where this one was made, so that the next answer is a different one."""
        self._spent.add(self._place(move))

    def sound(self, moves: Iterable[Move]) -> Plan:
        """`moves`, less the edges of nodes that are not added and the nodes whose edges are not all removed."""
        moves = sorted(moves)
        added = {move.source for move in moves if move.op == ADD_NODE}
        removed = {move[1:3] for move in moves if move.op == REMOVE_EDGE}

        def stands(move: Move) -> bool:
            if move.op == REMOVE_NODE:
                return removed.issuperset(self.incident[move.source])
            return move.op != ADD_EDGE or all(end < self.nodes or end in added for end in move[1:3])

        return tuple(filter(stands, moves))

    def _place(self, move: Move) -> tuple[int, int]:
        return min(move.source, self.nodes), min(move.target, self.nodes)  # New nodes are all alike.


def grown(plan: Plan, steps: Iterable[Plan], length: float = math.inf) -> Plan:
    """`plan` and each step in turn that does not clash with it, until it has `length` moves."""
    moves, ops = set(plan), {(move.op, move.source, move.target) for move in plan}
    linked = {end for move in plan if move.op == ADD_EDGE for end in move[1:3]}

    def clashes(move: Move) -> bool:
        op, u, v = move[:3]
        if op == ADD_EDGE and ((REMOVE_NODE, u, NODE) in ops or (REMOVE_NODE, v, NODE) in ops):
            return True
        return (op == REMOVE_NODE and u in linked) or any((other, u, v) in ops for other in _CLASHES[op])

    for step in steps:
        if len(moves) >= length:
            break
        new = [move for move in step if move not in moves]
        if not (moves and any(map(clashes, new))):
            moves.update(new)
            ops.update(move[:3] for move in new)
            linked.update(end for move in new if move.op == ADD_EDGE for end in move[1:3])
    return tuple(sorted(moves))
