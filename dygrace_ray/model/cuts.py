"""Sharp thresholds on graph features, for classifiers that are rules.

Gradient descent over a hundred features places a threshold only roughly. Where a small decision tree
explains the labels, its thresholds become features. Where none does, as with most GNNs, there are no cuts:
those of a tree that is only nearly right would make the autoencoders sure of its mistakes.
"""

from typing import NamedTuple

import numpy as np

MOST_CUTS = 15
CUT_COLUMNS = 2 * MOST_CUTS
SETTLED = 0.995  # The share of the labels that a tree must explain.
HEIGHT = 12.0  # Against 1 for an ordinary feature, so that training leans on the cuts first.


class Cuts(NamedTuple):
    """Each array is (MOST_CUTS,). Unused cuts have infinite gaps and spreads, so their features are 0."""

    columns: np.ndarray
    places: np.ndarray
    gaps: np.ndarray  # From the place to the nearest graph in training ...
    spreads: np.ndarray  # ... and to the average one.

    def apply(self, table: np.ndarray) -> np.ndarray:
        """(G, CUT_COLUMNS) float32: for each cut a step, and a slope that says how far past it a graph is."""
        past = table[self.columns].T - self.places
        steps, slopes = (past / self.gaps).clip(-1, 1), past / (np.abs(past) + self.spreads)
        return (HEIGHT * np.concatenate([steps, slopes], axis=1)).astype(np.float32)

    def depths(self, table: np.ndarray) -> np.ndarray:
        """(G,): 0 on a cut, towards 1 far from all of them."""
        slopes = self.apply(table)[:, MOST_CUTS:][:, np.isfinite(self.gaps)]
        return np.abs(slopes / HEIGHT).min(axis=1, initial=1)


class Rule:
    """A small tree fitted to (columns, G) features, each graph's class and its weight."""

    def __init__(self, table: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        from sklearn.tree import DecisionTreeClassifier  # Slow to import, and scoring does without.

        chances = balanced(targets, weights)
        # A split must save more bits than it takes to name its column and place.
        count = chances.sum() ** 2 / np.square(chances).sum()
        price = np.log2(count * len(table)) / count
        self._tree = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=MOST_CUTS + 1, min_impurity_decrease=price, random_state=0
        ).fit(table.T, targets, chances)
        self.settled = bool(self._tree.score(table.T, targets, chances) >= SETTLED)
        self.cuts = Cuts(np.zeros(MOST_CUTS, np.int64), np.zeros(MOST_CUTS), *np.full((2, MOST_CUTS), np.inf))
        if self.settled:
            nodes, reached = self._tree.tree_, self._tree.decision_path(table.T).toarray().astype(bool)
            for cut, node in enumerate(np.flatnonzero(nodes.feature >= 0)):
                sides = (
                    table[:, reached[:, child[node]]] for child in (nodes.children_left, nodes.children_right)
                )
                for array, value in zip(self.cuts, _widest_cut(*sides), strict=True):
                    array[cut] = value

    def agrees(self, table: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self._tree.predict(table.T) == targets if len(targets) else np.zeros(0, bool)


def _widest_cut(left: np.ndarray, right: np.ndarray) -> tuple[int, float, float, float]:
    """Of the columns that part two sets of graphs, the one with the widest gap holds best on new graphs."""
    both = np.concatenate([left, right], axis=1, dtype=np.float64)
    low = np.minimum(left.max(axis=1), right.max(axis=1), dtype=np.float64)
    high = np.maximum(left.min(axis=1), right.min(axis=1), dtype=np.float64)
    column = int(np.argmax((high - low) / (both.std(axis=1) + 1e-12)))
    place = (low[column] + high[column]) / 2
    return column, place, high[column] - place, np.abs(both[column] - place).mean()


def balanced(targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights, scaled to sum to 1 in each class."""
    return weights / np.bincount(targets, weights)[targets]
