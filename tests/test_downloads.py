import hashlib

import numpy as np
import pandas as pd
import pooch
import pytest
from publishers import (
    dass_archive,
    dass_files,
    made_up_dass,
    made_up_tumours,
    publishing,
    tcga_archive,
    tcga_files,
    zipped,
)

import kmlib
from kmlib.data.downloads import DOWNLOADS

TUMOURS, ANSWERS = made_up_tumours(), made_up_dass()
ARCHIVES = {"tcga": tcga_archive(TUMOURS), "dass": dass_archive(ANSWERS)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KMLIB_DATA", str(tmp_path / "kept here"))
    return tmp_path / "kept here"


def test_tcga_is_downloaded_once(monkeypatch, capsys):
    with publishing(monkeypatch, "tcga", ARCHIVES["tcga"]) as requests:
        kmlib.load("tcga")
        data = kmlib.load("tcga")
    assert len(requests) == 1
    np.testing.assert_array_equal(data.features, TUMOURS.drop(columns="Class"))
    assert list(data.annotations["Class"]) == list(TUMOURS["Class"])
    assert data.features.index[1] == "sample_1"
    assert data.checksum == hashlib.sha256(ARCHIVES["tcga"]).hexdigest()
    assert capsys.readouterr() == ("", "")


def test_only_the_answers_of_dass_are_features(monkeypatch):
    with publishing(monkeypatch, "dass", ARCHIVES["dass"]):
        data = kmlib.load("dass")
    np.testing.assert_array_equal(data.features, ANSWERS.iloc[:, :42])
    assert {"VCL6", "TIPI1", "age"} <= set(data.annotations)
    assert not {"Q1I", "Q1E"} & set(data.annotations)
    assert "NA" in set(data.annotations["country"])
    assert list(data.annotations["gender"].isna()) == list(ANSWERS["gender"] == 0)


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda whole: whole[:500], "Could not download"), (lambda whole: whole[::-1], "checksum")],
)
def test_a_broken_download_leaves_nothing(monkeypatch, folder, damage, message):
    archive = ARCHIVES["dass"]
    server = publishing(monkeypatch, "dass", archive, sent=damage(archive))
    with server, pytest.raises(OSError, match=message):
        kmlib.load("dass")
    assert not list(folder.iterdir())
    with publishing(monkeypatch, "dass", archive):
        assert len(kmlib.load("dass").features) == len(ANSWERS)


def test_an_interrupted_download_leaves_nothing(monkeypatch, folder):
    def interrupted(self, url, output, _):
        with open(output, "wb") as file:
            file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", interrupted)
    with publishing(monkeypatch, "dass", ARCHIVES["dass"]), pytest.raises(KeyboardInterrupt):
        kmlib.load("dass")
    assert not list(folder.iterdir())


def test_offline_the_error_gives_the_address_and_the_folder(monkeypatch, folder):
    with publishing(monkeypatch, "tcga", ARCHIVES["tcga"]):
        pass  # The server has now gone.
    with pytest.raises(OSError, match="Could not download tcga") as error:
        kmlib.load("tcga")
    assert DOWNLOADS["tcga"].url in str(error.value)
    assert str(folder) in str(error.value)


@pytest.mark.parametrize(
    ("statuses", "expected"), [([503], ["/first"] * 2), ([404] * 3, ["/first"] * 3 + ["/second"])]
)
def test_a_download_is_tried_again_and_then_elsewhere(monkeypatch, folder, statuses, expected):
    with publishing(monkeypatch, "tcga", ARCHIVES["tcga"], statuses=statuses) as requests:
        kmlib.load("tcga")
    assert requests == expected
    assert [path.read_bytes() for path in folder.iterdir()] == [ARCHIVES["tcga"]]


def test_each_address_has_its_status_or_its_checksum_checked(monkeypatch, folder):
    server = publishing(monkeypatch, "tcga", ARCHIVES["tcga"], b"other", statuses=[404] * 3)
    with server, pytest.raises(OSError, match=r"first \(HTTP 404 Not Found\).*second.*checksum"):
        kmlib.load("tcga")
    assert not list(folder.iterdir())


def loose(files):
    return {name.split("/")[1]: content for name, content in files.items()}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("tcga", {DOWNLOADS["tcga"].archives[0]: ARCHIVES["tcga"]}),
        ("tcga", {DOWNLOADS["tcga"].archives[1]: zipped({"inner.tar.gz": ARCHIVES["tcga"]})}),
        ("tcga", tcga_files(TUMOURS)),
        ("tcga", loose(tcga_files(TUMOURS))),
        ("dass", {DOWNLOADS["dass"].archives[0]: ARCHIVES["dass"]}),
        ("dass", dass_files(ANSWERS)),
        ("dass", loose(dass_files(ANSWERS))),
    ],
)
def test_a_file_placed_by_hand_is_used_as_it_is(monkeypatch, folder, name, files):
    for place, content in files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_bytes(content)
    with publishing(monkeypatch, name, b"another checksum") as requests:
        data = kmlib.load(name)
    assert not requests
    expected = TUMOURS.iloc[:, 1:] if name == "tcga" else ANSWERS.iloc[:, :42]
    np.testing.assert_array_equal(data.features, expected)


def test_a_publishers_archive_is_known_by_its_path_and_damage_is_named(tmp_path):
    path = tmp_path / DOWNLOADS["tcga"].archives[0]
    path.write_bytes(ARCHIVES["tcga"])
    assert kmlib.load(path).name == "tcga"
    path.write_bytes(ARCHIVES["tcga"][:3000])
    with pytest.raises(ValueError, match=r"tar\.gz: The archive is damaged or cut short"):
        kmlib.load(path)


@pytest.mark.parametrize(
    ("name", "table", "pack", "ratios"),
    [
        ("tcga", "tcga_801x196", tcga_archive, [0.16701, 0.13747]),
        ("dass", "dass_39775x55", dass_archive, [0.45548, 0.07070]),
    ],
)
def test_real_rows_give_the_reference_variances(monkeypatch, shared, name, table, pack, ratios):
    with publishing(monkeypatch, name, pack(pd.read_csv(shared / "studies" / f"{table}.csv.gz"))):
        data = kmlib.load(name)
    variances = np.linalg.eigvalsh(np.cov(kmlib.prepare(data.features, data.scale).matrix.T))
    assert variances[:-3:-1] / variances.sum() == pytest.approx(ratios, abs=1e-5)
