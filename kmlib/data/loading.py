"""From a name, a path, a frame or an array to a `Dataset`."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kmlib._common.validation import as_matrix
from kmlib._common.wording import listing, shorten
from kmlib.data.catalog import CATALOG, load_bundled
from kmlib.data.downloads import DOWNLOADS, fetch, read_published
from kmlib.data.yelp import ADDRESS, TERMS, is_yelp, load_yelp
from kmlib.io.dataset import Dataset, checksum, describe_rows
from kmlib.io.formats import frame_cells, read_cells
from kmlib.io.missing import Missing
from kmlib.io.names import is_id_name, select
from kmlib.io.roles import split
from kmlib.io.samples import join_samples


def load(
    name_or_path: str | os.PathLike[str] | pd.DataFrame,
    *,
    id: str | None = None,
    columns: str | Iterable[str] | None = None,
    sheet: str | int | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    transpose: bool | None = None,
    samples: str | os.PathLike[str] | None = None,
    scales: Any = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Dataset:
    """A named data set (see `datasets`), or a file or frame. `.notes` lists each choice made.

    id: the column that names the rows.
    columns: the features, by names, ranges and patterns: "age,q1:q20,gene_*".
    sheet: a workbook's sheet, by name or by its number from 1.
    missing: codes for no value: "99,-9", "age=999"; or "none" if what look like codes are real.
    transpose: the samples are the file's columns. `id` and `columns` refer to the file as it is.
    samples: a table of annotations, joined by id.
    decimal, header, encoding: "." or ","; whether there is a header; a codec. Else they are found.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    del given["name_or_path"]
    if decimal not in (None, ".", ","):
        raise ValueError(f"`decimal=` must be . or , and not {decimal!r}.")
    layout: dict[str, Any] = {"sheet": sheet, "header": header, "encoding": encoding}
    roles: dict[str, Any] = {"id": id, "columns": columns, "missing": missing, "decimal": decimal}
    if isinstance(name_or_path, pd.DataFrame):
        _refuse_options("a DataFrame", **layout)
        data = _from_frame(name_or_path, roles)
    else:
        name, path = _locate(name_or_path)
        with _naming(path):
            if name is None and path.suffix.lower() != ".npy":
                data = _from_table(path, layout, roles)
                pa.default_memory_pool().release_unused()
            else:
                _refuse_options(name or "a .npy file", id=id, decimal=decimal, **layout)
                data = _choose(_load_fixed(name, path), columns, missing)

    if transpose:
        data = _transposed(data)
    notes = [describe_rows(data.features.set_axis(data.ids)), *data.notes]
    if data.sources and isinstance(data.features.index, pd.RangeIndex):
        data = data.indexed_by(pd.RangeIndex(len(data.features)))
    if transpose is None and _genes_in_rows(data.features):
        notes.insert(1, "If the samples are the columns, add `transpose=True`.")
    data = replace(data, notes=tuple(notes), options=given)
    if samples is not None:
        with _naming(sheet_path := _existing(samples)):
            data = join_samples(data, read_cells(sheet_path, encoding=encoding), sheet_path)
    return data


def as_dataset(data: Any) -> Dataset:
    """A `Dataset` from a name, a path, a DataFrame, an array or a `Dataset`."""
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | os.PathLike | pd.DataFrame | pd.Series):
        return load(data.to_frame() if isinstance(data, pd.Series) else data)
    features, annotations = _from_array(data, first=0)
    return Dataset("data", features, annotations, (describe_rows(features),))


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
        return "yelp" if is_yelp(path) else None, path


def _existing(given: str | os.PathLike[str]) -> Path:
    path = Path(given).expanduser()
    if path.is_dir():
        raise IsADirectoryError(
            f"{given} is a folder: name a file in it. To cluster a folder of Parquet files, add "
            "--scheduler local."
        )
    if not path.exists():
        close = get_close_matches(str(given).lower(), CATALOG, 1)
        hint = (
            f"Did you mean {close[0]}?" if close else f"The named sets are {listing(CATALOG, 20)}."
        )
        raise FileNotFoundError(f"There is no file or data set '{given}'. {hint}")
    if not path.is_file():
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


