"""What the shape of one column says about how to scale it. Blanks are left out beforehand."""

import numpy as np

VALLEY = 5  # How many times thinner than on both sides the values lie between two clumps.
MOST_WEIGHT = 10  # However tight a column's clumps, it counts at most this many times more.


def log_unit(x: np.ndarray) -> float | None:
    """The unit u for log(1 + x / u) if the column has a heavy right tail, and otherwise None.

    A small, distant group skews a column too. A tail differs from it in being spread out.
    """
    x = np.sort(x)
    if len(x) < 10 or x[len(x) // 20] < 0 or np.count_nonzero(np.diff(x)) < 10:
        return None
    deviations = (x - x.mean()) / (x[-1] - x[0])
    is_skewed = np.mean(deviations**3) > np.mean(deviations**2) ** 1.5
    is_spread = x[-1] - x[-max(10, len(x) // 33)] > (x[-1] - x[0]) / 4
    positive = x[x > 0]
    if not (is_skewed and is_spread and x[-1] > 4 * np.median(positive)):
        return None
    # A unit smaller than the usual negative value would open a false gap at zero.
    return float(max(positive[len(positive) // 100], -x[len(x) // 100]))


def spread_within(x: np.ndarray) -> float:
    """The standard deviation: within clumps, if the values fall into clearly separate ones.

    Dividing by the whole deviation would shrink most the columns that separate groups best
    (Raymaekers and Zamar 2020).
    """
    x = np.sort(x)
    values, counts = np.unique(x, return_counts=True)
    if len(values) <= 8:  # The steps of a rating scale are no clumps.
        return float(x.std())
    # Tied values are spread out halfway to their neighbours, so that rounding leaves no gaps.
    padded = np.pad(values, 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    smooth = np.interp(np.arange(len(x) + 1), np.append(0, counts.cumsum()), edges)
    window = max(5, int(0.8 * len(x) ** 0.5))
    widths = smooth[window:] - smooth[:-window]
    cuts = [smooth[i] + widths[i] / 2 for i in _valleys(widths)]
    squares = sum(len(part) * part.var() for part in np.split(x, x.searchsorted(cuts)) if len(part))
    return float(max((squares / len(x)) ** 0.5, x.std() / MOST_WEIGHT))


def _valleys(widths: np.ndarray, most: int = 6) -> list[int]:
    """The windows of equally many values that are far wider than some window on either side."""
    if len(widths) < 3 or not most:
        return []
    left, right = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
    deep = np.flatnonzero(widths > VALLEY * np.maximum(left, right))
    if not len(deep):
        return []
    i = int(deep[widths[deep].argmax()])
    return [*_valleys(widths[:i], most - 1), i, *(i + j for j in _valleys(widths[i:], most - 1))]
