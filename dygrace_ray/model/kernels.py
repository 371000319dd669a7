"""The default autoencoder's arithmetic and its gradients, for the CPU. `fused.py` joins them into passes.

Node states are (N, WIDTH) float32. Every sum runs in a fixed order within one graph, so a graph's result
has the same bits in any batch, which a BLAS library does not promise.
"""

from typing import Any

import numpy as np

from dygrace_ray.compiled import kernel
from dygrace_ray.model.lanes import WIDTH, add, add_product, full, load, repeat, store, where_positive

type Array = np.ndarray
DEPTH = 128  # Terms summed at a time, so that the right-hand rows stay in the first-level cache.


@kernel
def multiply(left: Array, transposed: bool, right: Array, out: Array) -> None:
    """out = left @ right, or leftᵀ @ right. The columns of `right` are a multiple of WIDTH."""
    rows, columns, depth = len(out), out.shape[1], len(right)
    down, across = (1, left.shape[1]) if transposed else (left.shape[1], 1)
    for begin in range(0, max(depth, 1), DEPTH):
        for a in range(0, rows, 4):
            # Four rows at a time keep the multipliers busy. At the end, the last row is done repeatedly.
            b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
            for at in range(0, columns, WIDTH):
                sum_a = sum_b = sum_c = sum_d = full(0)
                if begin:
                    sum_a, sum_b = load(out, a * columns + at), load(out, b * columns + at)
                    sum_c, sum_d = load(out, c * columns + at), load(out, d * columns + at)
                for k in range(begin, min(begin + DEPTH, depth)):
                    row = load(right, k * columns + at)
                    sum_a = add_product(sum_a, row, repeat(left, a * down + k * across))
                    sum_b = add_product(sum_b, row, repeat(left, b * down + k * across))
                    sum_c = add_product(sum_c, row, repeat(left, c * down + k * across))
                    sum_d = add_product(sum_d, row, repeat(left, d * down + k * across))
                store(out, a * columns + at, sum_a)
                store(out, b * columns + at, sum_b)
                store(out, c * columns + at, sum_c)
                store(out, d * columns + at, sum_d)


@kernel(inline="always")
def _around(total: Any, rows: Array, node: int, starts: Array, neighbours: Array, factors: Array) -> Any:
    """`total` plus the first WIDTH columns of the node's neighbours, each times its factor."""
    for at in range(starts[node], starts[node + 1]):
        row = load(rows, neighbours[np.uint64(at)] * rows.shape[1])
        total = add_product(total, row, repeat(factors, at))
    return total


@kernel
def gather(
    both: Array,
    bias: Array,
    offsets: Array,
    starts: Array,
    neighbours: Array,
    norms: Array,
    out: Array,
    sums: Array,
) -> None:
    """out = ReLU(Â P + Q + bias), where both = [P, Q], and sums[g] = the sum of graph g's rows of it."""
    for graph in range(len(sums)):
        total = full(0)
        for node in range(offsets[graph], offsets[graph + 1]):
            own = add(load(both, (2 * node + 1) * WIDTH), load(bias, 0))
            row = _around(own, both, node, starts, neighbours, norms)
            row = where_positive(row, row)
            store(out, node * WIDTH, row)
            total = add(total, row)
        store(sums, graph * WIDTH, total)


@kernel
def gather_back(
    both: Array,
    bias: Array,
    offsets: Array,
    starts: Array,
    neighbours: Array,
    norms: Array,
    out: Array,
    by_out: Array,
    by_sums: Array,
) -> None:
    """Fill `both` and `bias` with their gradients, given those of `gather`'s results. Overwrites `by_out`."""
    total = full(0)
    for graph in range(len(by_sums)):
        for at in range(offsets[graph] * WIDTH, offsets[graph + 1] * WIDTH, WIDTH):
            passed = where_positive(load(out, at), add(load(by_out, at), load(by_sums, graph * WIDTH)))
            store(by_out, at, passed)
            store(both, 2 * at + WIDTH, passed)
            total = add(total, passed)
    store(bias, 0, total)
    for node in range(len(out)):
        store(both, 2 * node * WIDTH, _around(full(0), by_out, node, starts, neighbours, norms))


@kernel
def reconstruct(
    z: Array, offsets: Array, starts: Array, neighbours: Array, values: Array, slope: Array, out: Array
) -> None:
    """Fill slope = (ZZᵀ − A) Z, which is a quarter of the gradient of ‖ZZᵀ − A‖².

    The lanes of out[g] sum to ‖ZᵀZ‖² − 2 Σ A_uv z_u·z_v. `slope` may be empty where it is not wanted.
    """
    gram = np.empty((WIDTH, WIDTH), np.float32)
    for graph in range(len(out)):
        first, last = offsets[graph], offsets[graph + 1]
        multiply(z[first:last], np.bool_(True), z[first:last], gram)
        if len(slope):
            multiply(z[first:last], np.bool_(False), gram, slope[first:last])
        matched = squares = full(0)
        for node in range(first, last):
            around = _around(full(0), z, node, starts, neighbours, values)
            matched = add_product(matched, around, load(z, node * WIDTH))
            if len(slope):
                store(slope, node * WIDTH, add_product(load(slope, node * WIDTH), around, full(-1)))
        for at in range(0, gram.size, WIDTH):
            squares = add_product(squares, load(gram, at), load(gram, at))
        store(out, graph * WIDTH, add_product(squares, matched, full(-2)))
