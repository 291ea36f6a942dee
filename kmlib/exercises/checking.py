"""Try a learner's function on generated inputs, and say what is wrong with it.

An exercise is a function `(answer, rng)` with the name of the function that it asks for. It makes
an input, calls `answer`, and judges the result with `expect` or `require`.
"""

import inspect
import traceback
import warnings
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import numpy as np

Answer = Callable[..., Any]
Exercise = Callable[[Answer, np.random.Generator], None]

EXERCISES: dict[str, Exercise] = {}
TRIALS = 12


class Mistake(Exception):
    """What to tell the learner."""


def exercise(function: Exercise) -> Exercise:
    """Make `function` the check for answers of the same name."""
    EXERCISES[function.__name__] = function
    return function


def check(answer: Answer) -> None:
    """Try the answer to an exercise on several inputs, and print how it fared."""
    if (name := getattr(answer, "__name__", None)) not in EXERCISES:
        raise ValueError(
            "give `check` the function itself, under the name that it has in the exercise: "
            f"one of {', '.join(EXERCISES)}"
        )
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            for seed in range(TRIALS):
                EXERCISES[name](_watched(answer), np.random.default_rng(seed))
    except NotImplementedError:
        print("Not attempted yet.")
    except Mistake as hint:
        print(f"Not yet. {hint}")
    else:
        print("Correct.")


def require(condition: Any, hint: str) -> None:
    """Stop with `hint` unless `condition` holds."""
    if not condition:
        raise Mistake(hint)


def numbers(result: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """A result as an array of finite numbers, which must have `shape` if that is given."""
    try:
        array = np.asarray(result, dtype=float)
    except (TypeError, ValueError):
        raise Mistake(f"Return a number or an array, not this {type(result).__name__}.") from None
    if shape is not None and array.shape != shape:
        raise Mistake(f"The result should be {_shape(shape)}, but is {_shape(array.shape)}.")
    require(np.isfinite(array).all(), "The result holds NaN or infinity. Was there a 0 / 0?")
    return array


def expect(result: Any, right: Any, mistakes: Mapping[str, Any] | None = None) -> None:
    """Require `result` to equal `right`.

    `mistakes` gives, for each hint, the result of the mistake that it is about. So a hint is shown
    only to a learner who has made that mistake.
    """
    if _same(result, right):
        return
    for hint, wrong in (mistakes or {}).items():
        require(not _same(result, wrong), hint)
    right = np.asarray(right, dtype=float)
    result = numbers(result, right.shape)
    place = np.unravel_index(abs(result - right).argmax(), right.shape)
    what = f"entry [{', '.join(map(str, place))}] of the result" if place else "the result"
    raise Mistake(f"On one input, {what} should be {right[place]:.7g}, but is {result[place]:.7g}.")


def _same(result: Any, other: Any) -> bool:
    try:
        return np.allclose(numbers(result, np.shape(other)), other, rtol=1e-6, atol=1e-8)
    except Mistake:
        return False


def _watched(answer: Answer) -> Answer:
    """`answer`, with a hint if it fails, returns nothing or changes the arrays that it is given."""

    @wraps(answer)
    def call(*arguments: Any) -> Any:
        copies = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
        try:
            result = answer(*copies)
        except NotImplementedError:
            raise
        except Exception as error:
            raise Mistake(_failure(error, arguments)) from error
        require(result is not None, "Your function returned nothing. Is a `return` missing?")
        names = inspect.signature(answer).parameters
        for name, given, used in zip(names, arguments, copies, strict=False):
            unchanged = used is given or np.array_equal(given, used)
            require(unchanged, f"Your function changed the caller's `{name}`. Work on a copy.")
        return result

    return call


def _failure(error: Exception, arguments: tuple[Any, ...]) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    line = f"The line `{frames[0].line}`" if frames and frames[0].line else "Your function"
    shapes = [str(a.shape) for a in arguments if isinstance(a, np.ndarray)]
    given = f"\nThe arrays that it was given had the shapes {', '.join(shapes)}." if shapes else ""
    return f"{line} raised {type(error).__name__}: {error}{given}"


def _shape(shape: tuple[int, ...]) -> str:
    return f"an array of shape {shape}" if shape else "one number"
