"""What one column's distribution says about how to treat it.

Each function takes the sorted values without blanks. None depends on the column's unit, and none
on its few most extreme values.
"""

import numpy as np

from kmlib.analysis.disclosure import HANDFUL

SAMPLE_VALUES = 1_000_000  # The values that a table's distributions are judged on.
WILD = 3  # Standard deviations beyond the rest of its column, from which a value is wild.


def sample_rows(n: int, weights: np.ndarray | None, most: int) -> np.ndarray:
    """Up to `most` row numbers, always the same. Small whole weights act as repeated rows."""
    if weights is None:
        size = n
    elif weights.mean() <= 20 and not (weights % 1).any():
        size = int(weights.sum())
    else:
        size = int(np.count_nonzero(weights))
    places = np.arange(size) if size <= most else np.random.default_rng(0).choice(size, most, False)
    places.sort()
    if weights is None:
        return places
    return np.searchsorted(np.cumsum(weights), (places + 0.5) * (weights.sum() / size))


def sample_size(columns: int) -> int:
    return max(1_000, SAMPLE_VALUES // max(columns, 1))


def few(n: int) -> int:
    """How many of n values may be slips, at either end. More than a handful are a group."""
    return 0 if n < 10 else min(max(n // 40, 1), HANDFUL)


def common_values(x: np.ndarray) -> np.ndarray:
    """The fewest distinct values that make up the column, but for a slip or one in a hundred."""
    starts = np.flatnonzero(np.diff(x, prepend=-np.inf))
    counts = np.diff(starts, append=len(x))
    order = np.argsort(-counts, kind="stable")
    needed = np.searchsorted(counts[order].cumsum(), len(x) - max(len(x) // 100, len(x) >= 20))
    return x[np.sort(starts[order[: needed + 1]])]


def has_heavy_tail(x: np.ndarray) -> bool:
    """Whether the values are mostly positive, skewed, and reach far above their median.

    A small, distant group skews a column too. A tail differs from it in having no wide gap.
    """
    cut = few(len(x)) if len(x) < 1000 else len(x) // 1000 + HANDFUL
    x = x[cut : len(x) - cut]
    if len(x) < 10 or x[len(x) // 5] < 0 or np.count_nonzero(np.diff(x)) < 10:
        return False
    deviations = (x - x.mean()) / (x[-1] - x[0])
    squares = deviations * deviations
    is_skewed = np.mean(squares * deviations) > np.mean(squares) ** 1.5
    is_spread = np.diff(x[: 1 - max(8, len(x) // 50)]).max() < (x[-1] - x[0]) / 2
    positive = x[x.searchsorted(0, "right") :]
    return bool(is_skewed and is_spread and x[-1] > 4 * positive[len(positive) // 2])


def log_unit(x: np.ndarray) -> float:
    """The u of the transform sign(x) log(1 + |x| / u): a small value of the column."""
    positive = x[x > 0] if x[-1] > 0 else np.ones(1)

    def lowest(x: np.ndarray) -> float:  # A mean of several values, so as to be no one row's.
        place = min(max(len(x) // 100, 3), len(x) - 1)
        return float(x[max(place - 2, 0) : place + 3].mean())

    # A unit smaller than the usual negative value would open a false gap at zero.
    return max(lowest(positive), -lowest(x))


def winsorised(x: np.ndarray) -> np.ndarray:
    """The values with the outermost hundredth, or few, moved in; unless all are then the same."""
    cut = max(few(len(x)), len(x) // 100)
    return x.clip(x[cut], x[-1 - cut]) if x[cut] < x[-1 - cut] else x


def deviation(x: np.ndarray) -> float:
    """The standard deviation, also of values whose squares would leave the range of float64."""
    size = x[-1] - x[0] or 1.0
    return float(size * ((x - x[0]) / size).std())


def reach(x: np.ndarray, margin: float) -> tuple[float, float]:
    """The outermost values that have company: a few others within the margin. Values that lie far
    out together are a small group; scattered ones, up to one in fifty, are slips."""
    cut, most = few(len(x)), max(few(len(x)), len(x) // 50)

    def first(x: np.ndarray) -> float:
        spans = abs(x[cut : most + 1] - x[: most + 1 - cut])
        return x[cut + np.append(spans[:-1] <= margin, True).argmax()]

    return first(x), first(x[::-1])


def is_continuous(x: np.ndarray, levels: int) -> bool:
    """Whether the values are many, and none of them, such as 0, makes up a third of the column."""
    third = max(len(x) // 3, 1)
    return len(common_values(x)) > levels and bool((x[third:] > x[:-third]).all())


def clump_weight(x: np.ndarray, most: int = 6) -> float:
    """How much tighter the values lie in k clumps than evenly spread ones would: 1 if no tighter.

    Standard scaling shrinks most the columns that separate groups best (Raymaekers and Zamar
    2020). Cutting an even spread into k parts divides its deviation by k, so that much is chance.
    """
    q = x[((np.arange(100) + 0.5) * len(x) / 100).astype(int)] if len(x) > 100 else x
    if len(q) < 20 or q[0] == q[-1]:
        return 1.0
    q = (q - q.mean()) / deviation(q)
    sums, squares = np.append(0, q.cumsum()), np.append(0, (q * q).cumsum())
    sizes = np.arange(len(sums)) - np.arange(len(sums))[:, None]
    sse = squares - squares[:, None] - (sums - sums[:, None]) ** 2 / np.maximum(sizes, 1)
    sse[sizes <= 0] = np.inf  # sse[i, j] is that of the values from i up to j.
    best, ratios = sse[0], [1.0]
    for k in range(2, most + 1):  # One-dimensional k-means, by dynamic programming.
        best = (best[:, None] + sse).min(axis=0)
        ratios.append(k * np.sqrt(max(best[-1], 0) / (len(q) - 2 * k)))
    return float(1 / max(min(ratios), 0.25))
