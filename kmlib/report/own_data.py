"""From a user's table to a report, by way of `your-data.ipynb`."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

import kmlib
from kmlib.io.output import PathLike
from kmlib.report import execution, paper

NOTEBOOK = "your-data.ipynb"
FILES = (*paper.FILES, "labels.csv", "profiles.csv", NOTEBOOK)


def report_on(
    data: PathLike,
    *,
    k: int | None = None,
    output: PathLike | None = None,
    load_options: Mapping[str, Any] | None = None,
    analyse_options: Mapping[str, Any] | None = None,
) -> Path:
    """Analyse a file or a named data set, print the findings and return the folder written.

    The folder, by default `reports/NAME`, gets the report as HTML and PDF, each row's cluster,
    the clusters' profiles and the executed notebook. The options go to `load` and `analyse`.
    """
    if not isinstance(data, str | os.PathLike):
        raise TypeError(f"a report needs a path or a data set's name, not a {type(data).__name__}")
    # The notebook runs, and is later opened, in another folder.
    named = isinstance(data, str) and data in kmlib.datasets().index
    if not named and not _absolute(data).is_file():
        kmlib.load(data)  # says at once what is wrong, in the user's own spelling
    dataset = data if named else _absolute(data)
    options = dict(load_options or {})
    if options.get("samples") is not None:
        options["samples"] = _absolute(options["samples"])
    folder = Path("reports", Path(data).stem) if output is None else Path(output).expanduser()
    _refuse_if_edited(folder / NOTEBOOK)

    parameters = {
        "dataset": dataset,
        "k": k,
        "load_options": options,
        "analyse_options": dict(analyse_options or {}),
        "output": ".",
    }
    inputs = [dataset, options.get("samples") or dataset]
    with paper.published(folder, FILES, inputs) as draft:
        executed = execution.execute(_template(), parameters, draft)
        execution.restate(executed, _seen_from(folder, parameters))
        executed.metadata.as_written = _sources_digest(executed)
        execution.write(executed, draft / NOTEBOOK)
        paper.write_paper([executed], draft)
    print(paper.plain_text(executed, "printed"))
    return folder


def _absolute(path: PathLike) -> Path:
    return Path(path).expanduser().absolute()


def _seen_from(folder: Path, value: Any) -> Any:
    """A parameter with its paths made relative: an absolute path may name its owner."""
    if isinstance(value, Path):
        return os.path.relpath(value.parent.resolve() / value.name, folder.resolve())
    if isinstance(value, dict):
        return {name: _seen_from(folder, part) for name, part in value.items()}
    return value


def _template() -> Path:
    """A wheel holds the notebook beside this module; a checkout, with the other notebooks."""
    packaged = Path(__file__).with_name(NOTEBOOK)
    return packaged if packaged.exists() else packaged.parents[2] / "notebooks" / NOTEBOOK


def _refuse_if_edited(path: Path) -> None:
    if path.is_file():
        notebook = execution.read(path)
        if notebook.metadata.get("as_written") != _sources_digest(notebook):
            raise FileExistsError(
                f"{path} holds changes that a new report would erase; "
                "rename it or choose another output folder"
            )


def _sources_digest(notebook: NotebookNode) -> str:
    return hashlib.sha256("".join(cell.source for cell in notebook.cells).encode()).hexdigest()
