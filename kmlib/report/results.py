"""The files that go with a report."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from kmlib.io.output import PathLike, check_output, write_csv, write_labels

if TYPE_CHECKING:
    import pandas as pd

    from kmlib.analysis.pipeline import Analysis

FILES = ("labels.csv", "profiles.csv", "model.json")
RECIPE = "recipe.toml"


def write_results(analysis: Analysis, output: PathLike | None, **tables: pd.DataFrame) -> list[str]:
    """Write the `FILES`, the recipe and each further table, as NAME.csv, into a folder.

    The folder need not exist. Returns the files' names. If `output` is None, nothing is written.
    """
    if output is None:
        return []
    folder, data = Path(output).expanduser(), analysis.dataset
    folder.mkdir(parents=True, exist_ok=True)
    names = [*FILES, *(f"{name}.csv" for name in tables)]
    for name in names:
        check_output(folder / name, data.sources)
    write_labels(analysis.assignments().set_axis(data.ids), folder / "labels.csv")
    for name, table in {"profiles": analysis.profiles(), **tables}.items():
        write_csv(table, folder / f"{name}.csv")
    analysis.save(folder / "model.json")
    if not (folder / RECIPE).exists():  # One that is there may have been edited.
        analysis.recipe.save(folder / RECIPE)
        names.append(RECIPE)
    return names
