"""Tasks that read a snapshot part by part and bring back little: a sample, or a few numbers a graph."""

from typing import NamedTuple

import numpy as np

from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.graphs.snapshot import Part, Snapshot
from dygrace_ray.model.scoring import score
from dygrace_ray.model.state import Model
from dygrace_ray.pipeline.context import Context


class Scored(NamedTuple):
    """The model's `Scores`, and each graph's size and mean weight, which its errors are relative to."""

    errors: np.ndarray
    novelty: np.ndarray
    support: np.ndarray
    scales: np.ndarray  # (G, 2)

    def where(self, rows: np.ndarray) -> Scored:
        return Scored(*(column[rows] for column in self))


def gather(context: Context, snapshot: Snapshot, positions: np.ndarray) -> GraphBatch:
    """The graphs at ascending `positions`."""
    calls = [(snapshot.parts[number], rows) for number, rows in snapshot.by_part(positions)]
    calls = calls or [(snapshot.parts[0], positions)]
    read = sum(part.bytes for part, _ in calls)
    return GraphBatch.concat(context.map("sample", take_rows, calls, len(positions), read))


def score_graphs(context: Context, model: Model, *snapshots: Snapshot) -> list[Scored]:
    """Each snapshot's reconstruction errors. Tasks get the weights, so a large one does not queue behind the actors."""
    parts = [part for snapshot in snapshots for part in snapshot.parts]
    rows, read = sum(part.graphs for part in parts), sum(part.bytes for part in parts)
    pieces = iter(context.map("score", score_part, [(model, part) for part in parts], rows, read))
    return [
        Scored(*map(np.concatenate, zip(*(next(pieces) for _ in snapshot.parts), strict=True)))
        for snapshot in snapshots
    ]


def take_rows(part: Part, rows: np.ndarray) -> GraphBatch:
    return part.load().take(rows)


def score_part(model: Model, part: Part) -> Scored:
    batch = part.load()
    scales = np.column_stack([batch.sizes, batch.edge_means(batch.weights)])
    return Scored(*score(model, batch), scales.astype(np.float32))
