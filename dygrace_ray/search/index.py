"""The index of the candidates: for each token, who has it."""

from typing import NamedTuple

import numpy as np

from dygrace_ray.compiled import loop, step
from dygrace_ray.graphs.ragged import offsets_of, select
from dygrace_ray.search.lanes import LANES, WORDS, aligned_words
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.search.tokens import Plain, Tokens, encoded, first_copies, mix, tokens_of

# A bucket's busy bitmaps fit a core's cache, an odd length spreads them over it, and a place fits 16 bits.
BUCKET_GRAPHS = 63 * LANES
BUCKET_GROWTH = 2  # largest over smallest size, in a bucket of more than `LANES` graphs
BITMAP_HOLDERS = 4  # per `LANES` graphs. With fewer, a bitmap would take over 16 bytes a holder.

_ENTRY = np.dtype([("slot", "i8"), ("value", "i8"), ("start", "u4"), ("holders", "u4")], align=True)


class Bucket(NamedTuple):
    """Distinct candidates of similar size. Each has a place, in the order of their lowest rows.

    A token that all of them hold is only counted. One with at least `frequent` holders has a bitmap, with
    a bit for each place. A rarer one has postings: the list of its holders' places.
    """

    graphs: int
    tiles: int  # runs of `LANES` places
    smallest: int
    largest: int
    frequent: int
    common_nodes: int  # leading node tokens that need no look-up, as every candidate has them
    row_offsets: np.ndarray  # (graphs + 1,)
    rows: np.ndarray  # each place's candidate rows, ascending
    table: np.ndarray  # open-addressing hash table of indices into `entries`, -1 where free
    entries: np.ndarray  # (tokens,) `start` is in `bitmaps` or in `postings`
    bitmaps: np.ndarray  # `tiles * WORDS` words each. First an empty one, then each bit of the slack.
    postings: np.ndarray  # uint16
    slack: np.ndarray  # (tiles * LANES,) uint8: the lowest byte of `largest` minus each place's size


class Index(NamedTuple):
    names: np.ndarray  # the candidates' distinct node names, sorted
    plain: Plain
    buckets: tuple[Bucket, ...]  # by ascending size


def build_index(candidates: Shapes) -> Index:
    """An index of NumPy arrays, which scans only read."""
    names = np.unique(candidates.names)
    shapes, plain = encoded(candidates, names), Plain.of(candidates)
    firsts, sizes = first_copies(shapes), shapes.sizes
    copies = np.argsort(firsts, kind="stable").astype(np.int32)
    counts = np.bincount(firsts, minlength=shapes.graphs)
    copy_offsets, distinct = offsets_of(counts), np.flatnonzero(counts)
    distinct = distinct[np.argsort(sizes[distinct], kind="stable")]
    ascending, buckets, start = sizes[distinct], [], 0
    while start < len(distinct):
        similar = int(np.searchsorted(ascending, BUCKET_GROWTH * ascending[start], side="right")) - start
        stop = start + min(-(-similar // LANES) * LANES, BUCKET_GRAPHS)
        members = np.sort(distinct[start:stop])
        row_offsets, at = select(copy_offsets, members)
        tokens = tokens_of(shapes, members, plain)
        common_nodes = int(tokens.nodes.min()) if plain.nodes and not len(names) else 0
        buckets.append(_bucket(tokens, common_nodes, row_offsets, copies[at]))
        start = stop
    return Index(names, plain, tuple(buckets))


def _bucket(tokens: Tokens, common_nodes: int, row_offsets: np.ndarray, rows: np.ndarray) -> Bucket:
    sizes, most = tokens.sizes, len(tokens.slots)
    entries, held = np.zeros(most, _ENTRY), np.empty(most, np.int32)
    count = _collect(tokens.slots, tokens.values, _table(most), entries, held)
    entries, table = entries[:count].copy(), _table(count)
    _enter(table, entries)

    tiles = -(-len(sizes) // LANES)
    words, frequent = tiles * WORDS, tiles * BITMAP_HOLDERS
    slack = np.zeros(tiles * LANES, np.int64)
    slack[: len(sizes)] = sizes.max() - sizes
    reserved = 1 + int(slack.max()).bit_length()
    holders = np.where(entries["holders"] < len(sizes), entries["holders"], 0)
    mapped = holders >= frequent
    posting_offsets = offsets_of(np.where(mapped, 0, holders))
    entries["start"] = posting_offsets[:-1]
    entries["start"][mapped] = (reserved + np.arange(mapped.sum())) * words
    bitmaps = aligned_words((reserved + int(mapped.sum())) * words)
    for bit, bitmap in enumerate(bitmaps.reshape(-1, words)[1:reserved]):
        bitmap[:] = np.packbits(slack >> bit & 1, bitorder="little").view(np.int64)
    postings = np.empty(posting_offsets[-1], np.uint16)
    _fill(held, tokens.offsets, entries, frequent, bitmaps, postings, posting_offsets)
    return Bucket(
        graphs=len(sizes),
        tiles=tiles,
        smallest=int(sizes.min()),
        largest=int(sizes.max()),
        frequent=frequent,
        common_nodes=common_nodes,
        row_offsets=row_offsets,
        rows=rows,
        table=table,
        entries=entries,
        bitmaps=bitmaps,
        postings=postings,
        slack=slack.astype(np.uint8),
    )


def _table(tokens: int) -> np.ndarray:
    """At most half full, and far emptier while that is cheap, as a collision costs a wrong branch."""
    return np.full(1 << max(2 * tokens, min(16 * tokens, 30_000)).bit_length(), -1, np.int32)


@step
def probe(table: np.ndarray, entries: np.ndarray, slot: int, value: int) -> int:
    """Where in `table` a token is, or would go."""
    at = mix(slot, value) & len(table) - 1
    while table[at] >= 0 and (entries[table[at]].slot != slot or entries[table[at]].value != value):
        at = at + 1 & len(table) - 1
    return at


@loop
def _collect(
    slots: np.ndarray, values: np.ndarray, table: np.ndarray, entries: np.ndarray, held: np.ndarray
) -> int:
    """Give each distinct token an entry, note each token's entry in `held`, and return the entries used."""
    used = 0
    for token in range(len(slots)):
        at = probe(table, entries, slots[token], values[token])
        if table[at] < 0:
            table[at], entries[used].slot, entries[used].value = used, slots[token], values[token]
            used += 1
        held[token] = table[at]
        entries[table[at]].holders += 1
    return used


@loop
def _enter(table: np.ndarray, entries: np.ndarray) -> None:
    for index in range(len(entries)):
        table[probe(table, entries, entries[index].slot, entries[index].value)] = index


@loop
def _fill(
    held: np.ndarray,
    held_offsets: np.ndarray,
    entries: np.ndarray,
    frequent: int,
    bitmaps: np.ndarray,
    postings: np.ndarray,
    cursors: np.ndarray,
) -> None:
    graphs = len(held_offsets) - 1
    for place in range(graphs):
        for at in range(held_offsets[place], held_offsets[place + 1]):
            entry = entries[held[at]]
            if entry.holders == graphs:
                continue
            if entry.holders >= frequent:
                bitmaps[entry.start + (place >> 6)] |= 1 << (place & 63)
            else:
                postings[cursors[held[at]]] = place
                cursors[held[at]] += 1
