"""From a file of any supported format to its cells."""

import codecs
import io
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa

from kmlib._common.wording import listing, shorten
from kmlib.io.archives import BUFFER, Member, members, progress
from kmlib.io.cells import Cells, as_column
from kmlib.io.delimited import read_delimited
from kmlib.io.layout import drop_margins
from kmlib.io.limits import check_bytes, check_shape

FORMATS = "CSV, TSV, Excel, Parquet, JSON lines, SPSS (.sav) and .npy"
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DOCUMENTS = ".md", ".pdf", ".html", ".doc", ".docx"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_cells(
    path: Path,
    sheet: str | int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Cells:
    """The cells of the table in a file, whose format is told by its first bytes."""
    data = _only_table(path)
    if data.startswith(_WORKBOOKS):
        from kmlib.io.workbooks import read_workbook

        cells = read_workbook(data, sheet, header)
    elif sheet is not None:
        raise ValueError("--sheet is for workbooks, and this file is not one.")
    elif data.startswith(b"PAR1"):
        cells = frame_cells(_read_parquet(data))
    elif data.startswith((b"$FL2", b"$FL3")):
        cells = frame_cells(_read_spss(data))
    else:
        data, notes = _as_utf8(data, encoding)
        is_json = data[:100].lstrip(b"[ \t\r\n").startswith(b"{") or ".json" in path.name.lower()
        cells = _read_json(data) if is_json else read_delimited(data, header)
        cells.notes[:0] = notes
    del data
    drop_margins(cells)
    return cells


def frame_cells(frame: pd.DataFrame) -> Cells:
    """The columns of a DataFrame."""
    names = [str(name).strip() for name in frame.columns]
    return Cells(
        names, [as_column(values) for _, values in frame.items()], np.arange(len(frame)) + 1
    )


def _only_table(path: Path) -> bytes:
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


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    notes = []
    if encoding is None:
        # Each try decodes all that it is given, and most bytes are digits (but in UTF-16, halves).
        letters = data if 0 in data[:10_000] else data.translate(None, b"0123456789")
        fits = charset_normalizer.from_bytes(letters, cp_isolation=_ENCODINGS, threshold=10)
        encoding = min((fit.encoding for fit in fits), key=_ENCODINGS.index, default=None)
        if not encoding or (encoding != "utf_16" and data[:1000].count(0) > len(data[:1000]) / 10):
            raise ValueError(f"This is none of {FORMATS}, or its text needs --encoding.")
        if encoding == "cp1252":
            notes.append("Read the text as Windows-1252; if letters look wrong, give --encoding.")
    if encoding != "utf_8":
        try:
            data = data.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not fit: {error}.") from None
    return data.removeprefix(codecs.BOM_UTF8), notes


def _read_parquet(data: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.py_buffer(data))
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_bytes(sum(group.total_byte_size for group in groups))
        frame = file.read().to_pandas(types_mapper=pd.ArrowDtype)
    except (OSError, KeyError, TypeError, pa.ArrowInvalid, json.JSONDecodeError) as error:
        raise ValueError(f"This Parquet file is damaged ({shorten(error)}).") from None
    if frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index):
        return frame
    return frame.reset_index(
        names=[name or "id" for name in frame.index.names], allow_duplicates=True
    )


def _read_spss(data: bytes) -> pd.DataFrame:
    """The stored codes, not their labels, with the declared missing values as NaN."""
    import pyreadstat

    try:
        about = pyreadstat.read_sav(io.BytesIO(data), metadataonly=True)[1]
        check_shape(about.number_rows or 0, len(about.column_names))
        return pyreadstat.read_sav(io.BytesIO(data))[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"This SPSS file cannot be read ({error}).") from None


def _read_json(data: bytes) -> Cells:
    """JSON lines, or one array of records. Numbers stay as they are written."""
    records, tables = _records(data), []
    rows: list[int] = []
    with progress("Reading", data.count(b"\n"), " rows") as bar:
        while batch := dict(islice(records, 10_000)):
            names = dict.fromkeys(name for record in batch.values() for name in record)
            rows += batch
            check_shape(len(rows), len(names))
            columns = {name: [record.get(name) for record in batch.values()] for name in names}
            tables.append(pa.table(columns, pa.schema((name, pa.string()) for name in names)))
            bar.update(len(batch))
    if len(rows) < 2 or not any(table.num_columns for table in tables):
        raise ValueError("The file holds no table of records: write one JSON object a line.")
    check_shape(len(rows), len({name for table in tables for name in table.column_names}))
    table = pa.concat_tables(tables, promote_options="default")
    return Cells([name.strip() for name in table.column_names], table.columns, np.array(rows))


def _records(data: bytes) -> Iterator[tuple[int, dict[str, str | None]]]:
    """Each record with its number: its line's, or its place in the one array."""
    decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
    is_array = data[:100].lstrip().startswith(b"[") and data[:100].lstrip(b"[ \t\r\n")[:1] == b"{"
    number = 1
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8")
        for number, item in enumerate(decode(text.read()) if is_array else text, 1):
            if is_array or item.strip():
                record = item if is_array else decode(item.rstrip())
                if not isinstance(record, dict):
                    raise ValueError(f"Line {number} is not a JSON record of named values.")
                yield number, dict(_flatten(record))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Line {number + error.lineno - 1} is not valid JSON ({error.msg}). "
            "Each line must be one record."
        ) from None
    except RecursionError:
        raise ValueError(f"Line {number} is nested too deeply.") from None


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    """`{"a": {"b": 1}}` as `a.b`. A list within a record stays text."""
    for key, value in record.items():
        if value is None or isinstance(value, str):
            yield f"{prefix}{key}", value
        elif isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", json.dumps(value, ensure_ascii=False)
