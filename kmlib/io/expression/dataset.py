"""A data set of samples by genes, which may be sparse."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.wording import Private, count, listing
from kmlib.io.dataset import Dataset, checksum
from kmlib.io.limits import check_shape
from kmlib.io.names import distinct


@dataclass(frozen=True, eq=False, repr=False)
class ExpressionData(Dataset):
    """Samples by genes. `symbols` maps the ids of genes to the names that people know."""

    kind: str = "expression"
    symbols: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class SparseExpression(ExpressionData):
    """The same with its `values` in a CSR array.

    `features` and the `checksum` of so large a file are made only if they are asked for.
    """

    features: pd.DataFrame = field(init=False, default=property(lambda self: self._dense))  # type: ignore[assignment]
    checksum: str = field(init=False, default=property(lambda self: self._digest))  # type: ignore[assignment]
    values: Any = None
    genes: pd.Index = field(default_factory=lambda: pd.Index([]))

    @cached_property
    def _dense(self) -> pd.DataFrame:
        check_shape(*self.values.shape)
        return pd.DataFrame(self.values.toarray(), self.annotations.index, self.genes, copy=False)

    @cached_property
    def _digest(self) -> str:
        return checksum(self.sources[0]) if self.sources else ""

    @property
    def ids(self) -> pd.Index:
        return self.annotations.index if self.row_names is None else self.row_names

    def indexed_by(self, index: pd.Index) -> "SparseExpression":
        return replace(self, annotations=self.annotations.set_axis(index), row_names=self.ids)

    def summary(self) -> pd.DataFrame:
        facts = {
            "rows": f"{len(self.ids):,}",
            "features": f"{len(self.genes):,}: {listing(self.genes)}",
            "annotations": listing(self.annotations.columns),
            "values stored": f"{self.values.nnz:,}",
            "notes": " ".join(self.notes),
        }
        return pd.Series({fact: text for fact, text in facts.items() if text}).to_frame(self.name)


def values_of(data: Dataset) -> tuple[Any, pd.Index]:
    """Any data set's values, as an array or a CSR array, and the names of their columns."""
    if isinstance(data, SparseExpression):
        return data.values, data.genes
    return data.features.to_numpy(), data.features.columns.astype(str)


def dense_blocks(X: Any, places: np.ndarray) -> Callable[[int, int], np.ndarray]:
    """A function that gives a run of rows in these distinct columns; anything at a place of -1."""
    if isinstance(X, np.ndarray):
        return lambda start, stop: X[start:stop, places]
    # Renumbering the columns, with one more for all the rest, is faster than scipy's indexing.
    renumbered = np.full(X.shape[1], len(places), X.indices.dtype)
    renumbered[places[places >= 0]] = np.flatnonzero(places >= 0)

    def take(start: int, stop: int) -> np.ndarray:
        ends = X.indptr[start : stop + 1]
        stored = slice(ends[0], ends[-1])
        parts = X.data[stored], renumbered.take(X.indices[stored]), ends - ends[0]
        return np.asarray(type(X)(parts, (stop - start, len(places) + 1)).toarray()[:, :-1])

    return take


def expression_data(
    values: Any,
    about: pd.DataFrame,
    genes: Iterable[object],
    symbols: Iterable[object] | None = None,
    notes: Iterable[str] = (),
) -> ExpressionData:
    """The data set of these values, whose rows are the samples that `about` describes."""
    names, repeated = distinct(map(str, genes))
    if not (names and len(about)):
        raise ValueError("There are no samples or no genes.")
    took = f"Took {count(len(about), 'sample')}"
    rest = f"as the rows to cluster, and {count(len(names), 'gene')} ({listing(names, 3)})."
    said = [
        Private.of(f"{took} ({listing(about.index[:2])}, ...) {rest}", f"{took} {rest}"),
        *notes,
    ]
    if repeated:
        said.append(f"Kept genes that share a name, and numbered the repeats: {listing(repeated)}.")
    pairs = () if symbols is None else zip(names, symbols, strict=True)
    known = {gene: symbol for gene, symbol in pairs if isinstance(symbol, str) and symbol}
    parts: dict[str, Any] = {"annotations": about, "notes": tuple(said), "symbols": known}
    if not isinstance(values, np.ndarray):
        return SparseExpression("data", values=values, genes=pd.Index(names), **parts)
    features = pd.DataFrame(np.ascontiguousarray(values), about.index, names, copy=False)
    return ExpressionData("data", features, **parts)
