"""Keep what was found: as files, or as code that finds it again."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import kmlib
from kmlib.analysis.pipeline import project
from kmlib.explorer.session import Fit
from kmlib.explorer.sources import Source
from kmlib.io.dataset import Dataset
from kmlib.io.output import write_labels
from kmlib.report import own_data

FILES = {"labels": ("labels.csv",), "model": ("model.json",), "report": own_data.FILES}


def code(fit: Fit, folder: str) -> str:
    """Python that repeats the analysis and saves it."""
    source = fit.settings.source
    options = (f"{name}={value!r}" for name, value in _options(fit).items())
    arguments = [source.expression, f"k={fit.k}", *options]
    call = f"analysis = kmlib.analyse({', '.join(arguments)})"
    if len(call) > 60:
        call = "analysis = kmlib.analyse(\n" + "".join(f"    {a},\n" for a in arguments) + ")"
    lines = ["import kmlib", "from kmlib.report import write_results", "", call]
    if not source.path:  # a variable can be given another table, and a table can be changed
        same = f'f"{{analysis.clustering.sse:.8g}}" == "{fit.analysis.clustering.sse:.8g}"'
        lines.append(f'assert {same}, "not the data explored"')
    return "\n".join([*lines, f"write_results(analysis, {folder!r})"])


def save(fit: Fit, what: str, folder: Path) -> None:
    """Write the labels, the model or the report into the folder."""
    analysis, path = fit.result, folder / FILES[what][0]
    if what == "report":
        _report(fit, folder)
        return
    folder.mkdir(parents=True, exist_ok=True)
    if what == "model":
        analysis.save(path)
    else:
        table = analysis.assignments().set_axis(analysis.dataset.ids)
        write_labels(table, path, analysis.dataset.sources)


def _options(fit: Fit) -> dict[str, Any]:
    names = {"names": dict(sorted(fit.names.items()))} if fit.names else {}
    return fit.settings.preparing | fit.settings.fitting | names


def _report(fit: Fit, folder: Path) -> None:
    """A report's notebook reads a file, so make sure that the file gives the table on show."""
    with TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()):
        data, reading = _as_file(fit.settings.source, Path(scratch))
        again = project(kmlib.load(data, **reading), **fit.settings.preparing)
        if not np.array_equal(again.matrix, fit.analysis.matrix):
            raise ValueError("The table on show is not the one in its file. Open the file again.")
        own_data.report_on(
            data, k=fit.k, output=folder, load_options=reading, analyse_options=_options(fit)
        )


def _as_file(source: Source, scratch: Path) -> tuple[str | Path, dict[str, Any]]:
    """A name or path to load the table from, and the options to load it with."""
    data, copy = source.data, scratch / (source.variable or "data")
    if source.path:
        return source.path, {}
    if isinstance(data, pd.DataFrame):
        data.rename(columns=str).to_parquet(copy.with_suffix(".parquet"))
        return copy.with_suffix(".parquet"), {}
    if isinstance(data, np.ndarray):
        np.save(copy.with_suffix(".npy"), data)
        return copy.with_suffix(".npy"), {}
    if isinstance(data, Dataset) and data.citation and data.name in kmlib.datasets().index:
        return data.name, dict(data.options)
    if isinstance(data, Dataset) and data.sources:
        return data.sources[0], dict(data.options)
    raise ValueError("A report needs a file, a DataFrame or an array. Save the data, and open it.")
