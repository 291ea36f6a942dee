"""Seedings side by side, over repeated trials."""

from collections.abc import Iterable, Mapping
from itertools import product
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from kmlib import minibatch
from kmlib._common.validation import as_count, as_generator, as_matrix
from kmlib._engine.distances import find_nearest
from kmlib.clustering import Settings, fit
from kmlib.seeding import SEEDINGS, is_seeding, seed


def compare(
    X: Any,
    seedings: Iterable[Any] | Mapping[str, Any],
    ks: int | Iterable[int],
    trials: int = 10,
    *,
    batch_size: int | None = None,
    max_iter: int = 100,
    random_state: Any = 0,
) -> pd.DataFrame:
    """One line for each seeding, k and trial: what the seeding and the fit cost, and reached.

    `seedings` are names or functions, or a dict of them by label. Each is followed by Lloyd's
    algorithm without refinement or, given a `batch_size`, by online k-means; with `max_iter=0`, by
    nothing. A trial has the same random seed for every seeding. `mean_distance` is from a row to
    its centre, not squared.
    """
    X = as_matrix(X)
    if not isinstance(seedings, Mapping):
        listed: Any = [seedings] if is_seeding(seedings) else seedings
        seedings = {getattr(method, "__name__", str(method)): method for method in listed}
    ks = [as_count(k, "k") for k in (ks if isinstance(ks, Iterable) else [ks])]
    seeds = as_generator(random_state).integers(2**63, size=as_count(trials, "trials"))
    for method in SEEDINGS:  # Load the kernels off the clock.
        _trial(np.eye(2, dtype=X.dtype), 2, method, 0, None, 1)
    cases = list(product(seedings, ks, range(trials)))
    return pd.DataFrame(
        {"seeding": name, "k": k, "trial": trial}
        | _trial(X, k, seedings[name], seeds[trial], batch_size, max_iter)
        for name, k, trial in tqdm(cases, "Comparing", delay=2, leave=False, disable=None)
    )


def _trial(
    X: np.ndarray, k: int, method: Any, number: int, batch_size: int | None, max_iter: int
) -> dict[str, Any]:
    rng, started = np.random.default_rng(number), perf_counter()
    seeds = seed(X, k, method, None, rng)
    seeded = perf_counter()
    line = {
        "seeding_seconds": seeded - started,
        "seeding_evaluations": seeds.evaluations,
        "acceptance": seeds.acceptance,
        "seeding_sse": find_nearest(X, seeds.centers)[1].sum(),
    }
    if max_iter == 0:
        return line
    resumed = perf_counter()
    if batch_size is None:
        result = fit(X, k, None, Settings(seeds.centers, max_iter=max_iter, refine=False))
    else:
        options: Any = {"batch_size": batch_size, "max_iter": max_iter, "random_state": rng}
        result = minibatch.fit(X, k, None, minibatch.Settings(seeds.centers, **options))[0]
    return line | {
        "total_seconds": seeded - started + perf_counter() - resumed,
        "evaluations": seeds.evaluations + result.evaluations,
        "sse": result.sse,
        "mean_distance": np.sqrt(find_nearest(X, result.centers.astype(np.float64))[1]).mean(),
        "n_iter": result.n_iter,
        "converged": result.converged,
    }
