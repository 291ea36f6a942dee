import csv
import os

import pandas as pd
import pytest

from kmlib.io.output import check_output, publish, whole_file, write_csv, write_labels


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    def interrupted(path):
        with whole_file(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "old.csv").write_text("old")
    for name in ["old.csv", "new.csv"]:
        with pytest.raises(KeyboardInterrupt):
            interrupted(tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.csv", "old")]


def test_a_private_file_stays_private_when_replaced(tmp_path):
    path = tmp_path / "labels.csv"
    path.touch(mode=0o600)
    write_labels(pd.Series([0]), path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert rows_of(path) == [["id", "cluster"], ["0", "0"]]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_known_under_another_name(tmp_path, link):
    source = tmp_path / "data.csv"
    source.write_text("precious")
    link(source, tmp_path / "other.csv")
    with pytest.raises(ValueError, match="it is an input"):
        write_labels(pd.Series([0]), tmp_path / "other.csv", [source])
    assert source.read_text() == "precious"


def test_only_an_ordinary_file_in_an_existing_folder_is_written(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in [("", "a folder"), ("pipe", "not an ordinary"), ("no/a.csv", "no folder")]:
        with pytest.raises(OSError, match=cause):
            check_output(tmp_path / name)


def test_no_cell_starts_a_formula(tmp_path):
    risky = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "-1+1"]
    table = pd.DataFrame({"=name": risky, "number": -1.5}, index=pd.Index(risky, name="@id"))
    write_csv(table, tmp_path / "table.csv")
    header, *rows = rows_of(tmp_path / "table.csv")
    assert header == ["'@id", "'=name", "number"]
    assert rows == [[f"'{text}", f"'{text}", "-1.5"] for text in risky]


def test_ordinary_ids_come_back_as_they_were(tmp_path):
    ids = ["007", "NA", "-5", "a,b", 'say "hi"', "two\nlines", "a\r=1", "Zoë", "样本", "a=b"]
    labels = pd.Series(range(len(ids)), pd.Index(ids, name="cluster"))
    write_labels(labels, tmp_path / "labels.csv")
    expected = [["id", "cluster"], *([name, str(j)] for j, name in enumerate(ids))]
    assert rows_of(tmp_path / "labels.csv") == expected


def test_a_row_without_a_cluster_keeps_its_line(tmp_path):
    table = {"odd": [False, None], "confidence": [0.5, None], "cluster": [2, None]}
    table = pd.DataFrame(table | {"distance": [1.5, None]}, pd.Index(["a", "b"], name="distance"))
    write_labels(table, tmp_path / "labels.csv")
    assert rows_of(tmp_path / "labels.csv") == [
        ["id", "cluster", "distance", "confidence", "odd"],
        ["a", "2", "1.5", "0.5", "False"],
        ["b", "", "", "", ""],
    ]


def test_a_folder_gets_all_of_its_files_or_none(tmp_path):
    draft, folder = tmp_path / "draft", tmp_path / "out"
    draft.mkdir()
    folder.mkdir()
    for name in "abc":
        (draft / name).write_text("new")
        (folder / name).write_text("old")
    with pytest.raises(ValueError, match="it is an input"):
        publish(draft, folder, [folder / "b"])
    assert [path.read_text() for path in folder.iterdir()] == ["old"] * 3
