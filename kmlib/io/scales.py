"""The scales file: which items make each scale, and how they are scored."""

import json
import math
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.wording import listing, shorten
from kmlib.io.answers import plain
from kmlib.io.names import find

BUILT_IN = Path(__file__).parents[1] / "data" / "questionnaires"
CHECKS = "unfinished", "too fast", "straight-lining", "fake words"
_OF_A_SCALE = "items", "range", "min_answered", "bands"
_OF_THE_FILE = (
    *_OF_A_SCALE[:3],
    *("scales", "answers", "blank", "title", "offset", "leave_out", "min_seconds", "fake_words"),
)


@dataclass(frozen=True)
class Scale:
    """Items, of which some are reversed. `bands` has each band's highest total."""

    items: tuple[str, ...]
    reverse: tuple[str, ...]
    range: tuple[float, float] | None
    min_answered: int
    bands: Mapping[str, float]

    def keyed(self, answers: pd.DataFrame) -> pd.DataFrame:
        """The answers to this scale's items, with the reversed ones turned round."""
        own = answers[list(self.items)].astype(float)
        if self.reverse:
            if self.range is None:
                raise ValueError("To reverse an item, the scales file needs `range = [1, 5]`.")
            own[list(self.reverse)] = sum(self.range) - own[list(self.reverse)]
        return own


