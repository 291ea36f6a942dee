"""What `choose_k`, `consensus` and an exact silhouette cost, beside scikit-learn."""

import tracemalloc

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

import kmlib
from benchmarks.common import groups, markdown, ms, timed


def fits(X, ks):
    return [KMeans(k, n_init=10, random_state=0).fit(X) for k in ks]


def consensus_loop(X, k, starts, resamples=50):
    """The same resamples and matrix as `kmlib.consensus`, with scikit-learn's fits."""
    rng, together = np.random.default_rng(0), 0
    shown = X[:1000]
    for seed in range(resamples):
        rows = rng.choice(len(X), round(0.8 * len(X)), replace=False)
        labels = KMeans(k, n_init=starts, random_state=seed).fit(X[rows]).predict(shown)
        together += labels[:, None] == labels
    return together / resamples


def line(job, ours, theirs, times=1):
    """`theirs` does one part in `times` of the job."""
    own, peer = timed(ours)[0], timed(theirs)[0] * times
    return {
        "Job": job,
        "kmlib, ms": ms(own),
        "scikit-learn, ms": ms(peer),
        "Ratio": f"{peer / own:.1f}",
    }


def peak(function):
    tracemalloc.start()
    function()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{most / 1e6:,.0f} MB"


def run(folder):
    small, wide, long = groups(200, 5, 3), groups(2_000, 50, 8), groups(5_000, 10, 8)
    large = groups(20_000, 20, 8)
    labels = kmlib.kmeans(large, 8).labels
    lines = [
        line(
            f"`choose_k`, {len(X):,} x {X.shape[1]}, against 10-start fits to k = 10",
            lambda X=X: kmlib.choose_k(X),
            lambda X=X: fits(X, range(1, 11)),
        )
        for X in [small, wide]
    ]
    job = "`choose_k` to k = 200, 5,000 x 10, against 10-start fits (every tenth is timed)"
    lines.append(
        line(job, lambda: kmlib.choose_k(long, 200), lambda: fits(long, range(5, 200, 10)), 10)
    )
    for starts in [10, 1]:
        job = f"`consensus`, 2,000 x 50, k = 8, against a loop with `n_init={starts}`"
        lines.append(
            line(job, lambda: kmlib.consensus(wide, 8), lambda n=starts: consensus_loop(wide, 8, n))
        )
    job = "Exact silhouette, 20,000 x 20"
    lines.append(
        line(job, lambda: kmlib.silhouette(large, labels), lambda: silhouette_score(large, labels))
    )
    memory = [peak(lambda X=X: kmlib.consensus(X, 8)) for X in [large, groups(200_000, 20, 8)]]
    note = f"`consensus` takes {memory[0]} at 20,000 x 20, and {memory[1]} at 200,000 x 20."
    return f"{markdown(lines)}\n\n{note}"


if __name__ == "__main__":
    print(run(None))
