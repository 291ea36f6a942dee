"""Checks on who answered a questionnaire, and how carefully."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from kmlib._common.wording import count
from kmlib.io import exports
from kmlib.io.dataset import Dataset
from kmlib.io.scales import CHECKS, Scales

UNFINISHED, TOO_FAST, STRAIGHT, FAKE_WORDS = CHECKS
PREVIEW, TOO_FEW = "preview or spam", "too few answers"
SECONDS_AN_ITEM = 2
FEWEST_FOR_A_LINE = 8  # With fewer items, careful people often give one answer throughout.


def flags(
    dataset: Dataset, answers: pd.DataFrame, scales: Scales, min_items: int, min_seconds: float
) -> pd.DataFrame:
    """Who fails each of the checks that this data set allows, in the order in which they apply."""
    answered = answers.count(axis=1).to_numpy()
    found = {}
    if (kind := _paradata(dataset, exports.RESPONSE_TYPE)) is not None:
        found[PREVIEW] = _matches(kind, r"(1|2|8|9|12|17)(\.0)?|.*(preview|test|spam).*")
    if (finished := _paradata(dataset, exports.FINISHED)) is not None:
        found[UNFINISHED] = _matches(finished, r"0(\.0)?|false|falsch|faux|falso|no")
    elif forms := _forms(dataset, answers):
        # A form's status stays "incomplete" until someone changes it, so it needs a blank as well.
        found[UNFINISHED] = np.any(
            [
                _matches(dataset.annotations[status], r"0(\.0)?|incomplete")
                & answers[items].isna().any(axis=1).to_numpy()
                for status, items in forms.items()
            ],
            axis=0,
        )
    found[TOO_FEW] = answered < min_items
    if scales.keys:
        found[TOO_FEW] |= scales.scores(answers).isna().all(axis=1).to_numpy()
    if (seconds := _seconds(dataset)) is not None:
        found[TOO_FAST] = seconds < min_seconds
    if answers.shape[1] >= FEWEST_FOR_A_LINE:
        is_level = (answers.min(axis=1) == answers.max(axis=1)).to_numpy()
        found[STRAIGHT] = is_level & (answered >= FEWEST_FOR_A_LINE)
    if words := [word for word in scales.fake_words if word in dataset.annotations]:
        claimed = [_matches(dataset.annotations[word], r"1(\.0)?") for word in words]
        found[FAKE_WORDS] = np.sum(claimed, axis=0) >= min(2, len(words))
    return pd.DataFrame(found, answers.index)


def choose(
    flags: pd.DataFrame, asked: Collection[str] | None, is_balanced: bool
) -> tuple[str, ...]:
    """The checks that leave people out: those asked for, or else those that can be believed.

    One answer throughout is careless only if some items oppose others: a person without symptoms
    truly has none. And a check that most people fail says more about the export than about them.
    """
    rest = flags[~flags[TOO_FEW].to_numpy()]
    believed = [
        check for check in (PREVIEW, *CHECKS) if check not in rest or rest[check].mean() <= 0.5
    ]
    if asked is None:
        usual = UNFINISHED, TOO_FAST, *[STRAIGHT] * is_balanced
        asked = [check for check in usual if check in believed]
    return tuple(dict.fromkeys([TOO_FEW, *([PREVIEW] if PREVIEW in believed else []), *asked]))


def describe(
    flags: pd.DataFrame, reasons: np.ndarray, checks: Collection[str], min_seconds: float
) -> list[str]:
    """The notes on the checks that were made, and on who failed a check but was kept."""
    details = {TOO_FAST: f" (under {min_seconds:g} seconds)", STRAIGHT: " (one answer throughout)"}
    made = [f"{check}{details.get(check, '')}" for check in flags if check in checks]
    notes = [f"Screened the respondents for: {', '.join(made)}."]
    for check in flags:
        if check in CHECKS and check not in checks and (n := flags[check][reasons == ""].sum()):
            notes.append(
                f"Kept {count(n, 'respondent')} flagged as {check}{details.get(check, '')}; "
                "leave_out in the scales file changes this."
            )
    return notes


def _paradata(dataset: Dataset, reason: str) -> pd.Series | None:
    names = (name for name, column in dataset.columns.items() if column.reason == reason)
    return next((dataset.annotations[name] for name in names if name in dataset.annotations), None)


def _matches(column: pd.Series, pattern: str) -> np.ndarray:
    return (
        column.astype("string")
        .str.fullmatch(f"(?:{pattern})", case=False)
        .to_numpy(bool, na_value=False)
    )


def _forms(dataset: Dataset, answers: pd.DataFrame) -> dict[str, list[str]]:
    """Each of REDCap's status columns, with the items of the form that it ends."""
    forms, items = {}, []
    for name, column in dataset.columns.items():
        if name in answers:
            items.append(name)
        elif column.reason == exports.FORM_STATUS and items and name in dataset.annotations:
            forms[name], items = items, []
    return forms


def _seconds(dataset: Dataset) -> np.ndarray | None:
    """How long each person took at the most. A spreadsheet may have dropped a time's seconds."""
    if (seconds := _paradata(dataset, exports.SECONDS)) is not None:
        return pd.to_numeric(seconds, errors="coerce").to_numpy(float, na_value=np.nan)
    ends = [_paradata(dataset, reason) for reason in (exports.STARTED, exports.ENDED)]
    if ends[0] is None or ends[1] is None:
        return None
    start, end = (pd.to_datetime(x, errors="coerce", format="mixed", utc=True) for x in ends)
    if not (end.dt.hour + end.dt.minute).any():
        return None
    seconds = (end - start).dt.total_seconds().to_numpy() + (0 if end.dt.second.any() else 59)
    return np.where(seconds < 0, np.nan, seconds)
