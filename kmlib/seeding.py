"""The ways to choose the first centres.

A seeding is a function `(X, k, weights, rng, **options)` that returns k centres, as an array or as
`Seeds`. `weights` is None or one number a row, and X is dense or sparse.

Below, D(x) is the squared distance from row x to the nearest centre chosen so far, and a row of
weight w counts as w rows. The two Markov chains propose rows from q, which is half uniform and
half in proportion to D for the first centre.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmlib._common import seedings as names
from kmlib._common.seedings import DEFAULT
from kmlib._common.validation import (
    TooFewRows,
    as_centers,
    as_count,
    as_generator,
    as_problem,
    as_seeding,
    require_options,
)
from kmlib._engine.backend import in_memory, subset, take
from kmlib._engine.d2_sampling import walk
from kmlib._engine.distances import find_nearest
from kmlib._engine.sampling import Sampler, Weights, at_least, costs_of, draw_far_rows, mixture
from kmlib.lloyd import lloyd

Generator = np.random.Generator
AFK_MC2_LENGTH = 200  # The chain length of Bachem et al.


class Seeds(NamedTuple):
    centers: np.ndarray
    evaluations: float = np.nan  # Distances computed.
    acceptance: float = np.nan  # The share of a chain's proposals that it took.


def random_rows(X: Any, k: int, weights: Weights, rng: Generator) -> Seeds:
    """k distinct rows, uniformly. The cheapest seeding, and the poorest."""
    chosen: dict[bytes, np.ndarray] = {}
    mass, evaluations = weights, 0
    while True:
        for row in take(X, Sampler(X.shape[0], mass).draw(rng, 2 * k)) + 0.0:  # -0.0 + 0.0 is 0.0.
            chosen.setdefault(row.tobytes(), row)
        centers = np.array(list(chosen.values())[:k], np.float64)
        if len(centers) == k:
            return Seeds(centers, evaluations)
        # The draws were mostly repeats: go on among the other rows only.
        mass = (find_nearest(X, centers)[1] > 0) * (1.0 if weights is None else weights)
        evaluations += X.shape[0] * len(centers)
        if not mass.any():
            raise TooFewRows(k, len(centers))


def plus_plus(X: Any, k: int, weights: Weights, rng: Generator) -> Seeds:
    """Draw each centre in proportion to D (Arthur and Vassilvitskii 2007)."""
    return greedy_plus_plus(X, k, weights, rng, trials=1)


def greedy_trials(k: int) -> int:
    return 2 + int(math.log(k))


def greedy_plus_plus(
    X: Any, k: int, weights: Weights, rng: Generator, *, trials: int | None = None
) -> Seeds:
    """Of 2 + ln k draws in proportion to D, keep the one that lowers the SSE most. The default."""
    trials = greedy_trials(k) if trials is None else as_count(trials, "trials")
    rows = [Sampler(X.shape[0], weights).draw(rng, 1)[0]]
    costs = costs_of(X, weights, take(X, rows))
    while len(rows) < k:
        if costs.total == 0:
            raise TooFewRows(k, len(rows))
        rows.append(costs.add_best(costs.draw(rng, trials)))
    return Seeds(take(X, rows), X.shape[0] * (1 + (k - 1) * trials))


def mcmc_length(k: int) -> int:
    return math.ceil(1 + 80 * math.log(40 * k))


def mcmc(
    X: Any, k: int, weights: Weights, rng: Generator, *, chain_length: int | None = None
) -> Seeds:
    """A chain that starts anywhere and moves with probability min(1, exp(D(y) - D(x))).

    Its stationary distribution, q exp(D), changes with the units of the data: on small numbers it
    hardly prefers far rows, and on large ones it takes the farthest.
    """
    length = mcmc_length(k) if chain_length is None else chain_length
    return _chains(X, k, weights, rng, length, lambda D, q: D, Sampler(X.shape[0], weights))


def afk_mc2(
    X: Any, k: int, weights: Weights, rng: Generator, *, chain_length: int = AFK_MC2_LENGTH
) -> Seeds:
    """A chain that tends to the distribution of k-means++, in one pass (Bachem et al. 2016).

    It moves with probability min(1, D(y) q(x) / (D(x) q(y))). Choose it for many rows and large k.
    """
    return _chains(X, k, weights, rng, chain_length, lambda D, q: np.log(D / q), None)


def _chains(
    X: Any,
    k: int,
    weights: Weights,
    rng: Generator,
    length: int,
    score: Callable[[np.ndarray, np.ndarray], np.ndarray],
    start: Sampler | None,
) -> Seeds:
    """Each centre ends a chain of `length` states that moves by exp(score(y) - score(x))."""
    length = as_count(length, "chain_length")
    centers = np.empty((k, X.shape[1]))
    centers[0] = _first(X, weights, rng)
    q, proposals = mixture(X, weights, centers[:1])
    evaluations, moves = X.shape[0], 0
    with np.errstate(divide="ignore"):
        for found in range(1, k):
            rows = proposals.draw(rng, length)
            if start:
                rows[:1] = start.draw(rng, 1)
            D = find_nearest(subset(X, rows), centers[:found])[1]
            last, moved = walk(D, score(D, q[rows]), -rng.standard_exponential(length))
            evaluations, moves = evaluations + length * found, moves + moved
            if D[last] == 0:  # The chain met nothing but centres: draw by D itself.
                costs = costs_of(X, weights, centers[:found])
                if costs.total == 0:
                    raise TooFewRows(k, found)
                rows[last] = costs.draw(rng, 1)[0]
                evaluations += X.shape[0] * found
            centers[found] = take(X, [rows[last]])
    offered = (k - 1) * (length - 1)
    return Seeds(centers, evaluations, moves / offered if offered else np.nan)


def parallel(
    X: Any, k: int, weights: Weights, rng: Generator, *, rounds: int = 5, oversampling: int = 2
) -> Seeds:
    """k-means||: draw about `oversampling` * k rows by D in each of a few rounds, weigh each by
    the rows nearest to it, and cluster those (Bahmani et al. 2012). It makes few passes."""
    table, count = in_memory(X, weights), k * as_count(oversampling, "oversampling")
    rows, evaluations = _first(X, weights, rng), 0
    for _ in range(as_count(rounds, "rounds")):
        evaluations += X.shape[0] * len(rows)
        rows = np.concatenate([rows, draw_far_rows(X, weights, rows, count, rng)])
    rows = at_least(k, rows, table)
    few = in_memory(rows.astype(X.dtype), table.assign(rows).sizes)
    seeds = greedy_plus_plus(few.X, k, few.weights, rng)
    centers = lloyd(few, seeds.centers, max_iter=100, tol=0).step.centers
    return Seeds(centers, evaluations + table.evaluations + seeds.evaluations + few.evaluations)


def _first(X: Any, weights: Weights, rng: Generator) -> np.ndarray:
    """One row, drawn uniformly."""
    return take(X, Sampler(X.shape[0], weights).draw(rng, 1)).astype(np.float64)


SEEDINGS: dict[str, Callable[..., Seeds]] = {
    names.RANDOM: random_rows,
    names.PLUS_PLUS: plus_plus,
    names.GREEDY: greedy_plus_plus,
    names.MCMC: mcmc,
    names.AFK_MC2: afk_mc2,
    names.PARALLEL: parallel,
}


def seed_centers(
    X: Any,
    k: int,
    method: Any = DEFAULT,
    *,
    sample_weight: Any = None,
    random_state: Any = 0,
    **options: Any,
) -> np.ndarray:
    """k starting centres, in the order drawn. `method` is a name in `SEEDINGS`, or a function."""
    seeds = run_seeding(
        X, k, method, sample_weight=sample_weight, random_state=random_state, **options
    )
    return seeds.centers


def run_seeding(
    X: Any,
    k: int,
    method: Any = DEFAULT,
    *,
    sample_weight: Any = None,
    random_state: Any = 0,
    **options: Any,
) -> Seeds:
    """`seed_centers`, with the distances computed and a chain's acceptance rate as well."""
    reads_all = isinstance(method, str) and method != names.RANDOM  # Then it meets any NaN itself.
    X, k, weights = as_problem(X, k, sample_weight, finite=not reads_all)
    seeds = seed(X, k, method, weights, as_generator(random_state), **options)
    return seeds._replace(centers=seeds.centers.astype(X.dtype))


def is_seeding(init: Any) -> bool:
    """Whether `init` names or is a seeding, rather than being the centres themselves."""
    return isinstance(init, str) or callable(init)


def seed(X: Any, k: int, method: Any, weights: Weights, rng: Generator, **options: Any) -> Seeds:
    """Run a seeding, by name or as a function, on checked input. An array is used as it is."""
    if isinstance(method, str):
        if method not in SEEDINGS:
            raise ValueError(f"Unknown seeding {method!r}: choose from {', '.join(SEEDINGS)}.")
        require_options(SEEDINGS[method], method, options)
        found = SEEDINGS[method](X, k, weights, rng, **options)
    elif callable(method):
        found = as_seeding(method)(X, k, weights, rng, **options)
    else:
        found = Seeds(method, evaluations=0)
    seeds = found if isinstance(found, Seeds) else Seeds(found)
    return seeds._replace(centers=as_centers(seeds.centers, X, k))
