"""Write results whole or not at all, and never over an input."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

# A spreadsheet runs a cell that starts with one of these signs, unless the cell is a plain number.
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[+-]?\d+(\.\d+)?"


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Return the file that `path` names, or raise if it is an input or cannot be written."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if target.exists():
        if any(os.path.exists(source) and target.samefile(source) for source in inputs):
            raise ValueError(f"cannot write {path}: it is an input; choose another name")
        if not target.is_file():
            kind = "a folder" if target.is_dir() else "not an ordinary file"
            raise OSError(f"cannot write {path}: it is {kind}")
        if not os.access(target, os.W_OK):
            raise PermissionError(f"cannot write {path}: it is read-only")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise OSError(f"cannot write {path}: no file can be made in {target.parent}") from error
    return target


@contextmanager
def whole_file(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a draft file that takes the place of `path` only if the block succeeds."""
    target = check_output(path, inputs)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".kmlib-") as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def check_outputs(folder: Path, names: Iterable[str], inputs: Sequence[PathLike] = ()) -> None:
    """Raise if one of these files cannot be written in a folder that may not exist yet."""
    for path in (folder / name for name in names):
        check_output(next(part for part in [path, *path.parents] if part.parent.exists()), inputs)


def publish(draft: Path, folder: Path, inputs: Sequence[PathLike] = ()) -> None:
    """Copy all the files in `draft` to `folder`, or none of them."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        for path in filter(Path.is_file, draft.iterdir()):
            shutil.copyfile(path, files.enter_context(whole_file(folder / path.name, inputs)))


def write_csv(table: pd.DataFrame, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write a table with its index. Text that a spreadsheet would run gets a leading `'`."""
    import pandas as pd

    index = table.index.to_frame(index=False)
    if table.index.names == [None]:
        index.columns = ["id"]
    columns = [column for part in (index, table) for _, column in part.items()]
    cells = pd.DataFrame(dict(enumerate(_as_text(c).reset_index(drop=True) for c in columns)))
    header = _as_text(pd.Series([str(column.name) for column in columns]))
    text = cells.to_csv(index=False, header=list(header), lineterminator="\r\n")
    with whole_file(path, inputs) as draft:
        # Excel reads letters beyond ASCII rightly only after a byte-order mark.
        draft.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def write_labels(
    labels: pd.Series | pd.DataFrame, path: PathLike, inputs: Iterable[PathLike] = ()
) -> None:
    """Write each row's id and `cluster`, or all its assignments, in the order given.

    A row without a cluster keeps its line, with blanks.
    """
    table = labels.to_frame("cluster") if labels.ndim == 1 else labels
    first = [name for name in ("cluster", "distance", "confidence") if name in table]
    table = table[[*first, *table.columns.drop(first)]].astype({"cluster": "Int64"})
    if table.index.name in table.columns:
        table = table.rename_axis("id")
    write_csv(table, path, inputs)


def _as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "biuf":
        return cells
    text = cells.astype("string").fillna("")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)
