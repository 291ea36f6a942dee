"""The recipe's step for a questionnaire: score its scales, and leave out careless respondents."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.wording import count, listing, one_line, shorten
from kmlib.analysis import screening
from kmlib.analysis.psychometrics import are_opposed, group_items, item_statistics
from kmlib.io.answers import plain
from kmlib.io.dataset import Column, Dataset
from kmlib.io.items import battery
from kmlib.io.scales import Scales, read_scales, toml
from kmlib.io.worded import MOST_ANSWERS

Range = tuple[float, float]


@dataclass(frozen=True)
class Questionnaire:
    """How answers become features: the scale scores or, without scales, the items themselves.

    scales: the scales file, completed with the items, their ranges and their worded answers.
    ranges: the lowest and highest possible value of each feature.
    checks: those of `screening.flags` that leave a person out.
    """

    scales: Scales
    ranges: Mapping[str, Range]
    checks: tuple[str, ...]
    min_items: int
    min_seconds: float
    notes: tuple[str, ...] = ()

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.scales.items

    @property
    def options(self) -> dict[str, Any]:
        """The options of `load` that read new answers as the fitted ones were read."""
        return {"scales": dict(self.scales.source)}

    def answers(self, dataset: Dataset) -> pd.DataFrame:
        """The answers to the items as numbers, none of them reversed."""
        return _answers(dataset, self.scales)

    def features(self, dataset: Dataset) -> pd.DataFrame:
        answers = self.answers(dataset)
        return self.scales.scores(answers) if self.scales.keys else answers

    def flags(self, dataset: Dataset) -> pd.DataFrame:
        """Who fails each check that the data allow, whether or not it leaves them out."""
        limits = self.min_items, self.min_seconds
        return screening.flags(dataset, self.answers(dataset), self.scales, *limits)

    def respondents(self, dataset: Dataset) -> pd.DataFrame:
        """How many people `failed` each check, and how many were `left out` for it first."""
        failed, reasons = self.flags(dataset).sum(), self.left_out(dataset)
        left_out = [(reasons == check).sum() for check in failed.index]
        return pd.DataFrame({"failed": failed, "left out": left_out}).rename_axis("check")

    def left_out(self, dataset: Dataset) -> np.ndarray:
        """Each person's first reason for getting no cluster, or "" if they get one."""
        flags = self.flags(dataset)
        checks = [check for check in flags if check in self.checks]
        return np.select([flags[check].to_numpy() for check in checks], checks, "")

    def items(self, dataset: Dataset) -> pd.DataFrame:
        """Each item's `wording`, where the file gives it, and its `lowest` and `highest` answer."""
        rows = {
            item: (
                _about(dataset, item).wording,
                *(self.scales.range_of(item) or self.ranges[item]),
            )
            for item in self.inputs
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["wording", "lowest", "highest"])

    def draft(self, dataset: Dataset, random_state: int = 0) -> str:
        """The text of a scales file that groups the items by their correlations."""
        answers = self.answers(dataset)[self.left_out(dataset) == ""]
        items = self.items(dataset)
        groups = [
            part
            for group in group_items(answers, random_state)
            for _, part in group.groupby([items["lowest"], items["highest"]], sort=False)
        ]
        return _draft(self.scales, groups, items)

    def as_dict(self) -> dict[str, Any]:
        return {
            "scales": dict(self.scales.source),
            "ranges": {name: list(ends) for name, ends in self.ranges.items()},
            "checks": list(self.checks),
            "min_items": self.min_items,
            "min_seconds": self.min_seconds,
            "notes": list(self.notes),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Questionnaire":
        scales = read_scales(dict(saved["scales"]))
        ranges = {name: (float(a), float(b)) for name, (a, b) in dict(saved["ranges"]).items()}
        if list(ranges) != list(scales.keys or scales.items) or not ranges:
            raise ValueError("the questionnaire's ranges do not match its scales")
        if screening.TOO_FEW not in (checks := tuple(map(str, saved["checks"]))):
            raise ValueError("the questionnaire's checks are incomplete")
        limits = int(saved["min_items"]), float(saved["min_seconds"])
        return cls(scales, ranges, checks, *limits, tuple(map(str, saved["notes"])))


def fit_questionnaire(dataset: Dataset, scales: Any = None) -> Questionnaire:
    """Settle the items, their ranges and the checks on this data set."""
    given = read_scales(dataset.options.get("scales") if scales is None else scales)
    names = [*dataset.features, *dataset.annotations]
    given = given.among({name: _about(dataset, name).wording for name in names})
    if not given.items:
        given = read_scales({**given.source, "items": list(dataset.features)})
    answers = _answers(dataset, given)
    key, spans = _completed(given, dataset, answers)
    ranges = {
        n: (s.range[0] - key.offset, s.range[1] - key.offset)
        for n, s in key.keys.items()
        if s.range
    }

    answered = answers.count(axis=1)
    if not answered.any():
        raise ValueError("Nobody answered any of the items.")
    usual = float(answered[answered > 0].median())
    min_items = 1 if key.keys else int(np.ceil(usual / 2))
    min_seconds = screening.SECONDS_AN_ITEM * usual if key.min_seconds is None else key.min_seconds
    flags = screening.flags(dataset, answers, key, min_items, min_seconds)
    is_balanced = bool(key.reverse) or are_opposed(answers[~flags.any(axis=1).to_numpy()])
    checks = screening.choose(flags, key.leave_out, is_balanced)

    step = Questionnaire(key, ranges or spans, checks, min_items, min_seconds)
    notes = _notes(step, given, answers, step.left_out(dataset), flags)
    return Questionnaire(key, step.ranges, checks, min_items, min_seconds, notes)


def _about(dataset: Dataset, name: str) -> Column:
    return dataset.columns.get(name, Column())


def _answers(dataset: Dataset, scales: Scales) -> pd.DataFrame:
    if lacking := [
        i for i in scales.items if i not in dataset.features and i not in dataset.annotations
    ]:
        raise ValueError(f"The table lacks {count(len(lacking), 'item')}: {listing(lacking)}.")
    answers = {}
    for item in scales.items:
        column = (dataset.features if item in dataset.features else dataset.annotations)[item]
        if column.dtype.kind not in "biuf" and column.notna().any():
            raise ValueError(f"The item '{shorten(item)}' holds words: give `scales=` to `load`.")
        values = column.to_numpy(float, na_value=np.nan)
        if isinstance(told := scales.answers.get(item), Mapping):
            values = _recoded(values, _about(dataset, item), told)
        low, high = scales.range_of(item) or (-np.inf, np.inf)
        if len(outside := np.unique(values[(values < low) | (values > high)])):
            codes = ",".join(f"{code:g}" for code in outside[:6])
            raise ValueError(
                f"The item '{shorten(item)}' holds {codes}, outside its range of {low:g} to "
                f"{high:g}. Correct the range in the scales file or, if that means no answer, add "
                f'`missing="{codes}"`.'
            )
        answers[item] = values
    return pd.DataFrame(answers, dataset.features.index)


def _recoded(values: np.ndarray, column: Column, told: Mapping[str, float]) -> np.ndarray:
    """A few new rows may show too little of a worded scale to have been numbered as it was."""
    codes = {plain(label): code for label, code in told.items()}
    recoded = values.copy()
    for code, label in column.levels:
        recoded[values == code] = codes.get(plain(label), code)
    return recoded


def _completed(
    given: Scales, dataset: Dataset, answers: pd.DataFrame
) -> tuple[Scales, dict[str, Range]]:
    """The scales with every range and worded answer written out, and each item's range.

    An item that nobody answered at one end has the range of its scale or battery.
    """
    levels = {item: _about(dataset, item).levels for item in given.items}
    groups = defaultdict(list, {name: list(items) for name, items in given.scales.items()})
    if not groups:
        for item in given.items:
            codes = tuple(code for code, _ in levels[item])
            stem = battery(item, _about(dataset, item).wording)
            is_long = answers[item].quantile(0.9) > MOST_ANSWERS
            kin = (stem or item) if is_long else (stem, "short")
            groups[str(codes or kin)].append(item)
    spans: dict[str, Range] = {}
    scales = {}
    for name, items in groups.items():
        codes = tuple(code for item in items for code, _ in levels[item])
        seen = pd.Series([*codes, *answers[items].min(), *answers[items].max()], dtype=float)
        if not (span := (given.keys[name] if given.keys else given).range):
            _refuse_slips(answers[items])
            span = seen.min(), seen.max()
        span = (float(span[0]), float(span[1])) if span[0] < span[1] else (0.0, max(1.0, span[1]))
        spans |= dict.fromkeys(items, span)
        if given.keys:
            scales[name] = {**given.source["scales"][name], "range": list(span)}
    worded = {item: {label: code for code, label in own} for item, own in levels.items() if own}
    source = {
        **given.source,
        "scales": scales,
        "answers": {**given.source.get("answers", {}), **worded},
    }
    return read_scales(source), {item: spans[item] for item in given.items}


def _refuse_slips(answers: pd.DataFrame) -> None:
    """One 55 among ratings would stretch their range, and shrink them all."""
    high = answers > MOST_ANSWERS
    top = answers.mask(high).max(axis=None)
    if 0 < high.sum().sum() <= answers.count().sum() / 20 and (answers[high] > 2 * top).any(
        axis=None
    ):
        item, value = answers.max().idxmax(), answers.max(axis=None)
        raise ValueError(
            f"The item '{shorten(item)}' holds {value:g}, where the answers go up to {top:g}. "
            f"Correct it, add `missing={value:g}`, or give the range in a scales file."
        )


def _draft(given: Scales, groups: list[pd.Series], items: pd.DataFrame) -> str:
    """The groups as a scales file, which keeps what the user's own said."""
    lines = [
        "# A draft from the items' correlations. Name the scales, check each item against its",
        "# wording (a minus reverses it), and give this file as the scales.",
    ]
    kept = given.source.keys() - {"items", "scales", "answers"}
    lines += [f"{key} = {toml(given.source[key])}" for key in sorted(kept)]
    for number, loadings in enumerate(groups, 1):
        low, high = items.loc[loadings.index[0], ["lowest", "highest"]]
        lines += ["", f"[scales.scale_{number}]", f"range = [{low:g}, {high:g}]", "items = ["]
        for item, loading in loadings.items():
            wording = shorten(items["wording"][item], 200)
            name = toml("-" * (loading < 0) + item)
            lines.append(f"    {name},  # loading {loading:.2f}  {wording}".rstrip())
        lines.append("]")
    if rest := [item for item in items.index if not any(item in group for group in groups)]:
        lines += ["", *(f"# In no scale: {one_line(item)}" for item in rest)]
    if told := {k: v for k, v in given.source.get("answers", {}).items() if k not in items.index}:
        lines += ["", "[answers]", *(f"{toml(key)} = {toml(value)}" for key, value in told.items())]
    return "\n".join(lines) + "\n"


def _notes(
    step: Questionnaire,
    given: Scales,
    answers: pd.DataFrame,
    reasons: np.ndarray,
    flags: pd.DataFrame,
) -> tuple[str, ...]:
    key = step.scales
    if not key.keys:
        notes = [f"Took the {count(len(key.items), 'item')} as they are; `scales=` scores scales."]
    else:
        turned = f", after reversing {listing(key.reverse, 8)}" if key.reverse else ""
        notes = [
            f"Scored {count(len(key.keys), 'scale')} ({listing(key.keys)}) as the mean of the "
            f"answered items{turned}."
        ]
    if guessed := [name for name, scale in given.keys.items() if scale.reverse and not scale.range]:
        ranges = listing("{} {:g} to {:g}".format(name, *step.ranges[name]) for name in guessed)
        notes.append(f"The scales file gives no range; the answers span {ranges}.")
    if key.keys:
        statistics = item_statistics(answers[reasons == ""], key)
        for scale, item in statistics.index[statistics["wrong way"]]:
            r = statistics.loc[(scale, item), "item-rest r"]
            fix = "take away its minus" if item in key.keys[scale].reverse else "give it a minus"
            notes.append(
                f"{shorten(item)} seems keyed the wrong way: it correlates at {r:.2f} with the "
                f"rest of {shorten(scale)}. If so, {fix} in the scales file, to reverse it."
            )
    return (*notes, *screening.describe(flags, reasons, step.checks, step.min_seconds))
