"""Generated tables with no groups, and with k of them, for calibrating `choose_k`."""

from functools import partial

import numpy as np
import pandas as pd

import kmlib

SMALL, LARGE = (50, 3_000), (10_000, 60_000)


def shape(rng, rows):
    return int(np.geomspace(*rows)[rng.integers(50)]), rng.choice([1, 2, 3, 5, 10, 20, 40])


def correlated(rng, n, d):
    """Normal columns that share one factor, from not at all to strongly."""
    loading = rng.choice([0, 0.5, 0.7, 0.85])
    return loading * rng.normal(size=(n, 1)) + np.sqrt(1 - loading**2) * rng.normal(size=(n, d))


def gaussian(rng, rows=SMALL):
    n, d = shape(rng, rows)
    return correlated(rng, n, d) * rng.lognormal(0, rng.choice([0, 1]), d)


def uniform(rng, rows=SMALL):
    n, d = shape(rng, rows)
    return rng.random((n, d)) * rng.lognormal(0, rng.choice([0, 1]), d)


def skewed(rng, rows=SMALL):
    n, d = shape(rng, rows)
    if rng.random() < 0.3:
        return rng.gamma(rng.choice([0.5, 1, 2]), size=(n, d))
    return np.exp(rng.choice([0.5, 1, 1.5]) * correlated(rng, n, d))


def heavy_tailed(rng, rows=SMALL):
    return rng.standard_t(rng.choice([2, 3, 5]), shape(rng, rows))


def likert(rng, rows=SMALL):
    """One trait, normal or skewed, behind 2 to 42 items of 2 to 7 levels."""
    n, items, levels = (
        shape(rng, rows)[0],
        rng.choice([2, 3, 5, 10, 21, 42]),
        rng.choice([2, 4, 5, 7]),
    )
    trait = rng.normal(size=(n, 1)) if rng.random() < 0.5 else rng.gamma(2, 0.71, (n, 1)) - 1.41
    loading = rng.uniform(0.5, 0.9) + rng.uniform(-0.05, 0.05, items)
    latent = loading * trait + np.sqrt(1 - loading**2) * rng.normal(size=(n, items))
    answers = (latent + rng.uniform(-0.7, 0.3)) * levels / rng.uniform(2.5, 5) + (levels - 1) / 2
    return np.clip(answers.round(), 0, levels - 1)


def imputed_likert(rng, rows=SMALL):
    X = likert(rng, rows)
    blank = rng.random(X.shape) < rng.choice([0.03, 0.1])
    if rng.random() < 0.5:
        return np.where(blank, X.mean(axis=0), X)
    return kmlib.prepare(pd.DataFrame(X).mask(blank), "none").matrix


def counts(rng, rows=SMALL):
    """Activity counts with many zeros and repeats, raw or logged."""
    X = rng.poisson(
        np.exp(rng.uniform(-2, 2) + rng.uniform(0, 1.5) * correlated(rng, *shape(rng, rows)))
    )
    return np.log1p(X) if rng.random() < 0.6 else X.astype(float)


def large(rng):
    return rng.choice([gaussian, uniform, skewed, heavy_tailed, likert, counts])(rng, LARGE)


def wide(rng):
    X = correlated(rng, rng.choice([20, 40, 60, 100, 200]), rng.choice([300, 1000, 2000]))
    return np.exp(X) if rng.random() < 0.3 else X


def tiny(rng):
    size = rng.integers(8, 40), rng.choice([1, 2, 5, 10])
    return rng.choice([rng.normal, rng.uniform, rng.exponential])(size=size)


def planted(rng, sizes, d, apart, spreads=1.0):
    """Normal groups whose two closest centres are `apart` standard deviations apart."""
    tries = rng.normal(size=(1000 if d < 10 else 5, len(sizes), d))
    first, second = np.triu_indices(len(sizes), 1)
    gaps = np.linalg.norm(tries[:, first] - tries[:, second], axis=2)
    best = np.minimum(gaps.min(axis=1) / gaps.max(axis=1), 1 / 3).argmax()  # evenly enough placed
    centres, gaps = tries[best], gaps[best]
    groups = np.repeat(range(len(sizes)), sizes)
    noise = rng.normal(size=(len(groups), d)) * np.broadcast_to(spreads, len(sizes))[groups, None]
    return centres[groups] * apart / gaps.min() + noise


