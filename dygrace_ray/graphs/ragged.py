"""Flat arrays with offsets: row `i` owns the items from `offsets[i]` up to `offsets[i + 1]`."""

import numpy as np


def offsets_of(counts: np.ndarray) -> np.ndarray:
    """Shape (rows + 1,), int64."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def owners(offsets: np.ndarray) -> np.ndarray:
    """The row of each item."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def select(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of `rows` laid end to end, and the indices of their items."""
    starts = offsets[rows]
    counts = offsets[rows + 1] - starts
    chosen = offsets_of(counts)
    return chosen, np.repeat(starts - chosen[:-1], counts) + np.arange(chosen[-1])


def spans(costs: np.ndarray, most_cost: float, most_rows: int | None = None) -> list[tuple[int, int]]:
    """Cut rows into consecutive (start, stop) runs within both limits. A row over the limit stands alone."""
    total = np.concatenate([[0], np.cumsum(costs)])
    cuts, start = [], 0
    while start < len(costs):
        stop = int(np.searchsorted(total, total[start] + most_cost, side="right")) - 1
        stop = max(start + 1, min(stop, start + (most_rows or len(costs))))
        cuts.append((start, stop))
        start = stop
    return cuts
