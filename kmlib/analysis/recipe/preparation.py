"""Carry out a recipe on a data set: choose its features and rows, and make the matrix."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.validation import as_matrix
from kmlib._common.wording import count, listing, shareable
from kmlib.analysis.recipe import methods
from kmlib.analysis.recipe.coding import code, fit_coding
from kmlib.analysis.recipe.fitted import (
    FittedRecipe,
    Rows,
    plain_dataset,
    require_no_infinity,
    usable_rows,
    values_present,
)
from kmlib.analysis.recipe.fitting import MEASURED, fit_transform
from kmlib.analysis.recipe.proposal import as_read, propose
from kmlib.analysis.recipe.rules import Recipe, Rule
from kmlib.data import as_dataset
from kmlib.io.dataset import Dataset
from kmlib.io.names import find

# The reading options that hold for the next file too. The others name this file's parts.
_LASTING = ("id", "sheet", "missing", "transpose", "decimal", "header", "encoding", "values")


@dataclass(frozen=True, eq=False, repr=False)
class Preparation:
    """A fitted recipe with the rows that it was fitted on. `matrix` holds those that are usable."""

    fitted: FittedRecipe
    rows: Rows
    weights: np.ndarray | None
    matrix: np.ndarray
    notes: tuple[str, ...]

    @property
    def recipe(self) -> Recipe:
        return self.fitted.recipe

    @property
    def step(self) -> Any:
        """The fitted step of expression data or a questionnaire, or None."""
        return self.fitted.step

    @property
    def scale(self) -> str:
        return self.recipe.scale

    @property
    def columns(self) -> pd.Index:
        """The names of the matrix's columns."""
        names, transform = self.rows.features.columns, self.fitted.transform
        if transform is None:
            same = len(names) == self.matrix.shape[1]
            return (
                names if same else pd.Index([f"axis {j + 1}" for j in range(self.matrix.shape[1])])
            )
        axes = {1: ["cos", "sin"], 2: "xyz"}
        ends = [
            f"{', '.join(names[g])} ({axis})" for g in transform.circles for axis in axes[len(g)]
        ]
        return pd.Index([*names[transform.straight], *ends])

    def transform(self, rows: Any) -> np.ndarray:
        """New rows, prepared as the fitted ones were. A frame's columns are matched by name."""
        features = self.fitted.features(self.fitted.read(rows))
        require_no_infinity(features)
        return self.fitted.matrix(features)

    def __repr__(self) -> str:
        return "\n".join([f"Preparation of {count(len(self.matrix), 'row')}", *self.notes])


def prepare(features: Any, scale: str = "auto", *, genes: int | None = None) -> Preparation:
    """Fit the preparation of a table of numbers, in which blanks are NaN, or of a data set.

    - "auto": what suits each column, and a metric learned from the data; or "expression", for what
      looks like gene expression.
    - "minmax", "standard": that scaling of each column.
    - "log": logarithms of the columns with heavy tails, then min-max.
    - "expression": normalised logarithms of the `genes` most variable genes.
    - "cosine", "correlation": each row at unit length, after centring for "correlation".
    - "none": the columns as they are.
    """
    recipe = Recipe(scale=scale, genes=genes)
    if isinstance(features, Dataset):
        return fit_recipe(features, recipe)
    if not isinstance(features, pd.DataFrame):
        X = as_matrix(features, finite=False)
        names = [f"column_{j + 1}" for j in range(X.shape[1])]
        features = pd.DataFrame(X, columns=names, copy=False)
    if features.columns.has_duplicates:
        raise ValueError(
            f"Columns share a name: {listing(features.columns[features.columns.duplicated()])}."
        )
    data = plain_dataset(features)
    if scale == "auto" and features.shape[1] >= 200:  # Reading tells whether they are genes.
        data = replace(data, kind=as_dataset(data.features.to_numpy(), missing="none").kind)
    return fit_recipe(data, recipe, keep_rows=True)


