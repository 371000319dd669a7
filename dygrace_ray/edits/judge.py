"""What stands in for an oracle where there is none."""

import numpy as np

from dygrace_ray.edits.references import References
from dygrace_ray.graphs.batch import GraphBatch
from dygrace_ray.model.features import describe
from dygrace_ray.model.state import Model

# An edited graph must do as well as this share of its new class's real graphs:
MARGIN_SHARE = 0.25  # in its margin over the other classes,
LEAST_PLAUSIBILITY = 0.02  # and in its reconstruction error.
TREES = 32
LEAST_VOTE = 0.6


class Judge:
    """The search is steered by the autoencoders and so finds their blind spots. A small forest has a veto."""

    def __init__(self, model: Model, references: References) -> None:
        from sklearn.ensemble import RandomForestClassifier

        self._vocabulary = model.encoding.vocabulary
        self._least_margins = np.array(
            [max(np.quantile(own, MARGIN_SHARE), 0) if len(own) else np.inf for own in references.margins]
        )
        graphs = references.graphs.take(np.concatenate(references.members))
        classes = np.repeat(np.arange(len(model.classes)), list(map(len, references.members)))
        self._forest = RandomForestClassifier(TREES, max_features=0.3, random_state=0)
        self._forest.fit(describe(graphs, self._vocabulary).graphs.T, classes)

    def accepts(
        self, graphs: GraphBatch, classes: np.ndarray, margins: np.ndarray, plausibility: np.ndarray
    ) -> np.ndarray:
        """Whether each graph has convincingly reached its class. All four have one item a graph."""
        accepted = (margins > self._least_margins[classes]) & (plausibility >= LEAST_PLAUSIBILITY)
        rows = np.flatnonzero(accepted)
        if len(rows):
            votes = self._forest.predict_proba(describe(graphs.take(rows), self._vocabulary).graphs.T)
            accepted[rows] = votes[classes[rows, None] == self._forest.classes_] >= LEAST_VOTE
        return accepted
