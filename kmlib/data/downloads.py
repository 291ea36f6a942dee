"""The data sets that are downloaded from their publishers, checked and kept."""

import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmlib.data.catalog import CHECKOUT, named
from kmlib.io.archives import members, progress
from kmlib.io.dataset import Dataset

RETRIES = 2  # At each address, after pauses of one and two seconds.


@dataclass(frozen=True)
class Download:
    """An archive that unpacks to `folder`, whose `data.csv` begins with `header`."""

    url: str
    sha256: str
    folder: str
    header: bytes
    archives: tuple[str, ...]  # The names under which the publisher has offered it.
    wrapped_url: str = ""  # A second address, of a zip that holds the same archive.


DOWNLOADS = {
    "tcga": Download(
        "https://archive.ics.uci.edu/ml/machine-learning-databases/00401/"
        "TCGA-PANCAN-HiSeq-801x20531.tar.gz",
        "e6ea3628f9656efa2d7cf382bf5a403e2cc214df3d90312b1928f5650b43a559",
        "TCGA-PANCAN-HiSeq-801x20531",
        b",gene_",
        ("TCGA-PANCAN-HiSeq-801x20531.tar.gz", "gene+expression+cancer+rna+seq.zip"),
        "https://archive.ics.uci.edu/static/public/401/gene+expression+cancer+rna+seq.zip",
    ),
    "dass": Download(
        "https://openpsychometrics.org/_rawdata/DASS_data_21.02.19.zip",
        "38d1707cf1f9effec45c41f61c4fdc0ab245021da635a57a7f0e69edd965f3f5",
        "DASS_data_21.02.19",
        b"Q1A\t",
        ("DASS_data_21.02.19.zip",),
    ),
}


def data_folder() -> Path:
    """Where downloads and cached features are kept."""
    if chosen := os.environ.get("KMLIB_DATA"):
        return Path(chosen).expanduser().absolute()
    if CHECKOUT:
        return CHECKOUT / "data" / "downloads"
    import pooch

    return pooch.os_cache("kmlib")


def fetch(name: str) -> Path:
    """The archive or its extracted table, downloaded unless it is in the data folder already."""
    download, folder = DOWNLOADS[name], data_folder()
    for place in *download.archives, f"{download.folder}/data.csv":
        if (folder / place).is_file():
            return folder / place
    if (folder / "data.csv").is_file():
        with (folder / "data.csv").open("rb") as file:
            if file.read(len(download.header)) == download.header:
                return folder / "data.csv"

    failures = []
    for url in filter(None, [download.url, download.wrapped_url]):
        try:
            return _download(name, url, folder)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            failures.append(f"{url} ({_cause(error)})")
    raise OSError(
        f"Could not download {name} from {' or '.join(failures)}. "
        f"Fetch it yourself, and put it in {folder}."
    )


def _download(name: str, url: str, folder: Path) -> Path:
    """pooch retries, writes to a temporary name, and keeps only a file with the right checksum."""
    import pooch

    download = DOWNLOADS[name]
    archive = download.archives[0]

    def get(url: str, output: Any, _: object) -> None:
        with progress(f"Downloading {name}", total=1) as bar:  # pooch sets the total.
            pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16)(url, output, None)

    def get_and_unwrap(url: str, output: str, _: object) -> None:
        with tempfile.TemporaryFile(dir=folder) as wrapper:
            get(url, wrapper, None)
            with zipfile.ZipFile(wrapper) as files, open(output, "wb") as file:
                for inner in files.namelist():
                    if Path(inner).name == archive:
                        shutil.copyfileobj(files.open(inner), file)

    pooch.get_logger().setLevel("WARNING")
    store = pooch.Pooch(folder, "", {archive: download.sha256}, {archive: url}, RETRIES)
    return Path(store.fetch(archive, downloader=get if url == download.url else get_and_unwrap))


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code} {response.reason}"
    if isinstance(error, OSError):
        return error.strerror or type(error).__name__
    return "the file has the wrong checksum"


def read_published(name: str, source: Path) -> Dataset:
    """The data set in a publisher's archive, or in the `data.csv` extracted from it."""
    return {"tcga": _read_tcga, "dass": _read_dass}[name](source)


def _tables(source: Path, *names: str) -> Iterator[tuple[str, io.BufferedReader]]:
    """The named files, from the archive or from beside the extracted table."""
    extracted = [source.with_name(name) for name in names]
    lacking = set(names)
    for path in filter(Path.is_file, extracted) if source in extracted else [source]:
        with members(path) as files:
            for file in files:
                if file.name in lacking:
                    lacking.remove(file.name)
                    yield file
    if lacking:
        raise ValueError(f"{' and '.join(sorted(lacking))} is missing.")


def _read_tcga(source: Path) -> Dataset:
    for name, stream in _tables(source, "data.csv", "labels.csv"):
        if name == "labels.csv":
            labels = pd.read_csv(stream, index_col=0, dtype=str).rename_axis("sample")
        else:
            features = _read_wide(stream)
    if set(labels.index) != set(features.index):
        raise ValueError("data.csv and labels.csv list different samples.")
    return named("tcga", features, labels.loc[features.index], source)


def _read_wide(stream: io.BufferedReader) -> pd.DataFrame:
    """Row by row into one matrix: readers that work by column are slow on 20,000 of them."""
    genes = stream.readline().decode().strip().split(",")[1:]
    samples = []

    def rows() -> Iterator[bytes]:
        for line in stream:
            sample, _, values = line.partition(b",")
            samples.append(sample.decode())
            yield values

    values = np.loadtxt(rows(), delimiter=",", ndmin=2)
    return pd.DataFrame(values, pd.Index(samples, name="sample"), genes, copy=False)


def _read_dass(source: Path) -> Dataset:
    for _, stream in _tables(source, "data.csv"):
        # "NA" is Namibia in the country column.
        table = pd.read_csv(stream, sep="\t", keep_default_na=False, na_values=["", "NULL"])
    table.index = pd.RangeIndex(1, len(table) + 1, name="person").astype(str)
    items = [f"Q{number}A" for number in range(1, 43)]
    if not set(items) <= set(table):
        raise ValueError("data.csv lacks the tab-separated columns Q1A to Q42A.")
    answers = table[items].where(table[items].isin([1, 2, 3, 4]))
    about = table.drop(columns=table.filter(regex=r"^Q\d+[AIE]$").columns)
    coded = about.filter(regex=r"^(TIPI\d+|education|gender)$")  # 0 stands for no answer.
    return named("dass", answers, about.assign(**coded.where(coded != 0)), source)
