"""The scalers and PCA beside scikit-learn's, through the estimators.

    python -m benchmarks.transforms

PCA is compared with whichever of scikit-learn's solvers is fastest on the shape, approximate ones
included.
"""

from functools import partial
from itertools import product

import numpy as np
from sklearn import decomposition, preprocessing

import kmlib
from benchmarks.common import markdown, ms, noise, timed

SHAPES = [(150, 4), (2_000_000, 20), (801, 20_531)]
PCA_ONLY = [(189, 500), (40_000, 42), (50_000, 384), (3_000, 3_000)]


def seconds(function):
    return timed(function, 0.3)[0]


def table(n, d, dtype):
    """Ten factors of falling strength, in noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d), dtype)
    X += (rng.standard_normal((n, 10), dtype) / np.arange(1, 11, dtype=dtype)) @ X[:10]
    return X


def solvers(n, d, count=2):
    """Those that might be fastest: the others take many times as long on this shape."""
    names = ["covariance_eigh"] if d <= min(n, 1000) else []
    names += ["full"] if n * d < 1e6 else []
    names += ["randomized", "arpack"] if d > 100 else []
    return {name: decomposition.PCA(count, svd_solver=name, random_state=0) for name in names}


def compare(X, ours, peers):
    for method in ["fit_transform", "transform"]:
        mine = seconds(partial(getattr(ours, method), X))
        theirs, name = min((seconds(partial(getattr(p, method), X)), n) for n, p in peers.items())
        solver = f" ({name})" if name and method != "transform" else ""
        yield {
            "Table": f"{len(X):,} x {X.shape[1]:,}",
            "Precision": X.dtype,
            "Call": f"`{type(ours).__name__}.{method}`",
            "kmlib, ms": ms(mine),
            "scikit-learn, ms": ms(theirs) + solver,
            "Speed-up": f"**{theirs / mine:.1f}**",
        }


def harder():
    """More components, and noise, whose first components are all but tied."""
    cases = [(table, 10), (table, 50), (lambda n, d, dtype: noise(n, d, 1).astype(dtype), 2)]
    for (make, count), (n, d) in product(
        cases, [(189, 500), (50_000, 384), (801, 20_531), (3_000, 3_000)]
    ):
        line = {
            "Table": f"{'factors' if make is table else 'noise'}, {n:,} x {d:,}",
            "Components": count,
        }
        for dtype in [np.float64, np.float32]:
            X, peers = make(n, d, dtype), solvers(n, d, count)
            mine, theirs = (
                min(seconds(partial(model.fit_transform, X)) for model in models)
                for models in ([kmlib.PCA(count)], peers.values())
            )
            line[f"{X.dtype}, ms"] = f"{ms(mine)} / {ms(theirs)} (**{theirs / mine:.1f}x**)"
        yield line


def run(folder=None):
    lines = []
    for shape in SHAPES + PCA_ONLY:
        for dtype in [np.float64, np.float32]:
            X = table(*shape, dtype)
            if shape in SHAPES:
                lines += compare(X, kmlib.MinMaxScaler(), {"": preprocessing.MinMaxScaler()})
                lines += compare(X, kmlib.StandardScaler(), {"": preprocessing.StandardScaler()})
            lines += compare(X, kmlib.PCA(2), solvers(*shape))
    return f"{markdown(lines)}\n\n{markdown(list(harder()))}"


if __name__ == "__main__":
    print(run())
