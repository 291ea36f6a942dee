"""The checks for lesson 5."""

import numpy as np
from numpy.random import Generator

import kmlib
from kmlib.exercises.checking import Answer, exercise, expect, numbers, require


@exercise
def t_after_clustering(answer: Answer, rng: Generator) -> None:
    # Skewed, so that the two clusters differ in size and spread.
    x = rng.choice([-1, 1]) * rng.gamma(3, size=(rng.integers(40, 120), 1))
    labels = kmlib.kmeans(x, 2).labels
    a, b = x[labels == 0, 0], x[labels == 1, 0]

    def t(a: np.ndarray, b: np.ndarray, ddof: int = 1) -> float:
        error = np.sqrt(a.var(ddof=ddof) / len(a) + b.var(ddof=ddof) / len(b))
        return abs(a.mean() - b.mean()) / error

    apart, ordered, half = abs(a.mean() - b.mean()), np.sort(x[:, 0]), len(x) // 2
    pooled = (len(a) * a.var() + len(b) * b.var()) / (len(x) - 2) * (1 / len(a) + 1 / len(b))
    mistakes = {
        "Return t without its sign.": -t(a, b),
        "A sample's variance divides by n - 1: pass ddof=1.": t(a, b, 0),
        "That test pools the variances. Keep one for each cluster.": apart / np.sqrt(pooled),
        "Divide each variance by its cluster's size.": apart
        / np.hypot(a.std(ddof=1), b.std(ddof=1)),
        "The denominator needs its square root.": t(a, b) ** 2 / apart,
        "Split with k-means, not at the median.": t(ordered[:half], ordered[half:]),
    }
    expect(answer(x), t(a, b), mistakes)


@exercise
def ring_features(answer: Answer, rng: Generator) -> None:
    outer = rng.permutation(np.arange(rng.integers(300, 500)) % 2)
    turn, radius = rng.uniform(0, 2 * np.pi, len(outer)), rng.normal(1 + 2 * outer, 0.1)
    X = radius[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])

    def finds_rings(X: np.ndarray) -> bool:
        features = numbers(answer(X))
        require(features.shape[:1] == outer.shape, "Return one row for each row of X.")
        features = features.reshape(len(X), -1)
        require(np.ptp(features, axis=0).any(), "All the rows of your table are alike.")
        return np.mean(kmlib.kmeans(features, 2).labels == outer) in (0, 1)

    require(finds_rings(X), "What do all the rows of one ring have in common?")
    require(finds_rings(X + rng.normal(0, 5, 2)), "The rings' middle need not be at the origin.")


@exercise
def trimmed_step(answer: Answer, rng: Generator) -> None:
    n, k, d, trim = rng.integers([80, 2, 2, 2], [140, 5, 5, 9]).tolist()
    centers = 8 * np.eye(k, d + k) + rng.normal(0, 0.5, (k, d + k))
    X = centers[rng.permutation(np.arange(n) % k)] + rng.standard_t(3, (n, d + k))
    labels, squares = kmlib.nearest(X, centers)
    order = squares.argsort()

    def means(dropped: np.ndarray) -> np.ndarray:
        kept = ~np.isin(np.arange(n), dropped)
        return np.array([X[kept & (labels == j)].mean(axis=0) for j in range(k)])

    by_cluster = np.concatenate([order[labels[order] == j][-trim:] for j in range(k)])
    from_middle = np.square(X - X.mean(axis=0)).sum(axis=1).argsort()
    mistakes = {
        "No row was set aside.": means(order[:0]),
        "You set aside the last rows of the table. Sort them by distance.": means(
            np.arange(n)[-trim:]
        ),
        "You set aside the nearest rows, not the furthest.": means(order[:trim]),
        "Set aside `trim` rows in all, not from each cluster.": means(by_cluster),
        "That is one row too few.": means(order[1 - trim :]),
        "That is one row too many.": means(order[-1 - trim :]),
        "Measure each row from its own centre, not from the table's mean.": means(
            from_middle[-trim:]
        ),
    }
    expect(answer(X, centers, trim), means(order[-trim:]), mistakes)