def unequal(rng, k, low=30, high=400, apart=(6, 10)):
    sizes = np.geomspace(low, high)[rng.integers(50, size=k)].astype(int)
    return planted(rng, sizes, rng.choice([2, 3, 5, 10, 20, 50]), rng.uniform(*apart))


def unequal_spreads(rng, k):
    sizes = rng.integers(30, 400, k)
    return planted(rng, sizes, rng.choice([2, 5, 20]), rng.uniform(6, 10), rng.uniform(0.2, 1.2, k))


def in_a_line(rng, k):
    places = np.repeat(rng.uniform(6, 10, k).cumsum(), rng.integers(30, 400, k))
    X = rng.normal(size=(len(places), rng.choice([1, 2, 10])))
    X[:, 0] += places
    return X


def stretched(rng, k):
    X = planted(rng, rng.integers(50, 400, k), d := rng.choice([2, 3, 10]), rng.uniform(7, 10))
    return X * np.geomspace(1, 3, d) @ np.linalg.qr(rng.normal(size=(d, d)))[0]


def wide_groups(rng, k):
    sizes = 6 + rng.multinomial(60 - 6 * k, rng.dirichlet(np.ones(k)))
    return planted(rng, sizes, 2000, rng.uniform(30, 60))


def likert_types(rng, k):
    profiles = rng.uniform(1, 5, (k, rng.choice([20, 30]))).repeat(rng.integers(30, 300, k), axis=0)
    return np.clip(rng.normal(profiles, 0.7).round(), 1, 5)


def binary_types(rng, k):
    chances = rng.choice([0.1, 0.9], (k, 40)).repeat(rng.integers(30, 300, k), axis=0)
    return (rng.random(chances.shape) < chances).astype(float)


def not_normal(rng, k):
    """Groups that are boxes, or skewed."""
    centres = planted(rng, rng.integers(30, 400, k), rng.choice([2, 5, 10]), rng.uniform(7, 10), 0)
    if rng.random() < 0.5:
        return centres + rng.uniform(-1.73, 1.73, centres.shape)
    return centres + rng.gamma(2, 0.71, centres.shape)


def on_a_grid(rng, k):
    return rng.normal(8 * np.transpose(np.divmod(np.arange(k), 6)).repeat(30, axis=0))


NO_GROUPS = {
    "Gaussian": gaussian,
    "Uniform": uniform,
    "Skewed": skewed,
    "Heavy-tailed": heavy_tailed,
    "Likert, one factor": likert,
    "Likert, blanks imputed": imputed_likert,
    "Counts": counts,
    "More columns than rows": wide,
    "8 to 39 rows": tiny,
    "10,000 to 60,000 rows": large,
}
GROUPS = {
    "30 to 400 rows a group": unequal,
    "20 to 3,000 rows a group": partial(unequal, low=20, high=3000, apart=(7, 12)),
    "10 to 30 rows a group": partial(unequal, low=10, high=30, apart=(8, 12)),
    "Unequal spreads": unequal_spreads,
    "In a line": in_a_line,
    "Stretched": stretched,
    "60 rows, 2,000 columns": wide_groups,
    "Likert types": likert_types,
    "Yes-or-no types": binary_types,
    "Boxes or skewed": not_normal,
}
CLOSE_GROUPS = {
    "5 deviations apart": partial(unequal, low=100, apart=(5, 5)),
    "4 deviations apart": partial(unequal, low=100, apart=(4, 4)),
    "3 deviations apart": partial(unequal, low=100, apart=(3, 3)),
}
MANY_GROUPS = {
    "On a grid": on_a_grid,
    "In 10 columns": lambda rng, k: planted(rng, rng.integers(15, 60, k), 10, 8),
}
