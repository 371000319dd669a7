"""Counting the tokens that one query shares with every candidate of a bucket.

The counters are bit-sliced: plane p holds bit p of the counters of `LANES` candidates, so that a couple of
instructions add a token's bitmap to all of them. A counter starts at the candidate's slack, which makes
its distance the same `base` minus the counter for the whole bucket.
"""

from typing import Any, NamedTuple

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.search.index import Bucket, Index, probe
from dygrace_ray.search.lanes import LANES, WORDS, add, aligned_words, bit_of_bytes, every_lane, load, store
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.search.tokens import Tokens, write_tokens

GROUP = 8  # bitmaps added between two carries into the upper planes
FEW_POSTINGS = 8  # per tile. Up to here, carrying each through the planes beats a tally in bytes.


class Counters(NamedTuple):
    """Working memory for one query at a time."""

    planes: np.ndarray  # (tiles, depth, WORDS), flat; the depth varies with the query
    tally: np.ndarray  # (tiles * LANES,) uint8
    tokens: Tokens
    found: np.ndarray  # (2, tokens): the starts of the query's bitmaps, by their worth
    rare: np.ndarray  # (3, tokens): the start, length and worth of its postings

    @classmethod
    def room(cls, index: Index, queries: Shapes) -> "Counters":
        tokens = Tokens.room(queries)
        tiles = max((bucket.tiles for bucket in index.buckets), default=0)
        lists = np.empty((5, len(tokens.slots) + GROUP), np.int64)
        return cls(
            aligned_words(tiles * 32 * WORDS), np.empty(tiles * LANES, np.uint8), tokens, lists[:2], lists[2:]
        )


@kernel(_nrt=False)
def count_shared(bucket: Bucket, queries: Shapes, query: int, limit: int, work: Counters) -> tuple[int, int]:
    """Fill `work.planes`, and return `base` and their depth: 0 if no candidate can be within `limit`."""
    size = queries.node_offsets[query + 1] - queries.node_offsets[query]
    size += queries.edge_offsets[query + 1] - queries.edge_offsets[query]
    if size - bucket.largest > limit or bucket.smallest - size > limit:
        return 0, 0
    tokens, found, rare = work.tokens, work.found, work.rare
    base, slack = size + bucket.largest, bucket.largest - bucket.smallest
    highest = slack
    singles = doubles = lists = postings = 0
    for token in range(write_tokens(queries, query, bucket.plain_nodes, bucket.plain_edges, tokens)):
        index = bucket.table[probe(bucket.table, bucket.entries, tokens.slots[token], tokens.values[token])]
        if index < 0:
            continue
        entry, worth = bucket.entries[index], tokens.worth[token]
        if entry.holders == bucket.graphs:
            base -= worth
            continue
        highest += worth
        if entry.holders < bucket.frequent:
            rare[0, lists], rare[1, lists], rare[2, lists] = entry.start, entry.holders, worth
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
    depth = 4
    while highest >> depth:
        depth += 1

    for plane in range(depth):
        for tile in range(bucket.tiles):
            start = ((plane + 1) * bucket.tiles + tile) * WORDS if slack >> plane else 0
            store(work.planes, (tile * depth + plane) * WORDS, load(bucket.bitmaps, start))
    _add_postings(bucket, work, depth, lists, postings > FEW_POSTINGS * bucket.tiles)
    for plane in range(2):
        _add_bitmaps(bucket, work, depth, plane, doubles if plane else singles)
    return base, depth


@kernel(_nrt=False)
def _add_postings(bucket: Bucket, work: Counters, depth: int, lists: int, many: bool) -> None:
    """The sparse scan. Many postings are added in bytes, which then become the eight lowest planes."""
    planes, tally = work.planes, work.tally
    if many:
        for place in range(bucket.tiles * LANES):
            tally[place] = bucket.slack[place]
    for index in range(lists):
        start, length, worth = work.rare[0, index], work.rare[1, index], work.rare[2, index]
        for at in range(np.uint64(start), np.uint64(start + length)):
            holder, plane = bucket.postings[at], worth - 1
            if many:
                total = tally[holder] + worth
                tally[holder] = total
                if total < 256:
                    continue
                plane = 8
            carry, word = 1 << (holder & 63), _word(np.int64(holder), depth)
            for upper in range(plane, depth):
                bits = planes[word + upper * WORDS]
                planes[word + upper * WORDS], carry = bits ^ carry, bits & carry
    if many:
        for place in range(0, bucket.tiles * LANES, 64):
            word = _word(place, depth)
            for plane in range(min(depth, 8)):
                planes[np.uint64(word + plane * WORDS)] = bit_of_bytes(tally, place, plane)


@kernel(_nrt=False)
def _add_bitmaps(bucket: Bucket, work: Counters, depth: int, plane: int, count: int) -> None:
    """The bitset scan: a tree of carry-save adders sums `GROUP` bitmaps at a time into `plane` and above."""
    if not count:
        return
    planes, bits, found = work.planes, bucket.bitmaps, work.found
    for spare in range(count, count + GROUP):
        found[plane, spare] = 0  # The empty bitmap fills the last group.
    for tile in range(bucket.tiles):
        at, low, top = tile * WORDS, (tile * depth + plane) * WORDS, (tile + 1) * depth * WORDS
        ones, twos, fours = load(planes, low), load(planes, low + WORDS), load(planes, low + 2 * WORDS)
        for i in range(0, count, GROUP):
            ones, a = add(ones, load(bits, found[plane, i] + at), load(bits, found[plane, i + 1] + at))
            ones, b = add(ones, load(bits, found[plane, i + 2] + at), load(bits, found[plane, i + 3] + at))
            twos, c = add(twos, a, b)
            ones, a = add(ones, load(bits, found[plane, i + 4] + at), load(bits, found[plane, i + 5] + at))
            ones, b = add(ones, load(bits, found[plane, i + 6] + at), load(bits, found[plane, i + 7] + at))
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


@kernel(_nrt=False)
def _word(place: int, depth: int) -> int:
    """The word of the lowest plane that holds `place`."""
    return place // LANES * depth * WORDS + (place >> 6) % WORDS


@kernel(_nrt=False)
def counter(planes: np.ndarray, depth: int, place: int) -> int:
    word, value = _word(place, depth), 0
    for plane in range(depth):
        value |= (planes[np.uint64(word + plane * WORDS)] >> (place & 63) & 1) << plane
    return value


@kernel(_nrt=False)
def at_least(planes: np.ndarray, depth: int, tile: int, least: int) -> Any:
    """The lanes of a tile whose counter is at least `least`: those where counter − least does not borrow."""
    if least <= 0 or least >> depth:
        return every_lane(np.int64(least <= 0))
    carry = every_lane(1)
    for plane in range(depth):
        _, carry = add(load(planes, (tile * depth + plane) * WORDS), every_lane(~least >> plane & 1), carry)
    return carry
