"""The section on the columns that were not clustered. `sections` offers it with the others."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kmlib._common.wording import shorten
from kmlib.analysis.disclosure import HANDFUL
from kmlib.report.markdown import listing, number, text
from kmlib.report.show import say, table

if TYPE_CHECKING:
    from kmlib.analysis.pipeline import Analysis

CLUSTERS, COLUMNS = 30, 20  # the most that a table shows
LEVEL = 0.05  # of significance
_EFFECTS = {"eta squared": "η²", "Cramér's V": "V"}


def which_clusters(k: int) -> str:
    return "each cluster" if k <= CLUSTERS else f"the first {CLUSTERS} clusters"


def differences(outcomes: pd.DataFrame) -> str:
    """A sentence on the columns in which the clusters differ; empty if none was tested."""
    tests = _ranked(outcomes).dropna(subset="p")
    if tests.empty:
        return ""
    found = [
        f"{text(shorten(name))} ({test.effect.replace('eta squared', 'η²')} {test.effect_size:.2f})"
        for name, test in tests[tests["p_adjusted"] < LEVEL].iterrows()
    ]
    if not found:
        names = listing(tests.index, 3)
        return f"The clusters show no clear difference in {names}, which they were not built on."
    if len(found) > 4:
        found[3:] = [f"{len(found) - 3} more"]
    names = " and ".join(filter(None, [", ".join(found[:-1]), found[-1]]))
    return f"The clusters also differ in {names}, which they were not built on."


def outcomes(result: pd.DataFrame, analysis: Analysis | None = None) -> None:
    """The table of `Analysis.outcomes`, as a paper would print it.

    Given the analysis too, it names the columns that are not in the table.
    """
    tests = _ranked(result)
    if not tests.empty:
        _outcome_tables(result, tests)
    if analysis is not None and len(rest := analysis.annotations.columns.difference(tests.index)):
        say(f"""
            Not shown: {listing(rest)}. Ask for a column by name with `outcomes=`; one that could
            single out people is shown only then.
        """)
    elif tests.empty:
        say("There are no other columns to set against the clusters.")


def _outcome_tables(result: pd.DataFrame, tests: pd.DataFrame) -> None:
    every = [name for name in result.columns if not isinstance(name, str)]
    clusters = every[:CLUSTERS]
    lines = {}
    for name, test in tests.head(COLUMNS).iterrows():
        values = result.loc[name, clusters]
        if test.effect == "eta squared":
            lines[name, "mean (SD)"] = [_mean_and_deviation(*values[c]) for c in clusters]
        else:
            for level, percents in values.iterrows():
                lines[name, level] = [np.nan if p != p else f"{p:.0f}%" for p in percents]
    frame = pd.DataFrame(lines, clusters).T.rename_axis(["Column", ""])
    some = f" for the {COLUMNS} strongest" * (len(tests) > COLUMNS)
    say(f"""
        These columns took no part in the clustering, so they are a check from outside.
        [Table](#outcomes) describes them by cluster, and [table](#outcome-tests) tests the
        differences{some}.
    """)
    caption = f"""The other columns in {which_clusters(len(every))} (columns): means with standard
        deviations, or percentages of the cluster."""
    caption += f" A dash stands for {HANDFUL} people or fewer." * bool(frame.isna().any(axis=None))
    table(frame, "outcomes", caption)

    tested = {
        "n": tests["n"].astype(int),
        "Effect size": [
            np.nan if np.isnan(size) else f"{_EFFECTS[effect]} = {size:.2f}"
            for effect, size in zip(tests["effect"], tests["effect_size"], strict=True)
        ],
        "Test": tests["test"].replace("", np.nan),
        "Statistic": tests["statistic"],
        "p": tests["p"].map(_p_value, na_action="ignore"),
        "Adjusted p": tests["p_adjusted"].map(_p_value, na_action="ignore"),
    }
    caption = """Tests of those differences. η² is the share of the variance that lies between the
        clusters, and V is Cramér's; both run from 0 to 1. The adjustment for many tests is Holm's.
        The tests take the rows to be independent."""
    table(pd.DataFrame(tested).head(COLUMNS).rename_axis("Column"), "outcome-tests", caption)


def _ranked(outcomes: pd.DataFrame) -> pd.DataFrame:
    """A line for each column, strongest first. The root of η² is on the scale of V."""
    tests = outcomes.droplevel("level")
    tests = tests[~tests.index.duplicated()]
    strength = tests["effect_size"].astype(float) ** np.where(
        tests["effect"] == "eta squared", 0.5, 1
    )
    return tests.iloc[np.argsort(-strength.round(9).to_numpy(), kind="stable")]


def _mean_and_deviation(mean: float, deviation: float) -> str | float:
    if np.isnan(mean):
        return np.nan
    return f"{number(mean)} ({'–' if np.isnan(deviation) else number(deviation)})".replace("-", "−")


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
