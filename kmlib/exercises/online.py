"""The checks for lesson 4."""

import numpy as np
from numpy.random import Generator

import kmlib
from kmlib.exercises.checking import Answer, exercise, expect, numbers, require


@exercise
def merge(answer: Answer, rng: Generator) -> None:
    count_a, count_b = rng.choice(np.arange(1, 90), 2, replace=False).tolist()
    rows = rng.normal(5, 3, (count_a + count_b, rng.integers(2, 5)))
    a, b, right = rows[:count_a].mean(axis=0), rows[count_a:].mean(axis=0), rows.mean(axis=0)
    mistakes = {
        "The larger part should count for more.": (a + b) / 2,
        "The counts have changed places.": a + b - right,
        "The step is b's share of all the rows.": a + count_b / count_a * (b - a),
        "That is the sum of the rows. Divide by their number.": rows.sum(axis=0),
        "That is the step. Add it to the first mean.": right - a,
    }
    expect(answer(a, count_a, b, count_b), right, mistakes)


@exercise
def gradient(answer: Answer, rng: Generator) -> None:
    size, k, d = rng.integers([10, 3, 2], [60, 7, 5])
    batch, centers = rng.normal(size=(size, d)), rng.normal(size=(k, d))
    centers[rng.integers(k)] += rng.choice([0, 50])  # a centre may win no row
    labels = kmlib.nearest(batch, centers)[0]

    def loss(centers: np.ndarray) -> float:
        return np.square(batch - centers[labels]).sum() / size

    nudges = np.eye(k * d).reshape(-1, k, d)  # a central difference is exact for a quadratic
    right = np.reshape([loss(centers + h) - loss(centers - h) for h in nudges], (k, d)) / 2
    won = np.bincount(labels, minlength=k)[:, None]
    result = answer(centers, batch)
    require(
        won.all() or not isinstance(result, np.ndarray) or (result == result).all(),
        "A centre that wins no row has a gradient of 0, but yours is NaN.",
    )
    mistakes = {
        "The sign is reversed: the gradient points uphill, away from the rows.": -right,
        "The derivative of a square brings a factor of 2.": right / 2,
        "The loss is a mean: divide by B.": right * size,
        "Both the 2 and the 1/B are missing.": right * size / 2,
        "Divide by B, not by the rows that the centre won.": right * size / np.maximum(won, 1),
    }
    expect(result, right, mistakes)


@exercise
def forgetful(answer: Answer, rng: Generator) -> None:
    steps = np.array([numbers(answer(m), ()) for m in range(1, 2001)])
    require(np.allclose(steps[:5], 1 / np.arange(1, 6)), "The first five steps should be 1/m.")
    late, later = (numbers(answer(m), ()) for m in [10**6, 10**9])
    require(later > late / 2 > 0, "Your steps shrink to nothing, so in the end learning stops.")

    def errors(values: np.ndarray) -> np.ndarray:
        estimate, path = 0.0, []
        for step, value in zip(steps, values, strict=True):
            estimate += step * (value - estimate)
            path.append(estimate)
        return np.array(path) - truth

    truth = np.linspace(0, 10, len(steps))
    error = np.sqrt(np.mean(errors(rng.normal(truth, 2)) ** 2))
    lags = np.mean(errors(truth) ** 2) > error**2 / 2
    why = "small, so the estimate lags" if lags else "large, so the estimate jitters"
    require(error < 0.5, f"The typical error is {error:.2f}. Your steps are too {why}.")
