"""Pictures of a seeding: each row's exact chance of being drawn as the next centre."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import kmlib
from kmlib._common.seedings import AFK_MC2, GREEDY, MCMC, PLUS_PLUS, RANDOM
from kmlib._common.validation import as_count, as_matrix
from kmlib.plots import canvas
from kmlib.plots.colours import BLUE
from kmlib.seeding import AFK_MC2_LENGTH, greedy_trials, mcmc_length

METHODS = [RANDOM, PLUS_PLUS, GREEDY, MCMC, AFK_MC2]
MAX_ROWS = 3_000  # the greedy rule and the chains need a table of all pairs of rows
MAX_DRAWS = 24


def chances(
    X: ArrayLike,
    centers: ArrayLike,
    method: str = PLUS_PLUS,
    *,
    k: int | None = None,
    chain_length: int | None = None,
) -> np.ndarray:
    """Each row's probability of following `centers`, in a seeding of `k` centres in all."""
    rows, centres = as_matrix(X).astype(np.float64), as_matrix(centers)
    if method not in METHODS:
        raise ValueError(f"chances are known for {', '.join(METHODS)}, but not for {method!r}")
    if len(rows) > MAX_ROWS:
        raise ValueError(f"give at most {MAX_ROWS:,} rows, not {len(rows):,}; draw a sample")
    k = len(centres) + 1 if k is None else as_count(k, "k")
    cost = kmlib.nearest(rows, centres)[1]
    if not cost.any():
        raise ValueError("every row is a centre already")
    if method == RANDOM:
        return (cost > 0) / np.count_nonzero(cost)
    if method == PLUS_PLUS:
        return cost / cost.sum()
    if method == GREEDY:
        return _best_of(greedy_trials(k), rows, cost)
    default = AFK_MC2_LENGTH if method == AFK_MC2 else mcmc_length(k)
    length = default if chain_length is None else as_count(chain_length, "chain_length")
    return _chain_end(method, length, kmlib.nearest(rows, centres[:1])[1], cost)


def _best_of(draws: int, rows: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """A row wins if every draw is no better than it, and not every draw is worse."""
    left = np.minimum(kmlib.distances(rows, rows) ** 2, cost).sum(axis=1)
    _, rank = np.unique(left.astype(np.float32), return_inverse=True)  # ties share a rank
    mass = np.bincount(rank, cost / cost.sum())
    no_better = np.append(mass[::-1].cumsum()[::-1], 0)
    wins = -np.diff(no_better**draws)
    return cost / cost.sum() * (wins / np.where(mass > 0, mass, 1))[rank]


def _chain_end(method: str, length: int, from_first: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Push the first state's distribution through the chain's transition matrix."""
    n, free = len(cost), cost > 0
    q = from_first / (2 * from_first.sum()) + 1 / (2 * n)
    if method == MCMC:
        p, accept = np.full(n, 1 / n), np.exp(np.minimum(cost - cost[:, None], 0))
    else:
        worth = cost / q
        p, accept = q, np.minimum(worth / np.where(free, worth, 1)[:, None], 1)
    accept[~free] = 1  # a chain leaves a centre when it can, and never moves to one
    moves = accept * q * free
    moves[np.diag_indices(n)] += 1 - moves.sum(axis=1)
    for _ in range(length - 1):
        p = p @ moves
    return p * free + p[~free].sum() * cost / cost.sum()  # if still on a centre, draw by D


def next_center(
    X: ArrayLike,
    centers: ArrayLike,
    method: str = PLUS_PLUS,
    *,
    ax: Axes | None = None,
    title: str | None = None,
    **options: int,
) -> Axes:
    """The centres so far, and each row larger and darker as it is likelier to be the next."""
    points, centres = canvas.planar(X), canvas.planar(centers)
    p = chances(points, centres, method, **options)
    ax = canvas.plane_axes(canvas.axes(ax, 4.4, 3.6), points)
    _shade(ax, points, p, centres)
    half = np.searchsorted(np.sort(p)[::-1].cumsum(), 0.5 - 1e-9) + 1
    summary = f"Half the chance lies on {half} of {len(p)} rows"
    return canvas.label(ax, "", "", title or method, summary)


def seeding(
    X: ArrayLike,
    k: int,
    method: str = PLUS_PLUS,
    *,
    random_state: int = 0,
    ax: Axes | None = None,
    title: str | None = None,
    **options: int,
) -> Axes:
    """Run a seeding, and show each draw in a panel: the rows' chances, and a star on the winner."""
    points = canvas.planar(X)
    if as_count(k, "k") > MAX_DRAWS:
        raise ValueError(f"at most {MAX_DRAWS} draws can be shown, not {k}")
    centres = kmlib.seed_centers(points, k, method, random_state=random_state, **options)
    draws = [np.full(len(points), 1 / len(points))]
    draws += [chances(points, centres[:j], method, k=k, **options) for j in range(1, k)]
    across = min(k, 3 if k <= 9 else 4)
    down = -(-k // across)
    ax = canvas.axes(ax, 2.7 * across, 2.3 * down + 0.3)
    ax.set_axis_off()
    for j, p in enumerate(draws):
        row, place = divmod(j, across)
        box = (place / across, 1 - (row + 1) / down, 0.96 / across, 0.84 / down)
        panel = canvas.plane_axes(ax.inset_axes(box), points)
        _shade(panel, points, p, centres[:j])
        panel.plot(*centres[j], "*", color=BLUE, markersize=15, markeredgecolor="white", zorder=5)
        panel.set_title(f"Draw {j + 1}", size="medium", pad=4)
    summary = f"{k} draws, SSE {kmlib.nearest(points, centres)[1].sum():.3g}"
    return canvas.label(ax, "", "", title or f"{method}: larger, darker rows are likelier", summary)


def _shade(ax: Axes, points: np.ndarray, p: np.ndarray, centres: np.ndarray) -> None:
    order = np.argsort(p, kind="stable")
    # Even chances are drawn faint, so that they do not look like high ones.
    height = p[order] / max(p.max(), 3 / len(p))
    colours = colormaps["YlOrBr"](0.25 + 0.75 * height)
    ax.scatter(points[order, 0], points[order, 1], s=4 + 45 * height, c=colours, linewidths=0)
    ax.scatter(centres[:, 0], centres[:, 1], s=70, marker="X", c=BLUE, edgecolors="white", zorder=3)
