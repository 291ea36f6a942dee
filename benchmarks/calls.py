"""The default fit, `predict`, `transform` and `elbow`, beside scikit-learn."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import kmlib
from benchmarks.common import groups, markdown, ms, noise, patches, timed

SHAPES = [(150, 4, 3), (5_000, 10, 8), (2_000_000, 20, 10), (200_000, 20, 100), (50_000, 384, 256)]


def methods():
    for n, d, k in SHAPES:
        for dtype in (np.float64, np.float32):
            X = groups(n, d, k).astype(dtype)
            models = kmlib.KMeans(k), KMeans(k, random_state=0)
            line = {"Groups": f"{n:,} x {d}, k={k}", "Precision": X.dtype}
            for method in ("fit", "predict", "transform"):
                ours, theirs = (timed(partial(getattr(m, method), X), 0.3)[0] for m in models)
                line[f"`{method}`, ms"] = f"{ms(ours)} / {ms(theirs)} (**{theirs / ours:.1f}x**)"
            ours, theirs = (kmlib.nearest(X, m.cluster_centers_)[1].sum() for m in models)
            yield line | {"SSE ratio": f"{ours / theirs:.4f}"}


def blobs(n, d, k):
    return make_blobs(n, d, centers=k, random_state=0)[0]


def elbows():
    tables = [(groups, 2, 5), (groups, 10, 6), (groups, 42, 8), (blobs, 8, 3), (blobs, 20, 8)]
    for make, d, k in [*tables, (noise, 3, 1), (noise, 10, 1), (patches, 48, 1)]:
        X = make(50_000, d, k)
        ours, curve = timed(partial(kmlib.elbow, X, 12))
        theirs, loop = timed(
            lambda X=X: [KMeans(k, n_init=10, random_state=0).fit(X).inertia_ for k in range(1, 13)]
        )
        yield {
            "Table": f"{make.__name__}, 50,000 x {d}",
            "`elbow` to k=12, ms": ms(ours),
            "Loop of 10-start fits, ms": ms(theirs),
            "Speed-up": f"**{theirs / ours:.1f}**",
            "Highest SSE ratio": f"{(curve.sse / loop).max():.4f}",
        }


def run(folder: Path | None) -> str:
    return f"{markdown(list(methods()))}\n\n{markdown(list(elbows()))}"
