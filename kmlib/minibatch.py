"""Online k-means: move the centres after each small batch of rows (Sculley 2010)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kmlib._common.seedings import GREEDY, PARALLEL, PLUS_PLUS
from kmlib._common.validation import (
    TooFewRows,
    as_amount,
    as_centers,
    as_count,
    as_generator,
    as_problem,
    require_finite,
)
from kmlib._engine import tuning
from kmlib._engine.backend import Backend, InMemory, in_memory, subset, take
from kmlib._engine.distances import find_distances
from kmlib._engine.result import Clustering, as_clustering, warn_if_stopped
from kmlib._engine.sampling import Sampler, Weights, mixture, unique_rows
from kmlib.lloyd import Run, lloyd
from kmlib.seeding import DEFAULT, is_seeding, seed

STEP_RULES = ("counts", "gradient")


class Learner:
    """Centres that learn from one batch at a time.

    Each centre moves part of the way to the mean of its rows in the batch. By the rule "counts",
    the part is that batch's share of all the rows that the centre has had, which keeps the centre
    at their mean. By the rule "gradient", it is 1 / t at step t.
    """

    def __init__(self, centers: np.ndarray, step_rule: str) -> None:
        if step_rule not in STEP_RULES:
            raise ValueError(f'step_rule must be "counts" or "gradient", not {step_rule!r}.')
        self.centers, self.step_rule = centers, step_rule
        self.counts, self.losses = np.zeros(len(centers)), list[float]()
        self.neglect = np.zeros(len(centers))  # The SSE of the batches since each had a row.

    def learn(self, batch: InMemory) -> None:
        """Take one step, and record the batch's mean squared distance before it."""
        step = batch.assign(self.centers)
        self.losses.append(step.sse / step.sizes.sum())
        self.counts = self.counts + step.sizes
        self.neglect = (self.neglect + step.sse) * (step.sizes == 0)
        if self.step_rule == "counts":
            rates = step.sizes / np.maximum(self.counts, 1e-300)
        else:
            rates = (step.sizes > 0) / len(self.losses)
        self.centers = self.centers + rates[:, None] * (step.means - self.centers)

    def idle(self) -> np.ndarray:
        """The centres to revive in a stream: those that never had a row, or else the one that
        costs least to give up, if an average cluster has cost more than that since its last row.

        So a small, far cluster keeps its centre through a long silence.
        """
        quiet = np.flatnonzero(self.neglect)
        if len(quiet) == 0 or not self.counts.all():
            return np.flatnonzero(self.counts == 0)
        neighbour = np.partition(find_distances(self.centers[quiet], self.centers), 1, axis=1)[:, 1]
        margin = self.counts[quiet] * neighbour**2 - self.neglect[quiet] / len(self.centers)
        return quiet[[margin.argmin()] if margin.min() < 0 else []]

    def small(self, ratio: float) -> np.ndarray:
        """The centres that have had fewer rows than this share of the most."""
        return np.flatnonzero(self.counts < ratio * self.counts.max())

    def stalled(self, patience: int | None) -> bool:
        """Whether so many steps have brought no new low of the loss, averaged over as many."""
        if not patience or len(self.losses) < 2 * patience:
            return False
        smoothed = np.convolve(self.losses, np.ones(patience), "valid")
        return bool(smoothed.argmin() < len(smoothed) - patience)

    def revive(self, dead: Any, table: Backend) -> None:
        """Start these centres again, on the rows of the table that are farthest from any."""
        if len(dead):
            rows = table.farthest(self.centers, len(dead))
            self.centers = self.centers.copy()
            self.centers[dead[: len(rows)]], self.counts[dead[: len(rows)]] = rows, 0


@dataclass
class Settings:
    """The options of `minibatch_kmeans`, checked."""

    init: Any = DEFAULT
    n_init: Any = 1
    batch_size: int = 500
    step_rule: str = "counts"
    max_iter: int = 100
    max_steps: int | None = None
    tol: float | None = tuning.MINIBATCH_TOL
    random_state: Any = 0
    # scikit-learn's own, which `MiniBatchKMeans` describes.
    init_size: int | None = None
    max_no_improvement: int | None = None
    reassignment_ratio: float = 0.0

    def __post_init__(self) -> None:
        self.n_init = 1 if self.n_init == "auto" else as_count(self.n_init, "n_init")
        self.batch_size = as_count(self.batch_size, "batch_size")
        self.max_iter = as_count(self.max_iter, "max_iter")
        self.max_steps = None if self.max_steps is None else as_count(self.max_steps, "max_steps")
        self.tol = None if self.tol is None else as_amount(self.tol, "tol")
        self.reassignment_ratio = as_amount(self.reassignment_ratio, "reassignment_ratio")
        for name, least in ("init_size", 1), ("max_no_improvement", 0):
            if getattr(self, name) is not None:
                as_count(getattr(self, name), name, least)


