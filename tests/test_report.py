"""Running notebooks, and the report on a user's own table."""

import json
import os
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from test_paper import Page, pdf_text

import kmlib
from kmlib.report import execution, own_data, report_on


def write_notebook(path, parameters, *cells):
    first = new_code_cell(parameters, metadata={"tags": ["parameters"]})
    nbformat.write(
        new_notebook(cells=[first, *cells], metadata={"kernelspec": execution.KERNEL}), path
    )
    return path


def test_parameters_arrive_unchanged_in_this_python(tmp_path, monkeypatch):
    stray = tmp_path / "jupyter" / "kernels" / "python3"
    stray.mkdir(parents=True)
    spec = {"argv": ["no-such-python"], "display_name": "Stray", "language": "python"}
    (stray / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    cell = new_code_cell("import os; print([a, b, c, os.path.basename(os.getcwd())])")
    path = write_notebook(tmp_path / "{odd} name.ipynb", "a = 1\nb = 2\nc = 3", cell)
    before = path.read_bytes()

    given = {"a": "007", "b": Path('say "x"\\n'), "c": (np.int64(4), None)}
    printed = execution.execute(path, given, stray).cells[-1].outputs[0].text
    assert printed.strip() == repr(["007", 'say "x"\\n', [4, None], "python3"])
    assert path.read_bytes() == before
    with pytest.raises(ValueError, match="no parameter 'd'; it has a, b, c"):
        execution.execute(path, {"d": 1}, tmp_path)


def test_a_users_table_becomes_a_report_that_can_be_carried_on_from(tmp_path, monkeypatch, capsys):
    groups = np.repeat([0, 1, 2], [50, 40, 30])
    values = 10 * np.eye(3)[groups] + np.random.default_rng(0).normal(size=(120, 3))
    frame = pd.DataFrame(values, columns=["<script>x</script>", "$a$ #1", "=SUM(A1) a-?..."])
    frame.insert(0, "id", [f"{row:03}" for row in range(120)])
    frame["site"] = np.array(["+", "-", "<b>"])[groups]
    frame.iloc[5, 1] = np.nan
    monkeypatch.chdir(tmp_path)
    frame.to_csv("sales 📊.csv", index=False)

    folder = report_on("sales 📊.csv")
    assert folder == Path("reports", "sales 📊")
    assert sorted(os.listdir(folder)) == sorted([*own_data.FILES, "recipe.toml", "your-data.ipynb"])
    labels = pd.read_csv(folder / "labels.csv", dtype={"id": str})
    assert list(labels)[:4] == ["id", "cluster", "distance", "confidence"]
    assert labels.iloc[:, :2].to_dict("list") == {"id": list(frame["id"]), "cluster": list(groups)}
    assert kmlib.load_model(folder / "model.json").predict(frame).tolist() == list(groups)
    assert "'=SUM(A1)" in (folder / "profiles.csv").read_text()
    page, printed = (folder / "report.html").read_text(), " ".join(capsys.readouterr().out.split())
    for words in "3 separate groups", "Imputed 1 blank cell", "V 1.00)":
        assert words in page
        assert words in printed
    assert page.index("separate groups") < page.index("<img") < page.index("Imputed")
    Page(folder / "report.html").check_links()
    assert "<title>Clusters in sales 📊</title>" in page
    assert all(name in pdf_text(folder) for name in ["sales 📊", "=SUM(A1) a-?..."])
    assert "<script" not in page
    assert str(tmp_path) not in page

    path = folder / "your-data.ipynb"
    notebook = execution.read(path)
    notebook.cells.append(new_code_cell("print(analysis.k)"))
    execution.write(notebook, path)
    assert execution.execute(path, {}, folder).cells[-1].outputs[0].text == "3\n"
    with pytest.raises(FileExistsError, match="changes that a new report would erase"):
        report_on("sales 📊.csv")


def test_bad_input_gives_its_cause_and_leaves_nothing(tmp_path):
    with pytest.raises(ValueError, match=r"^[^\n]*\b75\b[^\n]*$"):
        report_on("ruspini", k=80, output=tmp_path / "new" / "report")
    assert os.listdir(tmp_path) == []


def test_a_report_never_replaces_its_input(tmp_path):
    (tmp_path / "labels.csv").write_text("a,b\n1,2\n3,4\n")
    with pytest.raises(ValueError, match="it is an input"):
        report_on(tmp_path / "labels.csv", output=tmp_path)


def test_the_kind_picks_the_notebook_and_the_file_is_read_once(tmp_path, monkeypatch):
    cells = [
        "import kmlib, os; os.remove(dataset)\ndata = kmlib.load(dataset, **load_options)",
        "from kmlib.report.show import say; say('# ' + data.kind)",
        "open('scales.toml', 'w').write('draft')",
    ]
    names = "\n".join(
        f"{name} = None" for name in ["dataset", "k", "load_options", "analyse_options", "output"]
    )
    template = write_notebook(tmp_path / "t.ipynb", names, *map(new_code_cell, cells))
    monkeypatch.setattr(own_data, "_template", lambda name: template)
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text('range = [1, 5]\n[scales]\nmood = ["a", "b"]')

    def run():
        Path("answers.csv").write_text("a,b\n1,2\n3,4\n5,5\n")
        return report_on("answers.csv", analyse_options={"scales": "s.toml"})

    folder = run()
    assert "'scales': '../../s.toml'" in (folder / "02-psychological.ipynb").read_text()
    (folder / "scales.toml").write_text("edited")
    with pytest.raises(FileExistsError, match="scales.toml holds changes"):
        run()
