"""The thresholds of the search, of online k-means and of the exact solver, with their reasons."""

# The default `tol` of Lloyd's algorithm. A last move of this share of each cluster's variance
# lowers the SSE by the same share at most, which is below its seventh digit.
LLOYD_TOL = 1e-7

# The default `tol` of online k-means: between two checks, a smaller fall is within their noise.
MINIBATCH_TOL = 3e-4
# Lloyd steps on all rows that end an online fit. They take the batches' noise out of the centres.
CLOSING_STEPS = 3
# Sorting the rows to merge repeats costs little beside a fit up to this many values.
CHEAP_TO_SORT = 1_000_000


def minibatch_sample(k: int) -> int:
    """The rows of the sample that online k-means seeds on, and checks its progress on."""
    return 3000 + 10 * k


# The two halves of the 1-D dynamic programme run on two threads between these numbers of values.
# Below, waking a thread costs more than it saves; above, its four bytes a value are spared.
TWO_THREADS_1D = 2000, 12_000_000
