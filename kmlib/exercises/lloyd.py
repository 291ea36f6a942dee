"""The checks for lesson 1."""

import dis
import inspect
import tracemalloc

import numpy as np
from numpy.random import Generator

import kmlib
from kmlib.exercises.checking import Answer, exercise, expect, numbers, require


@exercise
def squared_distances(answer: Answer, rng: Generator) -> None:
    n, k, d = rng.integers([40, 20, 100], [60, 30, 200])
    X, centers = rng.normal(1, 2, (n, d)), rng.normal(1, 2, (k, d))
    right, products = np.square(X[:, None] - centers).sum(axis=2), X @ centers.T
    mistakes = {
        "Give a row for each row of X, and a column for each centre.": right.T,
        "These are the distances. Leave them squared.": np.sqrt(right),
        "The middle term needs its factor of 2.": right + products,
        "The middle term is subtracted.": right + 4 * products,
        "The rows' squared lengths are missing.": right - np.square(X).sum(axis=1)[:, None],
        "The centres' squared lengths are missing.": right - np.square(centers).sum(axis=1),
    }
    expect(answer(X, centers), right, mistakes)
    require(
        _peak_bytes(answer, X, centers) < n * k * d * X.itemsize,
        "The numbers are right, but you built an array of n × k × d. Expand the square.",
    )
    operations = {step.argrepr for step in dis.get_instructions(inspect.unwrap(answer))}
    require(
        any(word in name for name in operations for word in ["@", "dot", "matmul"]),
        "The numbers are right. Now get every x · c from one matrix product, with `@`.",
    )


def _peak_bytes(answer: Answer, *arguments: np.ndarray) -> int:
    tracemalloc.start()
    try:
        answer(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@exercise
def between(answer: Answer, rng: Generator) -> None:
    k, d = rng.integers([3, 2], [8, 5])
    sizes = rng.integers(2, 30, k)
    labels = np.repeat(np.arange(k), sizes)
    X = rng.normal(3, 2, (k, d))[labels] + rng.normal(size=(len(labels), d))
    means = np.array([X[labels == j].mean(axis=0) for j in range(k)])
    right = np.square(X - X.mean(axis=0)).sum() - np.square(X - means[labels]).sum()
    apart = np.square(means - X.mean(axis=0)).sum(axis=1)
    from_plain_mean = np.square(means - means.mean(axis=0)).sum(axis=1)
    mistakes = {
        "The overall mean weighs the clusters by their sizes.": sizes @ from_plain_mean,
        "Each cluster's squared distance counts once for each of its rows.": apart.sum(),
        "Use the sizes, both in the overall mean and in the sum.": from_plain_mean.sum(),
        "Square the distances.": sizes @ np.sqrt(apart),
        "It is a sum: do not divide by the number of rows.": right / len(X),
        "Measure from the overall mean, not from 0.": sizes @ np.square(means).sum(axis=1),
    }
    expect(answer(means, sizes), right, mistakes)


@exercise
def refill(answer: Answer, rng: Generator) -> None:
    k, d = rng.integers([4, 2], [7, 5])
    X, j = rng.normal(size=(200, d)), int(rng.integers(k))
    centers = X[:k] * 1.5
    centers[j] += 50
    labels, squared = kmlib.nearest(X, centers)

    def moved(row: int | np.integer) -> np.ndarray:
        return np.where(np.arange(len(X)) == row, j, labels)

    from_empty = np.square(X - centers[j]).sum(axis=1)
    own = "Measure from each row to its own centre, `centers[labels]`"
    mistakes = {
        "No label has changed.": labels,
        "`j` is the number of the empty cluster, not of the row to move.": moved(j),
        "Take the furthest row, not the nearest.": moved(squared.argmin()),
        f"{own}: you took the row furthest from centre j.": moved(from_empty.argmax()),
        f"{own}: you took the row nearest to centre j.": moved(from_empty.argmin()),
        "Return all the labels, not the number of the row.": squared.argmax(),
    }
    expect(answer(X, centers, labels, j), moved(squared.argmax()), mistakes)


@exercise
def best_center(answer: Answer, rng: Generator) -> None:
    n, d = rng.integers([7, 2], [30, 6])
    rows = rng.lognormal(size=(n, d))
    center, median = numbers(answer(rows)), np.median(rows, axis=0)
    require(center.shape == (d,), "A centre has one number for each column. Check `axis`.")
    # Between the two middle values of a column, every point is as good as the median.
    if not np.isclose(abs(rows - center).sum(), abs(rows - median).sum()):
        require(
            not np.allclose(center, rows.mean(axis=0)),
            "The mean is best for squared errors. For absolute ones, some other point is better.",
        )
        require(
            not (rows == center).all(axis=1).any(),
            "The centre need not be one of the rows: each column can choose for itself.",
        )
        require(False, "Some other point is better. How many rows should lie on each side of it?")
