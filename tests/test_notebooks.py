"""The committed notebooks give nbval something to check, and nbval does check it."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from kmlib.report import execution, studies

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = [*sorted(FOLDER.glob("*.ipynb")), *sorted(FOLDER.glob("lessons/*.ipynb"))]
EXEMPTIONS = ("nbval-ignore-output", "nbval-skip", "NBVAL_IGNORE_OUTPUT", "NBVAL_SKIP")


def is_exempt(cell):
    return any(mark in f"{cell.metadata} {cell.source}" for mark in EXEMPTIONS)


def code_cells(path):
    return [cell for cell in execution.read(path).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_cell_was_executed_in_order_without_a_warning(path):
    cells = code_cells(path)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not [out for cell in cells for out in cell.outputs if out.get("name") == "stderr"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_id_is_unique_and_every_reference_is_named_and_resolves(path):
    cells = execution.read(path).cells
    blocks = [cell.source for cell in cells if cell.cell_type == "markdown"]
    blocks += [
        output.get("data", {}).get("text/markdown", "")
        for cell in cells
        for output in cell.get("outputs", [])
    ]
    markdown = "\n\n".join(blocks)
    ids = re.findall(r'<span id="([^"]+)"', markdown)
    assert [name for name in ids if ids.count(name) > 1] == []
    assert len({cell.id for cell in cells}) == len(cells)
    # JupyterLab names a heading by its text, with hyphens for spaces.
    ids += [heading.replace(" ", "-") for heading in re.findall(r"(?m)^#+ (.+)", markdown)]
    links = re.findall(r"\[([^][]*)\]\(#([^)]*)\)", markdown)
    assert [name for _, name in links if name not in ids] == []
    assert [name for words, name in links if words.lower() in ("", "figure", "table")] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_picture_has_a_checksum(path):
    checked = [cell for cell in code_cells(path) if not is_exempt(cell)]
    outputs = [output.get("data", {}) for cell in checked for output in cell.outputs]
    forms = [data["text/plain"] for data in outputs if "image/png" in data]
    assert [form for form in forms if form.startswith(("<Figure", "Plot of"))] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_only_documented_names_are_imported(path):
    manual = "".join(page.read_text(encoding="utf-8") for page in FOLDER.parent.glob("docs/*.md"))
    source = "\n".join(re.sub(r"(?m)^[%!].*", "", cell.source) for cell in code_cells(path))
    spans = re.findall(r"(?s)```.*?```|`[^`\n]+`", manual)
    documented = set(re.findall(r"\w+", " ".join(spans)))
    imported = [
        (node.module, name.name)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("kmlib")
        for name in node.names
    ]
    assert [
        f"{module}.{name}"
        for module, name in imported
        if module not in manual or name not in documented
    ] == []


def test_few_cells_are_exempt():
    cells = [cell for path in NOTEBOOKS for cell in code_cells(path)]
    assert sum(map(is_exempt, cells)) <= 0.15 * len(cells)


def test_nbval_fails_when_a_result_changes(tmp_path):
    start = "import kmlib\nfrom kmlib.report.show import figure, say, table\n"
    start += "X = kmlib.load('ruspini').features\n"
    sources = [
        start + "fit = kmlib.kmeans(X, int(open('k').read()))",
        "say(f'There are {len(fit.labels)} rows.')",
        "say(f'The SSE is {fit.sse:.0f}.')",
        "table(X.groupby(fit.labels).mean(), 'centres', 'The centres.')",
        "with figure('sizes', 'The sizes.') as ax:\n    ax.plot(fit.sizes)",
        # The same points within the same ranges: only their colours change.
        "with figure('rows', 'The rows.') as ax:\n    ax.scatter(X.x, X.y, c=fit.labels == 0)",
        "kmlib.plots.describe_figures()\nimport matplotlib.pyplot as plt\n"
        "plt.plot([0, 1 / len(fit.sizes), 1])\nplt.show()",
    ]
    path = tmp_path / "study.ipynb"
    cells = [new_code_cell(source) for source in sources]
    execution.write(new_notebook(cells=cells, metadata={"kernelspec": execution.KERNEL}), path)
    (tmp_path / "k").write_text("4")
    studies.refresh([path])
    (tmp_path / "k").write_text("3")

    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-q", path.name]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.startswith("..FFFFF")
