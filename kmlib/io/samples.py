"""Join a sample sheet to a data set by id."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from kmlib._common.wording import Private, count, listing, shorten
from kmlib.io.cells import Cells, as_text
from kmlib.io.dataset import Dataset
from kmlib.io.names import distinct, is_id_name
from kmlib.io.roles import annotation, name_columns


def join_samples(data: Dataset, sheet: Cells, path: Path) -> Dataset:
    """Add the sheet's columns as annotations. Its key is the column that matches most ids."""
    names = name_columns(sheet)
    ids = data.ids.astype(str)
    keys = [pd.Index(as_text(column).to_pandas()) for column in sheet.columns]
    key = max(range(len(keys)), key=lambda j: (ids.isin(keys[j]).sum(), is_id_name(names[j])))
    listed = keys[key]
    if not ids.isin(listed).any():
        raise ValueError(
            f"No column of the sample sheet (--samples) holds the table's ids ({listing(ids, 3)}). "
            "Choose the id with --id, or add --transpose if the samples are columns."
        )
    columns = {name: annotation(sheet, j) for j, name in enumerate(names) if j != key}
    table = pd.DataFrame(columns, listed)[listed.notna()]
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()].unique()
        raise ValueError(
            f"The sample sheet (--samples) lists these ids twice: {listing(repeated)}."
        )

    matched = count(ids.isin(listed).sum(), "id")
    notes = [f"Joined {shorten(path.name)} by {shorten(names[key])}: {matched} matched."]
    unmatched = {"sample sheet": ids[~ids.isin(listed)], "table": table.index.difference(ids)}
    notes += [
        Private.of(
            f"Not in the {where}: {listing(lost, 50)}.",
            f"Not in the {where}: {count(len(lost), 'id')}.",
        )
        for where, lost in unmatched.items()
        if len(lost)
    ]
    joined = pd.concat([data.annotations, table.reindex(ids).set_axis(data.features.index)], axis=1)
    joined.columns = distinct(joined.columns)[0]
    return replace(
        data, annotations=joined, notes=(*data.notes, *notes), sources=(*data.sources, path)
    )
