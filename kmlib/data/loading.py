"""From a name, a path, a frame or a matrix to a `Dataset`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kmlib._common.wording import listing, shorten
from kmlib.data.catalog import CATALOG, load_bundled
from kmlib.data.downloads import DOWNLOADS, fetch, read_published
from kmlib.data.yelp import ADDRESS, TERMS, is_yelp, load_yelp
from kmlib.io.cells import Cells
from kmlib.io.dataset import Dataset, checksum, describe_rows
from kmlib.io.expression import matrices
from kmlib.io.expression.dataset import SparseExpression
from kmlib.io.expression.files import read_annotated, read_matrices
from kmlib.io.expression.single_cell import from_anndata, from_sparse, is_anndata
from kmlib.io.expression.tables import read_table
from kmlib.io.expression.values import KINDS
from kmlib.io.formats import frame_cells, read_cells
from kmlib.io.names import is_id_name
from kmlib.io.samples import join_samples
from kmlib.io.surveys import interpret
from kmlib.io.table import from_array, from_cells, narrow

_LAYOUT = "sheet", "header", "encoding"
_ROLES = "id", "columns", "missing", "decimal"


def load(
    name_or_path: Any,
    *,
    id: str | None = None,
    columns: str | Iterable[str] | None = None,
    sheet: str | int | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    transpose: bool | None = None,
    samples: str | os.PathLike[str] | pd.DataFrame | None = None,
    values: str | None = None,
    scales: Any = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Dataset:
    """A named data set (see `datasets`), a file or folder, a frame, an array or an AnnData.

    `.notes` lists each choice made.

    id: the column that names the rows.
    columns: the features, by names, ranges and patterns: "age,q1:q20,gene_*".
    sheet: a workbook's sheet, by name or by its number from 1.
    missing: codes for no value: "99,-9", "age=999"; or "none" if what look like codes are real.
    transpose: whether the things to cluster are the file's columns. By default they are if the
        rows are genes. `id` and `columns` refer to the file as it is.
    samples: a table of annotations, joined by id.
    values: that this is gene expression, and of which kind: "counts", "estimated", "tpm",
        "intensities" or "logged". Else it is found.
    scales: a questionnaire's scales, as a TOML file or a dict.
    decimal, header, encoding: "." or ","; whether there is a header; a codec. Else they are found.
    """
    options = dict(locals())
    source = options.pop("name_or_path")
    if decimal not in (None, ".", ","):
        raise ValueError(f"`decimal=` must be . or , and not {decimal!r}.")
    if values not in (None, *KINDS):
        raise ValueError(f"`values=` must be one of {listing(KINDS)}, and not {values!r}.")
    if isinstance(source, str | os.PathLike):
        name, path = _locate(source)
        with _naming(path):
            data = _from_name(name, path, options) if name else _from_path(path, options)
    elif isinstance(source, pd.DataFrame | pd.Series):
        data = _from_frame(pd.DataFrame(source), options)
    else:
        data = _from_matrix(source, options, first=0)

    if data.sources and isinstance(data.annotations.index, pd.RangeIndex):
        data = data.indexed_by(pd.RangeIndex(len(data.ids)))
    if scales is not None and data.kind == "table":
        data = replace(data, kind="questionnaire")
    if isinstance(samples, pd.DataFrame):
        data = join_samples(data, frame_cells(samples.reset_index(allow_duplicates=True)), None)
    elif samples is not None:
        with _naming(sheet_path := _existing(samples)):
            data = join_samples(data, read_cells(sheet_path, encoding=encoding), sheet_path)
    return replace(
        data, options={key: value for key, value in options.items() if value is not None}
    )


def as_dataset(data: Any, **options: Any) -> Dataset:
    """A `Dataset` as it is; anything else as `load` reads it with these options."""
    if not isinstance(data, Dataset):
        return load(data, **options)
    if given := [f"`{name}=`" for name, value in options.items() if value is not None]:
        raise ValueError(f"This data set is read already: give {listing(given)} to `load`.")
    return data


def _from_name(name: str, path: Path, options: dict[str, Any]) -> Dataset:
    _refuse(options, name, "id", "decimal", *_LAYOUT)
    if name == "yelp":
        data = load_yelp(path)
    else:
        data = read_published(name, path) if name in DOWNLOADS else load_bundled(name)
    if options["columns"] is not None or options["missing"] is not None:
        data = narrow(data, options["columns"], options["missing"])
    return _oriented(data, options["transpose"])


def _from_path(path: Path, options: dict[str, Any]) -> Dataset:
    sheet = options["samples"]
    sheet = _existing(sheet) if isinstance(sheet, str | os.PathLike) else None
    data: Dataset | None
    if path.suffix.lower() == ".npy":
        try:
            array = np.load(path, mmap_mode="r")
        except (ValueError, EOFError):
            raise ValueError("This is not a whole .npy array of numbers.") from None
        data = _from_matrix(array, options, first=1)
    elif data := read_matrices(path, sheet, options["encoding"]):
        _refuse(options, "this format", "id", "missing", "decimal", "sheet", "header")
        if path.suffix.lower() == ".h5ad":
            data = matrices.oriented(data, options["transpose"], options["columns"])
        else:
            data = _genes_were_rows(matrices.with_samples(data, options["columns"]), options)
    elif data := read_annotated(path, options["encoding"], **_pick(options, _ROLES)):
        _refuse(options, "this format", "sheet", "header")
        data = _genes_were_rows(data, options)
    else:
        data = _from_cells(read_cells(path, **_pick(options, _LAYOUT)), None, options)
        pa.default_memory_pool().release_unused()
    name = Path(path.stem if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip") else path).stem
    data = replace(data, name=name, sources=data.sources or (path,))
    if isinstance(data, SparseExpression):
        return data
    return replace(data, checksum=checksum(data.sources[0]))


def _from_frame(frame: pd.DataFrame, options: dict[str, Any]) -> Dataset:
    """A frame keeps its index, unless the user chooses a column as the id."""
    _refuse(options, "a DataFrame", *_LAYOUT)
    if frame.empty:
        raise ValueError("The table has no rows or no columns.")
    cells = frame_cells(frame.astype(float) if all(frame.dtypes.map(str) == "bool") else frame)
    return _from_cells(cells, frame.index, options)


def _from_cells(cells: Cells, own: pd.Index | None, options: dict[str, Any]) -> Dataset:
    """The data set in a file's cells, or in those of a frame whose index is `own`."""
    roles, transpose = _pick(options, _ROLES), options["transpose"]
    interpret(cells, options["scales"], columns=roles["columns"], missing=roles["missing"])
    index = names = None
    if own is not None and roles["id"] is None:
        names = own[cells.rows - 1]
        index = None if own.names == [None] and any(map(is_id_name, cells.names)) else names
    told = {"has_sheet": options["samples"] is not None, "sure": options["values"] is not None}
    data: Dataset | None = read_table(
        cells, transpose, row_names=names, index=index, **told, **roles
    )
    if data is None:
        data = _oriented(from_cells(cells, index=index, **roles), transpose)
    if own is None or names is None or index is not None:
        return data
    if transpose or len(data.ids) != len(cells.rows) or data.ids.isin(cells.names).all():
        return data  # Its rows are the frame's columns.
    data = data.indexed_by(own[cells.rows - 1])
    return replace(data, row_names=None) if isinstance(data.ids, pd.RangeIndex) else data


