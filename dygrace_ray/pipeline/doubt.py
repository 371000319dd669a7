"""How far to trust the model after a drift that no labels have answered.

The model may still be right, or the data may have slid across its boundary while the classes kept their
shares. Graphs on which the two readings agree are trusted. The others are in doubt.
"""

from dataclasses import dataclass

import numpy as np

from dygrace_ray.pipeline.drift import EFFECT_SIZE, FEWEST_GRAPHS, Profile, compare, margins

WIDESPREAD = 0.2  # When the readings differ on more graphs than this, neither is trusted.
SLIDE_CHANCE = 0.25  # The weight of the second reading: most classifiers stay put when their data moves.
ALIKE = 0.2  # A p-value. Doubt is lifted by this test, so a hint of a difference is enough to fail it.
SWEEPS = 4


@dataclass(frozen=True)
class Doubt:
    factors: tuple[float, ...]  # Multiplying each class's errors by these restores the earlier shares.
    everything: bool = False

    def differs(self, errors: np.ndarray) -> np.ndarray:
        """The graphs whose class depends on the reading."""
        return errors.argmin(1) != (errors * self.factors).argmin(1)


def doubt_after_drift(earlier: Profile, later: Profile, shares: np.ndarray) -> Doubt | None:
    """From samples of the last labelled snapshot and of this one, and the class `shares` back then.

    None if each class is still there and looks as it did: a new balance alone does the model no harm.
    """
    classes = range(len(shares))
    before, now = ([sample.of_class(c) for c in classes] for sample in (earlier, later))
    within = compare(zip(before, now, strict=True))
    vanished = any(
        len(b.errors) < min(FEWEST_GRAPHS, len(a.errors)) for a, b in zip(before, now, strict=True)
    )
    alike = within is not None and (within.p_value > ALIKE or within.statistic < EFFECT_SIZE / 2)
    if alike and not vanished:
        return None
    factors = np.ones(len(shares))
    for _ in range(SWEEPS):
        for c in classes:
            factors[c] *= np.exp(np.quantile(margins(later.errors * factors)[:, c], 1 - shares[c]))
    doubt = Doubt(tuple(factors.tolist()))
    return Doubt(doubt.factors, bool(doubt.differs(later.errors).mean() > WIDESPREAD))
