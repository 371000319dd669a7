"""The graphs that may serve as counterfactuals, gathered into blocks that are indexed for the scan."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dygrace_ray.graphs.snapshot import Part, Snapshot
from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.engine import Kept
from dygrace_ray.pipeline.sampling import some
from dygrace_ray.pipeline.trust import BEST_SHARE, qualify
from dygrace_ray.search.alignment import shapes_of
from dygrace_ray.search.ranker import Ranker
from dygrace_ray.search.scan import Index, build_index
from dygrace_ray.search.shapes import Shapes
from dygrace_ray.settings import Align, Order, Settings

BLOCK_SIZE = 8_000_000  # nodes plus edges


class Aligned(NamedTuple):
    """A part's graphs, ready to be compared."""

    ids: pa.Array
    shapes: Shapes


@dataclass(frozen=True)
class Block:
    """Candidates of one class, few enough for a task's memory."""

    ids: pa.Array
    shapes: Shapes
    index: Index
    positions: np.ndarray
    assessment: Assessment


@dataclass(frozen=True)
class Shelf:
    """A block among the workers, and the query classes that it serves.

    A reserve holds less trusted graphs, which rank after all others, for classes that would have fewer than k.
    """

    block: Kept[Block]
    serves: np.ndarray  # (C,) bool
    reserve: bool


def align_parts(context: Context, snapshot: Snapshot) -> list[Kept[Aligned]]:
    calls = [(part, context.settings.align) for part in snapshot.parts]
    with context.stage("align", len(snapshot), sum(part.bytes for part in snapshot.parts), len(calls)):
        return context.engine.keep(align_part, calls)


def shelve(
    context: Context, snapshot: Snapshot, aligned: list[Kept[Aligned]], assessment: Assessment, ranker: Ranker
) -> list[Shelf]:
    rng = np.random.default_rng(context.settings.seed)
    sizes = np.array([part.size / part.graphs for part in snapshot.parts])
    calls, uses = [], []
    for positions, serves, reserve in _groups(assessment, ranker, context.settings, rng):
        size = sizes @ np.diff(np.searchsorted(positions, snapshot.offsets))
        for own in np.array_split(positions, min(len(positions), int(size // BLOCK_SIZE) + 1)):
            calls.append(([(aligned[n], rows) for n, rows in snapshot.by_part(own)], own, assessment[own]))
            uses.append((serves, reserve))
    with context.stage("index", sum(len(call[1]) for call in calls), tasks=len(calls)):
        blocks = context.engine.keep(build_block, calls)
    return [Shelf(block, *use) for block, use in zip(blocks, uses, strict=True)]


def align_part(part: Part, align: Align) -> Aligned:
    batch = part.load()
    return Aligned(batch.ids, shapes_of(batch, align))


def build_block(
    pieces: list[tuple[Kept[Aligned], np.ndarray]], positions: np.ndarray, assessment: Assessment
) -> Block:
    ids, shapes = [], []
    for kept, rows in pieces:
        aligned = kept.get()
        ids.append(aligned.ids.take(rows))
        shapes.append(aligned.shapes.take(rows))
    joined = Shapes.concat(shapes)
    return Block(pa.concat_arrays(ids), joined, build_index(joined), positions, assessment)


def _groups(
    assessment: Assessment, ranker: Ranker, settings: Settings, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray, bool]]:
    """(positions, query classes served, is a reserve), for each class's qualified graphs and its reserve."""
    classes = np.arange(assessment.errors.shape[1])
    qualified, reserves = [], []
    for code in classes:
        members = np.flatnonzero(assessment.classes == code)
        rest = members[:0]
        if settings.order is Order.DISTANCE:
            qualifies, others = qualify(assessment[members], ranker)
            members, rest = (
                members[qualifies],
                members[others[: max(settings.k, int(BEST_SHARE * len(others)))]],
            )
        qualified.append(some(members, settings.pool or len(members), rng))
        reserves.append(some(np.sort(rest), settings.pool or len(rest), rng))
    counts = np.array([len(positions) for positions in qualified])
    short = counts.sum() - counts < settings.k
    groups = [(qualified[code], classes != code, False) for code in classes]
    groups += [(reserves[code], (classes != code) & short, True) for code in classes]
    return [group for group in groups if len(group[0]) and group[1].any()]
