"""k-means on a sparse TF-IDF matrix, beside scikit-learn."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer

import kmlib
from benchmarks.common import markdown, ms, timed

WORDS, K, ITERATIONS = 30_000, 20, 15


def documents(n: int, length: int = 150) -> Any:
    """Generated TF-IDF. Words have Zipf's frequencies, a fifth in their topic's order."""
    rng = np.random.default_rng(0)
    ranks = (WORDS ** rng.random((n, length))).astype(np.int32) - 1
    orders = rng.permuted(np.tile(np.arange(WORDS, dtype=np.int32), (K, 1)), axis=1)
    topical = rng.random(ranks.shape) < 0.2
    words = np.where(topical, orders[rng.integers(K, size=(n, 1)), ranks], ranks)
    counts = csr_matrix((np.ones(words.size), words.ravel(), np.arange(n + 1) * length), (n, WORDS))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts)


def lines(n: int) -> Iterator[dict]:
    X = documents(n)
    lloyd = {"init": X[:K].toarray(), "n_init": 1, "max_iter": ITERATIONS, "tol": 0}
    for name, options in [
        ("Lloyd from given centres", lloyd),
        ("Default fit", {"random_state": 0}),
    ]:
        (ours, mine), (theirs, peer) = (
            timed(partial(kind(K, **options).fit, X)) for kind in (kmlib.KMeans, KMeans)
        )
        yield {
            f"TF-IDF, k={K}": f"{name}, {n:,} x {WORDS:,}",
            "kmlib, ms": ms(ours),
            "scikit-learn, ms": ms(theirs),
            "Speed-up": f"**{theirs / ours:.1f}**",
            "SSE ratio": f"{mine.inertia_ / peer.inertia_:.6f}",
        }


def run(folder: Path | None) -> str:
    kmlib.kmeans(documents(200), K)
    return markdown([line for n in (20_000, 200_000) for line in lines(n)])
