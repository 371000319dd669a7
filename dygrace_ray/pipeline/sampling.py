"""Bounded samples of a snapshot, as ascending positions."""

import numpy as np

from dygrace_ray.graphs.snapshot import Snapshot

HELD_OUT_SHARE = 0.2
SIZE_PER_GRAPH = 400  # The nodes plus edges that a sample allows for each graph that was asked for.


def affordable(snapshot: Snapshot, graphs: int) -> int:
    """`graphs`, or as few as a twentieth of that where graphs are large."""
    mean_size = snapshot.size / len(snapshot)
    return int(graphs * np.clip(SIZE_PER_GRAPH / max(mean_size, 1), 1 / 20, 1)) or 1


def some(positions: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return positions if len(positions) <= most else np.sort(rng.choice(positions, most, replace=False))


def hold_out(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A mask of the same share of each group. No group loses its last graph."""
    held = np.zeros(len(groups), bool)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        held[some(members, round(HELD_OUT_SHARE * len(members)), rng)] = True
    return held


def balanced(classes: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """About `most` graphs, spread evenly over the classes from 0 up, and how many graphs each stands for."""
    counts = np.bincount(classes[classes >= 0])
    rarest_first = [code for code in np.argsort(counts, kind="stable") if counts[code]]
    chosen, stands_for = [], np.ones(len(counts))
    for done, code in enumerate(rarest_first):
        chosen.append(some(np.flatnonzero(classes == code), max(2, most // (len(rarest_first) - done)), rng))
        stands_for[code] = counts[code] / len(chosen[-1])
        most -= len(chosen[-1])
    positions = np.sort(np.concatenate(chosen))
    weights = stands_for[classes[positions]]
    return positions, weights / weights.mean()
