"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from functools import reduce
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from kmlib._common.wording import listing, shorten
from kmlib.io.cells import Cells, as_column, cell_text, is_number
from kmlib.io.layout import HEAD, find_header
from kmlib.io.limits import check_bytes, check_expansion, check_shape
from kmlib.io.names import find


def read_workbook(data: bytes, sheet: str | int | None, header: bool | None) -> Cells:
    """The cells of the named sheet, or of the first visible one that holds a table of numbers."""
    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            _check_size(zipfile.ZipFile(io.BytesIO(data)), len(data))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = _first_table(book) if sheet is None else _named(book.sheet_names, str(sheet))
        rows = _rows(book, name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise ValueError(f"This is not a workbook that can be read ({error}).") from None

    found = find_header([list(map(cell_text, row)) for row in rows[:HEAD]], header)
    body = rows[found.start :]
    columns = [as_column([_value(row[j]) for row in body]) for j in range(len(rows[0]))]
    cells = Cells(
        found.names or [""] * len(columns), columns, np.arange(found.start, len(rows)) + 1
    )
    if others := [other for other in book.sheet_names if other != name]:
        cells.notes.append(
            f"Read the sheet {shorten(name)}; --sheet chooses from {listing(others)}."
        )
    cells.notes += found.notes
    return cells


def _value(cell: Any) -> Any:
    """Arrow would take TRUE among numbers for 1."""
    return cell if cell is None or type(cell) in (int, float) else cell_text(cell)


def _rows(book: CalamineWorkbook, name: str, most: int | None = None) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    check_shape(sheet.total_height, sheet.total_width, cell_bytes=64)
    rows = sheet.to_python(False, most, preserve_errors=True, empty_as_none=True)
    return [[getattr(cell, "value", cell) for cell in row] for row in rows]  # As in "#DIV/0!".


def _named(names: list[str], sheet: str) -> str:
    if sheet not in names and sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    return find(sheet, names, "--sheet")


def _first_table(book: CalamineWorkbook) -> str:
    """A cover sheet may hold a few numbers, so a table is what has a tenth as many as any sheet."""
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(names) < 2:
        return (names or book.sheet_names)[0]
    numbers = {
        name: sum(
            is_number(cell_text(cell)) for row in _rows(book, name, HEAD) for cell in row[:20]
        )
        for name in names
    }
    return next(name for name in names if 10 * numbers[name] >= max(numbers.values()))


def _check_size(archive: zipfile.ZipFile, packed: int) -> None:
    """A sheet is held as a full grid, so one stray cell in a far corner could take all memory."""
    unpacked = sum(entry.file_size for entry in archive.infolist())
    check_expansion(packed, unpacked)
    check_bytes(unpacked)
    for name in archive.namelist():
        if re.fullmatch(r"xl/.*sheets/[^/]*\.xml", name):
            xml = archive.read(name)
            rows = re.findall(rb"\br=.[A-Z]*(\d{5,})", xml)
            letters = set(re.findall(rb"\br=.([A-Z]{2,7})\d", xml))
            width = max(
                (reduce(lambda n, c: 26 * n + c - 64, word, 0) for word in letters), default=26
            )
            check_shape(max(map(int, rows), default=1), width, cell_bytes=32)