def _refuse_options(what: str, **options: Any) -> None:
    if given := [f"`{option}=`" for option, value in options.items() if value is not None]:
        raise ValueError(f"{listing(given)} does not apply to {what}, whose layout is fixed.")


def _load_fixed(name: str | None, path: Path) -> Dataset:
    if name is None:
        try:
            array = np.load(path, mmap_mode="r")
        except (ValueError, EOFError):
            raise ValueError("This is not a whole .npy array of numbers.") from None
        return _from_file(path, *_from_array(array, first=1), [])
    if name == "yelp":
        return load_yelp(path)
    return read_published(name, path) if name in DOWNLOADS else load_bundled(name)


def _from_table(path: Path, layout: dict[str, Any], roles: dict[str, Any]) -> Dataset:
    cells = read_cells(path, **layout)
    return _from_file(path, *split(cells, **roles), cells.notes)


def _from_frame(frame: pd.DataFrame, roles: dict[str, Any]) -> Dataset:
    """A frame keeps its index, unless the user chooses a column as the id."""
    if frame.empty:
        raise ValueError("The table has no rows or no columns.")
    cells = frame_cells(frame.astype(float) if all(frame.dtypes.map(str) == "bool") else frame)
    has_id = any(map(is_id_name, cells.names)) and frame.index.names == [None]
    index = None if has_id or roles["id"] is not None else frame.index
    data = Dataset("data", *split(cells, **roles, index=index), tuple(cells.notes))
    if index is not None or roles["id"] is not None:
        return data
    own = frame.index[cells.rows - 1]
    data = data.indexed_by(own)
    return replace(data, row_names=None) if isinstance(data.ids, pd.RangeIndex) else data


def _from_file(
    path: Path, features: pd.DataFrame, about: pd.DataFrame, notes: list[str]
) -> Dataset:
    name = Path(path.stem if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip") else path).stem
    return Dataset(name, features, about, tuple(notes), checksum=checksum(path), sources=(path,))


def _from_array(array: Any, first: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An array as features, without a copy, and no annotations. Rows count from `first`."""
    X = as_matrix(np.reshape(array, (-1, 1)) if np.ndim(array) == 1 else array, finite=False)
    rows = pd.RangeIndex(first, first + len(X), name="row")
    names = [f"column_{j + 1}" for j in range(X.shape[1])]
    return pd.DataFrame(X, rows, names, copy=False), pd.DataFrame(index=rows)


def _choose(data: Dataset, columns: Any, missing: Any) -> Dataset:
    """The --columns and --missing options, for a table that is all numbers already."""
    features, notes = data.features, list(data.notes)
    if columns is not None:
        features = features[select(columns, list(features))]
    if missing is not None:
        X, names = features.to_numpy(copy=True), list(features)
        notes += Missing(missing, names).blank_out(X, names)
        features = pd.DataFrame(X, features.index, names, copy=False)
    return replace(data, features=features, notes=tuple(notes))


def _transposed(data: Dataset) -> Dataset:
    notes = ["Transposed the table: its columns are the rows that are clustered."]
    notes += [
        n.replace("Set aside as annotations", "Left out") if "Set aside" in n else n
        for n in data.notes
    ]
    # Tools that count reads write each gene's place and length beside its counts.
    places = data.features.filter(regex=r"(?i)^(gene.?)?(start|end|length|width)$").columns
    if len(places):
        notes.append(f"Left out what describes the genes: {listing(places)}.")
    table = data.features.drop(columns=places)
    rows, names = pd.Index(table.columns, name="sample"), data.ids.astype(str).rename(None)
    features = pd.DataFrame(np.ascontiguousarray(table.to_numpy().T), rows, names, copy=False)
    about = pd.DataFrame(index=rows)
    return replace(data, features=features, annotations=about, notes=tuple(notes))


def _genes_in_rows(features: pd.DataFrame) -> bool:
    labels = f"{features.index.name} {features.index[0]}".lower()
    return bool(re.search(r"\b(gene(?!r)|ensg\d|ensmusg|probe|transcript)", labels))
