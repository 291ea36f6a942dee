"""Text formats that describe the samples above the values: GCT, and GEO's series matrix."""

import csv
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kmlib.io.cells import BLANKS, Cells, as_text
from kmlib.io.delimited import read_delimited
from kmlib.io.expression.dataset import ExpressionData
from kmlib.io.expression.tables import genes_in_rows
from kmlib.io.layout import drop_margins
from kmlib.io.names import distinct
from kmlib.io.roles import annotation

GCT = re.compile(r'\s*"?#1\.[23]"?[\s,;]*\n')
GEO = re.compile(r'\s*"?!(Series|Sample)_')
# Of what GEO says of a sample, the rest is protocols, addresses and files.
_GEO_FIELDS = re.compile(r"title|source_name.*|organism.*|platform_id|instrument_model|library_.*")


def read_gct(text: str, **roles: Any) -> ExpressionData:
    """A version, the counts of rows and columns, and a table. Version 1.3 describes its columns."""
    try:
        _, shape, header, body = text.lstrip().split("\n", 3)
        n_genes, n_samples, *more = map(int, re.findall(r"\d+", shape))
        *described, body = body.split("\n", more[1] if more else 0)
    except (ValueError, IndexError):
        raise ValueError("A GCT file's second line must count its genes and samples.") from None
    cells = _cells(f"{header}\n{body}", above=2 + len(described))
    first = 1 + (more[0] if more else 1)  # The id, and what describes the genes, come before.
    if len(cells.rows) != n_genes or len(cells.names) != first + n_samples:
        raise ValueError(
            f"This GCT file declares {n_genes:,} genes and {n_samples:,} samples, but its table "
            f"has {len(cells.rows):,} and {len(cells.names) - first:,}. Is it cut short?"
        )
    about = cells.names[1:first]
    roles["id"] = roles["id"] or cells.names[0]
    data = genes_in_rows(cells, **roles, about_genes=about)
    rows = csv.reader(described, delimiter=cells.separator)
    fields = [(row[0], row[first:]) for row in rows if row]
    return _described(data, cells.names[first:], fields)


def read_series_matrix(text: str, **roles: Any) -> ExpressionData:
    """Lines about the series and its samples, and then a table between two marks."""
    head, begun, rest = text.partition("!series_matrix_table_begin")
    table, ended, _ = rest.partition("\n")[2].partition("!series_matrix_table_end")
    if not (begun and ended):
        raise ValueError("This series matrix is cut short: the end of its table is missing.")
    if "\n" not in table.strip():
        raise ValueError(
            "This series matrix describes the samples but holds no values, as is usual for "
            "sequencing. Read the counts from the series' supplementary file."
        )
    cells = _cells(table.rstrip('"'), above=head.count("\n") + 1)
    roles["id"] = roles["id"] or cells.names[0]
    data = genes_in_rows(cells, **roles)
    samples = cells.names[1:]
    fields: dict[str, list[str]] = {}
    lines = (line for line in head.splitlines() if line.lstrip('"').startswith("!Sample_"))
    for tag, *values in csv.reader(lines, delimiter=cells.separator):
        tag = tag.removeprefix("!Sample_").removesuffix("_ch1")
        if tag.startswith("characteristics"):  # Samples need not list them in the same order.
            for i, cell in enumerate(values[: len(samples)]):
                name, colon, value = cell.partition(":")
                if cell:
                    column = fields.setdefault(name.strip() if colon else tag, [""] * len(samples))
                    column[i] = value if colon else cell
        elif _GEO_FIELDS.fullmatch(tag) and len(set(values)) > 1:
            fields[tag] = values
    return _described(data, samples, list(fields.items()))


def _cells(table: str, above: int) -> Cells:
    cells = read_delimited(table.encode(), True)
    cells.rows += above
    drop_margins(cells)
    return cells


def _described(
    data: ExpressionData, samples: list[str], fields: list[tuple[str, list[str]]]
) -> ExpressionData:
    """The data set, with a named annotation for each list of values."""
    n, columns = len(samples), []
    for _, values in fields:
        padded = [value.strip() for value in (values + [""] * n)[:n]]
        known = [
            "" if value.lower() in BLANKS and value.lower() != "none" else value for value in padded
        ]
        columns.append(as_text(pa.chunked_array([known], pa.string())))
    cells = Cells(distinct(name for name, _ in fields)[0], columns, np.arange(n) + 1)
    about = pd.DataFrame(
        {name: annotation(cells, j) for j, name in enumerate(cells.names)}, samples
    )
    return replace(data, annotations=about.reindex(data.ids))
