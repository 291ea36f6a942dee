"""From a table's worded answers to numbers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmlib._common.wording import count, listing, shorten
from kmlib.io.answers import (
    Family,
    Levels,
    families_of,
    in_likely_order,
    is_no_answer,
    numbered,
    plain,
)
from kmlib.io.cells import Cells, as_text, is_number, is_text, read_numbers
from kmlib.io.dataset import Column
from kmlib.io.items import battery
from kmlib.io.missing import CODES
from kmlib.io.scales import Scales, toml

MOST_ANSWERS = 11  # On one scale, as from 0 to 10.
_MOST_SPELLINGS = 40
_CODES = {f"{code:g}" for code in CODES if abs(code) > MOST_ANSWERS}
_MANY = 100  # Answers, among which a level that is on offer would have been chosen.


class Blanks:
    """What means no answer: "don't know" and its kind, and the user's own words and codes."""

    def __init__(self, scales: Scales, more: Iterable[str]) -> None:
        self.listed = {plain(word) for word in (*scales.blank, *more)}
        self.answers = {plain(label) for told in scales.answers.values() for label in told}

    def has(self, label: str) -> bool:
        code, words = numbered(label) or (np.nan, label)
        if plain(label) in self.answers:
            return False
        own = {plain(label), *([plain(words), f"{code:g}"] if words else [])}
        return is_no_answer(words or label) or not own.isdisjoint(self.listed)

    def without(self, levels: Levels) -> Levels:
        """The levels that are answers, without any numbers in their labels."""
        words = ((code, (numbered(label) or (0, ""))[1] or label) for code, label in levels)
        return tuple((code, x) for code, x in words if not (self.has(x) or self.has(f"{code:g}")))


