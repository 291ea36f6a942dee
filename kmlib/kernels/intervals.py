"""One layer of the dynamic programme for k-means on a line."""

import numpy as np

from kmlib.kernels.arrays import empty, zeros
from kmlib.kernels.jit import kernel, unsigned

Array = np.ndarray


@kernel
def add_interval(W: Array, S: Array, gains: Array, starts: Array) -> tuple[Array, Array]:
    """From the best cuts of each prefix into m intervals, those into m + 1.

    W and S are running totals of the weights and of the weighted values. The SSE is a constant less
    the sum over the intervals of S^2 / W, their gain. `starts` says where the last interval starts.
    It never moves left as the prefix grows or an interval is added, so each prefix is searched only
    between the answers for its neighbours at twice the stride: O(n log n) in all.
    """
    n = len(W) - 1
    new_gains, new_starts = empty(n + 1, np.float64), zeros(n + 1, np.intp)
    new_gains[0], stride = -np.inf, 1
    while stride * 2 <= n:
        stride *= 2
    while stride:
        for end in range(stride, n + 1, 2 * stride):
            last = min(new_starts[end + stride] if end + stride <= n else n, end - 1)
            first = min(max(new_starts[end - stride], starts[end]), last)
            best, where = -np.inf, unsigned(first)
            for start in range(unsigned(first), unsigned(last + 1)):
                total = S[end] - S[start]
                weight = W[end] - W[start]
                gain = gains[start] + (total * total / weight if weight > 0 else 0.0)
                if gain > best:
                    best, where = gain, start
            new_gains[end], new_starts[end] = best, where
        stride //= 2
    return new_gains, new_starts
