"""A second opinion on each graph's class, from randomised trees on the graph features.

It is less accurate than the autoencoders, but its mistakes are others, so it picks out many of their confident ones.
"""

from typing import NamedTuple

import numpy as np

from dygrace_ray.compiled import kernel, read_only
from dygrace_ray.graphs.ragged import offsets_of

TREES = 64
MOST_LEAVES = 256


class Forest(NamedTuple):
    """The nodes of all trees in plain arrays, which are saved without pickle and read without scikit-learn."""

    roots: np.ndarray  # (trees,)
    children: np.ndarray  # (nodes, 2): for values up to the threshold, and above it
    columns: np.ndarray  # (nodes,) negative at a leaf
    thresholds: np.ndarray
    shares: np.ndarray  # (nodes, C)

    @classmethod
    def of(cls, table: np.ndarray, targets: np.ndarray, weights: np.ndarray, classes: int) -> Forest:
        """Fitted to (columns, G) features, and each graph's class index and weight."""
        from sklearn.ensemble import ExtraTreesClassifier

        fitted = ExtraTreesClassifier(TREES, max_features=0.3, max_leaf_nodes=MOST_LEAVES, random_state=0)
        trees = [each.tree_ for each in fitted.fit(table.T, targets, weights).estimators_]
        *roots, nodes = offsets_of(np.array([tree.node_count for tree in trees]))
        children = [
            np.column_stack([tree.children_left, tree.children_right]) + root
            for tree, root in zip(trees, roots, strict=True)
        ]
        shares = np.zeros((nodes, classes), np.float32)
        shares[:, fitted.classes_] = np.concatenate([tree.value[:, 0] for tree in trees])
        return cls(
            np.array(roots),
            np.concatenate(children, dtype=np.int32),
            np.concatenate([tree.feature for tree in trees], dtype=np.int32),
            np.concatenate([tree.threshold for tree in trees]),
            shares,
        )

    def votes(self, table: np.ndarray) -> np.ndarray:
        """(G, C): the share of the trees that give each class."""
        totals = np.zeros((table.shape[1], self.shares.shape[1]))
        _add_leaves(read_only(self), np.ascontiguousarray(table.T), totals)
        return totals / len(self.roots)


@kernel
def _add_leaves(forest: Forest, rows: np.ndarray, totals: np.ndarray) -> None:
    for root in forest.roots:
        for graph in range(len(rows)):
            node = root
            while forest.columns[node] >= 0:
                node = forest.children[node, int(rows[graph, forest.columns[node]] > forest.thresholds[node])]
            for code in range(totals.shape[1]):
                totals[graph, code] += forest.shares[node, code]
