"""Has the data moved, or the classifier? Tests on reconstruction errors and on fresh labels."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

SIGNIFICANCE = 0.01
EFFECT_SIZE = 0.1  # With a million graphs every difference is significant.
FEWEST_GRAPHS = 20
USUAL_MISTAKES = 0.02  # An audit allows for this share, however sure the model is.


@dataclass(frozen=True)
class Shift:
    """The strongest of several Kolmogorov-Smirnov tests, its p-value corrected for their number."""

    statistic: float
    p_value: float

    @property
    def is_drift(self) -> bool:
        return self.p_value < SIGNIFICANCE and self.statistic >= EFFECT_SIZE


def margins(errors: np.ndarray) -> np.ndarray:
    """By how much each class's log error is below the lowest of the others. Shape (G, C)."""
    h = np.log(errors, dtype=np.float64)
    lowest = np.partition(h, 1, axis=1)
    return np.where(h == lowest[:, :1], lowest[:, 1:2], lowest[:, :1]) - h


def compare(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> Shift | None:
    """Test each pair of (G, C) error samples, class by class. None if all are too small to judge."""
    from scipy.stats import ks_2samp

    tests = [
        ks_2samp(a, b, method="asymp")
        for earlier, later in pairs
        if min(len(earlier), len(later)) >= FEWEST_GRAPHS
        for a, b in zip(_signals(earlier), _signals(later), strict=True)
    ]
    shifts = [Shift(float(test.statistic), min(1.0, float(test.pvalue) * len(tests))) for test in tests]
    return max(shifts, key=lambda shift: (shift.is_drift, -shift.p_value, shift.statistic), default=None)


def audit_fails(probabilities: np.ndarray, classes: np.ndarray) -> bool:
    """Whether labelled graphs contradict the model far more often than its own `probabilities` allow."""
    from scipy.stats import poisson

    mistakes = int(np.sum(probabilities.argmax(1) != classes))
    expected = np.maximum(1 - probabilities.max(1), USUAL_MISTAKES).sum()
    return bool(mistakes >= 2 * expected and poisson.sf(mistakes - 1, expected) < SIGNIFICANCE and mistakes)


def _signals(errors: np.ndarray) -> np.ndarray:
    """Each autoencoder's error, and the margins that decide the class. Two classes have one margin."""
    # Equal graphs must tie, although their errors differ in the last bits from batch to batch.
    return np.column_stack([np.log(errors), margins(errors)[:, int(errors.shape[1] == 2) :]]).T.round(4)
