"""How large an input may be. Each limit is checked before the memory is spent."""

from contextlib import suppress
from pathlib import Path

MAX_TEXT = 2 * 10**9  # Bytes in a file that is read whole, once unpacked.
MAX_CELLS = 250_000_000
MAX_COLUMNS = 100_000
MAX_EXPANSION = 250  # Tables shrink up to about 100-fold, and crafted archives 1,000-fold or more.
FREE_EXPANSION = 64 * 10**6  # Bytes that any archive may unpack to.
OUT_OF_CORE = (
    "Save it as a folder of Parquet files, and run `kmlib cluster FOLDER K --scheduler local`."
)


def check_expansion(packed: int, unpacked: int) -> None:
    """Refuse an archive that unpacks to far more than any table does."""
    if unpacked > max(FREE_EXPANSION, MAX_EXPANSION * packed):
        raise ValueError(
            f"The archive unpacks to over {MAX_EXPANSION} times its size, which is past the "
            "limit. If you trust it, unpack it yourself."
        )


def check_bytes(size: int) -> None:
    """Refuse a file too large to read whole: its bytes, its text and its cells are held at once."""
    if size > MAX_TEXT:
        raise ValueError(f"The table is past the limit of {MAX_TEXT / 1e9:g} GB. {OUT_OF_CORE}")
    _check_memory(4 * size)


def check_shape(rows: int, columns: int, cell_bytes: int = 24) -> None:
    """Refuse a table with too many cells. By default each is read, prepared and copied once."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"The table has {columns:,} columns, past the limit of {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"The table has {rows:,} x {columns:,} cells, past the limit of {MAX_CELLS:,}. "
            + OUT_OF_CORE
        )
    _check_memory(rows * columns * cell_bytes)


def _check_memory(needed: int) -> None:
    if needed > 10**7 and needed > (free := free_memory()):
        raise ValueError(
            f"The table is too large for memory: it needs at least {needed / 1e9:.2f} GB, and "
            f"{max(free, 0) / 1e9:.2f} GB is free. {OUT_OF_CORE}"
        )


def free_memory() -> int:
    """The bytes that this process can still take, under `ulimit -v` and in a container too."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(cap - used.vms)
    with suppress(OSError, ValueError):  # There is no such file, or it says "max".
        free.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    return min(free)
