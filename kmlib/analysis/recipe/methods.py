"""A sentence for each thing that a fitted recipe did."""

import numpy as np

from kmlib._common.wording import Private, count, listing, shorten
from kmlib.analysis.recipe.fitted import FittedRecipe, Rows
from kmlib.analysis.recipe.proposal import CONSTANT, DISCRETE, EMPTY, SPARSE
from kmlib.analysis.recipe.transform import Transform
from kmlib.io.dataset import Dataset

_SCALES = {
    "minmax": "Scaled each column to run from 0 to 1.",
    "log": "Scaled each column to run from 0 to 1.",
    "standard": "Scaled each column to mean 0 and variance 1.",
    "cosine": "Compared the rows by their shape, whatever their size (cosine distance).",
    "correlation": "Compared the rows by their shape, whatever their level (correlation distance).",
    "none": "Kept the columns in their own units.",
}
_CODINGS = {
    "number": "Scaled {columns} to mean 0 and variance 1.",
    "duration": "Took {names} in seconds, scaled to variance 1.",
    "rating": "Put the {items} on one scale, each by its range.",
    "yes/no": "Weighted the {items} of yes or no by how well each correlates with another.",
    "pixel": "Put {columns} of one kind, such as pixels, on one scale, each by its range.",
    "category": "Coded {names} by level, with at most the variance of one number for a column.",
    "vector": "Scaled the vectors of {names} as a whole, to variance 1 along their main axis.",
    "hour": "Placed {names} on the circle of the day.",
    "latitude": "Placed {names}, with the longitude, on the sphere.",
}


def describe(data: Dataset, fitted: FittedRecipe, rows: Rows) -> list[str]:
    recipe, transform = fitted.recipe, fitted.transform
    notes = []
    for reason in EMPTY, CONSTANT, SPARSE:
        if names := [n for n, rule in recipe.columns.items() if rule.reason == reason]:
            notes.append(f"Set aside {count(len(names), f'{reason} column')}: {listing(names)}.")
    if names := [n for n, rule in recipe.columns.items() if rule.reason == DISCRETE]:
        notes.append(
            f"Set aside {count(len(names), 'column')} with {DISCRETE}, whose gaps would be taken "
            f"for groups: {listing(names)}. `columns=` chooses the features."
        )
    for reason, number in rows.left_out.value_counts().items():
        notes.append(f"Gave no cluster to {count(number, 'row')}: {reason}.")
    if transform is None:
        return notes

    features = recipe.having("feature")
    if names := [n for n, rule in features.items() if rule.transform == "log"]:
        notes.append(f"Logged {count(len(names), 'heavy-tailed column')}: {listing(names)}.")
    notes += _wild_values(data, transform, rows)
    if recipe.scale != "auto":
        notes.append(_SCALES[recipe.scale])
    elif fitted.step:
        notes.append("Put the features on one scale, each by the range of its answers.")
    else:
        for coding, sentence in _CODINGS.items():
            if names := [n for n, rule in features.items() if rule.coding == coding]:
                counts = {
                    "columns": count(len(names), "column"),
                    "items": count(len(names), "item"),
                }
                notes.append(sentence.format(names=listing(names), **counts))
    return notes + _blanks(rows) + _weights(fitted, transform)


def wild_cells(transform: Transform, X: np.ndarray) -> np.ndarray:
    """The row and the feature of each value beyond the limits, as two arrays."""
    ends = transform.logged(np.array([np.fmin.reduce(X), np.fmax.reduce(X)]))
    some = np.flatnonzero((ends[0] < transform.low) | (ends[1] > transform.high))
    values = transform.part(some).logged(X[:, some])
    row, place = np.nonzero((values < transform.low[some]) | (values > transform.high[some]))
    return np.array([row, some[place]])


def _wild_values(data: Dataset, transform: Transform, rows: Rows) -> list[str]:
    X, names = rows.features.to_numpy(), rows.features.columns
    row, column = wild_cells(transform, X)
    if not len(row):
        return []
    ids = data.ids[np.flatnonzero(rows.clustered)[row]]
    cases = [
        f"{X[i, j]:,.10g} in {shorten(names[j], 20)}, row {shorten(id, 20)}"
        for i, j, id in zip(row[:6], column, ids, strict=False)
    ]
    moved = f"Moved {count(len(row), 'wild value')} in towards the rest of the column"
    more = f"; and {len(row) - 6:,} more" * (len(row) > 6)
    public = f"{moved} ({listing(names[np.unique(column)])})."
    return [Private.of(f"{moved}: {'; '.join(cases)}{more}.", public)]


def _blanks(rows: Rows) -> list[str]:
    X = rows.features.to_numpy()
    if not np.isnan(X.sum()):
        return []
    blanks = np.isnan(X).sum(axis=1)
    return [
        f"Imputed {count(blanks.sum(), 'blank cell')} ({blanks.sum() / X.size:.1%}) in "
        f"{count((blanks > 0).sum(), 'row')} from the mean of the most similar rows."
    ]


def _weights(fitted: FittedRecipe, transform: Transform) -> list[str]:
    rules = fitted.recipe.having("feature")
    learned = {name: rule.weight or 0 for name, rule in rules.items() if rule.learned}
    given = [f"{n} {r.weight:g}" for n, r in rules.items() if not r.learned and r.weight != 1]
    notes = []
    if transform.mixed:
        notes.append(
            f"Whitened {count(len(transform.mixed), 'measurement')} by the covariance between "
            "neighbouring rows, which shrinks what varies within every group."
        )
    if any(abs(weight - 1) > 0.05 for weight in learned.values()):
        least, *_, most = (
            f"{learned[n]:.2f} ({shorten(n, 30)})"
            for n in sorted(learned, key=learned.__getitem__) * 2
        )
        notes.append(f"The weights learned from the data run from {least} to {most}.")
    return notes + [f"Gave columns the weights that were asked for: {listing(given)}."] * bool(
        given
    )
