import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from publishers import tar_gz, zipped

import kmlib
from kmlib.io import limits

ROWS = b"a,b\n" + b"1,2\n" * 1_000_000


@pytest.fixture(autouse=True)
def small_allowance(monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 10**6)


def deflated(name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, ROWS)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.gz", gzip.compress(ROWS)),
        ("t.zip", deflated("t.csv")),
        ("t.xlsx", deflated("xl/sharedStrings.xml")),
        ("t.tar.gz.gz", gzip.compress(tar_gz({"README": ROWS}))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_that_swells_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match="over 250 times its size"):
        kmlib.load(tmp_path / name)


def test_archives_nest_only_so_deep(tmp_path):
    content = b"a,b\n1,2\n"
    for _ in range(6):
        content = zipped({"t.zip": content})
    (tmp_path / "t.zip").write_bytes(content)
    with pytest.raises(ValueError, match="nested"):
        kmlib.load(tmp_path / "t.zip")


def sparse_file(path, size):
    with path.open("wb") as file:
        file.write(b"a,b\n1,2\n")
        file.truncate(size)
    return path


def test_a_file_past_the_limit_points_to_the_way_out_of_core(tmp_path):
    with pytest.raises(ValueError, match="limit of 2 GB.*--scheduler local"):
        kmlib.load(sparse_file(tmp_path / "t.csv", 3 * 10**9))


def test_too_many_columns_or_cells(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("1," * 200_000)
    with pytest.raises(ValueError, match="columns, past the limit of 100,000"):
        kmlib.load(tmp_path / "t.csv")
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    pd.DataFrame(np.zeros((600, 2)), columns=["a", "b"]).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="600 x 2 cells"):
        kmlib.load(tmp_path / "t.parquet")


def test_a_stray_cell_in_a_sheets_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="1,048,576 x 16,384 cells, past the limit"):
        kmlib.load(tmp_path / "t.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is ulimit -v")
def test_under_a_memory_cap_a_small_file_is_read_and_a_large_one_refused(tmp_path):
    (tmp_path / "small.csv").write_text("a,b\n1,2\n3,5\n")
    script = """
import resource, sys, psutil, kmlib.data
cap = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(kmlib.load(sys.argv[1]).features.shape)
kmlib.load(sys.argv[2])
"""
    files = tmp_path / "small.csv", sparse_file(tmp_path / "large.csv", 10**9)
    run = subprocess.run([sys.executable, "-c", script, *files], capture_output=True, text=True)
    assert run.stdout == "(2, 2)\n"
    assert "too large for memory: it needs at least 4.00 GB" in run.stderr
