"""The default fit, `predict`, `transform` and `elbow`, beside scikit-learn."""

from functools import partial
from pathlib import Path

from sklearn.cluster import KMeans

import kmlib
from benchmarks.common import groups, markdown, ms, patches, timed

SHAPES = [(150, 4, 3), (5_000, 10, 8), (500_000, 20, 10), (50_000, 20, 100), (10_000, 384, 256)]


def methods():
    for n, d, k in SHAPES:
        X, models = groups(n, d, k), (kmlib.KMeans(k), KMeans(k, random_state=0))
        line = {"Groups, float64": f"{n:,} x {d}, k={k}"}
        for method in ("fit", "predict", "transform"):
            ours, theirs = (timed(partial(getattr(m, method), X), 0.3)[0] for m in models)
            line[f"`{method}`, ms"] = f"{ms(ours)} / {ms(theirs)} (**{theirs / ours:.1f}x**)"
        ours, theirs = (kmlib.nearest(X, m.cluster_centers_)[1].sum() for m in models)
        yield line | {"SSE ratio": f"{ours / theirs:.4f}"}


def elbows():
    for make, d, k in [(groups, 2, 5), (groups, 42, 8), (patches, 48, 1)]:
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
