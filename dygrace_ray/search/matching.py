"""Edit distances under a node matching that is searched for, pair by pair."""

import numpy as np

from dygrace_ray.search.matching_kernels import Work, match_pairs, work_arrays
from dygrace_ray.search.shapes import Shapes

MAX_EFFORT = 8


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
    """The shortlist length and the effort for a snapshot of `graphs` graphs and `size` nodes plus edges."""
    return k + 2, int(np.clip(150_000 // max(size, 1), 1, MAX_EFFORT))


TUNE = [None]


def _match(queries: Shapes, candidates: Shapes, pairs: np.ndarray, effort: int) -> tuple[np.ndarray, Work]:
    pairs = np.ascontiguousarray(pairs, np.int64)
    nodes = edges = 0
    for shapes, rows in ((queries, pairs[:, 0]), (candidates, pairs[:, 1])):
        nodes = max(nodes, (shapes.node_offsets[rows + 1] - shapes.node_offsets[rows]).max(initial=0))
        edges = max(edges, (shapes.edge_offsets[rows + 1] - shapes.edge_offsets[rows]).max(initial=0))
    work = work_arrays(nodes, edges, bool(queries.directed))
    distances = np.empty(len(pairs), np.int32)
    match_pairs(
        _read_only(queries),
        _read_only(candidates),
        pairs,
        np.array(TUNE[0] or [2 * effort, 0, 16 * effort, 0]),
        work,
        distances,
    )
    return distances, work


def _read_only(shapes: Shapes) -> Shapes:
    """Numba would compile again for every mix of writable and read-only arrays."""
    views = [np.ascontiguousarray(array).view() for array in shapes[:-1]]
    for view in views:
        view.flags.writeable = False
    return shapes._make([*views, bool(shapes.directed)])
