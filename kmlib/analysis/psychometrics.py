"""Statistics of a questionnaire: reliability, dimensions, and the clusters' mean answers."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kmlib.analysis.disclosure import HANDFUL
from kmlib.io.scales import Scales

_ROWS = 5_000  # Enough to know a correlation to within 0.03.
_LOADING = 0.3  # The least with which an item joins a drafted scale.


def alpha(keyed: pd.DataFrame) -> float:
    """Cronbach's alpha of items that are keyed alike, among the people who answered them all."""
    complete, m = keyed.dropna(), keyed.shape[1]
    total = complete.sum(axis=1).var()
    return (
        float(m / (m - 1) * (1 - complete.var().sum() / total)) if m > 1 and total > 0 else np.nan
    )


def reliability(answers: pd.DataFrame, scales: Scales) -> pd.DataFrame:
    """Each scale's number of items and of people with a score, its mean, SD and alpha."""
    scores = scales.scores(answers)
    return pd.DataFrame(
        {
            "items": {name: len(items) for name, items in scales.scales.items()},
            "people": scores.count(),
            "mean": scores.mean(),
            "SD": scores.std(),
            "alpha": {name: alpha(scale.keyed(answers)) for name, scale in scales.keys.items()},
        }
    ).rename_axis("scale")


def item_statistics(answers: pd.DataFrame, scales: Scales) -> pd.DataFrame:
    """Each item's mean as answered, and how it agrees, once keyed, with the rest of its scale.

    An item that is keyed the `wrong way` opposes the rest by more than two standard errors. Items
    are turned one at a time, since one wrong item also drags down the others' correlations.
    """
    tables = {}
    for name, scale in scales.keys.items():
        keyed = scale.keyed(answers)
        table = answers[keyed.columns].agg(["mean", "std"]).T.set_axis(["mean", "SD"], axis=1)
        table["reversed"] = keyed.columns.isin(scale.reverse)
        table["item-rest r"] = _with_rest(keyed)
        table["alpha without"] = [alpha(keyed.drop(columns=item)) for item in keyed]
        signs = pd.Series(1, keyed.columns)
        for _ in range(len(signs) // 2):
            errors = (_with_rest((keyed - keyed.mean()) * signs) * np.sqrt(keyed.count())).fillna(0)
            if errors.min() > -2:
                break
            signs[errors.idxmin()] *= -1
        tables[name] = table.assign(**{"wrong way": signs < 0})
    return pd.concat(tables, names=["scale", "item"])


def are_opposed(answers: pd.DataFrame) -> bool:
    """Whether two items correlate negatively, to a degree that matters and beyond chance."""
    r = answers[:_ROWS].corr(min_periods=10).min(axis=None)
    return bool(r < -max(0.3, 4 / np.sqrt(np.clip(len(answers), 1, _ROWS))))


def parallel_analysis(answers: pd.DataFrame, random_state: int = 0) -> pd.DataFrame:
    """The eigenvalues of the items' correlations, beside those of items shuffled one by one.

    A component is `kept` while it beats 95% of 40 shuffles (Buja and Eyuboglu 1992).
    """
    rng = np.random.default_rng(random_state)
    Z = _standardised(answers, rng).to_numpy()
    tables = (Z if i == 0 else rng.permuted(Z, axis=0) for i in range(41))
    observed, *shuffled = (np.linalg.eigvalsh(table.T @ table / len(Z))[::-1] for table in tables)
    chance = np.quantile(shuffled, 0.95, axis=0)
    kept = np.logical_and.accumulate(observed > chance)
    index = pd.RangeIndex(1, len(observed) + 1, name="component")
    return pd.DataFrame({"eigenvalue": observed, "shuffled": chance, "kept": kept}, index)


def group_items(answers: pd.DataFrame, random_state: int = 0) -> list[pd.Series]:
    """Items that could make scales, each with its loading on a varimax-rotated factor.

    There are as many factors as parallel analysis keeps. A negative loading calls for reversal.
    """
    from sklearn.decomposition import FactorAnalysis

    if not (factors := int(parallel_analysis(answers, random_state)["kept"].sum())):
        return []
    Z = _standardised(answers, np.random.default_rng(random_state))
    model = FactorAnalysis(factors, tol=1e-4 * len(Z), rotation="varimax", svd_method="lapack")
    loadings = pd.DataFrame(model.fit(Z.to_numpy()).components_.T, Z.columns)
    loadings = loadings[loadings.abs().max(axis=1) >= _LOADING]
    factor = loadings.abs().idxmax(axis=1)
    groups = [loadings.loc[factor == j, j] for j in factor.unique()]
    # Most items of a scale point its way; on a tie, the first does.
    return [g * np.sign(2 * np.sign(g).sum() + np.sign(g.iloc[0])) for g in groups if len(g) > 1]


def mean_intervals(
    values: pd.DataFrame, labels: ArrayLike, weights: ArrayLike | None = None
) -> pd.DataFrame:
    """Each cluster's `mean` of each column, with its `SD` and 95% interval from `low` to `high`.

    Means are weighted as if rows were repeated. The intervals take the weights as sampling weights,
    and the clusters as fixed. A mean of a handful of rows is blank.
    """
    from scipy.special import stdtrit

    w, labels = _weights(values, weights), np.asarray(labels)
    n, total = (w > 0).groupby(labels).sum(), w.groupby(labels).sum()
    mean = (values * w).groupby(labels).sum() / total
    squares = (values - mean.loc[labels].to_numpy()) ** 2
    sd = np.sqrt((w * squares).groupby(labels).sum() / total * n / (n - 1))
    error = np.sqrt((w**2 * squares).groupby(labels).sum() * n / (n - 1)) / total
    reach = error * stdtrit(n.to_numpy() - 1, 0.975)
    parts = {"mean": mean, "SD": sd, "low": mean - reach, "high": mean + reach}
    table = pd.DataFrame(
        {name: part.where(n > HANDFUL).stack(future_stack=True) for name, part in parts.items()}
    )
    return table.rename_axis(["cluster", "feature"])


def band_shares(
    bands: pd.DataFrame, labels: ArrayLike, weights: ArrayLike | None = None
) -> pd.DataFrame:
    """The share of each cluster (columns) in each band of `Scales.severities` (rows)."""
    w = pd.Series(1.0 if weights is None else np.asarray(weights), bands.index)
    tables = {
        scale: w.groupby([band.array, np.asarray(labels)], observed=False).sum().unstack()
        for scale, band in bands.items()
    }
    return pd.concat(
        {s: table / table.sum() for s, table in tables.items()}, names=["scale", "band"]
    )


def explained(
    values: pd.DataFrame, labels: ArrayLike, weights: ArrayLike | None = None
) -> pd.Series:
    """The share of each column's variance that lies between the clusters: eta squared."""
    w, groups = _weights(values, weights), np.asarray(labels)
    centred = values - (values * w).sum() / w.sum()
    between = (centred * w).groupby(groups).sum() ** 2 / w.groupby(groups).sum()
    return between.sum() / (w * centred**2).sum()


def _weights(values: pd.DataFrame, weights: ArrayLike | None) -> pd.DataFrame:
    """Each value's weight, which is 0 for a blank."""
    return values.notna().mul(1.0 if weights is None else np.asarray(weights), axis=0)


def _standardised(answers: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A sample of the rows as z-scores, with blanks at the mean."""
    rows = answers.iloc[np.sort(rng.permutation(len(answers))[:_ROWS])]
    centred = (rows - rows.mean()).fillna(0).loc[:, rows.std() > 0]
    return centred / centred.std(ddof=0)


def _with_rest(keyed: pd.DataFrame) -> pd.Series:
    """Each item's correlation with the mean of the other items."""
    rest = keyed.rsub(keyed.sum(axis=1), axis=0).div(keyed.count(axis=1) - 1, axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return keyed.corrwith(rest.replace([np.inf, -np.inf], np.nan))
