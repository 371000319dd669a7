"""Which graphs of a class are trusted as counterfactuals.

A candidate whose class is wrong lies among its queries, so it is the nearest for many of them, and one mistake
spoils many rows. The bar is therefore high.
"""

import numpy as np

from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.search.ranker import Ranker

RISK = 0.01  # The chance of a wrong class that a candidate may have,
MOST_RISK = 0.1  # or up to this, where the model is unsure of even the class's
BEST_SHARE = 0.25  # most trusted share.
BORDER_SHARE = 0.25  # The graphs nearest the boundary stay out even where the model is sure: boundaries move.
DISPUTED_SHARE = 0.35  # More do where the forest has doubts, since no simple rule draws the boundary.


def qualify(members: Assessment, ranker: Ranker) -> tuple[np.ndarray, np.ndarray]:
    """Of one class, the mask of those that qualify, and the rows of the others, most trusted first."""
    guessed = ~members.labelled
    if not guessed.any():
        return members.labelled, np.arange(0)
    if np.any(guessed & ~members.doubted):
        guessed &= ~members.doubted
    scores = ranker.trust(members.errors)
    risks = np.maximum(0.5 - 0.5 * np.tanh(scores / 2), 1 - members.confidence)
    allowed = np.clip(2 * np.quantile(risks[guessed], BEST_SHARE), RISK, MOST_RISK)
    supported = members.support >= np.median(members.support[guessed])
    disputed = members.support[guessed].min() < 1
    inside = scores >= np.quantile(scores[guessed], DISPUTED_SHARE if disputed else BORDER_SHARE)
    qualifies = members.labelled | (guessed & supported & inside & (risks <= allowed))
    others = np.flatnonzero(~qualifies)
    return qualifies, others[np.lexsort((-scores[others], ~supported[others]))]
