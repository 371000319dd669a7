"""Places for a small graph's nodes, by stress majorisation."""

import numpy as np
from scipy.sparse.csgraph import floyd_warshall

STEPS = 25  # in each number of dimensions


def positions(count: int, lengths: dict[tuple[int, int], float]) -> np.ndarray:
    """Shape (count, 2), inside the unit square and widest along x, for edges of about these `lengths`."""
    if count < 2:
        return np.full((count, 2), 0.5)
    adjacent = np.zeros((count, count))
    adjacent[tuple(np.array(list(lengths), np.int64).reshape(-1, 2).T)] = list(lengths.values())
    hops = floyd_warshall(adjacent, directed=False)
    hops[np.isinf(hops)] = 1 + 0.6 * hops[np.isfinite(hops)].max()  # Separate pieces stay close by.
    # Steeper than the usual inverse square, which lets far nodes flatten a triangle into a line.
    weights = np.divide(1, hops**3, out=np.zeros_like(hops), where=hops > 0)
    pull, inverse = weights * hops, np.linalg.inv(np.diag(weights.sum(1)) - weights + 1 / count)
    points = np.random.default_rng(0).normal(size=(count, 4))
    # Branches pass each other in the spare dimensions, where in a plane they would stay crossed.
    for dimensions in (4, 3, 2):
        points = points[:, :dimensions]
        for _ in range(STEPS):
            products = points @ points.T
            squares = products.diagonal()
            push = pull / np.sqrt(np.abs(squares[:, None] + squares - 2 * products) + 1e-9)
            points = inverse @ (push.sum(1)[:, None] * points - push @ points)
        points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    low, high = points.min(0), points.max(0)
    span = high - low
    return 0.5 + (points - (low + high) / 2) / np.maximum(span, span.max() / 2)
