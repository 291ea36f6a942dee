"""The default fit and the elbow on tables of a few thousand rows, beside ten starts of a peer."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

import kmlib
from benchmarks.common import as_array, groups, markdown, tables_in, timed

KS = (3, 5, 10, 20, 50)


def tables(folder: Path | None) -> Iterator[tuple[str, np.ndarray]]:
    if folder is None:
        yield "digits", load_digits().data
    for name, table in tables_in(folder, "labelled/tables"):
        if 1000 <= len(table) <= 5000:
            yield name, as_array(table.drop(columns="truth"))
    for name, table in tables_in(folder, "speed", header=None):
        yield f"a sample of {name}", as_array(table.sample(5000, random_state=0))


def fits(folder: Path | None) -> Iterator[dict]:
    for name, X in tables(folder):
        line = {"Speed-up over 10 starts (SSE ratio)": f"{name}, {len(X):,} x {X.shape[1]}"}
        for k in KS:
            ours, mine = timed(partial(kmlib.KMeans(k).fit, X), 0.1)
            theirs, peer = timed(partial(KMeans(k, n_init=10, random_state=0).fit, X), 0.1)
            line[f"k={k}"] = f"**{theirs / ours:.1f}** ({mine.inertia_ / peer.inertia_:.4f})"
        yield line


def elbows() -> Iterator[dict]:
    """The loop is timed on ten values of k, evenly spread, and scaled to all."""
    X = groups(5000, 10, 20)
    for k_max in (10, 50, 200):
        ours, curve = timed(partial(kmlib.elbow, X, k_max))
        step, started = k_max // 10, time.perf_counter()
        ks = range(1 + step // 2, k_max + 1, step)
        ratios = [curve.sse[k] / KMeans(k, n_init=10, random_state=0).fit(X).inertia_ for k in ks]
        theirs = (time.perf_counter() - started) * step
        yield {
            "`elbow` on 5,000 x 10": f"to k={k_max}",
            "kmlib, s": f"{ours:.2f}",
            "A loop of 10-start fits, s": f"{theirs:.1f}",
            "Speed-up": f"**{theirs / ours:.1f}**",
            "SSE ratio, mean": f"{np.mean(ratios):.4f}",
            "Worst": f"{max(ratios):.4f}",
        }


def run(folder: Path | None) -> str:
    return "\n\n".join(markdown(list(lines)) for lines in (fits(folder), elbows()))
