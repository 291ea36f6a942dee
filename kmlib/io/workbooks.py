"""Excel and OpenDocument workbooks."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from kmlib._common.wording import listing, shorten
from kmlib.io.answers import families_of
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
        name = _first_table(book) if sheet is None else _named(_worksheets(book), str(sheet))
        rows = _rows(book, name)
        for i, j in _percentages(data, name):
            if i < len(rows) and j < len(rows[i]) and type(rows[i][j]) in (int, float):
                rows[i][j] = float(f"{100 * rows[i][j]:.15g}")
        _fill_merged(book, name, rows)
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
        KeyError,
        SyntaxError,
    ) as error:
        raise ValueError(f"This is not a workbook that can be read ({error}).") from None

    found = find_header([list(map(cell_text, row)) for row in rows[:HEAD]], header)
    body = rows[found.start :]
    columns = [as_column([_value(row[j]) for row in body]) for j in range(len(rows[0]))]
    cells = Cells(
        found.names or [""] * len(columns), columns, np.arange(found.start, len(rows)) + 1
    )
    if others := [other for other in _worksheets(book) if other != name]:
        cells.notes.append(
            f"Read the sheet {shorten(name)}; `sheet=` chooses from {listing(others)}."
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


def _worksheets(book: CalamineWorkbook, visible: bool = False) -> list[str]:
    """The sheets that have cells, as a chart's has not."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if not sheets:
        raise ValueError("The workbook has no sheet of cells.")
    shown = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return [sheet.name for sheet in (shown if visible and shown else sheets)]


def _fill_merged(book: CalamineWorkbook, name: str, rows: list[list[Any]]) -> None:
    """A merged cell stands for each of its rows; and, unless it is a title, for each column."""
    with suppress(MergedCellsNotSupported):
        merged = book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges
        for (top, left), (bottom, right) in merged:
            if top < len(rows) and left < len(rows[top]):
                value = rows[top][left]
                stop = min(right + 1, len(rows[top])) if type(value) in (int, float) else left + 1
                for row in rows[top : bottom + 1]:
                    row[left:stop] = [value] * (stop - left)


def _percentages(data: bytes, name: str) -> Iterator[tuple[int, int]]:
    """The cells of an .xlsx sheet that show 0.24 as 24%. Calamine reads no formats."""
    if not zipfile.is_zipfile(file := io.BytesIO(data)):
        return
    archive = zipfile.ZipFile(file)
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    used = b"".join(re.findall(rb"(?s)cellXfs.*cellXfs|formatCode=\"[^\"]*", styles))
    if not re.search(rb'numFmtId="(9|10)"|%', used):
        return
    import openpyxl  # It is slow, so only workbooks with such a format pay for it.

    with warnings.catch_warnings(action="ignore"):  # Of features that it would not write back.
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[name]
        sheet.reset_dimensions()
        for row in sheet.iter_rows():
            for cell in row:
                if cell.value and "%" in re.sub(r'".*?"|\\.', "", cell.number_format):
                    yield cell.row - 1, cell.column - 1


def _named(names: list[str], sheet: str) -> str:
    if sheet not in names and sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    return find(sheet, names, "sheet")


def _first_table(book: CalamineWorkbook) -> str:
    """A cover may hold a few numbers or answers, so a table has a tenth as many as any sheet."""
    names = _worksheets(book, visible=True)
    if len(names) < 2:
        return names[0]
    numbers = {
        name: sum(
            is_number(text) or bool(len(text) < 30 and families_of([text]))
            for row in _rows(book, name, HEAD)
            for text in map(cell_text, row[:20])
            if text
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