class Worded:
    """The columns that hold a few answers in words, and the codes of those with a known order.

    `labels` has each column's answers, without "don't know" and its kind. `codes` has a number for
    each answer, and `levels` the whole scale. `usual` are the columns whose words gave the order.
    """

    def __init__(self, cells: Cells, names: Iterable[str], scales: Scales, blanks: Blanks) -> None:
        self.cells, self.scales, self.blanks = cells, scales, blanks
        self.columns = dict(zip(cells.names, cells.columns, strict=True))
        self.labels: dict[str, list[str]] = {}
        self.codes: dict[str, dict[str, float]] = {}
        self.levels: dict[str, Levels] = {}
        self.usual: set[str] = set()
        for name in names:
            if spellings := few_words(self.columns[name]):
                labels = [label for label in spellings if not blanks.has(label)]
                if not all(map(is_number, labels)):  # Among words, -99 is no answer.
                    self.labels[name] = [label for label in labels if label not in _CODES]
        ranked = {}
        for name, labels in self.labels.items():
            if self._as_told(name) or self._as_numbered(name):
                continue
            if found := families_of(labels):
                ranked[name] = found
            elif not (self._as_declared(name) or self._between_ends(name)) and (
                found := families_of(rest := [x for x in labels if plain(x) != "none"])
            ):
                self.labels[name], ranked[name] = rest, found  # Here "None" is a blank.
        longest = sorted(set(self.levels.values()), key=lambda levels: (-len(levels), levels))
        for name, own in self.levels.items():  # Others show the numbered levels that nobody chose.
            self.levels[name] = own and next(full for full in longest if set(own) <= set(full))
        self._by_family(ranked)

    def numbers(self, name: str) -> np.ndarray:
        """A column's codes, NaN where it is blank."""
        codes = self.codes[name]
        places = pc.index_in(as_text(self.columns[name]), pa.array(list(codes), pa.string()))
        return np.array([*codes.values(), np.nan])[places.fill_null(-1).to_numpy()]

    def convert(self, names: Iterable[str]) -> None:
        """Put numbers in place of these columns' words, and say so in the notes."""
        cells, orders, blanks = self.cells, defaultdict(list), Counter[str]()
        for name in names:
            values = self.numbers(name)
            unanswered = as_text(self.columns[name]).filter(np.isnan(values)).drop_null()
            blanks.update(unanswered.to_pylist())
            cells.columns[cells.names.index(name)] = pa.chunked_array([values])
            declared = cells.declared.get(name, Column())
            cells.declared[name] = replace(declared, kind="rating", levels=self.levels[name])
            orders[self.levels[name]].append(name)
        for levels, own in orders.items():
            if levels:
                order = ", ".join(f"{code:g} = {shorten(label)}" for code, label in levels)
                cells.notes.append(
                    f"Scored {count(len(own), 'item')} ({listing(own, 2)}): {order}."
                )
        if blanks:
            cells.notes.append(
                f"Took {count(blanks.total(), 'answer')} as blank: {listing(sorted(blanks))}."
            )

    def unknown_scales(self) -> list[list[str]]:
        """Groups of columns that share their answers, in no known order."""
        groups: list[tuple[set[str], list[str]]] = []
        open_ones = [name for name in self.labels if name not in self.codes]
        for name in sorted(open_ones, key=lambda name: -len(self.labels[name])):
            words = set(map(plain, self.labels[name]))
            alike = (g for g in groups if 2 * len(words & g[0]) > len(words))
            if group := next(alike, None):
                group[0].update(words)
                group[1].append(name)
            else:
                groups.append((words, [name]))
        return [sorted(names, key=self.cells.names.index) for _, names in groups]

    def answers_to(self, names: Iterable[str]) -> list[str]:
        """These columns' answers, in one spelling each."""
        return list({plain(x): x for name in names for x in self.labels[name]}.values())

    def refuse(self, groups: Collection[list[str]]) -> None:
        """Stop at answers in no known order, with the lines that would give it."""
        if not groups:
            return
        taken = (f"order_{i}" for i in range(1, 10_000))
        free = (key for key in taken if key not in self.scales.answers)
        lines = [f"{next(free)} = {toml(in_likely_order(self.answers_to(g)))}" for g in groups]
        names = [name for group in groups for name in group]
        heading = [] if self.scales.answers else ["[answers]  # Sort each list, lowest first."]
        known = {plain(label) for name in self.usual for _, label in self.levels[name]}
        strays = [label for label in self.answers_to(names) if plain(label) not in known]
        opening = f"The order of the answers to {listing(names, 3)} is not known."
        if known and len(strays) == 1:
            opening += f" If '{shorten(strays[0])}' is a slip, correct it or list it in `missing=`."
        raise ValueError(
            f"{opening} To give the order, add these lines to "
            f"{'the end of a' if heading else '[answers] in the'} scales file (`scales=`), and "
            "sort each list from lowest to highest. Take out what means no answer, and list it at "
            'the top of the file as blank = ["..."]. If these are no items, choose others with '
            "`columns=`.\n\n" + "\n".join([*heading, *lines])
        )

    def _set(
        self, name: str, codes: Mapping[str, float], levels: Iterable[tuple[float, str]]
    ) -> bool:
        self.codes[name], self.levels[name] = dict(codes), tuple(sorted(levels))
        return True

    def _as_told(self, name: str) -> bool:
        """By the scales file: the entry named after the column, or the first with its answers."""
        labels, entries = self.labels[name], self.scales.answers
        for told in [entries[name]] if name in entries else entries.values():
            if not isinstance(told, Mapping):
                low, high = self.scales.range_of(name) or (1, len(told))
                if set(map(plain, labels)) <= set(map(plain, told)):
                    self._check_size(name, list(told))
                told = dict(zip(told, np.linspace(low, high, len(told)).tolist(), strict=True))
            codes = {plain(label): code for label, code in told.items()}
            for family in families_of(told)[:1]:  # Another word for the same answer will do.
                ranks = {family.ranks[word]: code for word, code in codes.items()}
                codes = {word: ranks[r] for word, r in family.ranks.items() if r in ranks}
            found = {x: codes.get(plain(x), (numbered(x) or [np.nan])[0]) for x in labels}
            is_meant = name in entries or any(plain(label) in codes for label in labels)
            if is_meant and not np.isnan([*found.values()]).any():
                self.usual.add(name)
                return self._set(name, found, [(code, label) for label, code in told.items()])
        return False

    def _as_numbered(self, name: str) -> bool:
        """By the numbers in "1 - Never", "2", ..."""
        parts = {label: part for label in self.labels[name] if (part := numbered(label))}
        levels = {code: words for code, words in sorted(parts.values()) if words}
        worded = [(code, plain(words)) for code, words in parts.values() if words]
        if len(parts) < len(self.labels[name]) or len(set(worded)) > len(levels):
            return False
        if len(levels) > 1 and families_of(levels.values()):
            self.usual.add(name)
        return self._set(name, {label: code for label, (code, _) in parts.items()}, levels.items())

    def _between_ends(self, name: str) -> bool:
        """As in "Strongly disagree", 2, 3, 4, "Strongly agree"."""
        words = {n: [x for x in labels if not is_number(x)] for n, labels in self.labels.items()}
        pairs = (own for own in words.values() if len(own) == 2 and families_of(own))
        ends = next((pair for pair in pairs if set(words[name]) <= set(pair)), None)
        if not ends or words[name] == self.labels[name]:
            return False
        alike = [
            x for n, labels in self.labels.items() if set(words[n]) <= set(ends) for x in labels
        ]
        numbers = {x: part[0] for x in alike if (part := numbered(x))}
        if len(numbers) < len(set(alike) - set(ends)):
            return False
        span = self.scales.range_of(name) or (min(numbers.values()) - 1, max(numbers.values()) + 1)
        codes = dict(zip(in_likely_order(ends), span, strict=True))
        self.usual.add(name)
        return self._set(name, numbers | codes, [(code, label) for label, code in codes.items()])

    def _as_declared(self, name: str) -> bool:
        """By the order of an ordered categorical."""
        column = self.columns[name]
        if not (pa.types.is_dictionary(column.type) and column.type.ordered):
            return False
        order = [label.strip() for label in column.chunk(0).dictionary.to_pylist()]
        order = [label for label in order if not self.blanks.has(label)]
        self._check_size(name, order)
        first = (self.scales.range_of(name) or [1])[0]
        codes = {label: first + i for i, label in enumerate(order)}
        return self._set(name, codes, [(code, label) for label, code in codes.items()])

    def _by_family(self, ranked: Mapping[str, list[Family]]) -> None:
        """An item may lack a level that others show, so the items of a family pool theirs."""
        votes = Counter(family for found in ranked.values() for family in found)
        pools = defaultdict(list)
        for name, found in ranked.items():
            pools[max(found, key=votes.__getitem__), self.scales.range_of(name)].append(name)
        for (family, span), names in pools.items():
            size = round(span[1] - span[0] + 1) if span else None
            ranks = {name: {family.ranks[plain(x)] for x in self.labels[name]} for name in names}
            shared = family.scale(set().union(*ranks.values()), size)
            batteries = defaultdict(list)
            for name in names:
                stem = battery(name, self.cells.declared.get(name, Column()).wording)
                batteries[stem or frozenset(ranks[name])].append(name)
            for own in batteries.values():
                seen = set().union(*(ranks[name] for name in own))
                has_gaps = any(min(seen) < r < max(seen) and r not in seen for r in shared)
                is_sure = len(own) >= 3 and len(own) * len(self.cells.rows) >= _MANY
                is_usual = shared in family.usual and size in (None, len(shared))
                apart = (has_gaps and is_sure) or (not is_usual and len(seen) >= 4)
                self._place(own, family, family.scale(seen, size) if apart else shared, names)

    def _place(
        self, names: list[str], family: Family, scale: tuple[int, ...], pool: list[str]
    ) -> None:
        words = {family.ranks[plain(x)]: x for name in (*pool, *names) for x in self.labels[name]}
        labels = [words.get(rank) or family.word(rank) for rank in scale]
        for name in names:
            self._check_size(name, labels)
            first = (self.scales.range_of(name) or [family.first])[0]
            codes = {x: first + scale.index(family.ranks[plain(x)]) for x in self.labels[name]}
            self._set(name, codes, [(first + i, label) for i, label in enumerate(labels)])
            if len(scale) > 2:
                self.usual.add(name)

    def _check_size(self, name: str, labels: list[str]) -> None:
        span = self.scales.range_of(name)
        if span and name in self.scales.items and span[1] - span[0] + 1 != len(labels):
            raise ValueError(
                f"'{shorten(name)}' has {len(labels)} answers ({listing(labels, 11)}), but the "
                f"scales file gives it the range {span[0]:g} to {span[1]:g}. Correct the range, "
                "give its scale a range of its own, or list all its answers under [answers]."
            )


