"""Exact top-k search. No table of all pairs is made, and ties go to the lower candidate row."""

from collections.abc import Iterator

import numpy as np

from dygrace_ray.graphs.ragged import owners
from dygrace_ray.search.counting import Counters, count_shared, counter, over_bar, set_bar
from dygrace_ray.search.index import Bucket, Index, build_index
from dygrace_ray.search.lanes import LANES, lowest_bit, nonzero_words, popcount, word_of
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.search.tokens import (
    Tokens,
    distances_between,
    encoded,
    first_copies,
    loop,
    read_only,
    step,
    tokens_of,
)

__all__ = ["Index", "best_scoring", "build_index", "nearest", "pair_distances", "similarity"]

# A hit is `distance << 32 | row`, so that hits sort by distance and then by row.
_ROW = (1 << 32) - 1
FAR = (1 << 31) - 1  # the distance beside row -1
_NO_HIT = FAR << 32 | _ROW


def similarity(distance: np.ndarray) -> np.ndarray:
    """Eq. 4's similarity: 1 for equal graphs, falling towards 0 with distance."""
    return 1.0 / (1.0 + distance)


_similarity = step(similarity)


def pair_distances(a: Shapes, b: Shapes) -> np.ndarray:
    """(G,) int32: the distance from each graph of `a` to the graph in the same row of `b`."""
    if a.graphs != b.graphs:
        raise ValueError(f"Cannot pair {a.graphs} graphs with {b.graphs}.")
    names, rows = np.union1d(a.names, b.names), np.arange(a.graphs)
    return distances_between(encoded(a, names), rows, encoded(b, names), rows)


