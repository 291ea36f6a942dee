"""Run one notebook through papermill, in this Python, with its parameters checked."""

import ast
import builtins
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from kmlib.io.output import whole_file

KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


class _ThisPython(AsyncKernelManager):
    """Starts the running interpreter, whatever `python3` kernel the user has registered."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        self.transport_encryption = "auto" if zmq.has("curve") else "disabled"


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


def execute(path: Path, parameters: Mapping[str, Any], folder: Path) -> NotebookNode:
    """Run the notebook at `path` in `folder` and return it. The file is left as it is."""
    notebook = read(path)
    if parameters and (unknown := parameters.keys() - defaults(notebook).keys()):
        raise ValueError(
            f"{path.name} has no parameter {min(unknown)!r}; it has {', '.join(defaults(notebook))}"
        )
    try:
        executed = papermill.execute_notebook(
            notebook,
            None,
            _as_plain(parameters),
            kernel_name=KERNEL["name"],
            progress_bar={"desc": path.stem, "disable": None, "leave": False},
            kernel_manager_class=_ThisPython,
            resources={"metadata": {"path": str(folder)}},
            shutdown_kernel="immediate",
            record_timing=False,
            store_widget_state=False,
            extra_arguments=["--HistoryManager.enabled=False"],
        )
    except papermill.PapermillExecutionError as error:
        raise _as_raised(error, path) from error
    except DeadKernelError as error:
        raise OSError(f"Python was stopped while running {path.name}; is memory short?") from error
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
            lines = (f"{name} = {value!r}" for name, value in _as_plain(parameters).items())
            cell.source = "\n".join(["# Parameters", *lines])


def _as_plain(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(dict(parameters), default=_plain))


def _plain(value: Any) -> Any:
    """Papermill would write anything but plain Python values into the cell as a string."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a notebook cannot be given a {type(value).__name__} as a parameter")


def _as_raised(error: papermill.PapermillExecutionError, path: Path) -> Exception:
    """The notebook's complaint about its input, as the kind of error that it raised."""
    kind = getattr(builtins, error.ename, ValueError)  # only the name comes back from the kernel
    for expected in (ValueError, TypeError, OSError, MemoryError):
        if issubclass(kind, expected):
            return expected(error.evalue or f"{path.name} stopped with {error.ename}")
    return RuntimeError(f"{path.name}, cell {error.exec_count}: {error.ename}: {error.evalue}")
