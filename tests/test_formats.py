"""What Parquet, workbooks, SPSS, Stata and R say of their columns."""

import datetime
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from openpyxl.chart import BarChart

import kmlib
from kmlib.io.formats import read_cells

rng = np.random.default_rng(0)
XY = pd.DataFrame(rng.normal(size=(30, 2)), columns=["x", "y"])
POINT = b"\x01\x01\x00\x00\x00"


@pytest.mark.parametrize(
    "frame",
    [
        XY.set_axis(pd.Index(rng.permutation(900)[:30], name="shop")),
        XY.set_axis(rng.permutation(900)[:30]),
        XY[10:],
        XY.assign(grade=pd.Categorical(rng.integers(3, size=30))),
        XY.assign(geometry=[POINT + row.tobytes() for row in XY.to_numpy()]),
        XY.assign(month=pd.period_range("2024-01", periods=30, freq="M")),
        XY.assign(band=pd.interval_range(0, 30)),
        XY.assign(wait=pd.to_timedelta(rng.integers(900, size=30), "s")),
        XY.assign(embedding=list(rng.normal(size=(30, 3)))),
        XY.assign(about=[{"a": i} for i in range(30)]),
    ],
)
def test_parquet_reads_as_its_frame(tmp_path, frame):
    frame.to_parquet(tmp_path / "t.parquet")
    saved, direct = kmlib.load(tmp_path / "t.parquet"), kmlib.load(frame)
    assert list(saved.features) == list(direct.features)
    assert list(saved.annotations) == list(direct.annotations)
    assert not {"shop", "grade", "geometry", "month", "band", "about"} & set(saved.features)
    np.testing.assert_array_equal(saved.features, direct.features)
    assert list(map(str, saved.features.index)) == list(map(str, frame.index))


def test_a_parquet_column_of_uuids_names_the_rows(tmp_path):
    ids = [uuid.UUID(bytes=rng.bytes(16)) for _ in range(30)]
    table = pa.table({"uuid": pa.array([id.bytes for id in ids], pa.uuid()), **XY})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    for source in tmp_path / "t.parquet", XY.assign(uuid=ids):
        assert list(kmlib.load(source).ids) == list(map(str, ids))


def test_a_workbook_is_read_as_shown(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (
        ["Shares"],
        ["share", "size", "rate"],
        [0.24, 7, 0.07],
        ["25%", None, 1],
        [3, 9, 0.5],
    ):
        sheet.append(row)
    for place in "A3", "C3", "C4", "C5":
        sheet[place].number_format = "0.0%"
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("B3:B4")
    book.create_chartsheet("Chart", 0).add_chart(BarChart())
    book.save(tmp_path / "t.xlsx")
    features = kmlib.load(tmp_path / "t.xlsx").features
    assert features.to_dict("list") == {
        "share": [24, 25, 3],
        "size": [7, 7, 9],
        "rate": [7, 100, 50],
    }


def test_quarters_are_dates(tmp_path):
    day = datetime.date(2024, 4, 1)
    seconds = (day - datetime.date(1582, 10, 14)).days * 86_400.0
    pyreadstat.write_sav(XY.assign(q=seconds), tmp_path / "t.sav", variable_format={"q": "QYR8"})
    XY.assign(q=pd.Timestamp(day)).to_stata(tmp_path / "t.dta", convert_dates={"q": "tq"})
    for name in "t.sav", "t.dta":
        assert set(kmlib.load(tmp_path / name).annotations["q"]) == {pd.Timestamp(day)}


def test_tabs_doubled_to_line_up_a_row(tmp_path):
    (tmp_path / "t.txt").write_text("1.5\t2\t3\n4\t\t5\t6\n7\t\t9\n1\t2\t\t\t4\n2.5\t1\t1\n")
    expected = [[1.5, 2, 3], [4, 5, 6], [7, np.nan, 9], [1, 2, 4], [2.5, 1, 1]]
    np.testing.assert_array_equal(kmlib.load(tmp_path / "t.txt").features, expected)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("kind\tsite\nS1\tcase\tnorth\nS2\tcontrol\tsouth\n", ["", "kind", "site"]),
        ("\tgroup\nS1\t0\nS2\t1\n", ["", "group"]),
        ("kind\nS1\tcase\nS2\tcontrol\nS3\tcase\n", ["", "kind"]),
    ],
)
def test_r_writes_no_header_above_its_row_names(tmp_path, text, names):
    (tmp_path / "t.tsv").write_text(text)
    cells = read_cells(tmp_path / "t.tsv")
    assert cells.names == names
    assert cells.columns[0][0].as_py() == "S1"


def test_json_keeps_long_ids_and_words_for_blank(tmp_path):
    lines = ['{"id": 12345678901234567891, "x": 1.5}', '{"id": 7, "x": "N/A"}', '{"x": 2}']
    (tmp_path / "t.jsonl").write_text("\n".join(lines))
    data = kmlib.load(tmp_path / "t.jsonl")
    assert list(data.ids[:2]) == ["12345678901234567891", "7"]
    np.testing.assert_array_equal(data.features["x"], [1.5, np.nan, 2])


def test_the_wheat_seeds(shared):
    assert kmlib.load(shared / "exports" / "seeds.txt").features.shape == (210, 8)
