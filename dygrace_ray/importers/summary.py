"""The figures of the paper's Table 1, read a part at a time."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from dygrace_ray.graphs.snapshot import Snapshot


@dataclass(frozen=True)
class Summary:
    """Of one snapshot or, added up, of several."""

    sums: np.ndarray  # (2, 3): for nodes and for edges, the sums over graphs of 1, the count and its square
    classes: Counter[str | None]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Summary:
        sums, classes = np.zeros((2, 3)), Counter[str | None]()
        for part in snapshot.parts:
            batch = part.load()
            counts = np.array([batch.node_counts, batch.edge_counts], np.float64)
            sums += (counts[:, :, None] ** np.arange(3)).sum(axis=1)
            classes.update(
                {item["values"]: item["counts"] for item in batch.labels.value_counts().to_pylist()}
            )
        return cls(sums, classes)

    def __add__(self, other: Summary) -> Summary:
        return Summary(self.sums + other.sums, self.classes + other.classes)

    @property
    def graphs(self) -> int:
        return int(self.sums[0, 0])

    def sizes(self) -> list[tuple[float, float]]:
        """The mean and the standard deviation of a graph's nodes, and of its edges."""
        return [(mean, max(square - mean**2, 0) ** 0.5) for _, mean, square in self.sums / self.graphs]
