"""Reconstruction errors before and after: each snapshot against the one that the model last learned labels from."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from dygrace_ray.pipeline.folder import Run
from dygrace_ray.report.rows import pieces

MOST_GRAPHS = 5000
MOST_SHIFTS = 100  # Alarms are kept first, and then the latest.
BINS = 40


def shifts(run: Run) -> list[dict[str, Any]]:
    """Histograms of the log errors, in graphs per thousand, for each autoencoder that both snapshots had."""
    records, found, anchor = run.records, [], 0
    log_errors = lru_cache(2)(partial(_log_errors, run))
    shown = set(
        sorted(range(1, len(records)), key=lambda index: (records[index].drift, index))[-MOST_SHIFTS:]
    )
    for index, record in enumerate(records):
        if index in shown:
            before, after = log_errors(anchor), log_errors(index)
            histograms = [
                {"class": name} | _histograms(before[name], after[name]) for name in after if name in before
            ]
            found.append({"before": anchor, "after": index, "histograms": histograms})
        if record.action == "retrained":
            anchor = index
    return found


def _log_errors(run: Run, index: int) -> dict[str, np.ndarray]:
    """By autoencoder, for evenly spaced graphs."""
    record, kept, seen = run.records[index], [], 0
    stride = -(-record.graphs // MOST_GRAPHS)
    for piece in pieces(run, "errors", index, ["errors"]):
        errors = piece[0].combine_chunks().flatten().to_numpy().reshape(-1, len(record.classes))
        kept.append(np.log10(errors[-seen % stride :: stride], dtype=np.float64))
        seen += len(errors)
    return dict(zip(record.classes, np.concatenate(kept).T, strict=True))


def _histograms(before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    """The outermost graphs are counted in the end bins, so that they do not squeeze the rest."""
    ends = np.array([np.quantile(errors, [0.005, 0.995]) for errors in (before, after)])
    low, high = round(ends.min() - 0.002, 3), round(ends.max() + 0.002, 3)

    def per_thousand(errors: np.ndarray) -> list[int]:
        counts = np.histogram(errors.clip(low, high), BINS, (low, high))[0]
        return np.rint(1000 * counts / len(errors)).astype(int).tolist()

    return {"low": low, "high": high, "before": per_thousand(before), "after": per_thousand(after)}
