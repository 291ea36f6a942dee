"""Follow clusters from one fit to the next, since their numbers go by size and so change."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

SAME = 0.75  # the Jaccard overlap above which a cluster still deserves its name


def overlaps(groups: Iterable[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """The Jaccard overlap of each group of row numbers (rows) with each cluster (columns).

    A row that has no cluster has the label -1.
    """
    sizes = np.bincount(labels + 1)[1:]
    table = []
    for rows in groups:
        shared = np.bincount(labels[rows] + 1, minlength=len(sizes) + 1)[1:]
        table.append(shared / np.maximum(len(rows) + sizes - shared, 1))
    return np.reshape(table, (-1, len(sizes)))


@dataclass(frozen=True)
class Colours:
    """Each cluster's place in the palette, and the rows that last had each colour."""

    places: list[int] = field(default_factory=list)
    rows: dict[int, np.ndarray] = field(default_factory=dict)

    def following(self, labels: np.ndarray) -> "Colours":
        """The colours of the next fit.

        Those on show go to the clusters that overlap them most, then those shown earlier. Any
        clusters that are left get new ones.
        """
        places = np.full(labels.max() + 1, -1)
        for offered in [self.places, [place for place in self.rows if place not in self.places]]:
            wanting = np.flatnonzero(places < 0)
            shared = overlaps([self.rows[place] for place in offered], labels)[:, wanting]
            for i, j in zip(*linear_sum_assignment(shared, maximize=True), strict=True):
                places[wanting[j]] = offered[i]
        unused = (place for place in count() if place not in self.rows)
        chosen = [int(place) if place >= 0 else next(unused) for place in places]
        now = {place: np.flatnonzero(labels == j) for j, place in enumerate(chosen)}
        return Colours(chosen, self.rows | now)

    def within(self, sample: np.ndarray) -> "Colours":
        """The same for a sample of the rows, numbered by their places in it."""
        rows = {place: np.flatnonzero(np.isin(sample, had)) for place, had in self.rows.items()}
        return Colours(self.places, rows)


def carried(named: dict[str, np.ndarray], labels: np.ndarray) -> dict[int, str]:
    """The names of those clusters that are much the same as the rows that were given the name."""
    shared = overlaps(named.values(), labels)
    return {
        int(row.argmax()): name for name, row in zip(named, shared, strict=True) if row.max() > SAME
    }
