"""Sharp thresholds on graph features, for classifiers that are rules.

Gradient descent over a hundred features places a threshold only roughly. Where a small decision tree
explains the labels, its thresholds become features. Where none does, as with most GNNs, there are no cuts.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

MOST_CUTS = 15
CUT_COLUMNS = 2 * MOST_CUTS
LEAST_ACCURACY = 0.95
HEIGHT = 12.0  # Against 1 for an ordinary feature, so that training leans on the cuts first.


class Cuts(NamedTuple):
    """Each array is (MOST_CUTS,). Unused cuts have infinite widths, so their features are 0."""

    columns: np.ndarray
    places: np.ndarray
    gaps: np.ndarray  # From the place to the nearest graph in training.
    spreads: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, targets: np.ndarray, chances: np.ndarray) -> tuple[Cuts, float]:
        """From (columns, G) features and each graph's class and weight. Also the tree's weighted accuracy."""
        from sklearn.tree import DecisionTreeClassifier

        # A split must save more bits than it takes to name its column and place.
        count = chances.sum() ** 2 / np.square(chances).sum()
        price = np.log2(count * len(table)) / count
        tree = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=MOST_CUTS + 1, min_impurity_decrease=price, random_state=0
        ).fit(table.T, targets, chances)
        accuracy = float(tree.score(table.T, targets, chances))
        columns, places = np.zeros(MOST_CUTS, np.int64), np.zeros(MOST_CUTS)
        gaps, spreads = np.full(MOST_CUTS, np.inf), np.full(MOST_CUTS, np.inf)
        if accuracy >= LEAST_ACCURACY:
            reached = tree.decision_path(table.T).toarray().astype(bool)
            for cut, node in enumerate(np.flatnonzero(tree.tree_.feature >= 0)):
                columns[cut], places[cut] = tree.tree_.feature[node], tree.tree_.threshold[node]
                distances = np.abs(table[columns[cut], reached[:, node]] - places[cut])
                gaps[cut], spreads[cut] = distances.min() + 1e-12, distances.mean()
        return cls(columns, places, gaps, spreads), accuracy

    def apply(self, table: np.ndarray) -> np.ndarray:
        """(G, CUT_COLUMNS) float32: for each cut a step, and a gentle slope that says how far past it a graph is."""
        past = table[self.columns].T - self.places
        steps, slopes = (past / self.gaps).clip(-1, 1), past / (np.abs(past) + self.spreads)
        return (HEIGHT * np.concatenate([steps, slopes], axis=1)).astype(np.float32)
