"""Which columns of a questionnaire are its items, where no scales file says so."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from kmlib.io.missing import CODES
from kmlib.io.names import is_id_name, is_label_name

BATTERY = 3  # The fewest items that are recognised by their likeness.
_BACKGROUND = (
    r"\b(age|agegr\w*|gender|sex|race|ethnic\w*|hispanic|educ\w*|edu|degree|marital|income|salary|"
    r"employment|occupation|religion|nationality|country|region|language|household|children|"
    r"birth|born|ses|socio\w*|"
    r"tenure|department|condition|arm|wave|visit|consent|alter|geschlecht)\b"
)
_ASKS_BACKGROUND = (
    rf"^(what|which|please (indicate|select|enter|state|specify|choose))\b.{{0,60}}{_BACKGROUND}"
    r"|^(how old|how many|in which|in what|where do you)\b"
)
_WEIGHT = (
    r"(\w+ )?(weights?|wt|wgt|wght)( ?\d+)?|\w*(wght|wgt)|[a-z]{1,2}weight|wt\w{1,6}|gewicht\w*"
)
_SURELY_WEIGHT = (
    r"\b(sampl\w+|survey|design|post ?strat\w*|raking|raked|case|population) ?(weight|wt)"
)


def battery(name: str, wording: str = "") -> str:
    """What the items of a grid or instrument share: `Q1_` of `Q1_4`, `Why` of `Why [row]`."""
    if grid := re.fullmatch(r"(.*)\[.+\]", name):
        return grid[1] or "["
    stem = re.fullmatch(r"(\D.*?)\d+_?[a-z]{0,3}", name.lower())
    if stem and not re.fullmatch(r"(q|v|x|var|question|column)[_. ]?", stem[1]):
        return stem[1]
    return wording.rpartition(" - ")[0]


def is_background(name: str, wording: str = "") -> bool:
    """Whether a question asks who someone is, as against what they think."""
    text = " ".join(re.findall(r"[^\W_]+", wording or name)).lower()
    is_short = len(text.split()) <= 4 and not text.startswith(("i ", "my "))
    is_named = not wording and is_short and (is_id_name(name) or is_label_name(name, loose=True))
    return is_named or bool(re.search(_BACKGROUND if is_short else _ASKS_BACKGROUND, text))


def is_weight(name: str, wording: str, values: np.ndarray) -> bool:
    """A plain "weight" is a survey's if it averages about 1, as no body weight does."""
    known = values[np.isfinite(values)]
    if not len(known) or known.min() < 0:
        return False
    words = " ".join(re.findall(r"[^\W_]+", name)).lower()
    if re.search(_SURELY_WEIGHT, f"{words} {wording.lower()}"):
        return True
    return bool(re.fullmatch(_WEIGHT, words) and 0.5 <= known.mean() <= 2.5)


def numeric_items(
    numbers: Mapping[str, np.ndarray], wordings: Mapping[str, str], known: Collection[str]
) -> list[str]:
    """The columns of small whole numbers that come in batteries, or run on beside their like.

    `known` are items already. Two-point items count only if there are no others.
    """
    answers = {
        name: np.where(np.isin(x, CODES[np.abs(CODES) > 10]), np.nan, x)
        for name, x in numbers.items()
        if name in known or not is_background(name, wordings[name])
    }
    levels = {name: _levels(x[~np.isnan(x)]) for name, x in answers.items()}
    levels = {name: values for name, values in levels.items() if len(values) > 1}
    batteries = defaultdict(list)
    for name in levels:
        batteries[battery(name, wordings[name])].append(name)
    items = list(known)
    binary: list[str] = []
    for stem, names in batteries.items():
        short = [name for name in names if _is_short(levels[name])]
        if stem and len(short) >= BATTERY:
            is_binary = len(np.unique(np.concatenate([levels[name] for name in short]))) == 2
            (binary if is_binary else items).extend(short)
        elif stem and len(names) >= BATTERY and all(_is_slider(levels[name]) for name in names):
            items += names
    rated = [name for name, values in levels.items() if _is_short(values) and len(values) > 2]
    alike = {
        name
        for run in zip(rated, rated[1:], rated[2:], strict=False)
        if np.ptp([levels[name][-1] for name in run]) <= 1
        for name in run
    }
    items += _related(alike.difference(items), {n: answers[n] for n in (*items, *sorted(alike))})
    return [name for name in numbers if name in (items or binary)]


def _levels(answers: np.ndarray) -> np.ndarray:
    """The distinct answers. A few slips do not make a rating something else."""
    is_rating = _are_ratings(answers)
    few_slips = (~is_rating).sum() <= len(answers) // 20
    return np.unique(answers[is_rating] if few_slips else answers)


def _are_ratings(values: np.ndarray) -> np.ndarray:
    return (values == np.rint(values)) & (values >= -9) & (values <= 11)


def _is_short(values: np.ndarray) -> bool:
    return bool(_are_ratings(values).all())


def _is_slider(values: np.ndarray) -> bool:
    return bool(0 <= values[0] <= 20 and 80 <= values[-1] <= 100)


def _related(names: Collection[str], answers: Mapping[str, np.ndarray]) -> list[str]:
    """Those that correlate with another item beyond chance, as a category's codes do not."""
    if not names:
        return []
    table = pd.DataFrame(answers)[:2000]
    r = np.nan_to_num(table.corr().to_numpy() - np.eye(len(answers)))
    beyond = pd.Series(np.abs(r).max(axis=0) * np.sqrt(table.count().to_numpy()) > 3.5, [*answers])
    can_tell = len(table) >= 100 and beyond.mean() > 0.5
    return [name for name in names if beyond[name] or not can_tell]
