"""The seedings and online k-means, beside their peers."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import fastkmeanspp
import numpy as np
from faiss.contrib.e_means import NumpyEmeans
from sklearn.cluster import MiniBatchKMeans, kmeans_plusplus

import kmlib
from benchmarks.common import groups, markdown, ms

CASES = [(200_000, 20, 50), (200_000, 20, 200)]
Method = Callable[[int], np.ndarray]


def trials(X: np.ndarray, method: Method, count: int) -> tuple[float, float]:
    """The median time and the mean SSE of the centres that a method gives for each seed."""
    time.sleep(0.2)
    times, found = [], []
    for seed in range(count):
        started = time.perf_counter()
        found.append(method(seed))
        times.append(time.perf_counter() - started)
    return float(np.median(times)), float(np.mean([kmlib.nearest(X, c)[1].sum() for c in found]))


def seedings(X: np.ndarray, k: int) -> dict:
    def ours(name: str) -> tuple[float, float]:
        return trials(X, lambda seed: kmlib.seed_centers(X, k, name, random_state=seed), 10)

    greedy, plain, chain = ours("greedy-k-means++"), ours("k-means++"), ours("afk-mc2")
    sklearn = trials(X, lambda seed: kmeans_plusplus(X, k, random_state=seed)[0], 2)[0]
    Y = X.astype(np.float32)  # fastkmeanspp takes nothing else.
    fast = trials(X, lambda seed: fastkmeanspp.KMeans(k, random_state=seed)._init_centroids(Y), 3)
    return {
        "Greedy, ms": ms(greedy[0]),
        "scikit-learn, ms": ms(sklearn),
        "`fastkmeanspp`, ms": ms(fast[0]),
        "Speed-up": f"**{min(sklearn, fast[0]) / greedy[0]:.1f}**",
        "`afk-mc2`, ms": ms(chain[0]),
        "Speed-up over greedy": f"**{greedy[0] / chain[0]:.1f}**",
        "Its SSE over k-means++'s": f"{chain[1] / plain[1]:.3f}",
    }


def online(X: np.ndarray, k: int) -> dict:
    def e_means(seed: int) -> np.ndarray:
        model = NumpyEmeans(X.shape[1], k, seed=seed)
        model.train(X.astype(np.float32, copy=False))
        return model.centroids

    def estimator(kind: type, **options: int) -> tuple[float, float]:
        return trials(X, lambda s: kind(k, random_state=s, **options).fit(X).cluster_centers_, 5)

    ours, faiss = estimator(kmlib.MiniBatchKMeans), trials(X, e_means, 3)
    sklearn = min(estimator(MiniBatchKMeans), estimator(MiniBatchKMeans, batch_size=500))
    return {
        "Mini-batch, ms": ms(ours[0]),
        "scikit-learn, ms": ms(sklearn[0]),
        "Speed-up": f"**{sklearn[0] / ours[0]:.1f}**",
        "SSE ratio": f"{ours[1] / sklearn[1]:.3f}",
        "faiss `e_means`, ms": ms(faiss[0]),
        "SSE ratio to it": f"{ours[1] / faiss[1]:.3f}",
    }


def lines(measure: Callable[[np.ndarray, int], dict]) -> Iterator[dict]:
    for n, d, k in CASES:
        for dtype in (np.float64, np.float32):
            X = groups(n, d, k).astype(dtype)
            yield {"Groups": f"{n:,} x {d}, k={k}, {X.dtype}"} | measure(X, k)


def run(folder: Path | None) -> str:
    return "\n\n".join(markdown(list(lines(measure))) for measure in (seedings, online))
