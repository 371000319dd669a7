"""Edit distances under a node matching that is searched for, pair by pair."""

import numpy as np

from dygrace_ray.compiled import read_only
from dygrace_ray.search.matching_kernels import match_pairs
from dygrace_ray.search.matching_work import Work, work_arrays
from dygrace_ray.search.shapes import Shapes

MAX_EFFORT = 8
MIN_SHORTLIST = 12
SNAPSHOT_WORK = 3_000_000  # Nodes and edges matched at effort 1 in about a third of a second.
PAIR_OVERHEAD = 4  # A pair's fixed cost, in nodes and edges.


def matched_distances(
    queries: Shapes, candidates: Shapes, query_rows: np.ndarray, candidate_rows: np.ndarray, effort: int = 1
) -> np.ndarray:
    """The distance of each pair, (P,) int32: never above the place-by-place one, in time linear in `effort`.

    It depends on the two graphs and `effort` alone, so `node_matching` can show it later.
    """
    return _match(queries, candidates, np.column_stack([query_rows, candidate_rows]), effort)[0]


def node_matching(query: Shapes, candidate: Shapes, effort: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The places that `matched_distances` pairs, in the first graph of each."""
    work = _match(query, candidate, np.zeros((1, 2)), effort)[1]
    partners = work.best[: query.node_offsets[1]].astype(np.int64)
    places = np.flatnonzero(partners < candidate.node_offsets[1])
    return places, partners[places]


def matching_plan(graphs: int, size: int, k: int) -> tuple[int, int]:
    """The shortlist length and the effort for a snapshot of `graphs` graphs and `size` nodes plus edges.

    A small snapshot gets a fixed amount of work, and a large one the least that is useful for each graph.
    """
    affordable = SNAPSHOT_WORK // max(1, size + PAIR_OVERHEAD * graphs)  # shortlist × effort
    shortest = max(k + 2, MIN_SHORTLIST)
    shortlist = min(max(affordable // 5, shortest), 3 * shortest)
    return shortlist, min(max(affordable // shortlist, 1), MAX_EFFORT)


def _match(queries: Shapes, candidates: Shapes, pairs: np.ndarray, effort: int) -> tuple[np.ndarray, Work]:
    pairs = np.ascontiguousarray(pairs, np.int64)
    nodes = edges = 0
    for shapes, rows in ((queries, pairs[:, 0]), (candidates, pairs[:, 1])):
        nodes = max(nodes, (shapes.node_offsets[rows + 1] - shapes.node_offsets[rows]).max(initial=0))
        edges = max(edges, (shapes.edge_offsets[rows + 1] - shapes.edge_offsets[rows]).max(initial=0))
    work = work_arrays(nodes, edges, bool(queries.directed))
    distances = np.empty(len(pairs), np.int32)
    match_pairs(read_only(queries), read_only(candidates), pairs, int(effort), work, distances)
    return distances, work
