"""Lloyd's algorithm from the same centres, against the fastest peer on each case."""

import importlib.util
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import kmlib
from benchmarks.common import as_array, groups, markdown, ms, noise, patches, tables_in, timed
from kmlib._engine.threads import thread_count

SHAPES = [
    (801, 2, 5),
    (2_000, 50, 6),
    (250, 750, 4),
    (801, 20_531, 5),
    (40_000, 42, 8),
    (1_000_000, 2, 10),
    (1_000_000, 2, 200),
    (1_000_000, 20, 10),
    (2_000_000, 20, 10),
    (200_000, 20, 100),
    (200_000, 20, 500),
    (50_000, 384, 256),
]
FIGURE = Path(__file__).parents[1] / "docs" / "speed.png"


def cases(folder: Path | None) -> Iterator[tuple[str, np.ndarray, int]]:
    for n, d, k in SHAPES:
        for make in (groups, noise):
            yield make.__name__, make(n, d, k), k
    yield "photo patches", patches(50_000, 384, 256), 256
    for name, table in tables_in(folder, "speed", header=None):
        for k in (10, 100):
            yield name, as_array(table), k


def peers(
    X: np.ndarray, start: np.ndarray, n_iter: int, max_iter: int = 100
) -> dict[str, Callable[[], np.ndarray]]:
    """Each returns its centres. Those without a test for convergence get our iteration count."""
    (k, d), options = start.shape, {"init": start, "n_init": 1, "tol": 0, "max_iter": max_iter}

    def estimator(kind: Any, **more: Any) -> Callable[[], np.ndarray]:
        return lambda: kind(k, **options, **more).fit(X).cluster_centers_

    def faiss() -> np.ndarray:
        import faiss

        every_row = {"max_points_per_centroid": len(X), "min_points_per_centroid": 1}
        model = faiss.Kmeans(d, k, niter=n_iter, **every_row)
        model.train(X, init_centroids=start)
        return model.centroids

    def superkmeans() -> np.ndarray:  # It takes no centres, so it starts from rows of its own.
        from superkmeans import SuperKMeans

        every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
        plain = {"hierarchical": False, "early_termination": False, "n_threads": thread_count()}
        return SuperKMeans(k, d, iters=n_iter, **plain, **every_row).train(X)

    found = {"scikit-learn": estimator(KMeans), "Elkan": estimator(KMeans, algorithm="elkan")}
    if importlib.util.find_spec("sklearnex"):
        from sklearnex.cluster import KMeans as Intel

        found["intelex"] = estimator(Intel)
    if X.dtype == np.float32:
        found["faiss"] = faiss
    if X.dtype == np.float32 and d <= 16_384:  # Its limit.
        found["SuperKMeans"] = superkmeans
    return found


def once(function: Callable[[], Any]) -> float:
    time.sleep(0.2)
    return timeit(function, number=1)


def measure(name: str, X: np.ndarray, k: int) -> dict[str, Any]:
    start = kmlib.seed_centers(X, k, "random")
    ours, model = timed(lambda: kmlib.KMeans(k, init=start, tol=0).fit(X))
    field = peers(X, start, model.n_iter_)
    if ours > 0.05 and model.n_iter_ > 20:  # A short heat spares the hopeless a long run.
        heat = {peer: once(run) for peer, run in peers(X, start, 6, 6).items()}
        allowed = {"scikit-learn": np.inf, "Elkan": 3 if X.shape[1] < 30 else np.inf}
        best = min(heat.values())
        field = {
            peer: run for peer, run in field.items() if heat[peer] < best * allowed.get(peer, 2)
        }
    runs = {peer: timed(run, 0.3) for peer, run in field.items()}
    fastest = min(runs, key=lambda peer: runs[peer][0])
    line = {
        "case": f"{name}, {len(X):,} x {X.shape[1]:,}, k={k}",
        "type": X.dtype.name,
        "iterations": model.n_iter_,
        "ours": ours,
        "peer": fastest,
        "theirs": runs[fastest][0],
        "scikit-learn": runs["scikit-learn"][0],
        "sse": float(model.inertia_ / kmlib.nearest(X, runs["scikit-learn"][1])[1].sum()),
    }
    print(line, file=sys.stderr)
    return line


def run(folder: Path | None) -> str:
    lines = [measure(name, X.astype(t), k) for name, X, k in cases(folder) for t in ("f8", "f4")]
    table = pd.DataFrame(lines).eval("speedup = theirs / ours")
    plot(table)
    shown = []
    for case, both in table.groupby("case", sort=False):
        line = {"Case": case}
        for row in both.itertuples():
            line[f"{row.type}: kmlib, ms"] = ms(row.ours)
            line[f"{row.type}: fastest peer, ms"] = f"{ms(row.theirs)} ({row.peer})"
            line[f"{row.type}: speed-up"] = f"**{row.speedup:.1f}**"
        shown.append(line | {"SSE ratio": " / ".join(f"{ratio:.4f}" for ratio in both.sse)})
    return (
        f"Over {len(table)} cases, the speed-up over the fastest peer is "
        f"**{np.exp(np.log(table.speedup).mean()):.1f}x** in geometric mean, and "
        f"**{table.speedup.min():.1f}x** at the least; {(table.speedup >= 2).sum()} reach 2x. "
        "Over scikit-learn's Lloyd alone, the mean is "
        f"{np.exp(np.log(table['scikit-learn'] / table.ours).mean()):.1f}x.\n\n"
        f"![The speed-up in each case]({FIGURE.name})\n\n{markdown(shown)}"
    )


def plot(table: pd.DataFrame) -> None:
    from matplotlib.figure import Figure

    ax = Figure((7, 0.22 * table.case.nunique() + 1), layout="constrained").subplots()
    for (kind, part), marker in zip(table.groupby("type"), "os", strict=True):
        ax.plot(part.speedup, part.case, marker, label=kind, alpha=0.8)
    ax.axvline(1, color="black", linewidth=1)
    ax.axvline(2, color="grey", linewidth=1, linestyle="--")
    ax.set(xscale="log", xlabel="Times as fast as the fastest peer", xlim=(0.8, None))
    ax.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    ax.tick_params(axis="y", labelsize=8)
    ax.margins(y=0.02)
    ax.invert_yaxis()
    ax.grid(axis="y", alpha=0.3)
    ax.legend()
    ax.figure.savefig(FIGURE, dpi=110)
