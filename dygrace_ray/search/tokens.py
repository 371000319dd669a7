"""A graph as a set of tokens, so that distance = size of A + size of B − tokens in both.

A token is a slot and a value. An edge has two, for its weight and its type; a node has two, for its
presence and its type. Either counts 1 in a graph's size.
"""

from typing import NamedTuple

import numpy as np

from dygrace_ray.compiled import loop, read_only, step
from dygrace_ray.graphs.ragged import offsets_of, spans
from dygrace_ray.search.shapes import Shapes

_EDGE = 1 << 62
_CHUNK = 100_000  # nodes plus edges whose tokens are written at a time
UNIT_WEIGHT = int(np.float64(1).view(np.int64))


class Plain(NamedTuple):
    """Whether no node has a type, and whether no edge has a type or a weight other than 1.

    Against plain candidates a slot's two tokens are always found together, so one stands for both.
    """

    nodes: bool
    edges: bool

    @classmethod
    def of(cls, *sets: Shapes) -> Plain:
        return cls(
            not any(len(shapes.node_types) for shapes in sets),
            not any(len(shapes.weights) or len(shapes.edge_types) for shapes in sets),
        )


class Tokens(NamedTuple):
    """The tokens of G graphs. Each graph's are in slot order, nodes first."""

    offsets: np.ndarray  # (G + 1,)
    slots: np.ndarray
    values: np.ndarray
    worth: np.ndarray  # int8: how many tokens are shared if a candidate has this one; 1 unless `Plain`
    nodes: np.ndarray  # (G,)
    sizes: np.ndarray  # (G,)


def encoded(shapes: Shapes, names: np.ndarray) -> Shapes:
    """`shapes` as kernels here take it: weights as bits, and each name as its rank in the sorted `names`.

    Names that are not listed all get the rank after the last.
    """
    ranks = np.searchsorted(names, shapes.names)
    if len(names):
        ranks[names.take(ranks, mode="clip") != shapes.names] = len(names)
    return read_only(shapes._replace(names=ranks, weights=shapes.weights.view(np.int64)))


def tokens_of(shapes: Shapes, rows: np.ndarray, plain: Plain) -> Tokens:
    """The tokens of some rows of `encoded` shapes, to compare with candidates that are as `plain` says."""
    nodes, edges = (
        offsets[rows + 1] - offsets[rows] for offsets in (shapes.node_offsets, shapes.edge_offsets)
    )
    offsets = offsets_of((2 - plain.nodes) * nodes + (2 - plain.edges) * edges)
    slots, values = np.empty((2, offsets[-1]), np.int64)
    tokens = Tokens(offsets, slots, values, np.ones(offsets[-1], np.int8), nodes, nodes + edges)
    _write(shapes, rows, plain, slots, values, tokens.worth)
    return tokens


@loop
def _write(
    shapes: Shapes, rows: np.ndarray, plain: Plain, slots: np.ndarray, values: np.ndarray, worth: np.ndarray
) -> None:
    named, at = len(shapes.names) > 0, 0
    for row in rows:
        first = shapes.node_offsets[row]
        for node in range(first, shapes.node_offsets[row + 1]):
            slots[at], values[at] = 2 * (shapes.names[node] if named else node - first), 0
            kind = shapes.node_types[node] if len(shapes.node_types) else 0
            if plain.nodes:
                worth[at] = 1 + (kind == 0)
            else:
                slots[at + 1], values[at + 1] = slots[at] + 1, kind
            at += 2 - plain.nodes
        for edge in range(shapes.edge_offsets[row], shapes.edge_offsets[row + 1]):
            u, v = np.int64(shapes.source[edge]), np.int64(shapes.target[edge])
            if named:
                u, v = shapes.names[first + u], shapes.names[first + v]
            slots[at] = _EDGE | u << 32 | v << 1
            weight = shapes.weights[edge] if len(shapes.weights) else UNIT_WEIGHT
            kind = shapes.edge_types[edge] if len(shapes.edge_types) else 0
            if plain.edges:
                values[at], worth[at] = 0, (weight == UNIT_WEIGHT) + (kind == 0)
            else:
                values[at], slots[at + 1], values[at + 1] = weight, slots[at] + 1, kind
            at += 2 - plain.edges


@step
def mix(a: int, b: int) -> int:
    """A hash of two integers."""
    mixed = (a ^ a >> 29) * 0x2545F4914F6CDD1D + b
    mixed = (mixed ^ mixed >> 32) * 0x5851F42D4C957F2D
    return mixed ^ mixed >> 32


def distances_between(a: Shapes, a_rows: np.ndarray, b: Shapes, b_rows: np.ndarray) -> np.ndarray:
    """The distance of each pair of rows, for shapes `encoded` with the same names."""
    distances, plain = np.empty(len(a_rows), np.int32), Plain.of(a, b)
    for start, stop in spans(a.sizes[a_rows] + b.sizes[b_rows], _CHUNK):
        left, right = tokens_of(a, a_rows[start:stop], plain), tokens_of(b, b_rows[start:stop], plain)
        _merge(left, right, distances[start:stop])
    return distances


@loop
def _merge(left: Tokens, right: Tokens, distances: np.ndarray) -> None:
    for pair in range(len(distances)):
        i, j, shared = left.offsets[pair], right.offsets[pair], 0
        while i < left.offsets[pair + 1] and j < right.offsets[pair + 1]:
            here, there = left.slots[i], right.slots[j]
            shared += left.worth[i] * ((here == there) & (left.values[i] == right.values[j]))
            i += here <= there
            j += there <= here
        distances[pair] = left.sizes[pair] + right.sizes[pair] - shared


def first_copies(shapes: Shapes) -> np.ndarray:
    """For each graph of `encoded` shapes, the lowest row known to hold the same graph."""
    digests, rows = np.zeros(shapes.graphs, np.int64), np.arange(shapes.graphs)
    for start, stop in spans(shapes.sizes, _CHUNK):
        _digest(tokens_of(shapes, rows[start:stop], Plain.of(shapes)), digests[start:stop])
    _, firsts, groups = np.unique(digests, return_index=True, return_inverse=True)
    copies = np.flatnonzero(firsts[groups] != rows)
    originals = firsts[groups[copies]]
    same = distances_between(shapes, copies, shapes, originals) == 0  # Equal digests are not proof.
    rows[copies[same]] = originals[same]
    return rows


@loop
def _digest(tokens: Tokens, digests: np.ndarray) -> None:
    for graph in range(len(digests)):
        for token in range(tokens.offsets[graph], tokens.offsets[graph + 1]):
            digests[graph] += mix(tokens.slots[token] + 1, tokens.values[token])
