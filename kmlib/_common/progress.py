"""A progress bar for long runs, shown only where someone is watching."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """The items. After a second, a bar counts them on a terminal or in a live notebook."""
    if not _is_watched():
        return items
    from tqdm import tqdm

    return tqdm(items, label, total, leave=False, delay=1)


def _is_watched() -> bool:
    ipython = sys.modules.get("IPython")
    if kernel := getattr(ipython and ipython.get_ipython(), "kernel", None):
        # A notebook that is run in a batch takes no input, and would store the bar.
        return bool(kernel.get_parent().get("content", {}).get("allow_stdin"))
    return bool(sys.stderr and sys.stderr.isatty())
