"""SPSS and Stata files: their stored codes, and what they declare of each variable."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from kmlib.io.answers import is_no_answer
from kmlib.io.cells import Cells, frame_cells
from kmlib.io.dataset import Column
from kmlib.io.limits import check_shape

_MEASURES = {"nominal": "category", "ordinal": "rating"}
_MONTHS = {"%tm": 1, "%tq": 3, "%th": 6}  # In Stata's units of time, which count from 1960.


def read_labelled(data: bytes, is_spss: bool) -> Cells:
    """The variables, with the declared missing values blank."""
    read = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
    try:
        about: Any = read(io.BytesIO(data), metadataonly=True, user_missing=True)[1]
        check_shape(about.number_rows or 0, len(about.column_names))
        frame = read(io.BytesIO(data))[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        program = "SPSS" if is_spss else "Stata"
        raise ValueError(f"This {program} file cannot be read ({error}).") from None
    declared = {}
    for name in frame:
        frame[name] = _with_dates(frame[name].infer_objects(), about.original_variable_types[name])
        labels = {
            code: label
            for code, label in about.variable_value_labels.get(name, {}).items()
            if not any(r["lo"] <= code <= r["hi"] for r in about.missing_ranges.get(name, ()))
        }
        if frame[name].dtype.kind in "iuf":
            declared[name] = _numeric(frame[name], labels, about.variable_measure.get(name))
            if declared[name].kind != "category" and not declared[name].levels:
                unanswered = [code for code, label in labels.items() if is_no_answer(label)]
                frame[name] = frame[name].mask(frame[name].isin(unanswered))
        elif labels:
            frame[name] = frame[name].replace(labels)
        wording = about.column_names_to_labels.get(name) or ""
        declared[name] = replace(declared.get(name, Column()), wording=wording)
    if is_spss and (weight := _case_weight(data, about)):
        declared[weight] = Column("weight", "number", "the file's case weight")
    cells = frame_cells(frame)
    cells.declared |= declared
    return cells


def _numeric(values: pd.Series, labels: dict[Any, str], measure: str | None) -> Column:
    """Labels on every value make a category, unless the file says that it is ordinal or a scale."""
    levels = sorted((float(c), x.strip()) for c, x in labels.items() if not isinstance(c, str))
    if all(is_no_answer(label) for _, label in levels):
        levels = []
    kind = _MEASURES.get(measure or "", "")
    if not kind and levels and measure != "scale" and values.dropna().isin(list(labels)).all():
        return Column(kind="category", reason="labelled codes", levels=tuple(levels))
    if kind == "category" and not levels and (values.dropna() % 1).any():
        kind = ""  # SPSS calls a new variable nominal, whatever it holds.
    reason = "declared as nominal" if kind == "category" else ""
    return Column(kind=kind, reason=reason, levels=tuple(levels))


def _with_dates(values: pd.Series, form: str | None) -> pd.Series:
    """Quarters, months and weeks, which pyreadstat leaves as numbers."""
    form = form or ""
    if values.dtype.kind not in "iuf":
        return values
    if form.startswith(("QYR", "MOYR", "WKYR")):
        dates = np.datetime64("1582-10-14") + values.to_numpy(float).astype("m8[s]")
    elif form[:3] in _MONTHS:
        months = values.to_numpy(float) * _MONTHS[form[:3]]
        dates = np.datetime64("1960-01") + months.astype("m8[M]")
    elif form.startswith("%tw"):
        years, weeks = np.divmod(values.to_numpy(float), 52)
        dates = np.datetime64("1960") + years.astype("m8[Y]") + (7 * weeks).astype("m8[D]")
    else:
        return values
    return pd.Series(dates.astype("M8[s]"), values.index)


def _case_weight(data: bytes, about: Any) -> str | None:
    """The variable of WEIGHT BY. The header gives its place in a row, in units of 8 bytes."""
    wanted, place = int.from_bytes(data[76:80], "little" if data[64] else "big"), 1
    for name in about.column_names:
        width = about.variable_storage_width[name]
        if place == wanted and about.readstat_variable_types[name] != "string":
            return name
        if width > 256:  # A long string is stored in pieces, so later places are not known.
            break
        place += -(-width // 8)
    return None
