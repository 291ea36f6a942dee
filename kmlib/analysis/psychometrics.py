"""How well a questionnaire's items hang together."""

import numpy as np
import pandas as pd

from kmlib.io.scales import Scales


def alpha(keyed: pd.DataFrame) -> float:
    """Cronbach's alpha of items that are keyed alike, among the people who answered them all."""
    complete, m = keyed.dropna(), keyed.shape[1]
    total = complete.sum(axis=1).var()
    return (
        float(m / (m - 1) * (1 - complete.var().sum() / total)) if m > 1 and total > 0 else np.nan
    )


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
    r = answers[:5000].corr(min_periods=10).min(axis=None)
    return bool(r < -max(0.3, 4 / np.sqrt(max(len(answers), 1))))


def _with_rest(keyed: pd.DataFrame) -> pd.Series:
    """Each item's correlation with the mean of the other items."""
    rest = keyed.rsub(keyed.sum(axis=1), axis=0).div(keyed.count(axis=1) - 1, axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return keyed.corrwith(rest.replace([np.inf, -np.inf], np.nan))
