"""A graph as a set of tokens, so that distance = size of A + size of B − tokens in both.

A token is a slot and a value. An edge has two, for its weight and its type; a node has two, for its
presence and its type. Either counts 1 in a graph's size.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.search.shapes import Shapes

_EDGE = 1 << 62
UNIT_WEIGHT = int(np.float64(1).view(np.int64))
_Arrays = TypeVar("_Arrays", bound=tuple)


class Tokens(NamedTuple):
    """Room for one graph's tokens."""

    slots: np.ndarray
    values: np.ndarray
    worth: np.ndarray  # 1, or 2 for a token that stands for both of a node's or edge's

    @classmethod
    def room(cls, shapes: Shapes) -> "Tokens":
        return cls(*np.empty((3, 2 * shapes.sizes.max(initial=0)), np.int64))


def read_only(fields: _Arrays) -> _Arrays:
    """A named tuple with read-only views of its arrays, so that kernels compile for one flavour."""

    def view(field: Any) -> Any:
        if isinstance(field, np.ndarray):
            field = np.ascontiguousarray(field).view()
            field.flags.writeable = False
        return field

    return type(fields)(*map(view, fields))


def encoded(shapes: Shapes, names: np.ndarray) -> Shapes:
    """`shapes` as kernels here take it: weights as bits, and each name as its rank in the sorted `names`.

    Names that are not listed all get the rank after the last.
    """
    ranks = np.searchsorted(names, shapes.names)
    if len(names):
        ranks[names.take(ranks, mode="clip") != shapes.names] = len(names)
    return read_only(shapes._replace(names=ranks, weights=shapes.weights.view(np.int64)))


@kernel(_nrt=False)
def write_tokens(shapes: Shapes, graph: int, plain_nodes: bool, plain_edges: bool, out: Tokens) -> int:
    """Write a graph's tokens in slot order, and return how many there are.

    Against candidates whose nodes or edges are all plain (no type, weight 1), a slot's two tokens are
    always found together, so one token is written, worth as many as can match.
    """
    named, count = len(shapes.names) > 0, 0
    first = shapes.node_offsets[graph]
    for node in range(first, shapes.node_offsets[graph + 1]):
        slot = 2 * (shapes.names[node] if named else node - first)
        kind = shapes.node_types[node] if len(shapes.node_types) else 0
        out.slots[count], out.values[count], out.worth[count] = slot, 0, 1 + (plain_nodes and kind == 0)
        count += 1
        if not plain_nodes:
            out.slots[count], out.values[count], out.worth[count] = slot + 1, kind, 1
            count += 1
    for edge in range(shapes.edge_offsets[graph], shapes.edge_offsets[graph + 1]):
        u, v = np.int64(shapes.source[edge]), np.int64(shapes.target[edge])
        if named:
            u, v = shapes.names[first + u], shapes.names[first + v]
        slot = _EDGE | u << 32 | v << 1
        weight = shapes.weights[edge] if len(shapes.weights) else UNIT_WEIGHT
        kind = shapes.edge_types[edge] if len(shapes.edge_types) else 0
        if plain_edges:
            worth = (weight == UNIT_WEIGHT) + (kind == 0)
            out.slots[count], out.values[count], out.worth[count] = slot, 0, worth
            count += worth > 0
        else:
            out.slots[count], out.values[count], out.worth[count] = slot, weight, 1
            out.slots[count + 1], out.values[count + 1], out.worth[count + 1] = slot + 1, kind, 1
            count += 2
    return count


@kernel(_nrt=False)
def mix(a: int, b: int) -> int:
    """A hash of two integers."""
    mixed = (a ^ a >> 29) * 0x2545F4914F6CDD1D + b
    mixed = (mixed ^ mixed >> 32) * 0x5851F42D4C957F2D
    return mixed ^ mixed >> 32


def distances_between(a: Shapes, a_rows: np.ndarray, b: Shapes, b_rows: np.ndarray) -> np.ndarray:
    """The distance of each pair of rows, for shapes `encoded` with the same names."""
    distances = np.empty(len(a_rows), np.int32)
    _merge(a, a_rows, Tokens.room(a), b, b_rows, Tokens.room(b), False, distances)
    return distances


@kernel(_nrt=False)
def _merge(
    a: Shapes,
    a_rows: np.ndarray,
    left: Tokens,
    b: Shapes,
    b_rows: np.ndarray,
    right: Tokens,
    plain: bool,
    distances: np.ndarray,
) -> None:
    for pair in range(len(distances)):
        lefts = write_tokens(a, a_rows[pair], plain, plain, left)
        rights = write_tokens(b, b_rows[pair], plain, plain, right)
        i = j = shared = 0
        while i < lefts and j < rights:
            here, there = left.slots[i], right.slots[j]
            shared += (here == there) & (left.values[i] == right.values[j])
            i += here <= there
            j += there <= here
        distances[pair] = (lefts + rights) // 2 - shared


def first_copies(shapes: Shapes) -> np.ndarray:
    """For each graph of `encoded` shapes, the lowest row known to hold the same graph."""
    digests, rows = np.empty(shapes.graphs, np.int64), np.arange(shapes.graphs)
    _digest(shapes, Tokens.room(shapes), False, digests)
    _, firsts, groups = np.unique(digests, return_index=True, return_inverse=True)
    copies = np.flatnonzero(firsts[groups] != rows)
    originals = firsts[groups[copies]]
    same = distances_between(shapes, copies, shapes, originals) == 0  # Equal digests are not proof.
    rows[copies[same]] = originals[same]
    return rows


@kernel(_nrt=False)
def _digest(shapes: Shapes, tokens: Tokens, plain: bool, digests: np.ndarray) -> None:
    for graph in range(len(digests)):
        digest = 0
        for token in range(write_tokens(shapes, graph, plain, plain, tokens)):
            digest += mix(tokens.slots[token] + 1, tokens.values[token])
        digests[graph] = digest
