"""From reconstruction errors to honest class probabilities, fitted on graphs that were not trained on."""

from typing import NamedTuple

import numpy as np

SHARPNESS = 2.0  # In training, a class's odds are its error to the power of minus this.


class Calibration(NamedTuple):
    offsets: tuple[float, ...]  # Scoring adds these to the log errors. They carry the class priors.
    sharpness: float  # The probabilities are proportional to error ** -sharpness ...
    doubt: float  # ... except for this share of the total, which is spread evenly.

    @classmethod
    def of(
        cls, logs: np.ndarray, targets: np.ndarray, weights: np.ndarray, shares: np.ndarray
    ) -> Calibration:
        """The likeliest calibration, given (G, C) held-out log errors and the population's class `shares`.

        Its priors settle what few or perfectly separated graphs cannot: with no mistake in G, doubt is 1 / G.
        """
        if len(weights):  # Uneven weights are worth fewer graphs than even ones.
            weights = weights * (np.sqrt(weights).sum() / weights.sum()) ** 2
        rarity = np.log(shares.max() / shares)
        sharpnesses, doubts = SHARPNESS * 2 ** np.arange(-5, 6, 0.25), 0.5 ** np.arange(1, 11, 0.5)
        # A model that fits its training graphs has undone part of their balancing, so priors count in part.
        strengths = np.linspace(0, 1, 5)
        belief = np.empty((len(sharpnesses), len(strengths), len(doubts)))
        for i, j in np.ndindex(belief.shape[:2]):
            own = softmin(sharpnesses[i] * logs + strengths[j] * rarity)[np.arange(len(logs)), targets]
            belief[i, j] = weights @ np.log(np.outer(own, 1 - doubts) + doubts / len(shares))
            belief[i, j] -= np.log(sharpnesses[i] / SHARPNESS) ** 2 + 4 * (strengths[j] - 0.5) ** 2
        i, j, k = np.unravel_index(np.argmax(belief + np.log(doubts) / 2), belief.shape)
        offsets = strengths[j] * rarity / sharpnesses[i]
        return cls(tuple(offsets.tolist()), float(sharpnesses[i]), float(doubts[k]))

    def probabilities(self, errors: np.ndarray) -> np.ndarray:
        believed = softmin(self.sharpness * np.log(errors, dtype=np.float64))
        return (1 - self.doubt) * believed + self.doubt / errors.shape[1]


def softmin(costs: np.ndarray) -> np.ndarray:
    """Rows that sum to 1, in proportion to exp(−cost)."""
    odds = np.exp(costs.min(axis=1, keepdims=True) - costs)
    return odds / odds.sum(axis=1, keepdims=True)