@dataclass(frozen=True)
class Scales:
    """What a scales file says. `source` is the file as a dictionary; see docs/questionnaires.md."""

    source: Mapping[str, Any] = field(default_factory=dict, repr=False)
    keys: Mapping[str, Scale] = field(default_factory=dict)
    items: tuple[str, ...] = ()
    range: tuple[float, float] | None = None
    answers: Mapping[str, Mapping[str, float] | tuple[str, ...]] = field(default_factory=dict)
    blank: tuple[str, ...] = ()
    title: str = ""
    offset: float = 0
    leave_out: tuple[str, ...] | None = None
    min_seconds: float | None = None
    fake_words: tuple[str, ...] = ()

    @property
    def scales(self) -> dict[str, tuple[str, ...]]:
        """Each scale's items."""
        return {name: scale.items for name, scale in self.keys.items()}

    @property
    def reverse(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item for scale in self.keys.values() for item in scale.reverse))

    @property
    def bands(self) -> dict[str, Mapping[str, float]]:
        return {name: scale.bands for name, scale in self.keys.items() if scale.bands}

    @property
    def lowest(self) -> float | None:
        return self.range[0] if self.range else None

    @property
    def highest(self) -> float | None:
        return self.range[1] if self.range else None

    def range_of(self, item: str) -> tuple[float, float] | None:
        return next((s.range for s in self.keys.values() if item in s.items), self.range)

    def keyed(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Item scores: reversed items turned round, and the offset subtracted."""
        keyed = answers.astype(dict.fromkeys(self.items, float))
        for scale in self.keys.values():
            keyed[list(scale.items)] = scale.keyed(answers) - self.offset
        return keyed

    def scores(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Each person's mean item score on each scale; blank if they answered too few items."""
        scores = {}
        for name, scale in self.keys.items():
            keyed = scale.keyed(answers) - self.offset
            scores[name] = keyed.mean(axis=1).where(keyed.count(axis=1) >= scale.min_answered)
        return pd.DataFrame(scores, answers.index)

    def totals(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Each person's total on each scale, prorated over unanswered items and rounded."""
        return (self.scores(answers) * [len(items) for items in self.scales.values()]).round()

    def severities(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Each person's band on each scale that has bands. The last band has no upper limit."""
        totals = self.totals(answers)
        bands = {
            name: pd.cut(totals[name], [-np.inf, *[*tops.values()][:-1], np.inf], labels=[*tops])
            for name, tops in self.bands.items()
        }
        return pd.DataFrame(bands, index=answers.index)

    def among(self, wordings: Mapping[str, str]) -> "Scales":
        """The same scales, with each item under the name of the column that it means."""

        def rename(items: Iterable[str]) -> list[str]:
            signed = (_signed(item) for item in items)
            return [sign + _column(name, wordings) for sign, name in signed]

        source = dict(self.source)
        source["scales"] = {
            name: {**scale, "items": rename(scale["items"])}
            for name, scale in source.get("scales", {}).items()
        }
        return read_scales(source | {"items": rename(source.get("items", []))})


def read_scales(scales: Any) -> Scales:
    """Scales from a TOML file, a dictionary of the same form, or the name "bfi" or "dass"."""
    if scales is None or isinstance(scales, Scales):
        return scales or Scales()
    where = "`scales=`"
    try:
        if isinstance(scales, str | os.PathLike):
            path = Path(scales).expanduser()
            if not path.is_file() and scales in {file.stem for file in BUILT_IN.glob("*.toml")}:
                path = BUILT_IN / f"{scales}.toml"
            if not path.is_file():
                raise FileNotFoundError(f"There is no scales file '{scales}'.")
            where = shorten(path.name)
            scales = tomllib.loads(path.read_text("utf-8-sig"))
        return _parse(_of_type(scales, Mapping, "the scales", "a path or a dictionary"))
    except UnicodeError:
        raise ValueError(f"{where}: save the scales file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"{where} is not valid TOML: {error}. Names go in straight quotation marks, as in "
            'mood = ["Q1", "-Q2"].'
        ) from None
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def toml(value: Any) -> str:
    """A string, a number, or a list or dictionary of them, as TOML."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml(key)} = {toml(own)}" for key, own in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _parse(given: Mapping[str, Any]) -> Scales:
    if given and not set(given) & set(_OF_THE_FILE):  # The scales alone: {"mood": [...]}.
        given = {"scales": given}
    _refuse_unknown(given, _OF_THE_FILE, "the file")
    tables = {}
    for name, scale in _of_type(given.get("scales", {}), Mapping, "scales", "a table").items():
        if name in _OF_THE_FILE and not isinstance(scale, Mapping) and not _is_words(scale):
            raise ValueError(f"move the line '{name} = ...' above [scales].")
        tables[str(name)] = dict(scale) if isinstance(scale, Mapping) else {"items": scale}
    keys = {name: _scale(name, table, given) for name, table in tables.items()}
    items = [item for scale in keys.values() for item in scale.items]
    leave_out = _words(given["leave_out"], "leave_out") if "leave_out" in given else None
    _refuse_unknown(leave_out or (), CHECKS, "leave_out")
    answers = _of_type(given.get("answers", {}), Mapping, "answers", "a table")
    seconds = given.get("min_seconds")
    return Scales(
        source={**given, "scales": tables},
        keys=keys,
        items=tuple(dict.fromkeys(items or _words(given.get("items", []), "items"))),
        range=_range(given.get("range")),
        answers={name: _answers(name, labels) for name, labels in answers.items()},
        blank=_words(given.get("blank", []), "blank"),
        title=_of_type(given.get("title", ""), str, "title", "text"),
        offset=_number(given.get("offset", 0), "offset"),
        leave_out=leave_out,
        min_seconds=None if seconds is None else _number(seconds, "min_seconds"),
        fake_words=_words(given.get("fake_words", []), "fake_words"),
    )


def _scale(name: str, table: Mapping[str, Any], file: Mapping[str, Any]) -> Scale:
    what = f"the scale '{shorten(name)}'"
    _refuse_unknown(table, _OF_A_SCALE, what)
    signed = [_signed(item) for item in _words(table.get("items", []), f"the items of {what}")]
    items = tuple(item for _, item in signed)
    if not items:
        raise ValueError(f"{what} has no items.")
    if repeated := {item for item in items if items.count(item) > 1}:
        raise ValueError(f"{what} lists {listing(sorted(repeated))} twice.")
    least = _number(table.get("min_answered", file.get("min_answered", 0.5)), "min_answered")
    if least <= 0 or ("min_answered" in table and least > len(items)):
        raise ValueError(f"min_answered of {what} must be a share, or from 1 to {len(items)}.")
    is_share = least < 1 or (least == 1 and isinstance(least, float))
    least = math.ceil(round(least * len(items), 9) if is_share else min(least, len(items)))
    bands = _of_type(table.get("bands", {}), Mapping, "bands", "like {low = 9, high = 20}")
    tops = [_number(top, f"each band of {what}") for top in bands.values()]
    if tops != sorted(set(tops)):
        raise ValueError(f"the bands of {what} must rise: each gives its highest total.")
    reverse = tuple(item for sign, item in signed if sign)
    return Scale(items, reverse, _range(table.get("range", file.get("range"))), least, dict(bands))


def _signed(item: str) -> tuple[str, str]:
    item = item.strip()
    return ("-", item[1:].strip()) if item.startswith(("-", "−", "–")) else ("", item)


def _column(item: str, wordings: Mapping[str, str]) -> str:
    """The column with this name or wording; or with this row of a grid, "Question [row]"."""
    if item in wordings:
        return item
    for spellings in (
        lambda name, wording: [name, wording],
        lambda name, wording: re.findall(r"(?:.* - |.*\[)(.+?)\]?$", wording or name),
    ):
        alike = [n for n, w in wordings.items() if plain(item) in map(plain, spellings(n, w))]
        if len(alike) == 1:
            return alike[0]
    return find(item, list(wordings), "scales")


def _range(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    ends = [_number(end, "range") for end in _of_type(given, list | tuple, "range", "like [1, 5]")]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("range must be the lowest and the highest answer, like [1, 5].")
    return ends[0], ends[1]


def _answers(name: str, given: Any) -> Mapping[str, float] | tuple[str, ...]:
    what = f"the answers '{shorten(name)}'"
    if isinstance(given, Mapping):
        return {str(label): _number(code, f"each of {what}") for label, code in given.items()}
    labels = _words(given, what)
    if len(set(map(plain, labels))) < max(len(labels), 2):
        raise ValueError(f"{what} must be two or more, each listed once.")
    return labels


def _is_words(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(word, str) for word in value)


def _words(value: Any, what: str) -> tuple[str, ...]:
    if not _is_words(value):
        raise ValueError(f'{what} must be a list in quotation marks, like ["a", "b"].')
    return tuple(value)


def _number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"{what} must be a number, and not {shorten(repr(value))}.")
    return value


def _of_type(value: Any, kind: Any, what: str, form: str) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{what} must be {form}.")
    return value


def _refuse_unknown(given: Iterable[str], known: tuple[str, ...], what: str) -> None:
    if unknown := [key for key in given if key not in known]:
        hint = " Scales go under [scales]." if known == _OF_THE_FILE else ""
        raise ValueError(
            f"{what} has '{shorten(unknown[0])}', but takes {listing(known, 12)}.{hint}"
        )
