"""The explorer's state, without any widgets: the settings, and the fit that they give."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.seedings import DEFAULT
from kmlib._common.validation import TooFewRows, as_count
from kmlib._common.wording import shorten
from kmlib.analysis.pipeline import Analysis, project
from kmlib.explorer.rows import Rows
from kmlib.explorer.sources import Source
from kmlib.explorer.tracking import Colours, carried
from kmlib.plots.colours import palette

MOST_CLUSTERS = 200


@dataclass(frozen=True)
class Settings:
    """What decides the clusters. A `k` of None is the recommended one."""

    source: Source
    k: int | None = None
    scale: str | None = None
    n_components: int | str = "default"
    roles: tuple[tuple[str, str], ...] = ()  # of the columns that were switched on or off
    init: str = DEFAULT
    random_state: int = 0
    refine: bool = True

    @property
    def preparing(self) -> dict[str, Any]:
        """The options for `project` that differ from its defaults."""
        columns = {name: {"role": role} for name, role in self.roles}
        return self._changed("scale", "n_components") | (
            {"recipe": {"columns": columns}} if columns else {}
        )

    @property
    def fitting(self) -> dict[str, Any]:
        """The same for `cluster`."""
        return self._changed("init", "random_state", "refine")

    def _changed(self, *names: str) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in names}
        return {name: value for name, value in values.items() if value != getattr(Settings, name)}


@dataclass(frozen=True, eq=False)
class Fit:
    """An analysis as it is shown, with its clusters' colours and names."""

    settings: Settings
    rows: Rows
    analysis: Analysis
    tracked: Colours = field(default_factory=Colours)
    named: dict[str, np.ndarray] = field(default_factory=dict)  # the rows given each name

    @property
    def labels(self) -> np.ndarray:
        return self.analysis.clustering.labels

    @cached_property
    def all_labels(self) -> np.ndarray:
        """A label for each of the data set's rows: -1 if it has no cluster."""
        labels = np.full(len(self.analysis.clustered), -1)
        labels[self.rows.positions] = self.labels
        return labels

    @cached_property
    def names(self) -> dict[int, str]:
        return carried(self.named, self.all_labels) if self.named else {}

    @property
    def titles(self) -> list[str]:
        return [f"{j}: {self.names[j]}" if j in self.names else str(j) for j in range(self.k)]

    @property
    def k(self) -> int:
        return self.analysis.k

    @property
    def colours(self) -> list[str]:
        return _hues(self.tracked)

    @cached_property
    def confidence(self) -> pd.Series:
        return self.analysis.assignments()["confidence"].iloc[self.rows.positions]

    @cached_property
    def result(self) -> Analysis:
        return self.analysis.named(self.names) if self.names else self.analysis

    def with_name(self, cluster: int, name: str) -> "Fit":
        """The same fit with this cluster named, or unnamed if `name` is empty."""
        if name in {other for j, other in self.names.items() if j != cluster}:
            raise ValueError(f"Another cluster is called {name!r}.")
        rows = np.flatnonzero(self.all_labels == cluster)
        named = {
            n: had for n, had in self.named.items() if n not in (self.names.get(cluster), name)
        }
        return replace(self, named=named | ({name: rows} if name else {}))

    def neighbours(self, reach: int = 3) -> dict[int, tuple[np.ndarray, list[str]]]:
        """The labels and colours of a sample of the rows, for each k within `reach` of this one."""
        sample = self.rows.sample
        fits = {self.k: (self.labels[sample], self.colours)}
        here = self.tracked.within(self.rows.positions[sample])
        for ks in [range(self.k - 1, 0, -1), range(self.k + 1, self.k + reach + 1)]:
            tracked = here
            with suppress(TooFewRows):
                for k in ks[:reach]:
                    labels = self.rows.sample_labels(k, **self.settings.fitting)
                    tracked = tracked.following(labels)
                    fits[k] = labels, _hues(tracked)
        return dict(sorted(fits.items()))


def _hues(tracked: Colours) -> list[str]:
    hues = palette(max(tracked.places) + 1)
    return [hues[place] for place in tracked.places]


class Fitter:
    """Makes fits, and keeps the latest prepared tables so that a new k costs only its fit."""

    def __init__(self) -> None:
        self._rows = lru_cache(3)(lambda kept: Rows(project(kept.source.dataset, **kept.preparing)))

    def __call__(self, settings: Settings, before: Fit | None = None) -> Fit:
        """The fit for `settings`. Its colours and names follow those of the fit `before`."""
        if settings.k is not None and as_count(settings.k, "k") > MOST_CLUSTERS:
            raise ValueError(f"The explorer shows at most {MOST_CLUSTERS} clusters.")
        rows = self._rows(replace(settings, k=None, init=DEFAULT, random_state=0, refine=True))
        choice = None
        if settings.k is None:
            choice = rows.choice = rows.choice or rows.space.choose_k()
            settings = replace(settings, k=choice.segments)
        analysis = replace(rows.space.cluster(settings.k, **settings.fitting), choice=choice)
        fit = Fit(settings, rows, analysis)
        past = before if before and before.settings.source is settings.source else fit
        return replace(fit, tracked=past.tracked.following(fit.all_labels), named=past.named)

    def switched(self, before: Fit, column: str, on: bool) -> Fit:
        """The fit with this column clustered, or kept only to describe the clusters."""
        others = tuple(pair for pair in before.settings.roles if pair[0] != column)
        tries = [(*others, (column, "feature" if on else "annotation"))]
        if others != before.settings.roles:  # to switch it back, it may do to withdraw the change
            tries.insert(0, others)
        for roles in tries:
            fit = self(replace(before.settings, roles=roles), before)
            if (column in fit.analysis.recipe.having("feature")) == on:
                return fit
        reason = fit.analysis.recipe.table["reason"].get(column)
        why = f" ({reason})" if reason else ""
        raise ValueError(f"{shorten(column)} cannot be switched {'on' if on else 'off'}{why}.")
