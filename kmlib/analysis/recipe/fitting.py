"""Fit the numbers of a `Transform` to a table's features, as their rules say."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kmlib._engine.blas import serial_blas
from kmlib.analysis.recipe import distribution, imputation, metric
from kmlib.analysis.recipe.geometry import circular_groups
from kmlib.analysis.recipe.proposal import CODE_LEVELS
from kmlib.analysis.recipe.rules import Rule
from kmlib.analysis.recipe.transform import SHAPES, Transform
from kmlib.scaling import fit_min_max, summary_of

BY_RANGE = ("rating", "yes/no", "pixel")
MEASURED = ("number", "duration")


def fit_transform(
    X: np.ndarray,
    rules: Mapping[str, Rule],
    sources: Sequence[str],
    scale: str,
    *,
    learn: bool,
    weights: np.ndarray | None,
    ranges: Mapping[str, tuple[float, float]],
) -> Transform:
    """`rules` and `sources` give each feature's rule and input column; `ranges`, any known ends."""
    each, p = list(rules.values()), X.shape[1]
    sample = X[distribution.sample_rows(len(X), weights, distribution.sample_size(p))]
    units, endless = np.zeros(p), np.full(p, np.inf)
    for j in (j for j, rule in enumerate(each) if rule.transform == "log"):
        units[j] = distribution.log_unit(_known(sample[:, j]))
    circles = circular_groups({name: rule.coding for name, rule in rules.items()})
    shape, ones, none = scale * (scale in SHAPES), np.ones(p + len(circles)), np.empty((0, 0))
    fit = Transform(units, -endless, endless, circles, shape, 0 * ones, ones, ones, none, [], none)
    # The feature behind each column of the matrix.
    behind = [*fit.straight, *(group[0] for group in circles for _ in range(len(group) + 1))]
    columns = [each[j] for j in behind]

    if scale == "auto":
        names = list(rules)
        judged = [j for j in range(p) if each[j].coding in (*MEASURED, "rating", "yes/no")]
        fit = _with_limits(fit, X, sample, [j for j in judged if names[j] not in ranges])
        known = {c: ranges[names[j]] for c, j in enumerate(behind) if names[j] in ranges}
        fit = _equalised(fit, fit.placed(sample), columns, [sources[j] for j in behind], known)
    elif scale in ("minmax", "log", "standard"):
        fit = _plainly_scaled(fit, X, scale == "standard", weights)

    rows = distribution.sample_rows(len(X), weights, max(min(imputation.ROWS, 10**6 // p), 100))
    fit = replace(
        fit, prototypes=imputation.fit_prototypes((fit.placed(X[rows]) - fit.offset) / fit.scale)
    )
    if scale == "auto" and learn:
        rows = distribution.sample_rows(len(X), weights, metric.ROWS)
        free = [c for c, rule in enumerate(columns) if rule.coding in MEASURED and rule.weight != 0]
        if len(free) <= metric.MOST_COLUMNS:
            fit = _with_metric(fit, X[rows], free)
        if len(flags := [c for c, rule in enumerate(columns) if rule.coding == "yes/no"]) > 2:
            fit = _with_flag_weights(fit, X[rows], flags)
    given = [fit.weights[c] if r.weight is None else r.weight for c, r in enumerate(columns)]
    return replace(fit, weights=np.array(given, float))


def _known(x: np.ndarray) -> np.ndarray:
    """A column's values, sorted and without blanks; 0 if it has none."""
    x = np.sort(x[~np.isnan(x)]).astype(float, copy=False)
    return x if len(x) else np.zeros(1)


def _with_limits(fit: Transform, X: np.ndarray, sample: np.ndarray, judged: list[int]) -> Transform:
    """Limits that a few values, far beyond all others of their column, are moved in to."""
    low, high, logged = fit.low.copy(), fit.high.copy(), fit.logged(sample)
    ends = fit.logged(np.array([np.fmin.reduce(X), np.fmax.reduce(X)]))
    for j in judged:
        x = _known(logged[:, j])
        margin = distribution.WILD * distribution.deviation(distribution.winsorised(x))
        first, last = distribution.reach(x, margin)
        if len(sample) < len(X) and (ends[0, j] < first - margin or ends[1, j] > last + margin):
            whole = fit.part([j]).logged(X[:, [j]])  # A small group is rare.
            first, last = distribution.reach(_known(whole[:, 0]), margin)
        if first < last:
            low[j], high[j] = first - margin, last + margin
    return replace(fit, low=low, high=high)


def _equalised(
    fit: Transform,
    sample: np.ndarray,
    rules: list[Rule],
    sources: list[str],
    ranges: Mapping[int, tuple[float, float]],
) -> Transform:
    """Centre the columns, and give each input column the pull of one standardised number.

    Rating items and pixels keep their relative variances on their ranges. The parts of a vector or
    place keep theirs, with variance 1 along its main axis. A category has a total variance of 1.
    """
    offset, scale, variance = np.empty((3, len(rules)))
    groups: dict[tuple[str, str], list[int]] = {}
    for c, rule in enumerate(rules):
        x = _known(sample[:, c])
        cut = distribution.few(len(x))
        span = np.ptp(ranges[c]) if c in ranges else x[-1 - cut] - x[cut] or x[-1] - x[0] or 1.0
        x = distribution.winsorised(x) if rule.coding in MEASURED else x
        offset[c], deviation = x[0] + (x - x[0]).mean(), distribution.deviation(x)
        if rule.coding in MEASURED:
            scale[c] = deviation or 1.0
        else:
            scale[c] = span if rule.coding in BY_RANGE else 1.0
            variance[c] = (deviation / scale[c]) ** 2
            groups.setdefault((rule.coding, sources[c] * (rule.coding not in BY_RANGE)), []).append(
                c
            )
    for (coding, _), group in groups.items():
        if coding in BY_RANGE:
            total = variance[group].mean()
        elif coding == "category":  # A rare level must not become an outlier.
            total = max(variance[group].sum(), 0.125 if len(group) == 1 else 0.25)
        else:
            part = np.nan_to_num(sample[:: 1 + len(sample) // 2000, group] - offset[group])
            total = np.linalg.norm(part, 2) ** 2 / len(part)
        scale[group] *= np.sqrt(total) or 1.0
    return replace(fit, offset=offset, scale=scale)


def _plainly_scaled(
    fit: Transform, X: np.ndarray, standard: bool, weights: np.ndarray | None
) -> Transform:
    """Min-max or standard scaling of every column, over all its values that have weight."""
    if placed := bool(fit.circles or (standard and fit.units.any())):
        X = fit.placed(X)
    if not standard:
        X = X if weights is None or weights.all() else X[weights > 0]
        ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)], float)
        scaling = fit_min_max(np.nan_to_num(ends if placed else fit.logged(ends)))
    elif not np.isnan(X.sum()):
        scaling = summary_of(X, weights).standard()
    else:
        mass = np.ones(len(X)) if weights is None else weights
        parts = [summary_of(np.nan_to_num(x)[:, None], mass * ~np.isnan(x)).standard() for x in X.T]
        offset, scale = np.hstack([[part.offset, part.scale] for part in parts])
        return replace(fit, offset=offset, scale=scale)
    return replace(fit, offset=scaling.offset, scale=scaling.scale)


def _with_metric(fit: Transform, X: np.ndarray, free: list[int]) -> Transform:
    """Learn the weights and metric of the continuous measurements. Their total variance stays."""
    values = {c: _known(x) for c, x in zip(free, fit.placed(X)[:, free].T, strict=True)}
    mixed = [c for c in free if distribution.is_continuous(values[c], CODE_LEVELS)]
    if len(mixed) < 2:
        return fit
    Z = fit.scaled(X)[:, mixed]
    complete = ~np.isnan(fit.placed(X)[:, mixed]).any(axis=1)  # Filled values lie too close.
    sample = Z[complete] if complete.sum() >= min(100, len(Z) / 2) else Z
    clumps = np.diag([distribution.clump_weight(values[c]) for c in mixed])
    learned = metric.learn_metric(sample @ clumps)
    rivals = [np.eye(len(mixed)), clumps, *([] if learned is None else [clumps @ learned])]
    volumes = [np.exp(np.linalg.slogdet(rival)[1] / len(mixed)) for rival in rivals]
    best = np.argmin(
        [metric.looseness(sample @ r / v) for r, v in zip(rivals, volumes, strict=True)]
    )
    deviations, weights = (Z @ rivals[best]).std(axis=0), fit.weights.copy()
    if best == 0:
        return fit
    # Rounded, so that the weights that are shown are exactly those that are used.
    sizes = deviations if best == 2 else clumps.diagonal()
    weights[mixed] = (sizes / np.sqrt(np.mean(sizes**2))).round(3)
    if best == 1:
        return replace(fit, weights=weights)
    return replace(fit, weights=weights, mixed=mixed, metric=rivals[best] / deviations)


@serial_blas()
def _with_flag_weights(fit: Transform, X: np.ndarray, flags: list[int]) -> Transform:
    """Any yes/no item splits the rows cleanly, but shows groups only as far as others agree.
    So each is weighted by its strongest correlation. Their total variance stays."""
    Z = fit.scaled(X)[:, flags]
    deviations = Z.std(axis=0)
    Z = (Z - Z.mean(axis=0)) / np.where(deviations > 1e-9, deviations, np.inf)
    correlations = abs(Z.T @ Z[:, :500]) / len(Z)
    np.fill_diagonal(correlations, 0)
    sizes, weights = np.maximum(correlations.max(axis=1), 0.1), fit.weights.copy()
    weights[flags] = (sizes / np.sqrt(np.average(sizes**2, weights=deviations**2 + 1e-9))).round(3)
    return replace(fit, weights=weights)
