"""Counting the tokens that one query shares with every candidate of a bucket.

The counters are bit-sliced: plane p holds bit p of the counters of `LANES` candidates, so that a couple of
instructions add a token's bitmap to all of them. A counter starts at the candidate's slack, which makes
its distance the same `base` minus the counter for the whole bucket.
"""

from typing import Any, NamedTuple

import numpy as np

from dygrace_ray.compiled import step
from dygrace_ray.search.index import Bucket, Index, probe
from dygrace_ray.search.lanes import (
    LANES,
    WORDS,
    add,
    aligned_words,
    bit_of_bytes,
    every_lane,
    load,
    prefetch,
    store,
)
from dygrace_ray.search.tokens import Tokens, mix

GROUP = 8  # bitmaps added between two carries into the upper planes
FEW_POSTINGS = 8  # per tile. Up to here, carrying each through the planes beats a tally in bytes.
CACHED_ENTRIES = 20_000  # Beyond this, look-ups wait for memory unless they are announced `AHEAD`.
AHEAD = 12
MOST_PLANES = 32


class Counters(NamedTuple):
    """Working memory for one query at a time."""

    planes: np.ndarray  # (tiles, depth, WORDS), flat; the depth varies with the query
    bar: np.ndarray  # (depth, WORDS), flat: see `set_bar`
    tally: np.ndarray  # (tiles * LANES,) uint8
    # (3, tokens): the starts of the query's bitmaps worth 1, of those worth 2, and its lists of postings,
    # each packed as start (above bit 17), length and worth − 1 (bit 0).
    found: np.ndarray

    @classmethod
    def room(cls, index: Index, queries: Tokens) -> Counters:
        tiles = max((bucket.tiles for bucket in index.buckets), default=0)
        return cls(
            planes=aligned_words(tiles * MOST_PLANES * WORDS),
            bar=aligned_words(MOST_PLANES * WORDS),
            tally=np.empty(tiles * LANES, np.uint8),
            found=np.empty((3, np.diff(queries.offsets).max(initial=0) + GROUP), np.int64),
        )


@step
def count_shared(bucket: Bucket, queries: Tokens, query: int, limit: int, work: Counters) -> tuple[Any, Any]:
    """Fill `work.planes`, and return `base` and their depth: 0 if no candidate can be within `limit`."""
    size, slack = queries.sizes[query], bucket.largest - bucket.smallest
    if size - bucket.largest > limit or bucket.smallest - size > limit:
        return 0, 0
    table, entries, found = bucket.table, bucket.entries, work.found
    slots, values = queries.slots, queries.values
    base, highest = size + bucket.largest, slack
    start, stop = queries.offsets[query], queries.offsets[query + 1]
    common = start + min(bucket.common_nodes, queries.nodes[query])
    for token in range(np.uint64(start), np.uint64(common)):
        base -= queries.worth[token]
    singles = doubles = lists = postings = np.int64(0)  # A plain 0 would compile each step again.
    for token in range(common, stop):
        if len(entries) > CACHED_ENTRIES and token + 2 * AHEAD < len(slots):
            prefetch(table, mix(slots[token + 2 * AHEAD], values[token + 2 * AHEAD]) & len(table) - 1)
            prefetch(entries, table[mix(slots[token + AHEAD], values[token + AHEAD]) & len(table) - 1])
        index, worth = table[probe(table, entries, slots[token], values[token])], queries.worth[token]
        if index < 0 or not worth:
            continue
        entry = entries[index]
        if entry.holders == bucket.graphs:
            base -= worth
            continue
        highest += worth
        if entry.holders < bucket.frequent:
            found[2, lists] = (np.int64(entry.start) << 16 | entry.holders) << 1 | worth - 1
            prefetch(bucket.postings, np.int64(entry.start))
            lists += 1
            postings += entry.holders
        elif worth == 1:
            found[0, singles] = entry.start
            singles += 1
        else:
            found[1, doubles] = entry.start
            doubles += 1
    if base - highest > limit:
        return 0, 0
    depth = np.int64(4)
    while highest >> depth:
        depth += 1

    for plane in range(depth):
        first, stride = ((plane + 1) * bucket.tiles * WORDS, WORDS) if slack >> plane else (0, 0)
        for tile in range(bucket.tiles):
            store(work.planes, (tile * depth + plane) * WORDS, load(bucket.bitmaps, first + tile * stride))
    many = postings > FEW_POSTINGS * bucket.tiles
    _add_postings(work.planes, depth, bucket.postings, found[2], lists, many, bucket.slack, work.tally)
    for plane in range(2):
        count = doubles if plane else singles
        _add_bitmaps(work.planes, depth, bucket.tiles, bucket.bitmaps, found[plane], count, plane)
    return base, depth