def fit_recipe(
    data: Dataset, given: Recipe, weights: Any = None, scales: Any = None, keep_rows: bool = False
) -> Preparation:
    """Complete the recipe for this data set, and fit it. `weights`: a column, or one a row."""
    from kmlib.analysis.expression import is_expression

    lasting = {name: data.options[name] for name in _LASTING if name in data.options}
    reading = json.loads(
        json.dumps(lasting, default=lambda v: v.tolist() if hasattr(v, "tolist") else [*v])
    )
    if given.scale == "auto" and is_expression(data):
        given = replace(given, scale="expression")
    given, weights, notes = _with_weights(data, replace(given, reading=reading), weights)
    if given.genes is not None and given.scale != "expression":
        raise ValueError('`genes=` applies to expression data only: add `scale="expression"`.')
    recipe, step = _complete(data, given, weights, scales or data.options.get("scales"))

    sources, levels = ({}, {}) if step else fit_coding(data, recipe)
    features = step.features(data) if step else code(data, sources, levels)
    sources = sources or {name: name for name in features.columns}
    least = 0 if recipe.scale == "expression" else _least_values(features, sources)
    rows = usable_rows(features, step and step.left_out(data), sources, least, recipe.scale)
    _refuse_a_remainder(rows)
    weights = None if weights is None else weights[rows.clustered]

    transform, inputs = None, []
    if recipe.scale != "expression":
        inputs, ranges = list(data.features.columns), getattr(step, "ranges", {})
        rules = {name: recipe.columns.get(source, Rule()) for name, source in sources.items()}
        if step:
            rules = {
                name: replace(rule, coding="rating" if name in ranges else "number")
                for name, rule in rules.items()
            }
        transform = fit_transform(
            rows.features.to_numpy(), rules, list(sources.values()), recipe.scale,
            learn=recipe.metric and not step, weights=weights, ranges=ranges,
        )  # fmt: skip
    rated = {n: c for n, c in data.columns.items() if c.kind == "rating" and not step}
    answers = {name: c.levels for name, c in rated.items() if c.levels and name in sources}
    fitted = FittedRecipe(recipe, step, inputs, sources, levels, answers, least, transform)
    fitted = replace(fitted, recipe=_with_learned_weights(fitted))
    notes = [*(step.notes if step else ()), *methods.describe(data, fitted, rows), *notes]
    fitted = replace(fitted, recipe=replace(fitted.recipe, methods=tuple(map(shareable, notes))))
    matrix = fitted.matrix(features if keep_rows else rows.features)
    return Preparation(fitted, rows, weights, matrix, tuple(notes))


def _complete(
    data: Dataset, given: Recipe, weights: np.ndarray | None, scales: Any
) -> tuple[Recipe, Any]:
    """The whole recipe, and the fitted step of expression data or a questionnaire."""
    aside = {
        n: Rule(r.role, reason=r.reason)
        for n, r in given.columns.items()
        if r.role not in ("", "feature")
    }
    if given.scale == "expression":
        from kmlib.analysis.expression import fit_expression

        step: Any = fit_expression(data, given.genes)
        rules = as_read(data, list(step.inputs))
        rules |= {name: rule for name, rule in aside.items() if name in rules}
        gene = Rule("feature", "gene", "log", 1.0, "among the most variable")
        return replace(given, columns=rules | dict.fromkeys(step.inputs, gene)), step
    rules = as_read(data)
    asked = [
        *given.having("feature").items(),
        *((n, r) for n, r in rules.items() if r.role == "feature"),
    ]
    is_other = any(r.coding == "category" or n in data.annotations for n, r in asked)
    if scales is None and (data.kind != "questionnaire" or is_other):
        return propose(data, given, weights), None

    from kmlib.analysis.questionnaire import fit_questionnaire

    aside = {name: rule for name, rule in aside.items() if name in rules}
    answers = data.features.drop(columns=list(aside), errors="ignore")
    step = fit_questionnaire(replace(data, features=answers), scales)
    for name, rule in rules.items():
        if name in step.inputs and rule.role == "feature":
            weight = given.columns.get(name, rule).weight
            rules[name] = Rule("feature", "rating", "none", weight, rule.reason or "an item")
        else:
            unused = rule.role == "feature"
            rules[name] = (
                Rule("annotation", reason="no item") if unused else replace(rule, coding="")
            )
    return replace(given, columns=rules | aside), step


