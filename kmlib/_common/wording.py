"""Counts and lists as they are written in notes and error messages."""

from collections.abc import Iterable

_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in some scripts


def one_line(text: object) -> str:
    """`text` with each line break, terminal escape and other control character as a space."""
    return "".join(c if c.isprintable() or c in _JOINERS else " " for c in str(text))


class Private(str):
    """A note that names rows or their values, with the wording that a report may pass on."""

    public: str

    @classmethod
    def of(cls, full: str, public: str) -> "Private":
        note = cls(full)
        note.public = public
        return note


def shareable(note: str) -> str:
    """A note without the ids and values of single rows."""
    return note.public if isinstance(note, Private) else note


def count(number: int, noun: str) -> str:
    """`1 row`, `2,500 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[object], most: int = 6) -> str:
    """`a, b, c and 497 more`."""
    names = list(items)
    shown = ", ".join(shorten(name) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def shorten(text: object, most: int = 60) -> str:
    """Someone's text, on one line of bounded length."""
    line = one_line(str(text)[: most + 1])
    return line if len(line) <= most else line[: most - 3] + "..."


def format_sse(sse: float) -> str:
    """Five significant digits or the whole part, whichever says more."""
    return f"{sse:,.0f}" if 1e4 <= sse < 1e12 else f"{sse:,.5g}"
