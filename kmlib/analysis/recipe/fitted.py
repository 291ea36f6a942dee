"""A fitted recipe: all that is needed to read and prepare new rows as the fitted ones were."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmlib._common.validation import as_matrix
from kmlib.analysis.recipe.coding import Levels, code
from kmlib.analysis.recipe.rules import Recipe
from kmlib.analysis.recipe.transform import Transform
from kmlib.data import as_dataset
from kmlib.io.dataset import Column, Dataset
from kmlib.io.table import narrow

TOO_FEW, NO_SHAPE = "too few values", "no shape to compare"
_FILE_ONLY = ("sheet", "header", "encoding")
_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")


class Rows(NamedTuple):
    """The features of the rows that get a cluster, which those are, and why the others get none."""

    features: pd.DataFrame
    clustered: np.ndarray
    left_out: pd.Series


@dataclass(frozen=True, eq=False, repr=False)
class FittedRecipe:
    """A recipe with its fitted numbers. It holds no rows.

    An expression or questionnaire `step` derives the features; otherwise they are coded from the
    input columns. Expression has no `transform`, as its step makes the matrix too.
    """

    recipe: Recipe
    step: Any
    inputs: list[str]  # The columns that a plain array is taken to have.
    sources: Mapping[str, str]  # The input column of each feature.
    levels: Levels
    answers: Mapping[str, Any]  # The codes and wordings of each rating that was read from words.
    least: int  # The values that a row needs.
    transform: Transform | None

    def read(self, rows: Any, **reading: Any) -> Dataset:
        """New rows as a data set, read with the fit's options unless others are given."""
        if isinstance(rows, Dataset):
            return rows
        options = {**self.recipe.reading, **getattr(self.step, "options", {}), **reading}
        if self.transform is not None:  # The fitted range, not the new rows, tells what is a code.
            codes = (self.recipe.reading.get("missing"), reading.get("missing"), "none")
            options["missing"] = [c for g in codes if g is not None for c in np.ravel(g).tolist()]
        is_path = isinstance(rows, str | os.PathLike)
        if "sheet" not in reading and not (is_path and Path(rows).suffix.lower() in _WORKBOOKS):
            options.pop("sheet", None)
        if not is_path:
            options = {name: value for name, value in options.items() if name not in _FILE_ONLY}
        if isinstance(rows, pd.Series):
            rows = rows.to_frame() if len(self.inputs) == 1 else rows.to_frame().T.infer_objects()
        if isinstance(rows, pd.DataFrame):
            names = {str(name).strip() for name in rows.columns}
            if not names.isdisjoint(self.sources.values()):
                options["transpose"] = False
            if self._is_features(rows):
                return narrow(plain_dataset(rows), missing=options["missing"])
        elif not is_path and self.transform is not None:
            return narrow(plain_dataset(self._as_frame(rows)), missing=options["missing"])
        if self.step is None and not options.get("transpose"):
            rules = self.recipe.having("feature")
            kinds = {"category", "duration", "hour", "vector"}
            told = {
                n: Column(kind=r.coding if r.coding in kinds else "number")
                for n, r in rules.items()
            }
            told |= {n: Column(kind="rating", levels=levels) for n, levels in self.answers.items()}
            options |= {"columns": told, "transpose": False}
        return as_dataset(rows, **options)

    def rows(self, data: Dataset) -> Rows:
        features, reasons = self.features(data), self.step and self.step.left_out(data)
        return usable_rows(features, reasons, self.sources, self.least, self.recipe.scale)

    def features(self, data: Dataset) -> pd.DataFrame:
        if self.step is not None:
            return self.step.features(data)
        return code(data, self.sources, self.levels)

    def matrix(self, features: pd.DataFrame) -> np.ndarray:
        if self.transform is None:
            return np.ascontiguousarray(self.step.matrix(features))
        return self.transform.apply(features.to_numpy())

    def _is_features(self, frame: pd.DataFrame) -> bool:
        """Whether a frame is laid out as the fitted data set's `features` were."""
        is_numeric = bool(self.inputs) and all(dtype.kind == "f" for dtype in frame.dtypes)
        own_index = self.recipe.reading.get("id") not in frame.columns
        return is_numeric and own_index and list(frame.columns) == self.inputs and not self.levels

    def _as_frame(self, rows: Any) -> pd.DataFrame:
        is_column = np.ndim(rows) == 1 and len(self.inputs) == 1
        X = as_matrix(np.reshape(rows, (-1, 1)) if is_column else rows, finite=False)
        for names in self.inputs, list(self.recipe.columns), list(self.sources):
            if len(names) == X.shape[1]:
                return pd.DataFrame(X, columns=names, copy=False)
        raise ValueError(f"Expected {len(self.inputs)} columns, but got {X.shape[1]}.")


def plain_dataset(features: pd.DataFrame) -> Dataset:
    """A data set whose features are all of these columns, as they are."""
    features = features.set_axis([str(name).strip() for name in features.columns], axis=1)
    return Dataset("data", features, pd.DataFrame(index=features.index))


def values_present(X: np.ndarray, sources: Mapping[str, str]) -> np.ndarray:
    """How many input columns each row has a value in. A category or a vector counts once."""
    places = {source: j for j, source in enumerate(sources.values())}
    return np.count_nonzero(~np.isnan(X)[:, list(places.values())], axis=1)


def usable_rows(
    features: pd.DataFrame, reasons: Any, sources: Mapping[str, str], least: int, scale: str
) -> Rows:
    """Leave out the rows that a step gives a reason for, and those with under `least` values."""
    out: dict[str, np.ndarray] = {}
    if reasons is not None:
        out = {reason: reasons == reason for reason in pd.unique(np.asarray(reasons)) if reason}
    if least:
        X = features.to_numpy()
        if not np.isfinite(X.sum()):
            require_no_infinity(features)
            out[TOO_FEW] = out.get(TOO_FEW, False) | (values_present(X, sources) < least)
        if scale in ("cosine", "correlation"):
            low, high = np.fmin.reduce(X, axis=1), np.fmax.reduce(X, axis=1)
            size = np.maximum(abs(low), abs(high))
            out[NO_SHAPE] = high - low <= 1e-12 * size if scale == "correlation" else size == 0
    codes = (
        np.select(list(out.values()), range(len(out)), -1) if out else np.full(len(features), -1)
    )
    clustered, why = codes < 0, np.array(list(out), object)[codes[codes >= 0]]
    left_out = pd.Series(why, features.index[~clustered], name="reason")
    return Rows(features if clustered.all() else features[clustered], clustered, left_out)


def require_no_infinity(features: pd.DataFrame) -> None:
    if np.isinf(X := features.to_numpy()).any():
        row, column = np.argwhere(np.isinf(X))[0]
        raise ValueError(
            f"Row {features.index[row]}, column '{features.columns[column]}' is infinite."
        )
