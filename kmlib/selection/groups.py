"""Find the separate groups: those with a valley of low density between them.

The rows are cut into many more pieces than there should be groups. Neighbours are then joined,
nearest first, unless there is a valley between them. A table without valleys ends as one.

The thresholds are calibrated by simulation: see docs/choosing-k.md.
"""

from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np

from kmlib._engine.blas import serial_blas
from kmlib._engine.threads import map_tasks
from kmlib.decomposition import fit_pca
from kmlib.selection.common import count_distinct, is_group, members, quick_fit
from kmlib.selection.dither import dither
from kmlib.selection.valleys import Valley, valley_between

# The score that a valley needs to divide two sets falls as their centres move apart: the halves
# of one normal group are 2.6 standard deviations apart, and those of a uniform one 3.5.
APART, NEEDED = (3.0, 4.5), (3.8, 2.0)
STRONG = 2.8  # without one valley of this score, there are no groups
CROWD = 10  # among more parts than this, a valley must also be empty of other parts' rows
NEIGHBOURS = 6  # In many dimensions all parts border on each other: test only the nearest.
FURTHER = 6  # k-means fits, beyond the groups found, from which the joining is repeated
FEWEST = 3  # rows in a set that can be tested
STRAY = 5  # fewer rows than that are outliers if this many group radii from everything else


class Groups(NamedTuple):
    """Each row's group (-1 for an outlier), and the score of each valley between neighbours."""

    labels: np.ndarray
    scores: list[float]

    @property
    def number(self) -> int:
        return int(self.labels.max()) + 1


@serial_blas()
def find_groups(
    X: np.ndarray, clusterings: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Each row's separate group, or -1 for an outlier.

    `clusterings` holds k-means labels for k = 1, 2, ... There may be more groups than the last k.
    """
    n = len(X)
    if n < 2 * FEWEST or len(clusterings) < 2:
        return np.zeros(n, int)
    spare = min(n // 100, 60)  # to notice more groups than were looked for
    pieces = min(max(3 * len(clusterings) // 2, 20, spare), n // FEWEST)
    # With few rows the count depends on the pieces, and it is cheap to take the median of several.
    runs = 5 if n <= 3_000 else 3 if n <= 20_000 else 1
    found = map_tasks(lambda rng: _join_pieces(X, pieces, rng), rng.spawn(runs))
    best, Z = sorted(found, key=lambda result: result[0].number)[runs // 2]
    # Small pieces can bridge a shallow valley that whole clusters would show.
    k = best.number + 1
    while best.number > 1 and k <= min(len(clusterings), best.number + FURTHER):
        other = _Partition(Z, clusterings[k - 1]).join()
        best, k = max(best, other, key=lambda groups: groups.number), k + 1
    return best.labels


def _join_pieces(X: np.ndarray, pieces: int, rng: np.random.Generator) -> tuple[Groups, np.ndarray]:
    """The groups that one cut into pieces leads to, and the rows as they were tested."""
    n, d = X.shape
    smooth, outward = dither(X, rng)
    # With many dimensions to a row, k-means can cut along a gap that is there by chance.
    components = fit_pca(smooth, min(d, n // 5, int(np.clip(np.sqrt(n), 10, 50))))
    Z = components.transform(smooth)
    labels = quick_fit(Z, count_distinct(Z, pieces), rng).labels
    # Rows at the floor or ceiling of every item would pile up into a mode: stretch them outwards.
    Z += rng.exponential(0.5, (n, 1)) * (outward @ components.axes.T)
    groups = _Partition(Z, labels).join()
    return groups if max(groups.scores, default=0) >= STRONG else Groups(np.zeros(n, int), []), Z


def _divides(valley: Valley) -> bool:
    return valley.score >= float(np.interp(valley.apart, APART, NEEDED))


class _Part:
    """Some of the rows. Parts are compared by identity."""

    def __init__(self, Z: np.ndarray, rows: np.ndarray) -> None:
        self.rows, self.points = rows, Z[rows]
        self.centre = self.points.mean(axis=0)
        self.small = len(rows) < FEWEST


class _Partition:
    """The rows in parts, and the valleys that have been measured between them."""

    def __init__(self, Z: np.ndarray, labels: np.ndarray) -> None:
        self.Z = Z
        self.parts = [_Part(Z, rows) for rows in members(labels) if len(rows)]
        self.valleys: dict[tuple[_Part, _Part], Valley] = {}

    def join(self) -> Groups:
        """Join neighbours until valleys divide them all. Those that look far apart go last."""
        while pair := self._nearest(self._touching) or self._nearest(self._unproven):
            self.parts = [part for part in self.parts if part not in pair]
            self.parts.append(_Part(self.Z, np.concatenate([part.rows for part in pair])))
            self.valleys = {key: v for key, v in self.valleys.items() if set(key).isdisjoint(pair)}
        labels = np.full(len(self.Z), -1)
        counted = is_group(np.array([len(part.rows) for part in self.parts]))
        for number, part in enumerate(compress(self.parts, counted)):
            labels[part.rows] = number
        return Groups(labels, [valley.score for valley in self.valleys.values()])

    def _unproven(self, a: _Part, b: _Part) -> bool:
        """Whether the evidence falls short of dividing the two."""
        if a.small or b.small:
            variances = [part.points.var(axis=0).sum() for part in self.parts if not part.small]
            reach = STRAY * np.sqrt(max(variances, default=np.inf))
            return bool(np.linalg.norm(a.centre - b.centre) <= reach)
        if (a, b) not in self.valleys:
            self.valleys[a, b] = self._measure(a, b)
        return not _divides(self.valleys[a, b])

    def _measure(self, a: _Part, b: _Part) -> Valley:
        valley = valley_between(a.points, b.points)
        if len(self.parts) > CROWD and _divides(valley) and valley.apart < APART[1]:
            # Two of many pieces of one cloud narrow where they meet, as others hold the rows there.
            others = np.concatenate([part.points for part in self.parts if part not in (a, b)])
            return min(valley, valley_between(a.points, b.points, others))
        return valley

    def _touching(self, a: _Part, b: _Part) -> bool:
        return self._unproven(a, b) and (a.small or b.small or self.valleys[a, b].apart < APART[1])

    def _nearest(self, wanted: Callable[[_Part, _Part], bool]) -> tuple[_Part, _Part] | None:
        """The nearest wanted pair that has no third centre in the ball between theirs."""
        centres = np.array([part.centre for part in self.parts])
        squares = np.square(centres[:, None] - centres).sum(axis=2)
        close = squares.argsort(axis=1).argsort(axis=1) <= NEIGHBOURS
        first, second = np.nonzero(np.triu(close | close.T, 1))
        for pair in np.argsort(squares[first, second], kind="stable"):
            a, b = first[pair], second[pair]
            neighbours = (squares[a] + squares[b]).min() >= squares[a, b]
            if neighbours and wanted(self.parts[a], self.parts[b]):
                return self.parts[a], self.parts[b]
        return None
