"""Tell the files and folders whose format says that they hold expression, and read them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kmlib._common.wording import listing
from kmlib.io.archives import members
from kmlib.io.expression import single_cell
from kmlib.io.expression.annotated import GCT, GEO, read_gct, read_series_matrix
from kmlib.io.expression.dataset import ExpressionData
from kmlib.io.expression.folders import read_samples, sample_files
from kmlib.io.formats import as_utf8, only_table


def read_matrices(path: Path, sheet: Path | None, encoding: str | None) -> ExpressionData | None:
    """A folder, a 10x matrix or an HDF5 file, with its `sources`; None for any other file."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    matrices = [file for file in files if single_cell.MATRIX.fullmatch(file.name)]
    if len(matrices) > 1:
        names = listing(matrix.name for matrix in matrices)
        raise ValueError(f"The folder holds several matrices ({names}): name the one you want.")
    if matrices:
        files = single_cell.files_of_10x(matrices[0])
        return replace(single_cell.read_10x(*files), sources=tuple(files))
    if path.is_dir():
        if not (files := sample_files(path, sheet)):
            raise ValueError(
                "This folder holds neither a 10x matrix nor a file of counts for each sample: "
                "name a file in it. To cluster a folder of Parquet files, add `scheduler=local`."
            )
        return replace(read_samples(files, encoding), sources=tuple(files))
    with path.open("rb") as file:
        is_hdf5 = file.read(len(single_cell.HDF5)) == single_cell.HDF5
    return replace(single_cell.read_hdf5(path), sources=(path,)) if is_hdf5 else None


def read_annotated(path: Path, encoding: str | None, **roles: Any) -> ExpressionData | None:
    """A GCT file or a series matrix; None for any other file."""
    with members(path) as files:
        head = next((file.head()[:1_000] for file in files), b"")
    # Both begin in ASCII, which leaves out any byte-order mark.
    start = head.replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "ignore")
    for begins, read in (GCT, read_gct), (GEO, read_series_matrix):
        if begins.match(start):
            text = as_utf8(only_table(path), encoding)[0].decode()
            return read(text.replace("\r\n", "\n").replace("\r", "\n"), **roles)
    return None
