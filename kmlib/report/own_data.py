"""From a user's file to a report, by way of the notebook for its kind of data."""

from __future__ import annotations

import hashlib
import json
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from kmlib.io.output import PathLike, check_outputs, publish
from kmlib.report import kernel, results
from kmlib.report import parameters as plain

if TYPE_CHECKING:
    from nbformat import NotebookNode

NOTEBOOKS = {
    "table": "your-data.ipynb",
    "expression": "01-genetic.ipynb",
    "questionnaire": "02-psychological.ipynb",
}
FILES = ("report.html", "report.pdf", *results.FILES)  # and the notebook, with any files of its own
# What the kernel does while this process loads papermill.
READ = "__import__('kmlib.report.read_ahead', fromlist=['_']).read_ahead({!r})"
IMPORT = "import kmlib.plots.scatter, kmlib.report.sections, matplotlib.figure"


def report_on(
    data: PathLike,
    *,
    k: int | None = None,
    output: PathLike | None = None,
    load_options: Mapping[str, Any] | None = None,
    analyse_options: Mapping[str, Any] | None = None,
    outcomes: str | Iterable[str] | None = None,
    notebook: str | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> Path:
    """Analyse a file or a named data set, print the findings and return the folder written.

    The folder, by default `reports/NAME`, gets the report as HTML and PDF, each row's cluster,
    the clusters' profiles, the model and the executed notebook.

    load_options, analyse_options: for `load` and `analyse`.
    outcomes: the columns to set against the clusters; by default those that name nobody.
    notebook, parameters: a notebook other than that for the data's kind, and more values for it.
    """
    if not isinstance(data, str | os.PathLike):
        raise TypeError(f"a report needs a path or a data set's name, not a {type(data).__name__}")
    if notebook not in (None, *NOTEBOOKS.values()):
        raise ValueError(f"notebook must be one of {', '.join(NOTEBOOKS.values())}")
    folder = folder_for(data) if output is None else Path(output).expanduser()
    reading, analysing = _options(dict(load_options or {}), dict(analyse_options or {}))
    given: dict[str, Any] = {"dataset": _source(data), "k": k, "load_options": reading}
    given |= {"analyse_options": analysing, "output": "."}
    if outcomes is not None:
        given["outcomes"] = outcomes if isinstance(outcomes, str) else list(outcomes)
    given |= parameters or {}
    if given.get("cohort") is not None:
        given["cohort"] = _source(given["cohort"])
    # The notebook runs, and is later opened, in another folder.
    given = plain.with_paths(given, _absolute)
    inputs = [path for path in plain.paths(given) if path.is_file()]
    check_outputs(folder, FILES, inputs)
    values = plain.as_plain(given)
    request = json.dumps([values["dataset"], values["load_options"]])

    with TemporaryDirectory() as name:
        draft = Path(name)
        with kernel.started(draft) as running:
            read = running.submit(READ.format(request), then=IMPORT)
            from kmlib.report import execution, paper  # while the kernel starts and reads

            paper.warm_up()
            kind, sources = json.loads(read())
            notebook = notebook or NOTEBOOKS[kind]
            written = _unedited(folder / notebook)
            executed = execution.execute(_template(notebook), given, draft, running)
        _move_warnings(executed)
        execution.restate(executed, plain.seen_from(folder, given))
        inputs += map(Path, sources)
        own = _drafts(draft, folder, written, inputs)
        executed.metadata |= {"as_written": _sources_digest(executed), "drafts": own}
        execution.write(executed, draft / notebook)
        findings = paper.write_paper([executed], draft)
        publish(draft, folder, inputs)
    print(findings)
    return folder


def folder_for(data: PathLike) -> Path:
    """Where the report on a file goes by default."""
    name = re.sub(r"(?i)\.(gz|bz2|xz|zip)$", "", Path(os.path.abspath(data)).name)
    return Path("reports", Path(name).stem.strip(".") or "data")


def _options(reading: dict[str, Any], analysing: dict[str, Any]) -> tuple[dict[str, Any], ...]:
    """The options with all that bears on reading among the first: a notebook reads by itself."""
    if analysing.get("scales") is not None:
        reading["scales"] = analysing.pop("scales")
    if (given := analysing.get("recipe")) is not None:
        from kmlib.analysis.recipe.rules import as_recipe

        recipe = as_recipe(given)
        reading = {**recipe.reading, **reading}
        analysing["recipe"] = given if isinstance(given, str | os.PathLike) else recipe.as_dict()
    return reading, analysing


def _source(data: PathLike) -> str | Path:
    """A data set's name, or else a file's path."""
    if isinstance(data, str) and re.fullmatch(r"\w+", data) or not _absolute(data).exists():
        import kmlib

        if isinstance(data, str) and data in kmlib.datasets().index:
            return data
        if not _absolute(data).exists():
            kmlib.load(data)  # says at once what is wrong, in the user's own spelling
    return _absolute(data)


def _absolute(path: PathLike) -> Path:
    return Path(path).expanduser().absolute()


def _move_warnings(notebook: NotebookNode) -> None:
    """Raise the notebook's warnings here. There they would give the paths of Python's files."""
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            if output.get("name") == "stderr":
                cell.outputs.remove(output)
                for message in re.findall(r":\d+: \w*Warning: (.*)", output.text):
                    warnings.warn(message, stacklevel=3)


def _template(name: str) -> Path:
    """A wheel holds the notebook beside this module; a checkout, with the other notebooks."""
    packaged = Path(__file__).with_name(name)
    return packaged if packaged.exists() else packaged.parents[2] / "notebooks" / name


def _unedited(path: Path) -> dict[str, str]:
    """Refuse an earlier report's notebook that was edited. Returns the digests of its drafts."""
    from kmlib.report import execution

    if not path.is_file():
        return {}
    notebook = execution.read(path)
    if notebook.metadata.get("as_written") != _sources_digest(notebook):
        raise _edited(path)
    return notebook.metadata.get("drafts", {})


def _drafts(
    draft: Path, folder: Path, before: dict[str, str], inputs: list[Path]
) -> dict[str, str]:
    """The digests of the files that are written to be edited. None replaces one that was."""
    digests = {}
    for new in draft.glob("*.toml"):
        old = folder / new.name
        if old.is_file() and any(path.exists() and old.samefile(path) for path in inputs):
            new.unlink()  # It was edited and passed back, as intended.
        elif old.is_file() and _digest(old.read_bytes()) != before.get(old.name):
            raise _edited(old)
        else:
            digests[new.name] = _digest(new.read_bytes())
    return before | digests


def _edited(path: Path) -> FileExistsError:
    return FileExistsError(
        f"{path} holds changes that a new report would erase; "
        "rename it or choose another output folder"
    )


def _sources_digest(notebook: NotebookNode) -> str:
    return _digest("".join(cell.source for cell in notebook.cells).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
