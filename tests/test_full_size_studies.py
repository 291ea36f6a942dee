"""The genetic and psychological studies on the downloaded sets, against independent figures."""

import re

import pandas as pd
import pytest
from publishers import dass_archive, publishing, tcga_archive
from test_studies import run

import kmlib


@pytest.fixture
def download(monkeypatch, tmp_path):
    def from_loopback(name, archive):
        monkeypatch.setenv("KMLIB_DATA", str(tmp_path))
        with publishing(monkeypatch, name, archive) as requests:
            kmlib.load(name)
        assert len(requests) == 1

    return from_loopback


def test_the_genetic_study_on_real_tumours(shared, download, tmp_path):
    download("tcga", tcga_archive(pd.read_csv(shared / "studies" / "tcga_801x196.csv.gz")))
    shown = run("01-genetic", tmp_path, dataset="tcga")
    assert "Baseline: min-max, 2 components (SSE 86.40)" in shown
    assert "**0.99**" in shown


def test_the_psychological_study_on_real_answers(shared, download, tmp_path):
    download("dass", dass_archive(pd.read_csv(shared / "studies" / "dass_39775x55.csv.gz")))
    shown = run("02-psychological", tmp_path, dataset="dass")
    assert "extremely severe" in shown.lower()
    assert not re.search(r"finds \d+ separate groups|continuum", shown)
