import gzip

import pandas as pd
import pytest
from publishers import made_up_users, tar_gz, write_yelp, yelp_archive, yelp_records

import kmlib
from kmlib.data import yelp

USERS = made_up_users(400)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KMLIB_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


def assert_users(data, users=USERS):
    assert data.name == "yelp"
    pd.testing.assert_frame_equal(data.features, users.astype(float))


@pytest.mark.parametrize("edition", [2014, 2018, 2022])
def test_each_edition_gives_the_same_features(tmp_path, edition):
    assert USERS["elite_years"].max() > 2  # So that 2020 is among them.
    data = kmlib.load(write_yelp(tmp_path / "users", USERS, edition))
    assert_users(data)
    assert data.annotations.shape == (400, 0)
    assert "terms forbid" in " ".join(data.notes)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("Yelp-JSON.zip", yelp_archive),
        ("yelp_dataset.tar", lambda lines: tar_gz({"d/tip.json": b"{}", "d/user.json": lines})),
        ("yelp_academic_dataset_user.json.gz", gzip.compress),
    ],
)
def test_users_are_read_straight_from_an_archive(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(write_yelp(tmp_path / "users", USERS).read_bytes()))
    assert_users(kmlib.load(tmp_path / name))


def test_the_csv_may_lack_friends_or_hold_very_many(tmp_path):
    popular = USERS.assign(friends=[15_000] + [0] * 399)
    path = write_yelp(tmp_path / "yelp_user.csv", popular, 2018)
    assert_users(kmlib.load(path), popular)
    pd.read_csv(path, keep_default_na=False).drop(columns="friends").to_csv(path, index=False)
    assert_users(kmlib.load(path), USERS.drop(columns="friends"))


def test_features_are_cached_until_the_file_changes(tmp_path, folder, monkeypatch):
    path = write_yelp(tmp_path / "users.json", USERS)
    first = kmlib.load(path)
    with monkeypatch.context() as patch:
        patch.delattr(yelp, "members")
        again = kmlib.load(path)
    assert_users(again)
    assert again.checksum == first.checksum

    next(folder.iterdir()).write_bytes(b"a damaged cache")
    assert_users(kmlib.load(path))
    assert_users(kmlib.load(write_yelp(path, USERS[:50])), USERS[:50])


def test_there_is_one_private_copy_whatever_happens_to_the_file(tmp_path, folder, monkeypatch):
    folder.mkdir()
    (folder / "yelp-0123456789abcdef.npz").touch()
    path = write_yelp(tmp_path / "users.json", USERS)
    kmlib.load(path)
    monkeypatch.delattr(yelp, "_read")
    for change in path.touch, lambda: path.chmod(0o600), lambda: path.rename(tmp_path / "b.json"):
        assert_users(kmlib.load(change() or path))
        assert [file.stat().st_mode & 0o777 for file in folder.iterdir()] == [0o600]


@pytest.mark.parametrize("joint", [".", "_"])
def test_the_2014_edition_flattened_to_csv(tmp_path, joint):
    users = USERS.assign(compliment_list=0)
    table = pd.json_normalize(list(yelp_records(users, 2014)), sep=joint)
    assert f"votes{joint}useful" in table
    assert f"compliments{joint}list" not in table
    table.to_csv(tmp_path / "user.csv", index=False)
    assert_users(kmlib.load(tmp_path / "user.csv"), users)


@pytest.mark.parametrize(
    ("edition", "damage", "why"),
    [
        (2022, lambda line: line[:80], ""),
        (2022, lambda line: line.replace('"fans"', '"fens"'), "it has no 'fans'"),
        (2022, lambda line: line.replace('"cool":', '"cool":"many","x":'), "many"),
        (2022, lambda line: line.replace('"cool":', '"cool":NaN,"x":'), "finite"),
        (2014, lambda line: "[1, 2]", ""),
        (2018, lambda line: "1,2,3", "3 fields"),
    ],
)
def test_a_damaged_line_is_named(tmp_path, folder, edition, damage, why):
    path = write_yelp(tmp_path / "users", USERS, edition)
    lines = path.read_text("utf-8").splitlines()
    lines[136] = damage(lines[136])
    path.write_text("\n".join(lines), "utf-8")
    with pytest.raises(ValueError, match=f"Line 137 of users is damaged: .*{why}"):
        kmlib.load(path)
    assert not folder.exists()


def test_the_name_alone_tells_the_terms_and_where_to_get_it():
    with pytest.raises(ValueError, match=r"business\.yelp\.com.*terms forbid"):
        kmlib.load("yelp")


def test_an_archive_without_users_says_so(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar_gz({"yelp_academic_dataset_tip.json": b"{}"}))
    with pytest.raises(ValueError, match="does not hold yelp_academic_dataset_user.json"):
        kmlib.load(tmp_path / "a.tar")


def test_a_csv_saved_again_by_a_spreadsheet_is_still_known(tmp_path):
    table = pd.read_csv(write_yelp(tmp_path / "a.csv", USERS, 2018), keep_default_na=False)
    table["yelping_since"] = pd.to_datetime(table["yelping_since"]).dt.strftime("%d/%m/%Y")
    text = table.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "a.csv").write_text(f"sep=;\n{text};;;\n", "utf-8-sig")
    assert_users(kmlib.load(tmp_path / "a.csv"))
