"""One shard of queries against every block: scan, merge, match, keep the top k."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.candidates import Aligned, Block, Shelf
from dygrace_ray.search.matching import matched_distances
from dygrace_ray.search.ranker import Ranker
from dygrace_ray.search.scan import best_scoring, nearest
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.settings import Order

# One candidate of one query. Lower `cost` ranks first, and ties go to the lower position in the snapshot.
_ENTRY = np.dtype([("cost", "f8"), ("position", "i8"), ("shelf", "i4"), ("row", "i4"), ("distance", "i4")])
_RESERVE_COST = 2.0**32


@dataclass(frozen=True)
class Plan:
    """How a snapshot is searched. With an `effort` of 0, nodes stay paired as they were aligned."""

    k: int
    shortlist: int
    effort: int
    order: Order
    ranker: Ranker


@dataclass(frozen=True)
class Ranked:
    """One row per query and counterfactual found, by query and then rank."""

    queries: np.ndarray  # rows of the shard
    ranks: np.ndarray  # from 1
    distances: np.ndarray
    positions: np.ndarray
    ids: pa.Array
    assessment: Assessment


def rank(queries: Aligned, assessment: Assessment, shelves: list[Shelf], plan: Plan, foreign: bool) -> Ranked:
    """Blocks are fetched one at a time. `foreign` queries are not of the snapshot, but may share ids with it."""
    classes = assessment.classes
    best = _no_entries(len(classes), plan.shortlist)
    for number, shelf in enumerate(shelves):
        served = np.flatnonzero(shelf.serves[classes])
        if len(served):
            block = shelf.block.get()
            found = _scan(block, queries.shapes.take(served), classes[served], plan, plan.shortlist + foreign)
            found["shelf"], found["cost"] = number, found["cost"] + _RESERVE_COST * shelf.reserve
            if foreign:
                own = pc.index_in(queries.ids.take(served), block.ids).fill_null(-1).to_numpy()
                found["cost"][found["row"] == own[:, None]] = np.inf
            best[served] = _first(np.hstack([best[served], found]), plan.shortlist)
    if plan.effort:
        for number, shelf in enumerate(shelves):
            at = np.nonzero((best["shelf"] == number) & np.isfinite(best["cost"]))
            if len(at[0]):
                distances = matched_distances(
                    queries.shapes, shelf.block.get().shapes, at[0], best["row"][at], plan.effort
                )
                best["distance"][at], best["cost"][at] = distances, distances + _RESERVE_COST * shelf.reserve
    return _describe(_first(best, plan.k), shelves, assessment[:0])


def _no_entries(queries: int, width: int) -> np.ndarray:
    return np.full((queries, width), np.array((np.inf, 0, -1, -1, 0), _ENTRY))


def _scan(block: Block, queries: Shapes, classes: np.ndarray, plan: Plan, count: int) -> np.ndarray:
    found = _no_entries(len(classes), count)
    if plan.order is Order.DISTANCE:
        found["row"], found["distance"] = nearest(block.index, queries, count)
        found["cost"] = found["distance"]
    else:
        terms = plan.ranker.candidate_terms(block.assessment.errors)
        for code in np.unique(classes):
            own = np.flatnonzero(classes == code)
            bias = np.ascontiguousarray(terms[:, code])
            rows, distances, scores = best_scoring(
                block.index, queries.take(own), count, bias, plan.ranker.gamma
            )
            found["row"][own], found["distance"][own], found["cost"][own] = rows, distances, -scores
    found["position"] = block.positions[found["row"]]
    found["cost"][found["row"] < 0] = np.inf
    return found


def _first(entries: np.ndarray, count: int) -> np.ndarray:
    return np.take_along_axis(entries, np.lexsort((entries["position"], entries["cost"]))[:, :count], 1)


def _describe(best: np.ndarray, shelves: list[Shelf], nobody: Assessment) -> Ranked:
    queries, places = np.nonzero(np.isfinite(best["cost"]))
    entries = best[queries, places]
    by_shelf = np.argsort(entries["shelf"], kind="stable")
    back = np.argsort(by_shelf)
    ids, beliefs = [pa.array([], pa.string())], [nobody]
    for number in np.unique(entries["shelf"]):
        block, rows = shelves[number].block.get(), entries["row"][entries["shelf"] == number]
        ids.append(block.ids.take(rows))
        beliefs.append(block.assessment[rows])
    found = pa.concat_arrays(ids).take(back), Assessment.concat(beliefs)[back]
    return Ranked(queries, places + 1, entries["distance"], entries["position"], *found)
