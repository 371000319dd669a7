"""The logistic regression of the paper's Eq. 4."""

from dataclasses import dataclass

import numpy as np

PAIRS = 4000


@dataclass(frozen=True)
class Ranker:
    """score = α·h(factual GAE) − β·h(counterfactual GAE) + γ·similarity + intercept.

    h is the candidate's log reconstruction error, and the score is the log-odds that the candidate's class is
    not the query's. With more than two classes, the counterfactual GAE is the best of the others.
    """

    alpha: float
    beta: float
    gamma: float
    intercept: float
    typical_similarity: float

    @classmethod
    def fit(
        cls, errors: np.ndarray, query_classes: np.ndarray, similarity: np.ndarray, differ: np.ndarray
    ) -> Ranker:
        """One row per pair: the candidate's `errors` (P, C), and whether the two classes differ."""
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        pairs = np.arange(len(errors))
        factual, counterfactual = (h[pairs, query_classes] for h in _reconstruction_features(errors))
        features = np.column_stack([factual, -counterfactual, similarity])
        centre, scale = features.mean(0), features.std(0) + 1e-6
        with threadpool_limits(1):  # The same bits on any machine size.
            regression = LogisticRegression(max_iter=500).fit((features - centre) / scale, differ)
        weights = regression.coef_[0] / scale
        alpha, beta, gamma = weights.tolist()
        return cls(alpha, beta, gamma, float(regression.intercept_[0] - weights @ centre), float(centre[2]))

    def candidate_terms(self, errors: np.ndarray) -> np.ndarray:
        """The score without γ·similarity. Shape (candidates, query class)."""
        factual, counterfactual = _reconstruction_features(errors)
        return self.alpha * factual - self.beta * counterfactual + self.intercept

    def trust(self, errors: np.ndarray) -> np.ndarray:
        """The log-odds that each graph is a counterfactual, at a typical distance, for its runner-up class."""
        runner_up = np.argsort(errors, axis=1, kind="stable")[:, 1:2]
        score = np.take_along_axis(self.candidate_terms(errors), runner_up, 1)[:, 0]
        return score + self.gamma * self.typical_similarity


def sample_pairs(classes: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows of (queries, candidates), shape (2, PAIRS), with each class drawn equally often."""
    chances = weights / np.bincount(classes, weights)[classes]
    return rng.choice(len(classes), (2, PAIRS), p=chances / chances.sum())


def _reconstruction_features(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    h = np.log(errors, dtype=np.float64)
    lowest = np.partition(h, 1, axis=1)
    return h, np.where(h == lowest[:, :1], lowest[:, 1:2], lowest[:, :1])
