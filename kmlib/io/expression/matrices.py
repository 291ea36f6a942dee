"""The options of `load` for a matrix of expression, which stays sparse if it is."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kmlib.io.dataset import Dataset
from kmlib.io.expression.dataset import ExpressionData, expression_data, values_of
from kmlib.io.expression.genes import are_genes
from kmlib.io.expression.tables import GENOME, IN_DOUBT
from kmlib.io.expression.values import MANY_GENES, look_like_genes, rows_may_be_genes, some_rows
from kmlib.io.names import select


def is_expression(X: np.ndarray, transpose: bool | None) -> bool:
    """Whether an array without names holds expression. An error if its orientation is in doubt."""
    X = X.T if transpose else X
    if X.shape[1] < MANY_GENES:
        return False
    some = some_rows(X, 200)
    if transpose is None and len(X) >= GENOME and rows_may_be_genes(some):
        raise ValueError(IN_DOUBT)
    return look_like_genes(some, *X.shape)


def as_expression(data: Dataset) -> ExpressionData:
    values, genes = values_of(data)
    return expression_data(values, data.annotations, genes, notes=data.notes)


def oriented(data: ExpressionData, transpose: bool | None, columns: Any) -> ExpressionData:
    """A matrix that should have a sample in each row, and is transposed if the rows are genes."""
    values, genes = values_of(data)
    if transpose is None:
        transpose = are_genes(data.ids) and not are_genes(genes)
    if columns is None and not transpose:
        return data
    if columns is not None:
        places = genes.get_indexer(select(columns, list(genes)))
        values, genes = values[:, places], genes[places]
    if not transpose:
        return _rebuilt(data, values, data.annotations, genes, [])
    values = values.T if isinstance(values, np.ndarray) else values.T.tocsr()
    about = pd.DataFrame(index=genes.rename("sample"))
    return _rebuilt(data, values, about, data.ids, ["The matrix has a gene in each row."])


def with_samples(data: ExpressionData, columns: Any) -> ExpressionData:
    """The chosen samples of a format in which they are the columns."""
    if columns is None:
        return data
    values, genes = values_of(data)
    places = data.ids.get_indexer(select(columns, list(data.ids)))
    return _rebuilt(data, values[places], data.annotations.iloc[places], genes, [])


def _rebuilt(
    data: ExpressionData, values: Any, about: pd.DataFrame, genes: pd.Index, notes: list[str]
) -> ExpressionData:
    new = expression_data(values, about, genes, notes=[*notes, *data.notes[1:]])
    return replace(new, symbols=data.symbols, sources=data.sources)