def _with_weights(
    data: Dataset, recipe: Recipe, weights: Any
) -> tuple[Recipe, np.ndarray | None, list[str]]:
    """The rows' weights: as given, or in the column that the recipe or the file declares."""
    declared = [
        n for n, c in data.columns.items() if c.role == "weight" and n not in recipe.columns
    ]
    columns = [*recipe.having("weight"), *declared]
    if weights is None and not columns:
        return recipe, None, []
    rules = dict(recipe.columns) | dict.fromkeys(
        columns, Rule("annotation", reason="other weights")
    )
    source = ""
    if weights is None or isinstance(weights, str):
        names = [
            *data.annotations.columns,
            *(() if recipe.scale == "expression" else data.features),
        ]
        name = find(weights or columns[0], names, "weights")
        rules[name], source = Rule("weight", reason="each row's weight"), f" by {name}"
        weights = data.column(name)
    elif isinstance(weights, pd.Series) and weights.index.is_unique:
        index = data.annotations.index  # By label where that is possible, and else by position.
        weights = weights.reindex(index) if index.isin(weights.index).all() else weights
    try:
        values = np.array(pd.to_numeric(pd.Series(weights).astype(object)), float)
    except (ValueError, TypeError) as error:
        raise ValueError(f"`weights=` must be numbers: {error}.") from None
    if len(values) != len(data.ids):
        raise ValueError(
            f"`weights=` has {len(values):,} values for {count(len(data.ids), 'row')}."
        )
    if (bad := (values < 0) | np.isinf(values)).any():
        where = f"{values[bad][0]:g} at row {data.ids[bad.argmax()]}"
        raise ValueError(f"`weights=` must be finite and not negative, but is {where}.")
    notes = [f"Weighted the rows{source}: a row of weight w counts as w rows."]
    if blank := np.isnan(values).sum():
        notes.append(f"{count(blank, 'row')} without a weight did not shape the clusters.")
    if not (values := np.nan_to_num(values)).any():
        raise ValueError("`weights=` is zero or blank in every row.")
    return replace(recipe, columns=rules), values, notes


def _least_values(features: pd.DataFrame, sources: dict[str, str]) -> int:
    """A row needs half as many values as the usual row has."""
    X = features.to_numpy()
    counts = values_present(X[:: 1 + len(X) // 10_000], sources)
    return int(np.ceil(np.median(counts[counts > 0]) / 2)) if counts.any() else 1


def _refuse_a_remainder(rows: Rows) -> None:
    if rows.clustered.mean() < 0.1:
        reasons = "; ".join(f"{n:,}: {why}" for why, n in rows.left_out.value_counts().items())
        raise ValueError(
            f"Nearly all rows would be left out ({reasons}), which leaves "
            f"{count(len(rows.features), 'row')}. Check the table, or choose other `columns=`."
        )


def _with_learned_weights(fitted: FittedRecipe) -> Recipe:
    """The recipe with the weight that each column has in the fit."""
    recipe, transform = fitted.recipe, fitted.transform
    if transform is None:
        return recipe
    sources = list(fitted.sources.values())
    weights = {sources[j]: float(transform.weights[c]) for c, j in enumerate(transform.straight)}
    rules = dict(recipe.columns)
    for name, rule in recipe.having("feature").items():
        if rule.weight is None:
            learned = recipe.scale == "auto" and rule.coding in (*MEASURED, "yes/no")
            rules[name] = replace(rule, weight=weights.get(name, 1.0), learned=learned)
    return replace(recipe, columns=rules)
