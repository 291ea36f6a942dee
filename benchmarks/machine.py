"""The machine, its arithmetic peak, and how much of it a full scan uses."""

import platform
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numba
import numpy as np
from llvmlite import binding

import kmlib
from benchmarks.common import markdown, noise, timed
from kmlib._engine.distances import find_nearest
from kmlib._engine.simd import fill, lanes, multiply_add, total
from kmlib._engine.threads import map_tasks, thread_count

PACKAGES = "numba numpy scikit-learn scikit-learn-intelex faiss-cpu superkmeans fastkmeanspp"
PACKAGES += " bkmeans flspp dask-ml"
STEPS = 20_000_000


@numba.njit(nogil=True)
def multiply_adds(like):
    """Nothing but independent multiply-adds, in registers. Returns their sum and their FLOP."""
    a, b, c, d = fill(like, 1), fill(like, 2), fill(like, 3), fill(like, 4)
    half = fill(like, like[0])
    for _ in range(STEPS):
        a, b = multiply_add(half, a, half), multiply_add(half, b, half)
        c, d = multiply_add(half, c, half), multiply_add(half, d, half)
    return total(a + b + c + d), 8 * STEPS * lanes(like)


def peak(dtype) -> float:
    """FLOP a second, on all threads."""
    tasks = [np.full(1, 0.5, dtype)] * thread_count()
    seconds, results = timed(lambda: map_tasks(multiply_adds, tasks))
    return sum(flop for _, flop in results) / seconds


def bandwidth() -> float:
    """Bytes a second, reading a large array on all threads."""
    parts = np.ones((thread_count(), 400_000_000 // 8 // thread_count()), np.int64)
    return parts.nbytes / timed(lambda: map_tasks(np.max, parts))[0]


def installed():
    for name in PACKAGES.split():
        try:
            yield f"{name} {version(name)}"
        except PackageNotFoundError:
            continue


def run(folder: Path | None) -> str:
    top, lines = peak(np.float32), []
    for n, d, k in [(2_000_000, 20, 10), (200_000, 20, 500), (50_000, 384, 256)]:
        X = noise(n, d, k).astype(np.float32)
        start = X[:k].astype(np.float64)
        scan = timed(partial(find_nearest, X, start, measure=False))[0]
        models = (kmlib.KMeans(k, init=start, tol=0, n_threads=count) for count in (1, 2))
        one, two = (timed(partial(model.fit, X))[0] for model in models)
        lines.append(
            {
                "Noise, float32": f"{n:,} x {d}, k={k}",
                "Full scan, share of the peak": f"{2 * n * d * k / scan / top:.0%}",
                "Full scan, GB/s": f"{X.nbytes / scan / 1e9:.1f}",
                "Lloyd, one thread to two": f"{one / two:.2f}x",
            }
        )
    return (
        f"{thread_count()} threads of a `{binding.get_host_cpu_name()}` processor, with a measured "
        f"peak of {top / 1e9:.0f} GFLOP/s in float32 and {peak(np.float64) / 1e9:.0f} in float64, "
        f"reading memory at {bandwidth() / 1e9:.0f} GB/s. Python {platform.python_version()}, "
        f"{', '.join(installed())}.\n\n{markdown(lines)}"
    )
