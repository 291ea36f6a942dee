"""The checks for lesson 3."""

from itertools import count

import numpy as np
from numpy.random import Generator

import kmlib
from kmlib.exercises.checking import Answer, exercise, expect, numbers, require


@exercise
def furthest_first(answer: Answer, rng: Generator) -> None:
    k, d = rng.integers([5, 2], [9, 5]).tolist()
    X = rng.normal(size=(80, d))
    runs = [numbers(answer(X, k, rng), (k, d)) for _ in range(8)]
    for seeds in runs:
        require(np.allclose(kmlib.nearest(seeds, X)[1], 0), "Each centre should be a row of X.")
        for j in range(1, k):
            apart = kmlib.distances(X, seeds[:j])
            cost, last = apart.min(axis=1), apart[:, -1]
            if not np.allclose(seeds[j], X[cost.argmax()]):
                require(
                    not np.allclose(seeds[j], X[last.argmax()]),
                    "Measure to the nearest of all the centres so far, not only to the last one.",
                )
                require(False, f"Centre {j} is not the row with the largest D.")
    require(np.ptp([seeds[0] for seeds in runs], axis=0).any(), "Draw the first row with `rng`.")
    twice = [answer(X, k, np.random.default_rng(0)) for _ in range(2)]
    require(np.array_equal(*twice), "Draw with the `rng` that you are given, so that runs repeat.")


@exercise
def runs_needed(answer: Answer, rng: Generator) -> None:
    for p in [float(10 ** rng.uniform(-3, -0.5)), float(rng.uniform(0.3, 0.98)), 0.995]:
        right = next(runs for runs in count(1) if (1 - p) ** runs <= 0.01)
        mistakes = {
            "The number of runs is a whole number.": np.log(0.01) / np.log(1 - p),
            "Chances do not add up. What is the chance that every run fails?": np.ceil(0.99 / p),
            "A run fails with probability 1 - p.": np.ceil(np.log(0.01) / np.log(p)),
            f"For p = {p:.4g}, that is one run too few. Round up.": right - 1,
            f"For p = {p:.4g}, one run fewer would do.": right + 1,
        }
        expect(answer(p), right, mistakes)


@exercise
def change(answer: Answer, rng: Generator) -> None:
    m_a, m_b, d = rng.integers([2, 1, 2], [12, 12, 5]).tolist()
    a, b = rng.normal(0, 1, (m_a, d)), rng.normal(1, 1, (m_b, d))

    def sse(*clusters: np.ndarray) -> float:
        return sum(np.square(rows - rows.mean(axis=0)).sum() for rows in clusters)

    x, mean_a, mean_b = a[0], a.mean(axis=0), b.mean(axis=0)
    cost, saving = sse(np.vstack([b, x])) - sse(b), sse(a) - sse(a[1:])
    to_a, to_b = np.square(x - mean_a).sum(), np.square(x - mean_b).sum()
    mistakes = {
        "The sign is reversed: a move that lowers the SSE is a negative change.": saving - cost,
        "That is what Lloyd's algorithm sees. Both means move as well.": to_b - to_a,
        "Leaving saves more than the squared distance, as the mean moves away.": cost - to_a,
        "Leaving undoes joining a cluster of m_a - 1 rows.": cost - m_a / (m_a + 1) * to_a,
        "The factor for leaving is upside down.": cost - (m_a - 1) / m_a * to_a,
        "That is the cost of joining b. Take off what leaving a saves.": cost,
        "Leaving a lowers the SSE, so subtract that part.": cost + saving,
    }
    expect(answer(x, mean_a, m_a, mean_b, m_b), cost - saving, mistakes)
