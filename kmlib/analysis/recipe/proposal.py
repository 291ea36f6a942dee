"""Propose a recipe for a table. What the user's own recipe says is kept."""

from collections import Counter
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from kmlib._common.wording import count, listing
from kmlib.analysis.disclosure import MAX_LEVELS
from kmlib.analysis.recipe import distribution
from kmlib.analysis.recipe.coding import numbers, parts_of
from kmlib.analysis.recipe.rules import Recipe, Rule
from kmlib.io.dataset import Column, Dataset
from kmlib.io.names import coordinate, is_hour_name, is_personal_name, is_quantity_name

EMPTY, CONSTANT, SPARSE = "empty", "constant", "nearly empty"
DISCRETE = "few distinct values"
RATING_LEVELS = 11  # The most that a rating scale has, from 0 to 10.
CODE_LEVELS = 7  # A column with more distinct values than this is not taken for codes.


def propose(data: Dataset, given: Recipe, weights: np.ndarray | None) -> Recipe:
    """A rule for each of the data set's columns."""
    rules = as_read(data)
    if unknown := [name for name in given.having("feature") if name not in rules]:
        raise ValueError(f"The recipe has columns that the table lacks: {listing(unknown)}.")
    told = {name: rule for name, rule in given.columns.items() if name in rules}
    for name, rule in told.items():
        rules[name] = _overlaid(rules[name], rule)
    for name, rule in rules.items():
        if rule.role == "feature" and not rule.coding:
            is_number = pd.to_numeric(data.column(name), errors="coerce").notna().any()
            rules[name] = replace(rule, coding="number" if is_number else "category")

    features = {name: rule for name, rule in rules.items() if rule.role == "feature"}
    chosen = {n for n, r in features.items() if r.reason == "chosen" or told.get(n, Rule()).role}
    plain = [name for name, rule in features.items() if rule.coding not in ("category", "vector")]
    X = numbers(data, plain)
    useless = _uninformative(X, given.scale, len(plain) == len(features))
    found = {plain[j]: Rule("left out", reason=reason) for j, reason in useless.items()}
    if given.scale in ("auto", "log"):
        rows = distribution.sample_rows(len(X), weights, distribution.sample_size(len(plain)))
        sample = pd.DataFrame(X[rows], columns=plain, dtype=float).drop(columns=list(found))
        found |= _by_distribution(sample, features, chosen, given.scale == "auto")
    for name, rule in found.items():  # A column that says nothing is left out, even if chosen.
        own = told.get(name, Rule()) if rule.role != "left out" else Rule()
        rules[name] = _overlaid(_overlaid(rules[name], rule), own)
    for name, rule in rules.items():
        if rule.role == "feature":
            rules[name] = replace(rule, transform=rule.transform or "none")
        else:
            rules[name] = Rule(rule.role, reason=rule.reason)
    recipe = replace(given, columns=rules)
    if not recipe.having("feature"):
        raise ValueError("No column is left to cluster on: each is blank or set aside.")
    if not chosen:
        _refuse_a_remainder(data, recipe)
    return recipe


def as_read(data: Dataset, features: list[str] | None = None) -> dict[str, Rule]:
    """The roles and codings that reading the table has settled."""
    names = list(data.features.columns) if features is None else features
    owners = {part: name for name, about in data.columns.items() if about.kind == "vector"
              for part in parts_of(name, names)}  # fmt: skip
    roles = dict.fromkeys(data.annotations.columns, "annotation")
    roles |= dict.fromkeys((owners.get(name, name) for name in names), "feature")
    listed = {n: c for n, c in data.columns.items() if n in roles or c.role in ("id", "left out")}
    rules = {}
    for name in listed | roles:
        about = listed.get(name, Column())
        role = "feature" if roles.get(name) == "feature" else about.role or roles[name]
        coding = about.kind if about.kind not in ("", "text", "date") else ""
        rules[name] = Rule(role, coding or "number" * (role == "feature"), reason=about.reason)
    return rules


def _overlaid(rule: Rule, over: Rule) -> Rule:
    parts = {part: value for part, value in asdict(over).items() if value not in (None, "")}
    return replace(rule, **parts) if over != Rule() else rule


@np.errstate(invalid="ignore")  # Infinity is refused later, with its place.
def _uninformative(X: np.ndarray, scale: str, alone: bool) -> dict[int, str]:
    """The empty columns, and those that are constant but for rounding, unless all are."""
    low, high = np.fmin.reduce(X).astype(float), np.fmax.reduce(X).astype(float)
    if alone and np.isnan(low).all():
        raise ValueError("Every cell is blank: there is nothing to cluster.")
    rounding = 4 * np.finfo(X.dtype).eps * np.maximum(abs(low), abs(high))
    constant = (high == low) | (high - low <= rounding) & ((low % 1 != 0) | (high % 1 != 0))
    if scale in ("none", "cosine", "correlation") or (alone and (constant | np.isnan(low)).all()):
        constant[:] = False
    return {
        int(j): CONSTANT if constant[j] else EMPTY for j in np.flatnonzero(constant | np.isnan(low))
    }


