"""Tasks that read a snapshot part by part and bring back little: a sample, or a few numbers a graph."""

import numpy as np

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.snapshot import Part, Snapshot
from dygrace_ray.model.state import Model, Scores
from dygrace_ray.pipeline.context import Context


def gather(context: Context, snapshot: Snapshot, positions: np.ndarray) -> GraphBatch:
    """The graphs at ascending `positions`."""
    calls = [(snapshot.parts[number], rows) for number, rows in snapshot.by_part(positions)]
    calls = calls or [(snapshot.parts[0], positions)]
    read = sum(part.bytes for part, _ in calls)
    return GraphBatch.concat(context.map("sample", take_rows, calls, len(positions), read))


def score_graphs(context: Context, model: Model, *snapshots: Snapshot) -> list[Scores]:
    """Each snapshot's reconstruction errors. Tasks get the weights, so no work queues behind the actors."""
    parts = [part for snapshot in snapshots for part in snapshot.parts]
    rows, read = sum(part.graphs for part in parts), sum(part.bytes for part in parts)
    pieces = iter(context.map("score", score_part, [(model, part) for part in parts], rows, read))
    return [
        Scores(*map(np.concatenate, zip(*(next(pieces) for _ in snapshot.parts), strict=True)))
        for snapshot in snapshots
    ]


def take_rows(part: Part, rows: np.ndarray) -> GraphBatch:
    return part.load().take(rows)


def score_part(model: Model, part: Part) -> Scores:
    return score_batch(model, part.load())


def score_batch(model: Model, batch: GraphBatch) -> Scores:
    from dygrace_ray.model.scoring import score  # Workers load torch. The driver never does.

    return score(model, batch)
