"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from kmlib.io.archives import progress
from kmlib.io.cells import Cells, is_number
from kmlib.io.layout import HEAD, find_header
from kmlib.io.limits import MAX_COLUMNS, check_shape

_SEPARATORS = "\t;|, "  # On a tie the earlier wins: `1,5;2,5` has two cells, not three.
_HEAD_BYTES = 1 << 23


def read_delimited(data: bytes, header: bool | None) -> Cells:
    """The cells of a UTF-8 table, all as text."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * _HEAD_BYTES))
    lines = [line.decode(errors="ignore") for line in data[:_HEAD_BYTES].splitlines(True)[:HEAD]]
    if len(data) > _HEAD_BYTES and 1 < len(lines) < HEAD:
        lines.pop()  # It is cut short.
    separator = _find_separator(lines)
    check_shape(1, max((line.count(separator) for line in lines), default=0))
    head = [[cell.strip() for cell in row] for row in _split(lines, separator)]
    width = _usual_width(head)[0]
    head = [_without_padding(row, separator, width) for row in head]
    if short := header is not False and _short_header(head, width):
        short.insert(0, "row")
    found = find_header(head, header)
    if found.names is short:
        found.names[0] = ""
    width = max(width, _span(found.names))
    height = max(data.count(b"\n"), data.count(b"\r")) + (data[-1:] not in b"\r\n") - found.start
    check_shape(height, width)

    table = _read_regular(data, separator, found.start, (height, width))
    if table is None:
        table = pa.Table.from_batches(_read_ragged(data, separator, found.start, (height, width)))
    names = (found.names + [""] * width)[:width]
    return Cells(
        names, table.columns, np.arange(len(table)) + found.start + 1, separator, found.notes
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.strip() for line in lines]
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells, other than one, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most rows into equally many cells."""
    lines = [line[: 8 * MAX_COLUMNS] for line in lines if line.strip()]
    cells = [line.strip() for line in lines]
    if cells and "," not in cells[0] and all(re.fullmatch(r"-?\d+(,\d+)?", c) for c in cells[1:]):
        return ";"  # One column, with decimal commas.
    scores = {mark: _usual_width(_split(lines, mark))[1] for mark in _SEPARATORS[:-1]}
    best = max(scores, key=scores.__getitem__)
    spaced = [row for row in _split(lines, " ") if any(map(is_number, row[:50]))]
    if _usual_width(spaced)[1] > max(len(lines) / 2, 1.2 * scores[best]):
        return " "
    return best if scores[best] > 1 else ","


def _short_header(head: list[list[str]], width: int) -> list[str] | None:
    """The header as R writes it, with no cell above the row names."""
    first = next((i for i, row in enumerate(head) if len(row) == width), 0)
    names, rows = head[first - 1], [row for row in head[first:] if len(row) == width]
    if not first or len(names) != width - 1 or is_number(names[0]) or not any(r[-1] for r in rows):
        return None
    # Below a title of that length would come a header, which is unlike the rows below it.
    shapes = [[re.sub(r"\d+", "0", cell) for cell in row[:50]] for row in rows]
    is_alike = any(a and a == b for row in shapes[1:] for a, b in zip(shapes[0], row, strict=True))
    if width == 2:
        return names if is_alike and not any(map(is_number, rows[0])) else None
    return names if is_alike or any(map(is_number, rows[0])) else None


def _without_padding(row: list[str], separator: str, width: int) -> list[str]:
    """A row that is too long only because tabs were doubled to line it up."""
    filled = [cell for cell in row if cell] if separator == "\t" and len(row) > width else row
    return filled if len(filled) == width else row


def _span(row: list[str]) -> int:
    return max((j + 1 for j, cell in enumerate(row) if cell.strip()), default=0)


def _schema(width: int) -> pa.Schema:
    return pa.schema((str(j), pa.string()) for j in range(width))


def _read_regular(
    data: bytes, separator: str, start: int, shape: tuple[int, int]
) -> pa.Table | None:
    """Arrow's fast reader, if every line is one row with the right number of cells."""
    if separator == " " or f'{separator} "'.encode() in data:
        return None
    schema = _schema(shape[1])
    block = min(max(1 << 22, 256 * len(data) // max(shape[0], 1)), 1 << 30)
    try:
        table = pyarrow.csv.open_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=block, skip_rows=start, column_names=schema.names
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=schema, null_values=[""], strings_can_be_null=True
            ),
        ).read_all()
    except pa.ArrowInvalid:
        return None
    return table if len(table) == shape[0] else None


def _read_ragged(
    data: bytes, separator: str, start: int, shape: tuple[int, int]
) -> Iterator[pa.RecordBatch]:
    """Python's reader, which allows footnotes and line breaks in cells, and names a bad row."""
    height, width = shape
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines = map(str.strip, text) if separator == " " else text
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0

    def rows() -> Iterator[list[str]]:
        nonlocal number
        for number, row in enumerate(reader, 1):
            if number <= start:
                continue
            if len(row) != width and len(row := _without_padding(row, separator, width)) != width:
                if (
                    not any(row[1:])
                    and not is_number("".join(row))
                    or len(row) > width >= _span(row)
                ):
                    row = (row + [""] * width)[:width]
                else:
                    raise ValueError(
                        f"Row {number} has {len(row)} cells, but the table has {width} columns. "
                        f"Look for a missing, extra or unquoted {separator!r}."
                    )
            yield row

    source = rows()
    yield pa.RecordBatch.from_pylist([], _schema(width))
    try:
        with progress("Reading", height, " rows") as bar:
            while batch := list(islice(source, max(200, 200_000 // width))):
                yield pa.record_batch(list(zip(*batch, strict=True)), _schema(width))
                bar.update(len(batch))
    except csv.Error as error:
        raise ValueError(
            f"Row {number + 1} has a stray or unclosed quotation mark ({error})."
        ) from None
