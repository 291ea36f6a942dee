"""k-means from start to finish: seed, iterate, refine, number the clusters."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np

from kmlib._common.seedings import PARALLEL
from kmlib._common.validation import (
    as_amount,
    as_centers,
    as_count,
    as_generator,
    as_problem,
    is_dask,
)
from kmlib._engine.backend import Backend, InMemory
from kmlib._engine.result import Clustering, as_clustering, warn_if_stopped
from kmlib._engine.tuning_search import LLOYD_TOL
from kmlib.exact import solve_line
from kmlib.lloyd import Run, iterate, lloyd
from kmlib.refine import Refiner
from kmlib.seeding import DEFAULT, is_seeding, parallel, seed

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Settings:
    """The options of `kmeans`, checked."""

    init: Any = DEFAULT
    n_init: Any = 1
    max_iter: int = 100
    tol: float = LLOYD_TOL
    refine: bool | str = "auto"
    effort: float = 1.0
    random_state: Any = 0

    def __post_init__(self) -> None:
        self.given = not is_seeding(self.init)
        self.n_init = 1 if self.n_init == "auto" else as_count(self.n_init, "n_init")
        self.max_iter = as_count(self.max_iter, "max_iter")
        self.tol, self.effort = as_amount(self.tol, "tol"), as_amount(self.effort, "effort")
        if self.refine not in ("auto", True, False):
            raise ValueError(f'refine must be "auto", True or False, not {self.refine!r}.')
        self.refine = not self.given if self.refine == "auto" else bool(self.refine)


def kmeans(
    X: Any,
    k: int,
    *,
    init: Any = DEFAULT,
    n_init: int = 1,
    max_iter: int = 100,
    tol: float = LLOYD_TOL,
    refine: bool | str = "auto",
    effort: float = 1.0,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> Clustering:
    """Split the rows of X into k clusters with as low an SSE as can be found.

    init: the name of a seeding, a seeding function, or an array of k centres.
    n_init: how many times to seed and iterate. The best is kept.
    max_iter, tol: a run of Lloyd's algorithm stops when no centre's squared move is above `tol`
        times its cluster's variance (with 0: when no label changes), or else at `max_iter`.
    refine: whether to search on for the global minimum. "auto" does, unless `init` is an array.
    effort: multiplies the work spent on that search.
    sample_weight: a row of weight w counts as w rows.
    """
    settings = Settings(init, n_init, max_iter, tol, refine, effort, random_state)
    result = fit(X, k, sample_weight, settings)
    warn_if_stopped(result)
    return result


def fit(X: Any, k: int, sample_weight: Any, settings: Settings) -> Clustering:
    """`kmeans`, without the warning."""
    table, k = as_table(X, k, sample_weight)
    if settings.refine and not settings.given and _is_line(table):
        return as_clustering(table, solve_line(table, k))
    rng = None if settings.given and not settings.refine else as_generator(settings.random_state)
    run = _best_start(table, k, settings, rng)
    if settings.refine and rng and k > 1:
        run = _refiner(table, settings, rng).improve(run)
    return as_clustering(table, run, renumber=not settings.given)


def elbow(X: Any, k_max: int, **options: Any) -> "pd.DataFrame":
    """The SSE for k = 1..k_max, which never rises. The options are those of `kmeans`."""
    import pandas as pd

    runs = _path(*as_table(X, k_max, options.pop("sample_weight", None)), Settings(**options))
    for run in runs:
        warn_if_stopped(run)
    index = pd.RangeIndex(1, len(runs) + 1, name="k")
    return pd.DataFrame({"sse": [max(run.step.sse, 0.0) for run in runs]}, index)


def elbow_fits(X: Any, k_max: int, **options: Any) -> list[Clustering]:
    """The clusterings behind `elbow`."""
    table, k_max = as_table(X, k_max, options.pop("sample_weight", None))
    return [as_clustering(table, run) for run in _path(table, k_max, Settings(**options))]


class LloydStep(NamedTuple):
    iteration: int
    centers: np.ndarray
    labels: np.ndarray
    sse: float


def lloyd_steps(
    X: Any, centers: Any, *, sample_weight: Any = None, max_iter: int = 100
) -> Iterator[LloydStep]:
    """Each step of Lloyd's algorithm from these centres (step 0), until no label changes."""
    table, _ = as_table(X, len(centers), sample_weight)
    steps = iterate(table, as_centers(centers, table))
    for iteration, step in zip(range(as_count(max_iter, "max_iter") + 1), steps, strict=False):
        centers = step.centers.astype(table.dtype)
        yield LloydStep(iteration, centers, table.labels(step.centers), max(step.sse, 0.0))
        if step.shift == 0:
            return


def as_table(X: Any, k: int, sample_weight: Any) -> tuple[Backend, int]:
    """The checked table, in memory or on Dask, and number of clusters."""
    if is_dask(X):
        from kmlib._engine.dask_backend import OnDask

        return OnDask(X, sample_weight), as_count(k, "The number of clusters")
    X, k, weights = as_problem(X, k, sample_weight)
    return InMemory(X, weights), k


def _is_line(table: Backend) -> TypeGuard[InMemory]:
    return isinstance(table, InMemory) and table.shape[1] == 1


def _best_start(table: Backend, k: int, settings: Settings, rng: Any) -> Run:
    def start() -> Run:
        if settings.given:
            centers = as_centers(settings.init, table, k)
        elif isinstance(table, InMemory):
            centers, evaluations, _ = seed(table.X, k, settings.init, table.weights, rng)
            table.evaluations += evaluations
        elif settings.init in (DEFAULT, PARALLEL):
            centers = parallel(table, k, None, rng).centers
        else:
            raise ValueError('On Dask, init must be "k-means||" or an array of centres.')
        # Passes on Dask are dear, so there the search starts from the seeds themselves.
        hurried = settings.refine and not isinstance(table, InMemory) and k > 1
        return lloyd(table, centers, 0 if hurried else settings.max_iter, settings.tol)

    if settings.given:
        return start()
    return min((start() for _ in range(settings.n_init)), key=lambda run: run.step.sse)


def _refiner(table: Backend, settings: Settings, rng: np.random.Generator) -> Refiner:
    return Refiner(table, settings.effort, settings.max_iter, settings.tol, rng)


def _path(table: Backend, k_max: int, settings: Settings) -> list[Run]:
    """A run for each k. Each may start from the one below, so none is worse than that."""
    if settings.given:
        raise ValueError("An elbow needs a seeding as init, not an array of centres.")
    if settings.refine and _is_line(table):
        return [solve_line(table, k) for k in range(k_max, 0, -1)][::-1]
    rng = as_generator(settings.random_state)
    top = _best_start(table, k_max, settings, rng)
    if settings.refine:
        runs = _refiner(table, settings, rng).path(top)
    else:
        runs = [*(_best_start(table, k, settings, rng) for k in range(1, k_max)), top]
    for k in range(1, k_max):
        if runs[k].step.sse >= runs[k - 1].step.sse:
            below = runs[k - 1].step.centers
            grown = np.concatenate([below, table.farthest(below, 1)])
            runs[k] = lloyd(table, grown, settings.max_iter, settings.tol)
    return runs
