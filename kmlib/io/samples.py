"""Join a sample sheet to a data set by id."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from kmlib._common.wording import Private, count, listing, shorten
from kmlib.io.cells import Cells, as_text
from kmlib.io.dataset import Dataset
from kmlib.io.names import distinct, is_id_name
from kmlib.io.roles import annotation, name_columns


def join_samples(data: Dataset, sheet: Cells, path: Path | None) -> Dataset:
    """Add the sheet's columns as annotations. Its key is the column that matches most ids."""
    names = name_columns(sheet)
    ids = data.ids.astype(str)
    keys = [pd.Index(as_text(column).to_pandas()) for column in sheet.columns]
    renamed = ""
    if data.kind == "expression":
        spellings = [ids, *_without_decoration(ids, keys)]
        best = max(spellings, key=lambda each: max(each.isin(key).sum() for key in keys))
        ids, renamed = best, "" if best is ids else ", but for the folders and endings of files"
    key = max(range(len(keys)), key=lambda j: (ids.isin(keys[j]).sum(), is_id_name(names[j])))
    listed = keys[key]
    if not ids.isin(listed).any():
        raise ValueError(
            f"No column of the sample sheet holds the table's ids ({listing(ids, 3)}). Choose the "
            "id with `id=`, or say by `transpose=True` or `transpose=False` whether the samples "
            "are the columns."
        )
    columns = {name: annotation(sheet, j) for j, name in enumerate(names) if j != key}
    table = pd.DataFrame(columns, listed)[listed.notna()]
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()].unique()
        raise ValueError(f"The sample sheet lists these ids twice: {listing(repeated)}.")

    matched = count(ids.isin(listed).sum(), "id")
    source = shorten(path.name) if path else "the sample sheet"
    notes = [f"Joined {source} by {shorten(names[key])}: {matched} matched{renamed}."]
    unmatched = {"sample sheet": ids[~ids.isin(listed)], "table": table.index.difference(ids)}
    notes += [
        Private.of(
            f"Not in the {where}: {listing(lost, 50)}.",
            f"Not in the {where}: {count(len(lost), 'id')}.",
        )
        for where, lost in unmatched.items()
        if len(lost)
    ]
    rows = data.annotations.index
    joined = pd.concat([data.annotations, table.reindex(ids).set_axis(rows)], axis=1)
    joined.columns = distinct(joined.columns)[0]
    sources = (*data.sources, path) if path else data.sources
    return replace(data, annotations=joined, notes=(*data.notes, *notes), sources=sources)


def _without_decoration(ids: pd.Index, keys: list[pd.Index]) -> list[pd.Index]:
    """Other spellings of ids that are files' names, as `bam/X_sorted.bam` is, or that R mended.

    Only folders and endings that all the ids share are dropped, so they stay distinct.
    """
    if any(ids.isin(key).all() for key in keys):
        return []
    folder = re.sub(r"[^/\\]*$", "", os.path.commonprefix(list(ids)))
    ending = os.path.commonprefix([name[::-1] for name in ids])[::-1]
    cuts = [0, *(len(ending) - mark.start() for mark in re.finditer(r"[._/\\-]|Aligned", ending))]
    spellings = [[name[len(folder) : len(name) - cut] for name in ids] for cut in cuts]
    spellings += [[re.split(r"[/\\]", name)[-1] for name in names] for names in spellings]
    for key in keys:  # R's make.names
        mended = {re.sub(r"^(?=\d)", "X", re.sub(r"\W", ".", name)): name for name in key.dropna()}
        spellings.append([mended.get(name, name) for name in ids])
    return [pd.Index(names) for names in spellings if len(set(names)) == len(ids)]
