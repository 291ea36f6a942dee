"""The explorer's tables, as HTML. All text that comes from data goes through `escape`."""

from html import escape
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from kmlib._common.wording import count, shorten
from kmlib.analysis import profiles
from kmlib.explorer.session import Fit
from kmlib.report.show import number

LISTED = 50  # rows of a selection, or columns of a recipe
FEATURES = 12


def paragraph(text: object, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(str(text))}</p>'


def progress(text: str) -> str:
    return f'<p class="kmlib-busy"><progress></progress> {escape(text)}…</p>'


def status(fit: Fit) -> str:
    """The verdict on the data, if it is in, and the fit on show."""
    left_out, choice = len(fit.all_labels) - len(fit.labels), fit.rows.choice
    rest = f"; {count(left_out, 'row')} with no cluster" * bool(left_out)
    verdict = f"{escape(choice.verdict)}." if choice else "<progress></progress>"
    return f"<p><b>Verdict: {verdict}</b> {escape(fit.analysis.headline)}{rest}.</p>"


def clusters(fit: Fit) -> str:
    """Each cluster's size and marks, with a field for its name; then its profile."""
    summary, lines = fit.analysis.summary(), []
    for j, (size, marks) in enumerate(
        zip(np.bincount(fit.labels), summary["marked by"], strict=True)
    ):
        name = escape(fit.names.get(j, ""))
        field = f'<input type="text" data-key="{j}" value="{name}" aria-label="Name of {j}">'
        lines.append(
            [
                f'<th class="kmlib-number">{_badge(fit, j)}</th>',
                f"<td>{field}</td>",
                _cell(size),
                _cell(marks),
            ]
        )
    scores = fit.analysis.standard_profiles
    strongest = profiles.strongest(abs(scores.to_numpy()), FEATURES).T.ravel()
    shown = scores.iloc[:, pd.unique(strongest)[:FEATURES]].T
    return (
        _listing(["", "Name", "Rows", "Marked by"], lines)
        + paragraph("Each cluster's mean, in standard deviations from the overall mean:")
        + _by_cluster(fit, shown, "{:z.1f}", 0.5 + shown.to_numpy() / 6, "RdBu_r")
    )


def against(fit: Fit, annotation: str | None) -> str:
    """The count of each level in each cluster, shaded by its share of the level."""
    if annotation is None:
        return paragraph("Every column is clustered. Untick one under Columns to compare with it.")
    table, agreement = fit.analysis.against(annotation), fit.analysis.agreement(annotation)
    shares = table.to_numpy() / table.to_numpy().sum(axis=1, keepdims=True)
    note = f"Adjusted Rand index {agreement:z.2f} (1: the same groups; 0: chance)."
    return paragraph(note) + _by_cluster(fit, table, "{:,}", 0.8 * shares, "Blues")


def selection(fit: Fit, selected: np.ndarray | None, annotation: str | None) -> str:
    """What sets the selected rows apart from the others, and which they are."""
    if selected is None:
        return paragraph("Click a dot, draw a lasso round some, or click a name in the legend.")
    rows, chosen = fit.rows, np.flatnonzero(selected)
    about = [pd.Series(pd.Categorical.from_codes(fit.labels[chosen], fit.titles), name="Cluster")]
    if annotation is not None:
        about.append(rows.annotations[annotation].iloc[chosen])
    parts = [paragraph(count(len(chosen), "row"), "kmlib-head")]
    parts += [_make_up(values) for values in about if len(chosen) > 1]

    marks = rows.differences(selected)
    lines = [
        [*map(_cell, [str(name), mean, others]), f'<td class="kmlib-number">{apart:+z.1f}</td>']
        for name, mean, others, apart in marks.itertuples()
    ]
    apart = _listing(["Set apart by", "Mean", "Others", "SDs"], lines) if lines else ""

    first = chosen[:LISTED]
    columns = [values.head(LISTED) for values in about]
    columns += [rows.features[name].iloc[first] for name in marks.index[:2]]
    lines = [
        [_cell(str(name)), *map(_cell, values)]
        for name, *values in zip(rows.ids[first], *columns, strict=True)
    ]
    listed = _listing([rows.ids.name or "Row", *(values.name for values in columns)], lines)
    parts += [listed, apart] if len(chosen) == 1 else [apart, listed]
    if len(chosen) > LISTED:
        parts.append(paragraph(f"The first {LISTED} are listed. `.selection` has them all."))
    return "".join(parts)


