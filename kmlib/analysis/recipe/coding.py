"""From a data set's columns to features: numbers in original units, categories as 0 and 1."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from kmlib._common.wording import listing, shorten
from kmlib.analysis.recipe.rules import Recipe
from kmlib.io.cells import cell_text
from kmlib.io.dataset import Column, Dataset
from kmlib.io.roles import MOST_LEVELS

Levels = Mapping[str, Sequence[str]]  # Of each category.
_TRUTHS = dict.fromkeys(["true", "y", "1"], "yes") | dict.fromkeys(["false", "n", "0"], "no")


def fit_coding(data: Dataset, recipe: Recipe) -> tuple[dict[str, str], Levels]:
    """Each feature's input column, and the levels of each category."""
    sources: dict[str, str] = {}
    levels = {}
    for name, rule in recipe.having("feature").items():
        if rule.coding == "category":
            seen = {_key(label): label for label in reversed(_labels(data, name)[1])}
            if len(seen) > MOST_LEVELS:
                raise ValueError(
                    f"'{shorten(name)}' has {len(seen):,} levels, and a category may have "
                    f"{MOST_LEVELS}. Pool the rare ones, or leave it out."
                )
            levels[name] = sorted(seen.values(), key=_key)
            parts = list(_dummies(name, levels[name]))
        else:
            parts = parts_of(name, data.features.columns) if rule.coding == "vector" else [name]
        sources |= dict.fromkeys(parts, name)
    return sources, levels


def code(data: Dataset, sources: Mapping[str, str], levels: Levels) -> pd.DataFrame:
    """The features of every row. A level that the fit has not seen is blank."""
    plain = [feature for feature, source in sources.items() if source not in levels]
    features = pd.DataFrame(numbers(data, plain), data.features.index, plain, copy=False)
    dummies = {}
    for name, known in levels.items():
        codes, labels = _labels(data, name)
        places = pd.Index(map(_key, known)).get_indexer(list(map(_key, labels)))
        level = np.append(places, -1)[codes]
        if np.count_nonzero(level >= 0) < np.count_nonzero(codes >= 0) / 2 > 2:
            raise ValueError(
                f"Most values of '{shorten(name)}' are none of the fitted levels: {listing(known)}."
            )
        for feature, place in _dummies(name, known).items():
            dummies[feature] = np.where(level < 0, np.nan, level == place)
    return features.assign(**dummies)[list(sources)] if dummies else features


def numbers(data: Dataset, names: list[str]) -> np.ndarray:
    """These columns as a matrix, without a copy if they are the data set's features."""
    frame = data.features
    if list(frame.columns) != names:
        if lacking := [n for n in names if n not in frame.columns and n not in data.annotations]:
            raise ValueError(f"The rows lack these columns: {listing(lacking)}.")
        moved = [name for name in names if name not in frame.columns]
        frame = frame.assign(**{name: data.annotations[name].array for name in moved})[names]
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "fiub":
            try:
                frame = frame.assign(**{name: pd.to_numeric(frame[name].astype(object))})
            except (ValueError, TypeError) as error:
                raise ValueError(
                    f"'{shorten(name)}' is not a column of numbers: {error}."
                ) from None
    X = frame.to_numpy()
    return X if X.dtype.kind == "f" and X.itemsize >= 4 else frame.to_numpy(float, na_value=np.nan)


def parts_of(vector: str, names: Iterable[str]) -> list[str]:
    """The features that a column of vectors was spread over."""
    return [name for name in names if name.startswith(f"{vector}[")]


def _labels(data: Dataset, name: str) -> tuple[np.ndarray, list[str]]:
    """Each row's level (-1 if blank), and the levels as text."""
    codes, values = data.column(name).factorize()
    declared = dict(data.columns.get(name, Column()).levels)
    return codes, [declared.get(value) or cell_text(value) for value in values.tolist()]


def _key(label: str) -> str:
    """A level, whatever its letter case or spelling of yes and no."""
    return _TRUTHS.get(label.casefold(), label.casefold())


def _dummies(name: str, levels: Sequence[str]) -> dict[str, int]:
    """The name of each 0/1 feature, with the level that it stands for. Two levels need one."""
    if list(map(_key, levels)) == ["no", "yes"]:
        return {name: 1}
    return {f"{name}: {level}": j for j, level in enumerate(levels) if j or len(levels) != 2}
