"""What the command prints while it works."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from kmlib._common.wording import one_line
from kmlib.cli.arguments import with_flags


@contextmanager
def working(task: str) -> Iterator[None]:
    """On a terminal, count the seconds of a task that takes more than two."""
    done = threading.Event()

    def tick() -> None:
        from tqdm import tqdm

        with tqdm(desc=task, bar_format="{desc}... {n} s", initial=2, leave=False) as clock:
            while not done.wait(1):
                clock.update()

    timer = threading.Timer(2, tick if sys.stderr.isatty() else lambda: None)
    timer.start()
    try:
        yield
    finally:
        done.set()
        timer.cancel()
        timer.join()


def say(lines: Iterable[str]) -> None:
    for line in lines:
        encoding = sys.stdout.encoding or "utf-8"  # a name that it lacks must not end the run
        print(
            one_line(with_flags(line)).encode(encoding, "backslashreplace").decode(encoding),
            flush=True,
        )