def _make_up(values: pd.Series) -> str:
    """The commonest levels, with their counts."""
    sizes = profiles.cross_table(values, np.zeros(len(values), int))[0]
    common = sizes.sort_values(ascending=False, kind="stable").head(4)
    levels = [f"{shorten(level)} ({size:,})" for level, size in common.items()]
    return paragraph(f"{shorten(values.name)}: {', '.join(levels)}" + ", …" * (len(sizes) > 4))


def splits(fit: Fit) -> str:
    """The reason for the verdict, once it is in."""
    choice, sample = fit.rows.choice, fit.rows.sample
    note = paragraph(f"The splits are those of a sample of {len(sample):,} rows.")
    return paragraph(choice.reason if choice else "") + note * (len(sample) < len(fit.rows))


def recipe(table: pd.DataFrame, search: str) -> str:
    """The columns whose names hold `search`, each with a box that is ticked if it is clustered."""
    found = np.flatnonzero([search.casefold() in str(name).casefold() for name in table.index])
    genes, lines = (table["coding"] == "gene").any(), []
    for key, (name, rule) in zip(found, table.iloc[found[:LISTED]].iterrows(), strict=False):
        used, fixed = rule["role"] == "feature", genes or rule["role"] in ("id", "weight")
        box = (
            f'<input type="checkbox" data-key="{key}"{" checked" * used}{" disabled" * int(fixed)}>'
        )
        how = rule["coding"] + ", log" * (rule["transform"] == "log") if used else rule["role"]
        about = [how, rule["weight"], rule["reason"]]
        lines.append([_cell(str(name), before=box), *map(_cell, about)])
    notes = ["The genes are chosen by their variance, not one by one."] if genes else []
    if len(found) > LISTED:
        notes.append(f"{LISTED} of {len(found):,} are listed. Search for the others.")
    return "".join(map(paragraph, notes)) + _listing(["Column", "Used as", "Weight", "Why"], lines)


def _badge(fit: Fit, cluster: int) -> str:
    return f'<span class="kmlib-dot" style="background: {fit.colours[cluster]}"></span>{cluster}'


def _by_cluster(fit: Fit, table: pd.DataFrame, spec: str, shades: np.ndarray, scale: str) -> str:
    """A shaded table with a column for each cluster."""
    heads = [
        f'<th class="kmlib-number" title="{escape(title)}">{_badge(fit, j)}</th>'
        for j, title in enumerate(fit.titles)
    ]
    lines = []
    for (name, values), colours in zip(table.iterrows(), colormaps[scale](shades), strict=True):
        cells = [
            f'<td class="kmlib-number" style="background: {to_hex(colour)}; '
            f'color: {"black" if colour[1] > 0.55 else "white"}">{spec.format(value)}</td>'
            for value, colour in zip(values, colours, strict=True)
        ]
        lines.append([_cell(str(name), "th"), *cells])
    return _table([_cell("Cluster", "th"), *heads], lines)


def _listing(heads: list[Any], lines: list[list[str]]) -> str:
    """A table whose headings are aligned as its first line is."""
    right = {j for line in lines[:1] for j, td in enumerate(line) if td.startswith("<td class")}
    cells = [_cell(str(head), "th") for head in heads]
    return _table(
        [
            th.replace("<th>", '<th class="kmlib-right">' if j in right else "<th>")
            for j, th in enumerate(cells)
        ],
        lines,
    )


def _table(heads: list[str], lines: list[list[str]]) -> str:
    body = "".join(f"<tr>{''.join(line)}</tr>" for line in lines)
    return f"<table><thead><tr>{''.join(heads)}</tr></thead><tbody>{body}</tbody></table>"


def _cell(value: Any, tag: str = "td", before: str = "") -> str:
    """A number, or text that wraps if it is long."""
    if pd.isna(value) is True:
        return f"<{tag}></{tag}>"
    if isinstance(value, bool) or not isinstance(value, Real):
        words = escape(shorten(value, 300))
        return f'<{tag}><label class="kmlib-text">{before}{words}</label></{tag}>'
    amount = float(value)
    shown = f"{amount:,.0f}" if amount.is_integer() and abs(amount) < 1e12 else number(amount)
    return f'<{tag} class="kmlib-number">{shown}</{tag}>'
