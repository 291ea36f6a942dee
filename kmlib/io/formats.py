"""From a file of any supported format to its cells."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa

from kmlib._common.wording import listing, shorten
from kmlib.io.archives import BUFFER, Member, members, progress
from kmlib.io.cells import Cells, frame_cells
from kmlib.io.dataset import Column
from kmlib.io.delimited import read_delimited
from kmlib.io.layout import drop_margins
from kmlib.io.limits import check_bytes, check_shape
from kmlib.io.names import is_id_name

FORMATS = "CSV, TSV, Excel, Parquet, JSON lines, SPSS (.sav), Stata (.dta) and .npy"
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SPSS = b"$FL2", b"$FL3"
_STATA = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"  # Before version 13: format, byte order, 1.
_DOCUMENTS = ".md", ".pdf", ".html", ".doc", ".docx"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_cells(
    path: Path,
    sheet: str | int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Cells:
    """The cells of the table in a file, whose format is told by its first bytes."""
    data = only_table(path)
    if data.startswith(_WORKBOOKS):
        from kmlib.io.workbooks import read_workbook

        cells = read_workbook(data, sheet, header)
    elif sheet is not None:
        raise ValueError("`sheet=` is for workbooks, and this file is not one.")
    elif data.startswith(b"PAR1"):
        cells = _read_parquet(data)
    elif data.startswith(_SPSS) or re.match(_STATA, data):
        from kmlib.io.labelled import read_labelled

        cells = read_labelled(data, data.startswith(_SPSS))
    else:
        data, notes = as_utf8(data, encoding)
        is_json = data[:100].lstrip(b"[ \t\r\n").startswith(b"{") or ".json" in path.name.lower()
        cells = _read_json(data) if is_json else read_delimited(data, header)
        cells.notes[:0] = notes
    del data
    drop_margins(cells)
    return cells


def only_table(path: Path) -> bytes:
    """The bytes of a file, or of the one table in an archive."""
    check_bytes(size := path.stat().st_size)
    tables: dict[str, bytes] = {}
    with members(path) as files:
        for file in files:
            if file.name != path.name and _is_document(file):
                continue
            if tables:
                names = listing([*tables, file.name])
                raise ValueError(
                    f"The archive holds several files ({names}): unpack the one you want."
                )
            data = io.BytesIO()
            while block := file.stream.read(16 * BUFFER):
                data.write(block)
                if data.tell() > size:
                    check_bytes(data.tell())
            tables[file.name] = data.getvalue()
    if not any(tables.values()):
        raise ValueError("The file is empty.")
    return tables.popitem()[1]


def _is_document(file: Member) -> bool:
    name = file.name.lower()
    return name.endswith(_DOCUMENTS) or name.startswith(("readme", "licen", "codebook"))


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """Text in UTF-8, and a note if its encoding was a guess."""
    notes = []
    if encoding is None:
        # Each try decodes all that it is given, and most bytes are digits (but in UTF-16, halves).
        letters = data if 0 in data[:10_000] else data.translate(None, b"0123456789")
        fits = charset_normalizer.from_bytes(letters, cp_isolation=_ENCODINGS, threshold=10)
        encoding = min((fit.encoding for fit in fits), key=_ENCODINGS.index, default=None)
        if not encoding or (encoding != "utf_16" and data[:1000].count(0) > len(data[:1000]) / 10):
            raise ValueError(f"This is none of {FORMATS}, or its text needs `encoding=`.")
        if encoding == "cp1252":
            notes.append("Read the text as Windows-1252; if letters look wrong, give `encoding=`.")
    if encoding != "utf_8":
        try:
            data = data.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise ValueError(f'`encoding="{encoding}"` does not fit: {error}.') from None
    return data.removeprefix(codecs.BOM_UTF8), notes


def _read_parquet(data: bytes) -> Cells:
    """The columns of the DataFrame that was saved, and its index as the id."""
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.py_buffer(data))
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_bytes(sum(group.total_byte_size for group in groups))
        table = file.read()
        frame = table.to_pandas(types_mapper=_arrow_type)
        saved = (table.schema.pandas_metadata or {}).get("columns", [])
        # Parquet itself keeps only categories of text.
        coded = {column["name"] for column in saved if column["pandas_type"] == "categorical"}
    except (OSError, KeyError, TypeError, pa.ArrowInvalid, json.JSONDecodeError) as error:
        raise ValueError(f"This Parquet file is damaged ({shorten(error)}).") from None
    cells = frame_cells(frame)
    for j, name in enumerate(cells.names):
        if name in coded and not pa.types.is_dictionary(cells.columns[j].type):
            cells.columns[j] = cells.columns[j].dictionary_encode()
    index = frame.index
    is_unnamed = index.names == [None]
    if is_unnamed and (
        index.equals(pd.RangeIndex(len(index))) or any(map(is_id_name, cells.names))
    ):
        return cells
    names = [name or "id" for name in index.names]
    levels = frame_cells(frame[[]].reset_index(names=names, allow_duplicates=True))
    role = Column("id") if index.nlevels == 1 else Column("annotation", reason="ids")
    cells.declared |= dict.fromkeys(levels.names, role)
    cells.names[:0], cells.columns[:0] = levels.names, levels.columns
    return cells


def _arrow_type(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Keep Arrow's types, but for pandas' own categories, periods and intervals."""
    is_own = pa.types.is_dictionary(kind) or "pandas." in getattr(kind, "extension_name", "")
    return None if is_own else pd.ArrowDtype(kind)


def _read_json(data: bytes) -> Cells:
    """JSON lines, or one array of records. `{"a": {"b": 1}}` gives a column `a.b`."""
    records, frames = _records(data), []
    rows: list[int] = []
    names: set[str] = set()
    with progress("Reading", data.count(b"\n"), " rows") as bar:
        while batch := dict(islice(records, 10_000)):
            rows += batch
            names.update(*batch.values())
            check_shape(len(rows), len(names))
            frames.append(pd.json_normalize(list(batch.values())))
            bar.update(len(batch))
    if len(rows) < 2 or not names:
        raise ValueError("The file holds no table of records: write one JSON object a line.")
    return replace(frame_cells(pd.concat(frames)), rows=np.array(rows))


def _records(data: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record with its number: its line's, or its place in the one array."""
    # An id too long for a float stays text, as a blank in its column would make it one.
    decode = json.JSONDecoder(parse_int=lambda text: text if len(text) > 15 else int(text)).decode
    is_array = data[:100].lstrip().startswith(b"[") and data[:100].lstrip(b"[ \t\r\n")[:1] == b"{"
    number = 1
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8")
        for number, item in enumerate(decode(text.read()) if is_array else text, 1):
            if is_array or item.strip():
                record = item if is_array else decode(item.rstrip())
                if not isinstance(record, dict):
                    raise ValueError(f"Line {number} is not a JSON record of named values.")
                yield number, record
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Line {number + error.lineno - 1} is not valid JSON ({error.msg}). "
            "Each line must be one record."
        ) from None
    except RecursionError:
        raise ValueError(f"Line {number} is nested too deeply.") from None