def _by_distribution(
    sample: pd.DataFrame, rules: dict[str, Rule], chosen: set[str], auto: bool
) -> dict[str, Rule]:
    """Logarithms for heavy tails and, for the "auto" scale, each column's coding."""
    ordered = np.sort(np.ascontiguousarray(sample.to_numpy().T))
    values = {name: x[~np.isnan(x)] for name, x in zip(sample.columns, ordered, strict=True)}
    free = {name: x for name, x in values.items() if rules[name].coding in ("number", "duration")}
    found = {}
    if auto:
        fullest = max(map(len, values.values()), default=0)
        sparse = [
            name for name, x in values.items() if len(x) < fullest / 10 and name not in chosen
        ]
        found = dict.fromkeys(sparse, Rule("annotation", reason=SPARSE))
        free = {name: x for name, x in free.items() if name not in found and len(x)}
        found |= _circular(free) | _pixels(free)
    for name, x in free.items():
        if name not in found and distribution.has_heavy_tail(x):
            found[name] = Rule(transform="log", reason="heavy tail")
    if auto:
        common = {n: distribution.common_values(x) for n, x in free.items() if n not in found}
        discrete = {
            n: v for n, v in common.items() if len(v) <= min(RATING_LEVELS, len(free[n]) / 4)
        }
        others = [n for n in rules if n in values or rules[n].coding == "vector"]
        measured = sum(n not in discrete and not found.get(n, Rule()).role for n in others)
        found |= _discrete(sample, discrete, measured, chosen)
    return found


def _circular(values: dict[str, np.ndarray]) -> dict[str, Rule]:
    """Hours of the day, and pairs of a latitude and a longitude: by name, if the range agrees."""

    def within(name: str, low: float, high: float) -> bool:
        x = distribution.winsorised(values[name])
        return low <= x[0] and x[-1] <= high

    hours = [name for name in values if is_hour_name(name) and within(name, 0, 24)]
    found = dict.fromkeys(hours, Rule(coding="hour", reason="an hour of the day, on a circle"))
    axes = {part: name for name in values if (part := coordinate(name))}
    for (axis, place), north in axes.items():
        east = axes.get(("longitude", place))
        if axis == "latitude" and east and within(north, -90, 90) and within(east, -180, 360):
            found[north] = Rule(coding="latitude", reason="a place, on the sphere")
            found[east] = Rule(coding="longitude", reason="a place, on the sphere")
    return found


def _pixels(values: dict[str, np.ndarray]) -> dict[str, Rule]:
    """Many columns, most of which are named as pixels, or often reach the same two bounds."""
    if len(values) < 30:
        return {}
    named = sum(name.lower().startswith(("pixel", "px")) for name in values)
    bounds = Counter(
        (x[1], x[-2])
        for x in values.values()
        if len(x) > 10 and x[1] == x[2] and x[-3] == x[-2]
        if np.count_nonzero(np.diff(x)) > RATING_LEVELS + 1
    )
    if max(named, *bounds.values(), 0) <= len(values) / 2:
        return {}
    return dict.fromkeys(values, Rule(coding="pixel", reason="one of many values on one scale"))


def _discrete(
    sample: pd.DataFrame, levels: dict[str, np.ndarray], measured: int, chosen: set[str]
) -> dict[str, Rule]:
    """Rules for the columns with few distinct values, beside so many `measured` others.

    k-means would cut at the gaps between such values whether or not there are groups, and they may
    be codes. So beside measurements they are clustered only as a battery of related items, or if
    their name says that they are quantities, or if the user chose them.
    """
    flags = [name for name, values in levels.items() if len(values) <= 2]
    items = [name for name in levels if name not in flags]
    found = {}
    # A battery's items have equally many levels, or else correlate with the others.
    sizes, related = Counter(len(levels[name]) for name in items), _related(sample[items])
    battery = [n for n in items if n in related or sizes[len(levels[n])] >= 3 or not measured]
    if len(battery) >= 3 and (len(battery) > measured or len(related) >= 3):
        found = dict.fromkeys(battery, Rule(coding="rating", reason="one of several rating items"))
    if not (measured or found) or len(_related(sample[flags])) >= 3:
        found |= dict.fromkeys(flags, Rule(coding="yes/no", reason="one of several yes/no items"))
    for name in levels.keys() - found.keys():
        if name in chosen:
            found[name] = Rule(coding="category" if name in flags else "")
        elif name in flags or (
            measured and len(levels[name]) <= CODE_LEVELS and not is_quantity_name(name)
        ):
            found[name] = Rule("annotation", reason=DISCRETE)
    return found


def _related(items: pd.DataFrame) -> set[str]:
    """The columns that correlate with at least two others, beyond chance.

    The dummies of one category, which are never set together, do not count.
    """
    if items.shape[1] < 3:
        return set()
    X = items.head(2_000).rank().to_numpy()
    X = np.nan_to_num(X - np.nanmean(X, axis=0))
    X /= np.maximum(np.linalg.norm(X, axis=0), 1e-300)
    high = (X > 0).astype(float)
    related = (abs(X.T @ X[:, :200]) * np.sqrt(len(X)) > 3.3) & (high.T @ high[:, :200] > 0)
    np.fill_diagonal(related, False)
    return set(items.columns[related.sum(axis=1) >= 2])


def _refuse_a_remainder(data: Dataset, recipe: Recipe) -> None:
    """Stop if the features are a small remainder of a table of categories or answers."""
    features = recipe.having("feature")
    if any(rule.coding == "vector" for rule in features.values()):
        return
    aside = [name for name in recipe.having("annotation") if not is_personal_name(name)]
    if len(aside) < 5 * len(features):
        return
    categories = [n for n in aside if 1 < data.column(n).head(10_000).nunique() <= MAX_LEVELS]
    if len(categories) >= 5 * len(features) and len(data.annotations) > MAX_LEVELS:
        raise ValueError(
            f"Nearly all of the table was set aside: {count(len(categories), 'column')} of "
            f"categories or worded answers ({listing(categories, 4)}), which leaves only "
            f"{listing(features)}. Name what to cluster on with `columns=`, which also takes "
            "categories; for a questionnaire's answers, give their order with `scales=`."
        )
