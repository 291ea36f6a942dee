"""A few plain rules that reproduce the clusters: the leaves of a small classification tree."""

from dataclasses import dataclass, field
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from kmlib.analysis.disclosure import HANDFUL

ROWS = 5_000  # The tree grows on a sample; its accuracy is measured on all rows.
FEATURES = 30  # The most that are tried.
PER_RULE = 4  # The most features that one rule may name.
WORTH = 0.01  # The share of the rows that one more rule must put right.
SLACK = 0.005  # The share of a split's gain that a rounder threshold may cost.

Bounds = dict[int, tuple[float, float]]  # For each feature named, the open interval allowed.


@dataclass(frozen=True, eq=False)
class Rules:
    """Rules of which no two fit the same row, and the share of all rows that they put right.

    `table` has a line for each rule, by cluster: the `rows` that it fits, the share of those that
    are in the cluster (`precision`), and the share of the cluster that it fits (`recall`).
    """

    table: pd.DataFrame
    accuracy: float

    def __repr__(self) -> str:
        return f"{self._headline}\n{self.table.to_string(float_format='{:.2f}'.format)}"

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self.table.to_html(float_format="{:.2f}".format)
        return f'<div class="mathjax_ignore"><p>{escape(self._headline)}</p>{table}</div>'

    @property
    def _headline(self) -> str:
        return f"These rules give {self.accuracy:.1%} of the rows their cluster."


def find_rules(features: pd.DataFrame, labels: np.ndarray, weights: np.ndarray | None) -> Rules:
    """Rules on the features in their own units. A blank meets no condition."""
    X = np.asfortranarray(features.to_numpy(float))
    weights = np.ones(len(X)) if weights is None else weights
    sizes, sample = np.bincount(labels, weights), np.flatnonzero(weights > 0)
    if len(sample) > ROWS:
        sample = np.random.default_rng(0).choice(sample, ROWS, replace=False)
    votes = np.zeros((len(sample), len(sizes)))
    votes[np.arange(len(sample)), labels[sample]] = weights[sample]
    tree = _grow(_Node(X[sample], votes, {}), 2 * len(sizes) + 2)

    lines, right = [], 0.0
    for leaf in _pruned(tree, WORTH * votes.sum() * min(1, 5 / len(sizes)))[0]:
        if leaf.bounds:
            fits = np.all([(a < X[:, j]) & (X[:, j] < b) for j, (a, b) in leaf.bounds.items()], 0)
            hits = weights[fits & (labels == leaf.cluster)].sum()
            words = (_condition(features.iloc[:, j], *ends) for j, ends in leaf.bounds.items())
            shares = hits / weights[fits].sum(), hits / sizes[leaf.cluster]
            lines.append((leaf.cluster, ", ".join(words), int(fits.sum()), *shares))
            right += hits
    table = pd.DataFrame(lines, columns=["cluster", "rule", "rows", "precision", "recall"])
    table = table.sort_values(["cluster", "rows"], ascending=[True, False]).set_index("cluster")
    return Rules(table, float(right / weights.sum()))


@dataclass(eq=False)
class _Node:
    X: np.ndarray
    votes: np.ndarray  # Each row's weight, in the column of its cluster.
    bounds: Bounds
    children: list["_Node"] = field(default_factory=list)

    @property
    def cluster(self) -> int:
        return int(self.votes.sum(axis=0).argmax())

    @cached_property
    def best_split(self) -> tuple[float, int, float]:
        """The gain, the feature and the threshold."""
        votes = self.votes[:, self.votes.any(axis=0)]
        if votes.shape[1] < 2:
            return 0, 0, 0
        allowed = self.bounds if len(self.bounds) == PER_RULE else range(self.X.shape[1])
        splits = ((j, *_split(self.X[:, j], votes)) for j in allowed)
        j, gain, threshold = max(splits, key=lambda split: np.float32(split[1]))  # ties: the first
        return gain, j, threshold

    def divide(self) -> list["_Node"]:
        _, j, threshold = self.best_split
        low, high = self.bounds.get(j, (-np.inf, np.inf))
        sides = {(low, threshold): self.X[:, j] < threshold}
        sides[threshold, high] = self.X[:, j] > threshold
        self.children = [
            _Node(self.X[rows], self.votes[rows], self.bounds | {j: ends})
            for ends, rows in sides.items()
        ]
        return self.children


def _grow(root: _Node, most: int) -> _Node:
    """Keep dividing the leaf that gains most."""
    leaves = [root]
    while len(leaves) < most:
        leaf = max(leaves, key=lambda node: np.float32(node.best_split[0]))
        if leaf.best_split[0] <= 0:
            break
        leaves.remove(leaf)
        leaves += leaf.divide()
    return root


def _pruned(node: _Node, price: float) -> tuple[list[_Node], float]:
    """The leaves that put most weight right when each has this price, and their net worth."""
    alone = node.votes.sum(axis=0).max() - price
    if node.children:
        (left, a), (right, b) = (_pruned(child, price) for child in node.children)
        if a + b > alone:
            return left + right, a + b
    return [node], alone


def _split(x: np.ndarray, votes: np.ndarray) -> tuple[float, float]:
    """The greatest fall in entropy from cutting `x`, and a round threshold that all but gives it.

    Each side keeps more than a handful of rows, and the threshold is no row's value.
    """
    order = np.argsort(x)[: np.isfinite(x).sum()]
    x, below = x[order], votes[order].cumsum(axis=0)
    cuts = HANDFUL + np.flatnonzero(np.diff(x)[HANDFUL:-HANDFUL] > 0)
    if not len(cuts):
        return 0, 0
    gains = _entropy(below[-1]) - _entropy(below[cuts]) - _entropy(below[-1] - below[cuts])
    best = int(gains.astype(np.float32).argmax())
    worse = np.flatnonzero(gains < (1 - SLACK) * gains[best])
    first = worse[worse < best].max(initial=-1) + 1
    last = worse[worse > best].min(initial=len(cuts)) - 1
    return gains[best], _roundest(x[cuts[first] : cuts[last] + 2])


def _entropy(totals: np.ndarray) -> np.ndarray:
    """The entropy of the clusters' shares, times their total weight."""
    whole = totals.sum(axis=-1, keepdims=True)
    return -(totals * np.log(np.where(totals > 0, totals / whole, 1))).sum(axis=-1)


def _roundest(values: np.ndarray) -> float:
    """The number of fewest digits that lies among these sorted values and is none of them."""
    low, high = float(values[0]), float(values[-1])
    middle, coarsest = low / 2 + high / 2, int(np.ceil(np.log10(high - low)))
    for power in range(coarsest + 1, coarsest - 4, -1):
        for step in 10.0**power, 10.0**power / 2:
            number = round(round(middle / step) * step, 1 - power)
            if low < number < high and number not in values:
                return number + 0.0  # never -0
    return middle


def _condition(column: pd.Series, low: float, high: float) -> str:
    if column.dropna().isin([0, 1]).all():
        return f"{column.name}" if low > 0 else f"not {column.name}"
    if np.isinf(low) or np.isinf(high):
        side, end = ("below", high) if np.isinf(low) else ("above", low)
        return f"{column.name} {side} {end:,.15g}"
    return f"{column.name} between {low:,.15g} and {high:,.15g}"