def few_words(column: pa.ChunkedArray) -> list[str]:
    """A column's distinct cells, if they are few and not all numbers."""
    is_coded = pa.types.is_dictionary(column.type) and column.type.value_type in (
        pa.string(),
        pa.large_string(),
    )
    if not (is_text(column) or is_coded) or len(pc.unique(column[:500])) > 2 * _MOST_SPELLINGS:
        return []
    cells = pc.unique(as_text(pa.chunked_array([pc.unique(column)]))).drop_null()
    if len(cells) > _MOST_SPELLINGS or all(map(is_number, cells.to_pylist())):
        return []
    return sorted(cells.to_pylist())


def settle_labels(cells: Cells, name: str, blanks: Blanks) -> None:
    """Blank a labelled rating's "don't know" codes, and use its words if the codes are unordered.

    Stata's `encode` numbers the answers by the alphabet.
    """
    declared, j = cells.declared[name], cells.names.index(name)
    answers = dict(blanks.without(declared.levels))
    values = read_numbers(cells, j)[0]
    values = np.where(np.isin(values, list(dict(declared.levels).keys() - answers)), np.nan, values)
    cells.columns[j] = pa.chunked_array([pa.array(values, from_pandas=True)])
    cells.declared[name] = replace(declared, levels=tuple(answers.items()))
    for family in families_of(answers.values())[:1]:
        ranks = [family.ranks[plain(label)] for label in answers.values()]
        is_ordered = ranks in (sorted(ranks), sorted(ranks, reverse=True))
        if not is_ordered and np.isin(values[~np.isnan(values)], list(answers)).all():
            text = [answers.get(value) for value in values]
            cells.columns[j] = pa.chunked_array([text], pa.string())
            cells.declared[name] = replace(declared, levels=())
