"""The expression recipe: normalise each sample, take logarithms, keep the most variable genes.

Each sample is then centred and scaled, and clustered on the components that stand above the noise.
"""

import math
import re
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.validation import as_count
from kmlib._common.wording import count, listing, shorten
from kmlib._engine.threads import map_chunks
from kmlib.decomposition import fit_pca
from kmlib.io.dataset import Dataset
from kmlib.io.expression.dataset import dense_blocks, values_of
from kmlib.io.expression.values import KINDS, kind_of
from kmlib.io.names import distinct

GENES = 1_000
FEW_GENES = 50  # The mean of fewer is part of the signal, and needs no components to reduce it.
FEWEST_COMPONENTS, MOST_COMPONENTS = 5, 50
MANY_SAMPLES = 2_000  # With more, further components cost little noise, and may hold rare types.
_JUDGED = 8_000_000  # The most stored values from which the genes are chosen.
_BLOCK = 2**17  # Values worked on at a time.


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """The fitted step. It holds a few numbers for each gene that it uses, and none for a sample.

    Unless the `values` are logged already, each sample is scaled to a common `size`: its total, or
    its mean intensity. Then an `offset` is added, which is 1 for counts, and log2 is taken. A
    sample whose own size is not above `least` gets no cluster. `inputs`, `symbols` and `means`
    have an entry for each gene that is kept.
    """

    values: str
    size: float
    offset: float
    least: float
    inputs: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    means: tuple[float, ...] = ()
    n_components: int | None = None
    notes: tuple[str, ...] = ()

    def features(self, dataset: Dataset) -> pd.DataFrame:
        """The kept genes' normalised log2 values, by symbol. A gene that is absent is blank."""
        X, kind = values_of(dataset)[0], kind_in(dataset)
        if (kind == "logged") != (self.values == "logged"):
            raise ValueError(
                f"The model was fitted to {KINDS[self.values]}, but the new values look like "
                f"{KINDS[kind]}. If they are not, add `values={self.values}`."
            )
        places, sizes = self._places(dataset), sizes_of(dataset, self.values)
        logs = np.empty((X.shape[0], len(places)), _precision(X))
        take = dense_blocks(X, places)

        def fill(start: int, stop: int) -> None:
            logs[start:stop] = self._logs(take(start, stop), sizes[start:stop])

        map_chunks(fill, len(logs), max(_BLOCK // len(places), 1))
        logs[:, places < 0] = np.nan
        if kind == "logged" and len(places) >= FEW_GENES:
            self._require_same_scale(logs[:: len(logs) // 1_000 + 1])
        return pd.DataFrame(logs, dataset.annotations.index, list(self.symbols), copy=False)

    def matrix(self, features: pd.DataFrame) -> np.ndarray:
        """Each sample less its mean, and over the square root of its standard deviation.

        This is Pareto scaling, halfway between Euclidean distance and correlation: a sample's
        contrast is partly its biology and partly how well it was measured.
        A blank stands as far from its gene's mean as the sample's other values do from theirs.
        """
        logs = features.to_numpy()
        result = np.empty(logs.shape, logs.dtype)

        def fill(start: int, stop: int) -> None:
            block = result[start:stop]
            block[:] = logs[start:stop]
            if (blank := np.isnan(block)).any():
                excess = np.nansum(block - self.means, axis=1) / (~blank).sum(axis=1).clip(1)
                np.copyto(block, np.add.outer(excess, self.means), where=blank)
            if block.shape[1] >= FEW_GENES:
                block -= block.mean(axis=1, keepdims=True)
                variances = np.einsum("ij,ij->i", block, block) / block.shape[1]
                block /= np.maximum(variances, 1e-12)[:, None] ** 0.25

        map_chunks(fill, len(logs), max(_BLOCK // logs.shape[1], 1))
        return result

    def left_out(self, dataset: Dataset) -> np.ndarray:
        """Why each sample gets no cluster; empty if it gets one."""
        X = values_of(dataset)[0]
        reasons = np.where(sizes_of(dataset, self.values) > self.least, "", "next to no expression")
        if isinstance(X, np.ndarray):
            places = self._places(dataset)
            blank = np.isnan(X[:, places[places >= 0]]).mean(axis=1)
            reasons = np.where(blank > 0.5, "most genes are blank", reasons)
        return reasons

    def markers(
        self, features: pd.DataFrame, labels: np.ndarray, n: int, only_higher: bool = False
    ) -> pd.DataFrame:
        """Each cluster's `n` genes that differ most from all other samples, in standard deviations.

        `mean` and `others` are means of normalised logarithms, and the fold change is their gap.
        """
        logs, k = features.to_numpy(), labels.max() + 1
        known, sums, squares = np.zeros((3, k, logs.shape[1]))
        for start in range(0, len(logs), step := max(_BLOCK // logs.shape[1], 1)):
            block = logs[start : start + step] - self.means
            member = np.equal.outer(np.arange(k), labels[start : start + step]).astype(float)
            known += member @ ~np.isnan(block)
            sums += member @ np.nan_to_num(block, copy=False)
            squares += member @ block**2
        with np.errstate(invalid="ignore", divide="ignore"):
            total = known.sum(axis=0)
            spread = np.sqrt(squares.sum(axis=0) / total - (sums.sum(axis=0) / total) ** 2)
            inside, others = sums / known, (sums.sum(axis=0) - sums) / (total - known)
            scores = (inside - others) / spread
        table = pd.DataFrame(
            {
                "cluster": np.repeat(np.arange(k), logs.shape[1]),
                "feature": self.symbols * k,
                "gene": self.inputs * k,
                "mean": (inside + self.means).ravel(),
                "others": (others + self.means).ravel(),
                "difference": scores.ravel(),
                "log2_fold_change": (inside - others).ravel(),
            }
        )
        strength = (table.difference if only_higher else table.difference.abs()).round(9)
        order = (
            strength[np.isfinite(strength) & (strength > 0)]
            .sort_values(ascending=False, kind="stable")
            .index
        )
        top = table.loc[order].groupby("cluster").head(n)
        return top.sort_values("cluster", kind="stable", ignore_index=True)

    def as_dict(self) -> dict[str, Any]:
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        return {name: list(x) if isinstance(x, tuple) else x for name, x in parts.items()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Expression":
        step = cls(
            saved["values"],
            float(saved["size"]),
            float(saved["offset"]),
            float(saved["least"]),
            tuple(map(str, saved["inputs"])),
            tuple(map(str, saved["symbols"])),
            tuple(map(float, saved["means"])),
            saved["n_components"] and as_count(saved["n_components"], "n_components"),
            tuple(map(str, saved["notes"])),
        )
        if not (
            step.values in KINDS
            and len(step.inputs) == len(step.symbols) == len(step.means) > 0
            and np.isfinite([step.size, step.offset, step.least, *step.means]).all()
            and min(step.size, step.offset) > 0
        ):
            raise ValueError("its expression step is inconsistent")
        return step

    def _logs(self, X: Any, sizes: np.ndarray) -> Any:
        """Normalised log2 values. Zero counts stay zero, so that sparse ones stay sparse."""
        X = X.astype(_precision(X))
        if self.values == "logged":
            return X
        factors = (self.size / np.where(sizes > 0, sizes, np.inf)).astype(X.dtype)
        if self.values == "intensities":
            return np.log2(self.offset + _dense(X).clip(0) * factors[:, None])
        if isinstance(X, np.ndarray):
            X *= factors[:, None]
            X += self.offset
            return np.multiply(np.log(X, out=X), 1 / math.log(2), out=X)  # Faster than log2.
        X.data = np.log2(1 + X.data * np.repeat(factors, np.diff(X.indptr)))
        return X

    def _require_same_scale(self, logs: np.ndarray) -> None:
        """Refuse logarithms that were centred or standardised by gene, or are in another base.

        Genes differ in level far more than samples do, so on one scale each sample follows the
        fitted means with a slope of about 1. That cannot be seen if the fitted genes were centred.
        """
        means = np.array(self.means) - np.mean(self.means)
        if means.std() < 1:
            return
        known = ~np.isnan(logs)
        centred = known * (means - (known @ means / known.sum(axis=1).clip(1))[:, None])
        squares = np.square(centred).sum(axis=1)
        slopes = (np.nan_to_num(logs) * centred).sum(axis=1)[squares > 0] / squares[squares > 0]
        if len(slopes) and not 0.4 < np.mean(slopes) < 2.5:
            raise ValueError(
                "The new samples are on another scale than the model's: their genes' levels follow "
                f"the fitted ones with a slope of {np.mean(slopes):.2f}, and not 1. Are they "
                "z-scores, logarithms to another base, or from another platform?"
            )

    def _places(self, dataset: Dataset) -> np.ndarray:
        """Where each kept gene is, or -1: by its id, that without its version, or its symbol."""
        genes = values_of(dataset)[1]
        places = genes.get_indexer(self.inputs)
        if (places < 0).any():
            symbols = getattr(dataset, "symbols", {})
            known = {symbols[gene]: j for j, gene in enumerate(genes) if gene in symbols}
            known |= {_unversioned(gene): j for j, gene in enumerate(genes)}
            for i in np.flatnonzero(places < 0):
                places[i] = known.get(_unversioned(self.inputs[i]), known.get(self.symbols[i], -1))
            places[pd.Index(places).duplicated()] = -1
        if 2 * (places >= 0).sum() <= len(places):
            lacking = listing(np.array(self.inputs)[places < 0], 3)
            raise ValueError(
                f"The new samples have only {(places >= 0).sum():,} of the model's "
                f"{len(places):,} genes, and need most of them. They lack {lacking}; "
                f"they have {listing(genes, 3)}."
            )
        return places


def is_expression(dataset: Dataset) -> bool:
    """Whether the expression recipe is this data set's default, as `load` has found."""
    return dataset.kind == "expression"


def fit_expression(dataset: Dataset, genes: int | None = None) -> Expression:
    """Fit the recipe to a data set, keeping its `genes` most variable genes."""
    wanted = GENES if genes is None else as_count(genes, "genes")
    (X, names), kind = values_of(dataset), kind_in(dataset)
    sizes = sizes_of(dataset, kind)
    if (sizes > 0).sum() < 2:
        raise ValueError(
            f"Clustering needs several samples, and this has {(sizes > 0).sum()} with values. If "
            "each sample has a file of its own, give the folder that holds them."
        )
    least = min(float(np.median(sizes[sizes > 0])) / 100, 1_000) * (kind != "logged")
    usable = np.flatnonzero(sizes > least)
    most = max(_JUDGED * X.shape[0] // X.size, MANY_SAMPLES)
    rows = np.sort(np.random.default_rng(0).permutation(usable)[:most])
    X, sizes = X[rows], sizes[rows]
    step = _normalisation(kind, X, sizes, least)

    if not isinstance(X, np.ndarray):
        X.sum_duplicates()
    logs = step._logs(X, sizes)
    means, variances = _moments(logs)
    kept = np.argsort(-variances.round(9), kind="stable")[:wanted]
    if not len(kept := np.sort(kept[variances[kept] > 1e-10])):
        raise ValueError("No gene differs between the samples, once they are normalised.")
    symbols = getattr(dataset, "symbols", {})
    step = replace(
        step,
        inputs=tuple(names[kept]),
        symbols=tuple(distinct(symbols.get(gene, gene) for gene in names[kept])[0]),
        means=tuple(means[kept].tolist()),
    )

    judged = f", as judged on {len(rows):,} samples" * (len(rows) < len(usable))
    notes = [f"Kept the {count(len(kept), 'most variable gene')} of {len(names):,}{judged}."]
    components = None
    if len(kept) >= FEW_GENES:
        notes.append(
            "Centred each sample over those genes, and divided it by the square root of its "
            "standard deviation (Pareto scaling)."
        )
        components = MOST_COMPONENTS
        if len(usable) <= MANY_SAMPLES:
            components = components_above_noise(step.matrix(pd.DataFrame(_dense(logs[:, kept]))))
    return replace(step, n_components=components, notes=(*step.notes, *notes))


def components_above_noise(X: np.ndarray) -> int:
    """Horn's parallel analysis: how many components hold more than with each gene shuffled."""
    most = min(MOST_COMPONENTS, len(X) - 1, X.shape[1])
    shuffled = np.random.default_rng(0).permuted(np.sort(X, axis=0), axis=0)
    above = fit_pca(X, most).variance > fit_pca(shuffled, most).variance
    return min(max(int(above.cumprod().sum()), FEWEST_COMPONENTS), most)


def sizes_of(dataset: Dataset, kind: str) -> np.ndarray:
    """Each sample's library size, its mean intensity, or how many logarithms it has."""
    X, genes = values_of(dataset)
    stored = X if isinstance(X, np.ndarray) else X.data
    if stored.dtype.kind not in "biuf":
        raise ValueError("The expression recipe needs numbers in every column.")
    if not isinstance(X, np.ndarray):
        sizes = np.zeros(X.shape[0])
        filled = np.diff(X.indptr) > 0
        sizes[filled] = np.add.reduceat(stored, X.indptr[:-1][filled], dtype=_sum_type(stored))
    else:
        sizes = np.add.reduce(X, axis=1, dtype=float, where=~np.isnan(X))
    is_counted = kind not in ("logged", "intensities")
    if not np.isfinite(sizes).all() or (is_counted and np.fmin.reduce(stored, None, initial=0) < 0):
        for i in range(X.shape[0]):
            row = _dense(X[i : i + 1])[0]
            bad = np.isinf(row) | (is_counted & (row < 0)) | (np.isnan(row) & np.isnan(sizes[i]))
            if bad.any():
                raise ValueError(
                    f"Sample {shorten(dataset.ids[i])} has {row[bad][0]:g} for the gene "
                    f"{shorten(genes[bad][0])}, which cannot be among {KINDS[kind]}. Correct it, "
                    "or say what the values are with `values=`."
                )
    if is_counted:
        return sizes
    known = (~np.isnan(X)).sum(axis=1) if isinstance(X, np.ndarray) else np.diff(X.indptr)
    return known if kind == "logged" else sizes / known.clip(1)


def _normalisation(kind: str, X: Any, sizes: np.ndarray, least: float) -> Expression:
    """The step without its genes."""
    took, size, offset = f"Took the values as {KINDS[kind]}", 1.0, 1.0
    if kind == "logged":
        note = f"{took}, and left them as they are."
    elif kind == "intensities":
        size, X = float(np.median(sizes)), _dense(X)
        # About half of the genes are off in any one tissue, so the median is the background.
        offset = float(max(np.nanmedian(X), np.quantile(X[X > 0], 0.01)))
        note = (
            f"{took}: scaled the samples to one mean, floored them at 0, added the "
            f"background (their median, {offset:,.4g}), and took log2."
        )
    else:
        # Adding less than one read of a small library would make the faintest genes the most
        # variable, although their zeros tell only how deeply a sample was sequenced.
        size = float(f"{np.clip(np.quantile(sizes, 0.1), 100, 1e6):.2g}")
        note = f"{took}: scaled each sample to a total of {size:,.0f}, added 1, and took log2."
    return Expression(kind, size, offset, least, notes=(note,))


def _moments(logs: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean and variance. A blank counts as the mean, so it lowers the variance."""
    n, d = logs.shape
    if not isinstance(logs, np.ndarray):
        genes, stored = logs.indices.astype(np.intp), logs.data.astype(float)
        means, squares = (np.bincount(genes, x, d) / n for x in (stored, stored**2))
        return means, (squares - means**2) * (squares - means**2 > 1e-6 * squares)
    known = (~np.isnan(logs)).sum(axis=0)
    means = np.nansum(logs, axis=0, dtype=float) / known.clip(1)
    return means, np.nansum((logs - means) ** 2, axis=0) / n * (2 * known > n)


def kind_in(dataset: Dataset) -> str:
    return str(dataset.options.get("values") or kind_of(values_of(dataset)[0]))


def _precision(X: Any) -> type:
    return np.float64 if isinstance(X, np.ndarray) and X.dtype != np.float32 else np.float32


def _sum_type(stored: np.ndarray) -> Any:
    """Summing in another type would copy all the values, so only the narrow types are widened."""
    return stored.dtype if stored.itemsize >= 4 else np.float32


def _dense(X: Any) -> np.ndarray:
    return np.asarray(X if isinstance(X, np.ndarray) else X.toarray())


def _unversioned(gene: str) -> str:
    return re.sub(r"^(ENS\w+|[NX][MR]_\d+)\.\d+$", r"\1", gene)
