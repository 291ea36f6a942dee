"""The record that every loader returns."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from kmlib._common.wording import Private, count, listing, shorten


@dataclass(frozen=True)
class Column:
    """What is known of one input column, from the user, the file or its values.

    role: "feature", "id", "annotation", "weight" or "left out"; empty if that is still open.
    kind: "number", "rating", "category", "duration", "hour", "vector", "date" or "text"; or empty.
    wording: the question or label that the file gives it.
    levels: its codes and their labels, in order.
    """

    role: str = ""
    kind: str = ""
    reason: str = ""
    wording: str = ""
    levels: tuple[tuple[float, str], ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A table split into what is clustered and what only describes its rows.

    `features` holds numbers (NaN where blank) and `annotations` the other columns, both indexed
    by id. `notes` has a sentence for each choice made in reading. `scale` and `components` are
    the defaults for an analysis, and `checksum` is the SHA-256 of the first of the `sources`.
    """

    name: str
    features: pd.DataFrame
    annotations: pd.DataFrame
    notes: tuple[str, ...] = ()
    description: str = ""
    citation: str = ""
    checksum: str = ""
    scale: str = "auto"
    components: int | None = None
    sources: tuple[Path, ...] = ()
    row_names: pd.Index | None = None  # Where they differ from the index.
    kind: str = "table"  # Or "expression", or "questionnaire".
    columns: Mapping[str, Column] = field(default_factory=dict)  # In the input's order.
    options: Mapping[str, Any] = field(default_factory=dict)  # Those given to `load`.

    @property
    def ids(self) -> pd.Index:
        """What people call the rows: the id column, or else a file's row numbers from 1.

        The index is the same, except that a DataFrame keeps its own, and that a file without ids
        is indexed from 0 as pandas would read it. So results can be assigned back to either.
        """
        return self.features.index if self.row_names is None else self.row_names

    def column(self, name: str) -> pd.Series:
        """A feature or an annotation."""
        return self.annotations[name] if name in self.annotations.columns else self.features[name]

    def indexed_by(self, index: pd.Index) -> "Dataset":
        """The same rows under this index, with their ids kept."""
        features, annotations = self.features.set_axis(index), self.annotations.set_axis(index)
        return replace(self, features=features, annotations=annotations, row_names=self.ids)

    def summary(self) -> pd.DataFrame:
        """What the data set holds, a fact a row."""
        rows, columns = self.features.shape
        facts = {
            "description": self.description,
            "rows": f"{rows:,}",
            "features": f"{columns:,}: {listing(self.features.columns)}",
            "annotations": listing(self.annotations.columns),
            "blank cells": f"{self.features.isna().to_numpy().sum():,}",
            "notes": " ".join(self.notes),
            "source": self.citation,
        }
        return pd.Series({fact: text for fact, text in facts.items() if text}).to_frame(self.name)

    def __repr__(self) -> str:
        facts = self.summary()[self.name]
        return "\n".join([self.name, *(f"  {fact:<12} {text}" for fact, text in facts.items())])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return self.summary().to_html()


def describe_rows(features: pd.DataFrame) -> str:
    """The note that says what was taken as rows, so that a table the wrong way round is noticed."""
    rows, columns = features.shape
    name = "" if features.index.name in (None, "row") else f" by {shorten(features.index.name)}"
    taken = f"Took {count(rows, 'row')}{name}"
    rest = f"and {count(columns, 'feature')} ({listing(features.columns, 3)})."
    return Private.of(f"{taken} ({listing(features.index[:2])}, ...) {rest}", f"{taken} {rest}")


def checksum(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