def _from_matrix(source: Any, options: dict[str, Any], first: int) -> Dataset:
    """An array whose rows count from `first`, a sparse matrix or an AnnData."""
    _refuse(options, "a matrix", "id", "decimal", *_LAYOUT)
    columns, missing, transpose = options["columns"], options["missing"], options["transpose"]
    if is_anndata(source) or hasattr(source, "tocsr"):
        _refuse(options, "a matrix of expression", "missing")
        read = from_anndata if is_anndata(source) else from_sparse
        return matrices.oriented(read(source), transpose, columns)
    data = from_array(source, first)
    if options["values"] or matrices.is_expression(data.features.to_numpy(), transpose):
        data = narrow(data, None, missing) if missing is not None else data
        return matrices.oriented(matrices.as_expression(data), transpose, columns)
    return _oriented(narrow(data, columns, missing), transpose)


def _oriented(data: Dataset, transpose: bool | None) -> Dataset:
    """An ordinary table with its rows or its columns to cluster, and a note that says which."""
    if transpose:
        notes = ["Transposed the table: its columns are the rows that are clustered."]
        notes += [
            note.replace("Set aside as annotations", "Left out") if "Set aside" in note else note
            for note in data.notes
        ]
        data = _flipped(data, "sample", notes)
    return replace(data, notes=(describe_rows(data.features.set_axis(data.ids)), *data.notes))


def _genes_were_rows(data: Dataset, options: dict[str, Any]) -> Dataset:
    """The samples of a format that has a gene in each row; or, if the user insists, the genes."""
    return _oriented(_flipped(data, "gene", []), False) if options["transpose"] is False else data


def _flipped(data: Dataset, noun: str, notes: list[str]) -> Dataset:
    rows, names = pd.Index(data.features.columns, name=noun), data.ids.astype(str).rename(None)
    values = np.ascontiguousarray(data.features.to_numpy().T)
    features, about = pd.DataFrame(values, rows, names, copy=False), pd.DataFrame(index=rows)
    names_kept = "checksum", "sources", "scale", "components", "citation"
    kept = {name: getattr(data, name) for name in names_kept}
    return Dataset(data.name, features, about, tuple(notes), **kept)


def _locate(name_or_path: str | os.PathLike[str]) -> tuple[str | None, Path]:
    """The name of the data set, if it is one that kmlib knows, and its file."""
    if name_or_path == "yelp":
        raise ValueError(
            f"yelp is not downloaded for you. Accept the terms at {ADDRESS}, and give the path of "
            f"your copy. {TERMS} The bundled cdnow is a stand-in."
        )
    if isinstance(name_or_path, str) and name_or_path in CATALOG:
        return name_or_path, fetch(name_or_path) if name_or_path in DOWNLOADS else Path(
            name_or_path
        )
    path = _existing(name_or_path)
    for name, download in DOWNLOADS.items():
        if path.name in download.archives:
            return name, path
    with _naming(path):
        return "yelp" if path.is_file() and is_yelp(path) else None, path


def _existing(given: str | os.PathLike[str]) -> Path:
    path = Path(given).expanduser()
    if not path.exists():
        close = get_close_matches(str(given).lower(), CATALOG, 1)
        hint = (
            f"Did you mean {close[0]}?" if close else f"The named sets are {listing(CATALOG, 20)}."
        )
        raise FileNotFoundError(f"There is no file or data set '{given}'. {hint}")
    if not (path.is_file() or path.is_dir()):
        raise OSError(f"{given} is not an ordinary file: save the table to one first.")
    return path.absolute()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of what went wrong with it."""
    try:
        yield
    except MemoryError:
        raise ValueError(f"{shorten(path.name)}: The table is too large for memory.") from None
    except (ValueError, pa.ArrowException) as error:
        raise ValueError(f"{shorten(path.name)}: {error}") from None


def _pick(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: options[name] for name in names}


def _refuse(options: dict[str, Any], what: str, *names: str) -> None:
    if given := [f"`{name}=`" for name in names if options[name] is not None]:
        raise ValueError(f"{listing(given)} does not apply to {what}, whose layout is fixed.")
