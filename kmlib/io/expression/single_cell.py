"""Sparse matrices of cells by genes: AnnData and its .h5ad, 10x folders and .h5, and scipy's."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.wording import count, listing, shorten
from kmlib.io.expression.dataset import ExpressionData, expression_data
from kmlib.io.expression.genes import SYMBOL_HEADING
from kmlib.io.expression.values import some_rows

HDF5 = b"\x89HDF\r\n\x1a\n"
MATRIX = re.compile(r"(.*?)(matrix)?\.mtx(\.gz)?")


def is_anndata(data: object) -> bool:
    return any(kind.__name__ == "AnnData" for kind in type(data).__mro__)


def from_anndata(data: Any) -> ExpressionData:
    def part(name: str) -> Any:
        found = data
        for step in name.split("/"):
            found = found.get(step) if hasattr(found, "get") else getattr(found, step, None)
        return found.to_memory() if hasattr(found, "to_memory") else found

    return _from_parts(part)


def from_sparse(matrix: Any) -> ExpressionData:
    """A matrix without names: its rows and columns are numbered as an array's are."""
    about = pd.DataFrame(index=pd.RangeIndex(matrix.shape[0], name="row"))
    names = [f"column_{j + 1}" for j in range(matrix.shape[1])]
    return expression_data(_checked(matrix), about, names)


def read_hdf5(path: Path) -> ExpressionData:
    """An .h5ad file, or the .h5 file of Cell Ranger."""
    try:
        with _extra("h5py").File(path) as file:
            if "obs" in file and "var" in file:
                read = _extra("anndata.io").read_elem
                return _from_parts(lambda name: read(file[name]) if name in file else None)
            groups = [group for group in file.values() if hasattr(group, "keys")]
            groups = [group for group in groups if "barcodes" in group]
            if len(groups) != 1:
                raise ValueError(
                    "This HDF5 file is neither AnnData nor a 10x matrix of one genome."
                )
            return _read_10x_group(groups[0])
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"This HDF5 file is damaged or cut short ({shorten(error)}).") from None


def files_of_10x(matrix: Path) -> list[Path]:
    """A matrix.mtx, and the lists of its genes and barcodes. GEO puts a prefix before all three."""
    prefix, files = MATRIX.sub(r"\1", matrix.name, count=1), [matrix]
    for names in ("features", "genes"), ("barcodes",):
        paths = [matrix.with_name(f"{prefix}{n}.tsv{end}") for n in names for end in ("", ".gz")]
        if not any(map(Path.is_file, paths)):
            raise ValueError(f"A 10x matrix needs {shorten(paths[0].name)} beside it.")
        files.append(next(filter(Path.is_file, paths)))
    return files


def read_10x(matrix: Path, features: Path, barcodes: Path) -> ExpressionData:
    from scipy.io import mmread

    text: dict[str, Any] = {"sep": "\t", "header": None, "dtype": str, "keep_default_na": False}
    try:
        genes, cells = pd.read_csv(features, **text), pd.read_csv(barcodes, **text)
        values = mmread(matrix, spmatrix=False).T
    except (OSError, EOFError, ValueError, OverflowError) as error:
        raise ValueError(f"A 10x file is damaged or cut short ({shorten(error)}).") from None
    return _from_10x(values, cells[0], genes[0], genes.get(1), genes.get(2))


def _read_10x_group(group: Any) -> ExpressionData:
    from scipy.sparse import csr_array

    def text(*names: str) -> Any:
        return next((group[name].asstr()[:] for name in names if name in group), None)

    parts = group["data"][:], group["indices"][:], group["indptr"][:]
    return _from_10x(
        csr_array(parts, tuple(group["shape"][:][::-1])),
        text("barcodes"),
        text("features/id", "genes"),
        text("features/name", "gene_names"),
        text("features/feature_type"),
    )


def _from_10x(values: Any, barcodes: Any, ids: Any, symbols: Any, types: Any) -> ExpressionData:
    about = pd.DataFrame(index=pd.Index(barcodes).rename("barcode"))
    return _genes_only(values, about, ids, symbols, types, [])


def _from_parts(part: Callable[[str], Any]) -> ExpressionData:
    """AnnData's X; but if that has been scaled, the counts or the raw values kept beside it."""
    values, var, notes = part("X"), part("var"), []
    if values is None or (some_rows(_checked(values), 10) < 0).any():
        for name, genes in ("layers/counts", "var"), ("raw/X", "raw/var"):
            if (kept := part(name)) is not None:
                values, var = kept, part(genes)
                notes.append(f"Took the values from {name}, as X is scaled or absent.")
                break
    if values is None:
        raise ValueError("This AnnData has no X, and no layer named counts.")
    ids, symbols = var.index, None
    if "gene_ids" in var:  # As scanpy reads 10x files.
        ids, symbols = var["gene_ids"], var.index
    for name in var.columns:
        if SYMBOL_HEADING.fullmatch(str(name)) or name == "feature_name":
            symbols = var[name]
    return _genes_only(values, part("obs").copy(), ids, symbols, var.get("feature_types"), notes)


def _genes_only(
    values: Any, about: pd.DataFrame, ids: Any, symbols: Any, types: Any, notes: list[str]
) -> ExpressionData:
    """The data set without the antibodies, guides and peaks that 10x lists among the genes."""
    if values.shape != (len(about), len(ids)):
        raise ValueError(
            f"The matrix has {values.shape[0]:,} cells and {values.shape[1]:,} genes, but "
            f"{len(about):,} cells and {len(ids):,} genes are named."
        )
    values, ids = _checked(values), np.asarray(ids)
    symbols = ids if symbols is None else np.asarray(symbols)
    if types is not None and 0 < (kept := np.asarray(types) == "Gene Expression").mean() < 1:
        others = listing(pd.unique(np.asarray(types)[~kept]))
        notes.append(f"Left out {count((~kept).sum(), 'feature')} of other types: {others}.")
        values, ids, symbols = values[:, kept], ids[kept], symbols[kept]
    return expression_data(values, about, ids, symbols, notes)


def _checked(values: Any) -> Any:
    """An array of floats or a sound CSR array, without a copy where it is one already."""
    from scipy.sparse import csr_array, issparse

    if values.ndim != 2 or 0 in values.shape or values.dtype.kind not in "biuf":
        raise ValueError("The matrix must have rows and columns of real numbers.")
    if not issparse(values):
        return np.asarray(values, np.result_type(values.dtype, np.float32))
    if values.format in ("csr", "csc"):  # scipy's loops trust the indices.
        values.check_format(full_check=False)
        width = values.shape[values.format == "csr"]
        highest = values.indices.view(f"u{values.indices.itemsize}").max(initial=0)
        if highest >= width or (np.diff(values.indptr) < 0).any():
            raise ValueError("The sparse matrix is damaged: its indices are out of range.")
    return csr_array(values)


def _extra(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ValueError(
            f"Reading this file needs {error.name}: pip install 'kmlib[expression]'."
        ) from None
