"""A scikit-learn estimator as an oracle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class SklearnOracle:
    """`featurise` turns one networkx graph into the row of numbers that the fitted `estimator` takes."""

    estimator: Any
    featurise: Callable[[Any], Sequence[float]]

    def __call__(self, graphs: Sequence[Any]) -> list[Any]:
        return list(self.estimator.predict(np.array([self.featurise(graph) for graph in graphs])))
