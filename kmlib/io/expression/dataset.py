"""A data set of samples by genes, which may be sparse."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.wording import Private, count, listing
from kmlib.io.dataset import Dataset
from kmlib.io.limits import check_shape
from kmlib.io.names import distinct


@dataclass(frozen=True, eq=False, repr=False)
class ExpressionData(Dataset):
    """Samples by genes. `symbols` maps the ids of genes to the names that people know."""

    kind: str = "expression"
    symbols: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class SparseExpression(ExpressionData):
    """The same with its `values` in a CSR array. `features` is made only if it is asked for."""

    features: pd.DataFrame = field(init=False, default=property(lambda self: self._dense))  # type: ignore[assignment]
    values: Any = None
    genes: pd.Index = field(default_factory=lambda: pd.Index([]))

    @cached_property
    def _dense(self) -> pd.DataFrame:
        check_shape(*self.values.shape)
        return pd.DataFrame(self.values.toarray(), self.annotations.index, self.genes, copy=False)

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
    said = [Private.of(f"{took} ({listing(about.index, 2)}) {rest}", f"{took} {rest}"), *notes]
    if repeated:
        said.append(f"Kept genes that share a name, and numbered the repeats: {listing(repeated)}.")
    pairs = () if symbols is None else zip(names, symbols, strict=True)
    known = {gene: symbol for gene, symbol in pairs if isinstance(symbol, str) and symbol}
    parts: dict[str, Any] = {"annotations": about, "notes": tuple(said), "symbols": known}
    if not isinstance(values, np.ndarray):
        return SparseExpression("data", values=values, genes=pd.Index(names), **parts)
    features = pd.DataFrame(np.ascontiguousarray(values), about.index, names, copy=False)
    return ExpressionData("data", features, **parts)
