"""Read the files inside archives and compressed files as streams, without unpacking to disk."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from tqdm import tqdm

from kmlib.io.limits import check_expansion

BUFFER = 1 << 20
_DEPTH = 4  # Yelp's zip of a compressed tar has three layers.
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_DAMAGE = (
    EOFError,
    OSError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class Member(NamedTuple):
    """A plain file, by its name without folders or a compression suffix."""

    name: str
    stream: io.BufferedReader

    def head(self) -> bytes:
        """The first megabyte, which stays unread."""
        return self.stream.peek(BUFFER)


def progress(label: str, total: int | None = None, unit: str = "B") -> tqdm:
    """A bar that shows on a terminal, once the work has lasted two seconds."""
    return tqdm(
        desc=label, total=total, unit=unit, unit_scale=True, delay=2, leave=False, disable=None
    )


@contextmanager
def members(path: Path) -> Iterator[Iterator[Member]]:
    """The plain files in `path`, which may be one itself. Each is read before the next is taken."""
    with path.open("rb") as file, progress("Reading", path.stat().st_size) as bar:

        def meter(unpacked: int) -> None:
            bar.update(file.tell() - bar.n)
            check_expansion(file.tell(), unpacked)

        try:
            yield _unpack(path.name, file, meter, _DEPTH)
        except _DAMAGE as error:
            if getattr(error, "errno", None):  # The disk's fault: gzip and bz2 give no number.
                raise
            raise ValueError(f"The archive is damaged or cut short ({error}).") from None


def _unpack(name: str, file: Any, meter: Callable[[int], None], depth: int) -> Iterator[Member]:
    base = PurePosixPath(name).name
    if depth < 0:
        raise ValueError(f"Archives are nested more than {_DEPTH} deep, which is past the limit.")
    if depth < _DEPTH and base.startswith("."):  # As macOS adds to archives.
        return
    if base.lower().endswith(".zip"):
        with zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                check_expansion(entry.compress_size, entry.file_size)
                if not entry.is_dir():
                    yield from _unpack(entry.filename, _open(archive, entry), meter, depth - 1)
        return
    member = Member(base, io.BufferedReader(_Metered(file, meter), BUFFER))
    head = member.head()
    for magic, decompress in _DECOMPRESSORS.items():
        if re.match(magic, head):
            inner = re.sub(r"(?i)\.(gz|bz2|xz)$", "", base)
            yield from _unpack(inner, decompress(member.stream), meter, depth - 1)
            return
    if head[257:263] not in (b"ustar\0", b"ustar "):
        yield member
        return
    with tarfile.open(fileobj=member.stream, mode="r|") as tar:
        for item in tar:
            if item.isfile():
                yield from _unpack(item.name, tar.extractfile(item), meter, depth - 1)


def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    try:
        return archive.open(entry)
    except RuntimeError as error:  # A password, or a compression method that Python lacks.
        raise ValueError(f"The archive cannot be opened; unpack it yourself ({error}).") from None


class _Metered(io.RawIOBase):
    """A stream that reports how many bytes have come out of it."""

    def __init__(self, stream: Any, meter: Callable[[int], None]) -> None:
        self.stream, self.meter, self.total = stream, meter, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self.stream.readinto(memoryview(buffer)[:BUFFER])
        self.total += size
        self.meter(self.total)
        return size