def minibatch_kmeans(
    X: Any,
    k: int,
    *,
    init: Any = DEFAULT,
    n_init: int = 1,
    batch_size: int = 500,
    step_rule: str = "counts",
    max_iter: int = 100,
    max_steps: int | None = None,
    tol: float | None = tuning.MINIBATCH_TOL,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> Clustering:
    """k-means on random batches. The result's `losses` has the loss at each step.

    The SSE of a fixed sample is checked now and then. The fit stops once that has fallen by less
    than the share `tol` since the last check, and closes with three steps of Lloyd's algorithm.
    Else, as with `tol=None`, it stops after `max_steps` steps or `max_iter` passes' worth of rows.
    """
    settings = Settings(init, n_init, batch_size, step_rule, max_iter, max_steps, tol, random_state)
    result = fit(X, k, sample_weight, settings)[0]
    warn_if_stopped(result)
    return result


def fit(X: Any, k: int, sample_weight: Any, settings: Settings) -> tuple[Clustering, Learner]:
    """`minibatch_kmeans` without the warning, and a learner that can carry on from the result."""
    X, k, weights = as_problem(X, k, sample_weight)
    table, rng = in_memory(X, weights), as_generator(settings.random_state)
    size = tuning.minibatch_sample(k)
    if X.shape[0] <= size and math.prod(X.shape) < tuning.CHEAP_TO_SORT:
        require_finite(X)  # With repeats merged, weights and copies in any order give one result.
        X, weights = unique_rows(take(X, np.arange(X.shape[0])), weights)
    sample = in_memory(X, weights) if X.shape[0] <= size else _sample(X, weights, size, rng)
    source = table if callable(settings.init) else in_memory(X, weights)
    few = _sample(X, weights, max(settings.init_size, k), rng) if settings.init_size else sample
    learner = begin(source, few, k, settings, rng)

    batch_size, tol = settings.batch_size, settings.tol
    steps_a_pass = -(-max(X.shape[0], size) // batch_size)
    limit = settings.max_steps or settings.max_iter * steps_a_pass
    sampler, before, converged = Sampler(X.shape[0], weights), np.inf, False
    while len(learner.losses) < limit and not converged:
        check = sample.assign(learner.centers)
        # A centre without rows in the sample may yet have a few in the table.
        dead: Any = np.flatnonzero(table.assign(learner.centers).sizes == 0) if check.empty else []
        converged = tol is not None and not len(dead) and check.sse >= before * (1 - tol)
        converged |= learner.stalled(settings.max_no_improvement)
        learner.revive(dead if len(dead) else learner.small(settings.reassignment_ratio), table)
        before = check.sse
        more = min(max(2 * size // batch_size, 1), limit - len(learner.losses))
        for _ in range(0 if converged else more):
            learner.learn(in_memory(subset(X, sampler.draw(rng, batch_size))))

    steps = len(learner.losses)
    table.evaluations += sample.evaluations + steps * batch_size * k
    last = lloyd(table, learner.centers, max_iter=tuning.CLOSING_STEPS * converged, tol=0).step
    run = Run(last, -(-steps // steps_a_pass), converged or tol is None or bool(settings.max_steps))
    result = as_clustering(
        table, run, renumber=is_seeding(settings.init), losses=np.array(learner.losses)
    )
    learner.centers, learner.counts = result.centers.astype(np.float64), result.sizes * 1.0
    return result, learner


def partial_fit(learner: Learner, batch: InMemory, settings: Settings) -> Clustering:
    """Learn from one batch of a stream, and cluster it."""
    batch.reset()
    learner.learn(batch)
    learner.revive(np.union1d(learner.idle(), learner.small(settings.reassignment_ratio)), batch)
    step = batch.assign(learner.centers.astype(batch.dtype).astype(np.float64))
    return as_clustering(batch, Run(step, len(learner.losses), False), renumber=False)


def begin(
    table: InMemory, sample: InMemory, k: int, settings: Settings, rng: np.random.Generator
) -> Learner:
    """Start from the best seeding. Those that read every row for each centre get the sample."""
    init = settings.init
    costly = isinstance(init, str) and init in (PLUS_PLUS, GREEDY, PARALLEL)

    def once() -> np.ndarray:
        source = sample if costly else table
        try:
            seeds = seed(source.X, k, init, source.weights, rng)
        except TooFewRows:  # The sample may have missed some.
            seeds = seed(table.X, k, init, table.weights, rng)
        sample.evaluations += seeds.evaluations
        return seeds.centers

    tries = [once() for _ in range(settings.n_init)]
    best = min(tries, key=lambda centers: sample.assign(centers).sse) if tries[1:] else tries[0]
    return Learner(best, settings.step_rule)


def _sample(X: np.ndarray, weights: Weights, size: int, rng: np.random.Generator) -> InMemory:
    """Rows drawn with a bias to far ones, and weighted to undo it (Bachem et al. 2018)."""
    first = take(X, Sampler(X.shape[0], weights).draw(rng, 1)).astype(np.float64)
    q, sampler = mixture(X, weights, first)
    rows = sampler.draw(rng, size)
    return in_memory(subset(X, rows), 1 / (size * q[rows]))


class OnlineStep(NamedTuple):
    centers: np.ndarray  # After the step.
    loss: float  # The batch's mean squared distance before it.


def minibatch_steps(
    X: Any,
    centers: Any,
    *,
    batch_size: int = 500,
    step_rule: str = "counts",
    sample_weight: Any = None,
    random_state: Any = 0,
) -> Iterator[OnlineStep]:
    """The bare steps of online k-means from these centres, without end."""
    X, _, weights = as_problem(X, len(centers), sample_weight, finite=True)
    learner, rng = Learner(as_centers(centers, X), step_rule), as_generator(random_state)
    sampler, batch_size = Sampler(X.shape[0], weights), as_count(batch_size, "batch_size")
    while True:
        learner.learn(in_memory(subset(X, sampler.draw(rng, batch_size))))
        yield OnlineStep(learner.centers, learner.losses[-1])
