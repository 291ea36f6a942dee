"""The `kmlib` command. Whatever goes wrong ends in a message on stderr and a non-zero status."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache, partial

from kmlib._common.wording import one_line
from kmlib.cli.arguments import parse, with_flags


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if argv is None:
        _tune_process()
    warn_once = cache(partial(_complain, "warning"))
    try:
        arguments = parse(argv)
        from kmlib.cli import commands  # slow to import, and `--help` has no need of it

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn_once(_plainly(str(message)))
            commands.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("kmlib: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, `head` say, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        _complain("error", "out of memory; use fewer rows or --columns, or a larger machine")
    except (ValueError, TypeError, OSError, ImportError, RuntimeError) as error:
        _complain("error", error)
    else:
        return 0
    return 1


def _tune_process() -> None:
    """Settings for a process that runs one command and ends."""
    # Sweeping the libraries' long-lived objects for garbage would take a third of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # jsonschema would spend a second building a parser for IRIs, which no notebook has.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # Arrow's allocator would reserve 1 GB of addresses, which counts against a memory cap.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "65536")


def _plainly(warning: str) -> str:
    if warning.startswith("Glyph "):  # matplotlib warns of each letter by itself
        return "no installed font has all the figure's letters; an .svg leaves them to the viewer"
    return warning


def _complain(kind: str, message: object) -> None:
    lines = map(one_line, with_flags(str(message)).split("\n"))  # Several, to paste into a file.
    print(f"kmlib: {kind}:", "\n".join(lines), file=sys.stderr)