@step
def _add_postings(
    planes: np.ndarray,
    depth: int,
    postings: np.ndarray,
    found: np.ndarray,
    count: int,
    many: bool,
    slack: np.ndarray,
    tally: np.ndarray,
) -> None:
    """The sparse scan. Many postings are added in bytes, which then become the eight lowest planes."""
    for place in range(len(slack) if many else 0):
        tally[place] = slack[place]
    for index in range(count):
        start, length, worth = found[index] >> 17, found[index] >> 1 & 0xFFFF, (found[index] & 1) + 1
        for at in range(np.uint64(start), np.uint64(start + length)):
            holder, plane = postings[at], worth - 1
            if many:
                total = tally[holder] + worth
                tally[holder] = total
                if total < 256:
                    continue
                plane = 8
            carry, word = 1 << (holder & 63), _word(np.int64(holder), depth)
            for upper in range(plane, depth):
                cell = np.uint64(word + upper * WORDS)
                planes[cell], carry = planes[cell] ^ carry, planes[cell] & carry
    for place in range(0, len(slack) if many else 0, 64):
        for plane in range(min(depth, 8)):
            planes[np.uint64(_word(place, depth) + plane * WORDS)] = bit_of_bytes(tally, place, plane)


@step
def _add_bitmaps(
    planes: np.ndarray, depth: int, tiles: int, bitmaps: np.ndarray, found: np.ndarray, count: int, plane: int
) -> None:
    """The bitset scan: a tree of carry-save adders sums `GROUP` bitmaps at a time into `plane` and above."""
    for spare in range(count, count + GROUP):
        found[spare] = 0  # The empty bitmap fills the last group.
    for tile in range(tiles if count else 0):
        at, low, top = tile * WORDS, (tile * depth + plane) * WORDS, (tile + 1) * depth * WORDS
        ones, twos, fours = load(planes, low), load(planes, low + WORDS), load(planes, low + 2 * WORDS)
        for first in range(0, count, GROUP):
            ones, a = _add_two(ones, bitmaps, at, found, first)
            ones, b = _add_two(ones, bitmaps, at, found, first + 2)
            twos, c = add(twos, a, b)
            ones, a = _add_two(ones, bitmaps, at, found, first + 4)
            ones, b = _add_two(ones, bitmaps, at, found, first + 6)
            twos, d = add(twos, a, b)
            fours, carry = add(fours, c, d)
            upper = low + 3 * WORDS
            while upper < top:
                total, carry = add(load(planes, upper), carry, every_lane(0))
                store(planes, upper, total)
                upper += WORDS
        store(planes, low, ones)
        store(planes, low + WORDS, twos)
        store(planes, low + 2 * WORDS, fours)


@step
def _add_two(ones: Any, bitmaps: np.ndarray, at: int, found: np.ndarray, first: int) -> Any:
    return add(
        ones, load(bitmaps, found[np.uint64(first)] + at), load(bitmaps, found[np.uint64(first + 1)] + at)
    )


@step
def _word(place: int, depth: int) -> int:
    """The word of the lowest plane that holds `place`."""
    return place // LANES * depth * WORDS + (place >> 6) % WORDS


@step
def counter(planes: np.ndarray, depth: int, place: int) -> int:
    word, value = _word(place, depth), 0
    for plane in range(depth):
        value |= (planes[np.uint64(word + plane * WORDS)] >> (place & 63) & 1) << plane
    return value


@step
def set_bar(bar: np.ndarray, depth: int, least: int) -> None:
    """Make `over_bar` look for counters of `least` or more, where 0 ≤ least < 2 ** depth."""
    for plane in range(depth):
        store(bar, plane * WORDS, every_lane(~least >> plane & 1))


@step
def over_bar(planes: np.ndarray, bar: np.ndarray, depth: int, tile: int) -> Any:
    """The lanes of a tile where counter − least does not borrow."""
    carry = every_lane(1)
    for plane in range(depth):
        _, carry = add(load(planes, (tile * depth + plane) * WORDS), load(bar, plane * WORDS), carry)
    return carry
