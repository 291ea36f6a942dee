"""The marker for the lessons' exercises."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def check() -> Iterator[None]:
    """Run a block of assertions about an answer, and say how it fared."""
    try:
        yield
    except NotImplementedError:
        print("Not attempted yet.")
    except AssertionError as hint:
        print(f"Not yet. {hint}")
    else:
        print("Correct.")
