"""The thresholds of the search, of online k-means and of the exact solver, with their reasons."""

import math
from typing import NamedTuple

# The default `tol` of Lloyd's algorithm. A last move of this share of each cluster's variance
# lowers the SSE by the same share at most, which is below its seventh digit.
LLOYD_TOL = 1e-7

# A refined fit that stops at `max_iter` gets this many more runs: it promises a minimum.
FURTHER_RUNS = 4

# The default `tol` of online k-means: the closing steps soon gain what slower falls would.
MINIBATCH_TOL = 3e-4
# Lloyd steps on all rows that end an online fit. They take the batches' noise out of the centres.
CLOSING_STEPS = 3
# Sorting the rows to merge repeats costs little beside a fit up to this many values.
CHEAP_TO_SORT = 1_000_000


def minibatch_sample(k: int) -> int:
    """The rows of the sample that online k-means seeds on, and checks its progress on."""
    return 3000 + 10 * k


def dask_sample(k: int, d: int, blocks: int) -> int:
    """The rows that each block gives to the sample that a fit on Dask starts on.

    100,000 rows place ten centres within a hundredth of a deviation, from where two or three passes
    end a fit of clear groups. Wide rows are held to 32 MB, as long as a cluster gets 50.
    """
    return max(max(min(100_000, 4_000_000 // d), 50 * k) // blocks, 50)


# From this many values, the two halves of the 1-D dynamic programme repay waking a second thread.
TWO_THREADS_1D = 2000
# Its running totals are trusted if their rounding is below this share of the SSE found, or if the
# weights lie within this ratio. Else the plain recurrence runs, for up to this many steps (k n²).
ROUNDING_1D, HEAVY_1D, SLOW_1D = 1e-9, 1e6, 5e9


class Plan(NamedTuple):
    """The work that the search spends on m points of d columns, for one k."""

    swaps: int  # In each search.
    cycles: float  # The most that one search may take, as the kernel counts them.
    fresh_starts: int  # In each round. With none, there is one search, from the given centres.
    rounds: int  # The most. They end once two searches agree.

    def times(self, effort: float) -> "Plan":
        swaps, fresh = math.ceil(self.swaps * effort), round(self.fresh_starts * effort)
        return Plan(swaps, self.cycles * max(effort, 0.5), fresh, math.ceil(self.rounds * effort))


FEW_ROWS = 1000


def on_few_rows(m: int, k: int, d: int) -> Plan:
    """Under `FEW_ROWS`, where minima can be proven, the aim is to reach them. A larger k needs more
    swaps for each centre: longer searches reach more minima than more rounds in the same time."""
    if k > 100:
        return on_rows(m, k, d)
    return Plan(k * (20 + k), max(4e7 if k <= 10 else 6e7, _cycles(m, k, d)), 3, 6)


def on_rows(m: int, k: int, d: int) -> Plan:
    """The aim is the SSE of ten restarts or less, in a third of their time."""
    return Plan(5 + 3 * k, _cycles(m, k, d), _fresh_starts(k), 1)


def on_coreset(m: int, k: int, d: int) -> Plan:
    """The passes over a large table cost more than this search does."""
    return Plan(25 * k, min(10 * _cycles(m, k, d), MOST_CYCLES), _fresh_starts(k), 1)


def after_coreset(m: int, k: int, d: int) -> Plan:
    """A coreset misjudges close rivals, so a table that is cheap to copy gets a last search.
    On four real tables, its moves alone raised the fits at the best known SSE from 53% to 61%."""
    return Plan(5 + 3 * k, min(_cycles(m, k, d), 1e8), 0, 1)


def _cycles(m: int, k: int, d: int) -> float:
    """In proportion to the time of scikit-learn's restarts on real tables of 2 to 61 columns."""
    return min(1e6 + m * (500 + 75 * k + 2 * k * d + 15 * d), MOST_CYCLES)


def _fresh_starts(k: int) -> int:
    """On eight real tables, three of them and fewer swaps cut the fits that ten restarts beat
    from 6% to 1%, in the same time. With many clusters, swaps alone beat restarts."""
    return 3 if k <= 16 else 1 if k <= 200 else 0


# A search is one call of a kernel, which must return soon for Ctrl-C to get through.
MOST_CYCLES = 2e8
# A swap is abandoned if this many more sweeps like the last would not repay it. Any value from 3
# to 30 does about as well.
PATIENCE = 8.0
# The search holds weights within this factor of a middle one, so their sums keep six digits.
WEIGHT_RANGE = 1e5


def fresh_groups(k: int) -> int:
    """The groups that a fresh start searches. Twice as many cost a quarter more time, for about
    the same SSE."""
    return 10 * k + 50


def group_swaps(k: int) -> int:
    """The swaps among those groups, which cost little beside settling all points afterwards."""
    return min(10 + 10 * k, 200)


def path_effort(k: int) -> float:
    """The share of a fit's effort that one k of a warm-started path gets. To k=200 on 5,000 x 10,
    the path is still at or below the SSE of ten restarts."""
    return min(1, (10 / k) ** 2)


def coreset_points(k: int) -> int:
    """Ten a cluster for a large k; for a small one, enough that one pass still costs little."""
    return 600 + 10 * k


def most_rows(k: int) -> int:
    """The rows up to which a table is searched itself. So far, that still takes only about a third
    of the time of ten restarts, and nothing is lost to a coreset."""
    return 6000 + 40 * k


# A table of up to this many values (16 MB) may be copied, to merge repeats or to move single rows.
CHEAP_TO_COPY = 2_000_000
# Such a table gets this many coresets, as each misjudges close rivals in its own way. On three real
# tables of 8,000 to 40,000 rows, the second cuts the mean excess SSE from 0.05% to 0.015%.
CHEAP_CORESETS = 2
# With no more columns than this, a coreset is small whatever the table's size.
WIDE = 1000


def search_memory(table_bytes: int) -> float:
    """The bytes that a search may take. Past that, it runs on a projection."""
    return 8e7 + table_bytes / 2
