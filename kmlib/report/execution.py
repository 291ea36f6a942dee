"""Run one notebook through papermill, in this Python, with its parameters checked."""

import ast
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from kmlib.io.output import whole_file
from kmlib.report.kernel import STOPPED, Kernel, as_raised, started
from kmlib.report.parameters import as_plain

KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def read(path: Path) -> NotebookNode:
    return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)


def write(notebook: NotebookNode, path: Path) -> None:
    with whole_file(path) as draft:
        nbformat.write(notebook, draft)


def defaults(notebook: NotebookNode) -> dict[str, Any]:
    """The values in the notebook's `parameters` cell."""
    return {
        ast.unparse(line.targets[0]): ast.literal_eval(line.value)
        for cell in notebook.cells
        if "parameters" in cell.metadata.get("tags", [])
        for line in ast.parse(cell.source).body
        if isinstance(line, ast.Assign)
    }


def execute(
    path: Path, parameters: Mapping[str, Any], folder: Path, kernel: Kernel | None = None
) -> NotebookNode:
    """Run the notebook at `path` in `folder` and return it. The file is left as it is.

    `kernel` is one that was started there ahead of time.
    """
    notebook = read(path)
    if parameters and (unknown := parameters.keys() - defaults(notebook).keys()):
        raise ValueError(
            f"{path.name} has no parameter {min(unknown)!r}; it has {', '.join(defaults(notebook))}"
        )
    try:
        with nullcontext(kernel) if kernel else started(folder) as running:
            executed = papermill.execute_notebook(
                notebook,
                None,
                as_plain(parameters),
                kernel_name=KERNEL["name"],
                progress_bar={"desc": path.stem, "disable": None, "leave": False},
                km=running,
                record_timing=False,
                store_widget_state=False,
            )
    except papermill.PapermillExecutionError as error:
        raise as_raised(
            error.ename, error.evalue, f"{path.name}, cell {error.exec_count}"
        ) from error
    except DeadKernelError as error:
        raise OSError(STOPPED.format(f"running {path.name}")) from error
    executed.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in executed.cells:
        del cell.metadata["papermill"]
        if not cell.metadata.tags:
            del cell.metadata["tags"]
    return executed


def restate(notebook: NotebookNode, parameters: Mapping[str, Any]) -> None:
    """Write these values in the place of those that the notebook was run with."""
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", []):
            lines = (f"{name} = {value!r}" for name, value in as_plain(parameters).items())
            cell.source = "\n".join(["# Parameters", *lines])
