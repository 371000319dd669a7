"""How far to trust the model after a drift that no labels have answered.

The model may still be right, or the data may have slid across its boundary while the classes kept their
shares. Graphs on which the two readings agree are trusted. The others are in doubt.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dygrace_ray.pipeline.drift import compare, margins

WIDESPREAD = 0.2  # When the readings differ on more graphs than this, neither is trusted.
SWEEPS = 4


@dataclass(frozen=True)
class Doubt:
    factors: tuple[float, ...]  # Multiplying each class's errors by these restores the earlier shares.
    everything: bool = False

    def differs(self, errors: np.ndarray) -> np.ndarray:
        """The graphs whose class depends on the reading."""
        return errors.argmin(1) != (errors * self.factors).argmin(1)


def doubt_after_drift(earlier: np.ndarray, later: np.ndarray, shares: np.ndarray) -> Doubt | None:
    """From (G, C) errors of the last labelled snapshot and of this one, and the class `shares` back then.

    None if each class looks as it did: then only their balance moved, which does the model no harm.
    """
    classes = range(len(shares))
    within = compare((earlier[earlier.argmin(1) == c], later[later.argmin(1) == c]) for c in classes)
    if within is not None and not within.is_drift:
        return None
    factors = np.ones(len(shares))
    for _ in range(SWEEPS):
        for c in classes:
            factors[c] *= np.exp(np.quantile(margins(later * factors)[:, c], 1 - shares[c]))
    doubt = Doubt(tuple(factors.tolist()))
    return Doubt(doubt.factors, bool(doubt.differs(later).mean() > WIDESPREAD))
