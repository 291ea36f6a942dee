"""The genetic notebook on a user's own counts, run cell by cell in this process."""

import json
from pathlib import Path

import pandas as pd
import pytest
from expression_samples import counts, groups, symbols

from kmlib.report import show

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "01-genetic.ipynb"


@pytest.fixture
def run(monkeypatch):
    def run(**parameters):
        shown, names = [], {}
        monkeypatch.setattr(show, "display", lambda data, **_: shown.append(data))
        for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), names)
                if "parameters" in cell["metadata"].get("tags", []):
                    names |= parameters
        return names, [data["text/markdown"] for data in shown if "text/markdown" in data]

    return run


def test_a_study_whose_groups_are_batches(run, tmp_path):
    table = counts(12)
    table.assign(gene_name=symbols()).to_csv(path := tmp_path / "counts.csv")
    counts(9, seed=1)[:500].to_csv(cohort := tmp_path / "cohort.csv")
    about = {"lane": [f"L{i}" for i in groups(12)], "donor": ["Ann", "Bob", "Cy", "Di"] * 3}
    pd.DataFrame(about, table.columns).to_csv(sheet := tmp_path / "sheet.csv")
    output = tmp_path / "out"
    _, said = run(dataset=path, k=3, load_options={"samples": sheet}, cohort=cohort, output=output)
    assert "Warning: the clusters follow lane" in said[-2]
    assert not any(private in "".join(said) for private in ("S00", "Ann", str(tmp_path)))
    assert pd.read_csv(output / "markers.csv").feature.str.startswith("SYM").all()
    labels = pd.read_csv(output / "labels.csv").cluster
    assert list(pd.read_csv(output / "cohort.csv").cluster) == list(labels[:9])


def test_the_findings_follow_the_parameters(run):
    names, said = run(k=9, n_components=7)
    analysis = names["analysis"]
    assert analysis.matrix.shape == (189, 7)
    assert list(names["fit"].labels) == list(analysis.labels)
    assert "7 principal components" in said[-2]
    assert f"**{analysis.agreement('tissue'):.2f}**" in said[-2]
    assert "Warning" not in said[-2]
