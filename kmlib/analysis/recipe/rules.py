"""The recipe: what is done with each column of a table, and why. It is a plain value.

`proposal` suggests one, the user may change it, and `preparation` carries it out.
"""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from kmlib._common.options import SCALES
from kmlib._common.wording import listing, shorten
from kmlib.io.names import find
from kmlib.io.output import whole_file

CHOICES = {
    "role": ("feature", "id", "annotation", "weight", "left out"),
    "coding": (
        *("number", "duration", "rating", "yes/no", "pixel", "category", "vector"),
        *("hour", "latitude", "longitude", "gene"),
    ),
    "transform": ("none", "log"),
}


@dataclass(frozen=True)
class Rule:
    """What is done with one column. Whatever is empty is left to the proposal.

    `weight` multiplies the scaled column. `learned` says that the data set it, not the user.
    """

    role: str = ""
    coding: str = ""
    transform: str = ""
    weight: float | None = None
    reason: str = ""
    learned: bool = False

    def __post_init__(self) -> None:
        for part, choices in CHOICES.items():
            if (value := getattr(self, part)) and value not in choices:
                raise ValueError(f"A {part} is one of {', '.join(choices)}, not {value!r}.")
        weight = self.weight
        if weight is not None and not (isinstance(weight, Real) and 0 <= weight < 1e100):
            raise ValueError(f"A column's weight must be a number of at least 0, not {weight!r}.")


@dataclass(frozen=True, repr=False)
class Recipe:
    """A rule for each column, the scaling, and the options that the table is read with.

    `metric` lets the "auto" scale learn weights from the data. After a fit, `methods` has a
    sentence for each thing that was done.
    """

    columns: Mapping[str, Rule] = field(default_factory=dict)
    scale: str = "auto"
    metric: bool = True
    genes: int | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)
    methods: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise ValueError(f"`scale=` must be one of {', '.join(SCALES)}, not {self.scale!r}.")

    @property
    def table(self) -> pd.DataFrame:
        """A row for each input column: its role, coding, transform and weight, and the reason."""
        parts = ["role", "coding", "transform", "weight", "reason"]
        rows = [[getattr(rule, part) for part in parts] for rule in self.columns.values()]
        table = pd.DataFrame(rows, pd.Index(list(self.columns), name="column"), parts)
        return table.astype({"weight": float})

    def having(self, role: str) -> dict[str, Rule]:
        return {name: rule for name, rule in self.columns.items() if rule.role == role}

    def change(self, column: str, **parts: Any) -> "Recipe":
        """A copy with another `role`, `coding`, `transform` or `weight` for this column.

        Unless only a weight changes, the weights that were learned will be learned again.
        """
        name, columns = find(column, list(self.columns), "column"), dict(self.columns)
        if set(parts) - {"weight"}:
            columns |= {n: replace(r, weight=None) for n, r in columns.items() if r.learned}
        own = {"learned": False} if "weight" in parts else {}
        columns[name] = replace(columns[name], **{"reason": "chosen", **own, **parts})
        return replace(self, columns=columns, methods=())

    def as_dict(self) -> dict[str, Any]:
        """The recipe as plain values, without those that are empty."""

        def given(parts: Mapping[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in parts.items() if value not in (None, "")}

        columns = {
            name: given(asdict(rule) | {"learned": rule.learned or None})
            for name, rule in self.columns.items()
        }
        settings = {"scale": self.scale, "metric": self.metric, "genes": self.genes}
        return given(settings) | {"reading": dict(self.reading), "columns": columns}

    @classmethod
    def from_dict(cls, parts: Mapping[str, Any]) -> "Recipe":
        columns = {name: Rule(**rule) for name, rule in parts.get("columns", {}).items()}
        return cls(**{**parts, "columns": columns})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the recipe as TOML, to edit and pass back as `recipe=`."""
        lines = [f"# {part}: {', '.join(choices)}" for part, choices in CHOICES.items()]
        lines.append("# Delete a weight to have it learned again, or a line to have it proposed.")
        for key, value in self.as_dict().items():
            if isinstance(value, dict):
                lines += ["", f"[{key}]", *(_toml_pair(*pair) for pair in value.items())]
            else:
                lines.append(_toml_pair(key, value))
        with whole_file(path) as draft:
            draft.write_text("\n".join([*lines, ""]), encoding="utf-8")

    def to_text(self, most: int = 60) -> str:
        """The table for a terminal. Past `most` columns, those treated alike share a line."""
        groups: dict[Any, list[str]] = {}
        for name, rule in self.columns.items():
            key = name if len(self.columns) <= most else replace(rule, weight=None)
            groups.setdefault(key, []).append(name)
        lines = [("column", "role", "coding", "transform", "weight", "reason")]
        for names in groups.values():
            rule, weights = self.columns[names[0]], [self.columns[name].weight for name in names]
            known = sorted(weight for weight in weights if weight is not None)
            weight = " to ".join(dict.fromkeys(f"{w:.2f}" for w in known[:1] + known[-1:]))
            which = listing([shorten(name, 32) for name in names], 1)
            lines.append((which, rule.role, rule.coding, rule.transform, weight, rule.reason))
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        table = self.table.to_html(max_rows=60, na_rep="", float_format="{:.3g}".format)
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'


def as_recipe(given: Any) -> Recipe:
    """A recipe from itself, its edited `table`, a dict, or a file: its own, or a saved model."""
    if given is None or isinstance(given, Recipe):
        return given or Recipe()
    source = shorten(Path(given).name) if isinstance(given, str | PathLike) else "The recipe"
    try:
        if isinstance(given, pd.DataFrame):
            rows = given.to_dict("index").items()
            given = {"columns": {str(n): pd.Series(r).dropna().to_dict() for n, r in rows}}
        elif isinstance(given, str | PathLike):
            text = Path(given).expanduser().read_text(encoding="utf-8-sig")
            given = json.loads(text)["recipe"] if text.startswith("{") else tomllib.loads(text)
        return Recipe.from_dict(given)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        cause = str(error).rpartition("__init__() got an ")[2].replace("keyword argument", "entry")
        raise ValueError(f"{source} cannot be read as a recipe: {cause}") from None


def _toml_pair(key: str, value: Any) -> str:
    def spelled(value: Any) -> str:  # JSON's strings, numbers and booleans are also TOML's.
        if isinstance(value, dict):
            return f"{{ {', '.join(_toml_pair(*pair) for pair in value.items())} }}"
        return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")

    return f"{key if key.isascii() and key.isidentifier() else spelled(key)} = {spelled(value)}"