def nearest(index: Index, queries: Shapes, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and distances of each query's k nearest candidates, nearest first. Both are (Q, k) int32.

    Where there are fewer than k candidates, the row is -1 and the distance `FAR`.
    """
    tokens, copies = _distinct(index, queries)
    hits, work = _no_hits(tokens, k), Counters.room(index, tokens)
    for bucket, visitors in _visits(index, tokens.sizes):
        _keep_nearest(bucket, tokens, visitors, work, hits, np.empty(2 * k, np.int64))
    hits.sort()
    return _rows_and_distances(hits[copies])


def best_scoring(
    index: Index, queries: Shapes, k: int, bias: np.ndarray, gamma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `nearest`, but by the highest `bias[row] + gamma * similarity(distance)`, with those scores.

    `bias` has a finite number for each candidate row. The score beside row -1 is minus infinity.
    """
    (tokens, copies), bias = _distinct(index, queries), np.asarray(bias, np.float64)
    hits, work = _no_hits(tokens, k), Counters.room(index, tokens)
    scores = np.full(hits.shape, -np.inf)
    for bucket in map(read_only, index.buckets):
        order = np.argsort(-bias[bucket.rows])
        rows, places = bucket.rows[order], owners(bucket.row_offsets)[order]
        _keep_best(bucket, tokens, work, hits, scores, rows, places, bias[rows], float(gamma))
    return *_rows_and_distances(hits[copies]), scores[copies]


def _distinct(index: Index, queries: Shapes) -> tuple[Tokens, np.ndarray]:
    """The tokens of the distinct queries, and which of them each query is."""
    shapes = encoded(queries, index.names)
    rows, copies = np.unique(first_copies(shapes), return_inverse=True)
    return tokens_of(shapes, rows, index.plain), copies


def _visits(index: Index, sizes: np.ndarray) -> Iterator[tuple[Bucket, np.ndarray]]:
    """Buckets and their queries. A query starts at its own size, which soon gives it a tight limit."""
    buckets = list(map(read_only, index.buckets))
    homes = np.searchsorted([bucket.largest for bucket in buckets[:-1]], sizes)
    for number, bucket in enumerate(buckets):
        yield bucket, np.flatnonzero(homes <= number)
    for number in reversed(range(homes.max(initial=0))):
        yield buckets[number], np.flatnonzero(homes > number)


def _no_hits(queries: Tokens, k: int) -> np.ndarray:
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    return np.full((len(queries.sizes), k), _NO_HIT)


def _rows_and_distances(hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return hits.astype(np.int32), (hits >> 32).astype(np.int32)


@loop
def _keep_nearest(
    bucket: Bucket, queries: Tokens, visitors: np.ndarray, work: Counters, hits: np.ndarray, pool: np.ndarray
) -> None:
    """Merge a bucket into the visitors' `hits`, which are unsorted but for the worst being last.

    Hits gather in `pool`, which is cut back to the best k when full. That is cheaper than a heap.
    """
    k = hits.shape[1]
    for query in visitors:
        worst = hits[query, k - 1]
        base, depth = count_shared(bucket, queries, query, worst >> 32, work)
        if not depth:
            continue
        floor, held = 0, np.int64(0)
        for at in range(k):
            pool[at] = hits[query, at]
            held += pool[at] != _NO_HIT
        if worst == _NO_HIT:  # With no limit yet, the first few tiles give one.
            floor = _kth_counter(work.planes, work.bar, depth, min(bucket.tiles, 4 + k), k)
        stale = True
        for tile in range(bucket.tiles):
            if stale:
                # Rows ascend with places, so once past the worst hit's row, a tie with it loses.
                limit = worst - bucket.rows[bucket.row_offsets[tile * LANES]] >> 32
                if base - limit >= 1 << depth:
                    break
                set_bar(work.bar, depth, max(floor, base - limit))
            near = over_bar(work.planes, work.bar, depth, tile)
            words = nonzero_words(near)
            stale = words != 0
            while words:
                word = lowest_bit(words)
                words &= words - 1
                bits = word_of(near, word)
                while bits:
                    place = tile * LANES + word * 64 + lowest_bit(bits)
                    bits &= bits - 1
                    if place >= bucket.graphs:
                        break
                    distance = base - counter(work.planes, depth, place)
                    for at in range(bucket.row_offsets[place], bucket.row_offsets[place + 1]):
                        hit = distance << 32 | bucket.rows[at]
                        if hit > worst:
                            break
                        pool[held] = hit
                        held += 1
                        if held == len(pool):
                            held, worst = k, _keep_lowest(pool, held, k)
        if held >= k:
            _keep_lowest(pool, held, k)
        for at in range(k):
            hits[query, at] = pool[at]


@step
def _kth_counter(planes: np.ndarray, bar: np.ndarray, depth: int, tiles: int, k: int) -> int:
    """The k-th highest counter, found one bit at a time."""
    value = 0
    for plane in range(depth - 1, -1, -1):
        set_bar(bar, depth, value | 1 << plane)
        reached = 0
        for tile in range(tiles):
            reached += popcount(over_bar(planes, bar, depth, tile))
            if reached >= k:
                value |= 1 << plane
                break
    return value


@step
def _keep_lowest(pool: np.ndarray, count: int, k: int) -> int:
    """Quickselect among distinct hits: move the k lowest to the front, and return the k-th, which ends them."""
    low, high = 0, count - 1
    while low < high:
        middle, cut = (low + high) >> 1, low
        pivot, pool[middle] = pool[middle], pool[high]
        for at in range(np.uint64(low), np.uint64(high)):  # Always swapping leaves no branch to mispredict.
            hit = pool[at]
            pool[at], pool[np.uint64(cut)] = pool[np.uint64(cut)], hit
            cut += hit < pivot
        pool[high], pool[cut] = pool[cut], pivot
        low, high = cut + 1 if cut < k else low, cut - 1 if cut >= k - 1 else high
    return pool[k - 1]


@loop
def _keep_best(
    bucket: Bucket,
    queries: Tokens,
    work: Counters,
    hits: np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    bias: np.ndarray,
    gamma: float,
) -> None:
    """Merge a bucket into the queries' sorted `hits` and `scores`. Its rows come by descending bias."""
    last = hits.shape[1] - 1
    for query in range(len(hits)):
        base, depth = count_shared(bucket, queries, query, np.int64(FAR), work)
        closest = base - _kth_counter(work.planes, work.bar, depth, bucket.tiles, np.int64(1))
        bonus = gamma * _similarity(closest if gamma > 0 else base)
        for index in range(len(rows)):
            if bias[index] + bonus < scores[query, last]:
                break
            distance = base - counter(work.planes, depth, places[index])
            score, at = bias[index] + gamma * _similarity(distance), last + 1
            while at and (
                score > scores[query, at - 1]
                or (score == scores[query, at - 1] and rows[index] < hits[query, at - 1] & _ROW)
            ):
                at -= 1
                if at < last:
                    hits[query, at + 1], scores[query, at + 1] = hits[query, at], scores[query, at]
                hits[query, at], scores[query, at] = distance << 32 | rows[index], score
