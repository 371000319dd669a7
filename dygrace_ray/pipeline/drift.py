"""Has the data moved? Kolmogorov-Smirnov tests on reconstruction errors."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

SIGNIFICANCE = 0.01
EFFECT_SIZE = 0.1  # With a million graphs every difference is significant.
FEWEST_GRAPHS = 20


@dataclass(frozen=True)
class Shift:
    """The strongest of several Kolmogorov-Smirnov tests, its p-value corrected for their number."""

    statistic: float
    p_value: float

    @property
    def is_drift(self) -> bool:
        return self.p_value < SIGNIFICANCE and self.statistic >= EFFECT_SIZE


@dataclass(frozen=True)
class Profile:
    """Two samples of one snapshot. Errors are relative to a graph's size and weights, so those are tested too."""

    errors: np.ndarray  # (G, C), of graphs that the model was not trained on
    scales: np.ndarray  # (H, 2) size and mean weight, of any graphs
    classes: np.ndarray  # (H,)

    def of_class(self, code: int) -> Profile:
        own = self.classes == code
        return Profile(self.errors[self.errors.argmin(1) == code], self.scales[own], self.classes[own])

    def signals(self) -> list[np.ndarray]:
        """Each autoencoder's error, the margins that decide the class, and the scales."""
        deciding = margins(self.errors).T[int(self.errors.shape[1] == 2) :]  # Two classes have one margin.
        # Equal graphs must tie, although their errors may differ in the last bits from batch to batch.
        return [*np.log(self.errors).T.round(4), *deciding.round(4), *self.scales.T]


def margins(errors: np.ndarray) -> np.ndarray:
    """By how much each class's log error is below the lowest of the others. Shape (G, C)."""
    h = np.log(errors, dtype=np.float64)
    lowest = np.partition(h, 1, axis=1)
    return np.where(h == lowest[:, :1], lowest[:, 1:2], lowest[:, :1]) - h


def compare(pairs: Iterable[tuple[Profile, Profile]]) -> Shift | None:
    """Test each pair, signal by signal. None if all are too small to judge."""
    from scipy.stats import ks_2samp

    tests = [
        ks_2samp(a.astype(float), b.astype(float), method="asymp")  # In float32, small p-values become 0.
        for earlier, later in pairs
        for a, b in zip(earlier.signals(), later.signals(), strict=True)
        if min(len(a), len(b)) >= FEWEST_GRAPHS
    ]
    shifts = [Shift(float(test.statistic), min(1.0, float(test.pvalue) * len(tests))) for test in tests]
    return max(shifts, key=lambda shift: (shift.is_drift, -shift.p_value, shift.statistic), default=None)
