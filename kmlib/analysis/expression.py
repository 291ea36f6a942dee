"""The expression recipe: normalise each sample, take logarithms, keep the most variable genes."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.validation import as_count
from kmlib._common.wording import count
from kmlib.io.dataset import Dataset
from kmlib.io.expression.dataset import values_of
from kmlib.io.expression.values import KINDS, kind_of, some_rows

GENES = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """The fitted step. It holds a few numbers for each gene that it uses, and none for a sample."""

    values: str
    prior: float
    inputs: tuple[str, ...]
    means: tuple[float, ...]
    n_components: int | None
    notes: tuple[str, ...]

    def features(self, dataset: Dataset) -> pd.DataFrame:
        X, genes = values_of(dataset)
        places = genes.get_indexer(self.inputs)
        if np.mean(places >= 0) < 0.5:
            raise ValueError("The new samples lack most of the model's genes.")
        logs = _logs(some_rows(X, X.shape[0]), self.values, self.prior)[:, places]
        logs[:, places < 0] = np.nan
        return pd.DataFrame(logs, dataset.annotations.index, list(self.inputs))

    def matrix(self, features: pd.DataFrame) -> np.ndarray:
        X = features.to_numpy()
        return np.ascontiguousarray(np.where(np.isnan(X), self.means, X))

    def left_out(self, dataset: Dataset) -> np.ndarray:
        return np.where(np.nan_to_num(values_of(dataset)[0]).any(axis=1), "", "no values")

    def as_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Expression":
        parts: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in saved.items()}
        return cls(**parts)


def is_expression(dataset: Dataset) -> bool:
    """Whether the expression recipe is this data set's default. `load` has seen to that."""
    return dataset.kind == "expression"


def fit_expression(dataset: Dataset, genes: int | None = None) -> Expression:
    """Fit the recipe on the `genes` most variable genes."""
    X, names = values_of(dataset)
    kind, X = kind_of(X), some_rows(X, 5_000)
    prior = 100.0
    if kind not in ("logged", "intensities"):
        prior = max(1.0, 5e6 / float(np.quantile(np.nansum(X, axis=1), 0.1)))
    logs = _logs(X, kind, prior)
    wanted = GENES if genes is None else as_count(genes, "genes")
    kept = np.sort(np.argsort(-np.nanvar(logs, axis=0), kind="stable")[:wanted])
    note = f"Took the values as {KINDS[kind]}; kept the {count(len(kept), 'most variable gene')}."
    means = tuple(np.nanmean(logs[:, kept], axis=0).tolist())
    return Expression(kind, prior, tuple(names[kept]), means, None, (note,))


def _logs(X: np.ndarray, kind: str, prior: float) -> np.ndarray:
    if kind == "logged":
        return X
    if kind == "intensities":
        return np.log2(np.maximum(X, prior))
    return np.log2(prior + X * 1e6 / np.maximum(np.nansum(X, axis=1, keepdims=True), 1))
