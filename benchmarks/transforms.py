"""The scalers and PCA beside scikit-learn's, through the estimators.

PCA is compared with whichever of scikit-learn's solvers is fastest on the shape, approximate ones
included.
"""

from functools import partial

import numpy as np
from sklearn import decomposition, preprocessing

import kmlib
from benchmarks.common import alternately, markdown, ms

SHAPES = [(150, 4), (1_000_000, 20), (189, 500), (20_000, 384), (801, 20_531), (2_000, 2_000)]


def table(n, d, dtype):
    """Ten factors of falling strength, in noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d), dtype)
    X += (rng.standard_normal((n, 10), dtype) / np.arange(1, 11, dtype=dtype)) @ X[:10]
    return X


def solvers(n, d, count):
    """Those that might be fastest: the others take many times as long on this shape."""
    names = ["covariance_eigh"] if d <= min(n, 1000) else ["randomized", "arpack"]
    names += ["full"] if n * d < 1e4 else []
    return [decomposition.PCA(count, svd_solver=name, random_state=0) for name in names]


def compare(X, ours, peers):
    mine, *theirs = alternately([partial(model.fit_transform, X) for model in [ours, *peers]])
    return f"{ms(mine)} (**{min(theirs) / mine:.1f}x**)"


def run(folder=None):
    lines = []
    for n, d in SHAPES:
        for dtype in [np.float64, np.float32][: 1 + (n * d > 1e6)]:
            X = table(n, d, dtype)
            line = {"Table": f"{n:,} x {d:,}, {X.dtype}"}
            for name in ("MinMaxScaler", "StandardScaler"):
                ours, peer = (getattr(library, name)() for library in (kmlib, preprocessing))
                line[f"`{name}`"] = compare(X, ours, [peer])
            for count in (2, 20):
                found = count <= d and compare(X, kmlib.PCA(count), solvers(n, d, count))
                line[f"`PCA({count})`"] = found or ""
            lines.append(line)
    return markdown(lines)
