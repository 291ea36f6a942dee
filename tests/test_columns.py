"""Which columns become the id, the features and the annotations."""

import numpy as np
import pandas as pd
import pytest

import kmlib

N = 60
rng = np.random.default_rng(0)
ITEMS = pd.DataFrame(rng.integers(1, 6, (N, 3)), columns=["q1", "q2", "q3"])
NAMES = [f"P{i}" for i in range(N)]


@pytest.fixture
def load(tmp_path):
    def load(first, table=ITEMS, **options):
        pd.concat([pd.DataFrame(first), table], axis=1).to_csv(tmp_path / "t.csv", index=False)
        return kmlib.load(tmp_path / "t.csv", **options)

    return load


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", rng.permutation(10**6)[:N]),
        ("CustomerID", 10**18 + np.arange(N) * 3),
        ("Respondent No.", rng.permutation(9000)[:N]),
        ("id", [*range(N - 1), "12b"]),
        ("Unnamed: 0", range(N)),
        ("Teilnehmer", rng.permutation(N) + 100),
        ("Matrikel", rng.integers(10**7, 10**8, N)),
        ("agent", [f"{7 * i:03d}" for i in range(N)]),
        ("anything", NAMES),
    ],
)
def test_an_id_is_found_and_stays_text(load, name, values):
    data = load({name: values})
    assert list(data.features) == ["q1", "q2", "q3"]
    assert data.features.index.name == name
    assert list(data.features.index) == list(map(str, values))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", np.sort(rng.permutation(90_000)[:N])),
        ("acid", rng.integers(0, 9, N)),
        ("ID1", rng.integers(0, 900, N)),
        ("pipe_id", rng.random(N)),
        ("customers", rng.permutation(9000)[:N]),
        ("body mass index", rng.integers(18, 35, N)),
        ("time", rng.integers(200, 900, N)),
        ("days_in_state", rng.integers(0, 9, N)),
        ("month", [f"{i % 12 + 1:02d}" for i in range(N)]),
    ],
)
def test_a_measurement_is_no_id(load, name, values):
    assert list(load({name: values}).features) == [name, "q1", "q2", "q3"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("store_id", rng.integers(1, 5, N)),
        ("group", rng.integers(1, 5, N)),
        ("Zip Code", rng.integers(10_000, 99_999, N) // 5000 * 5000),
        ("store_key", rng.integers(1, 20, N)),
        ("labels", rng.integers(0, 5, N)),
        ("cluster_k3", rng.integers(0, 3, N)),
        ("segment_no", rng.integers(1, 5, N)),
        ("Region", [2.5, *rng.integers(1, 4, N - 1)]),
        ("seen", ["2024-01-31", "2024-02-01"] * 30),
        ("joined", rng.integers(45_000, 45_030, N)),
        ("member", [True, False] * 30),
        ("nothing", [None] * N),
    ],
)
def test_other_columns_are_set_aside_and_named(load, name, values):
    data = load({name: values})
    assert list(data.annotations) == [name]
    assert name in data.notes[-1]


def test_repeated_and_blank_ids_lose_no_row(load):
    data = load({"id": ["a", "a", None, *NAMES[3:]]})
    assert list(data.features.index[:3]) == ["a", "a (2)", "(row 4)"]
    assert "repeats of these ids: a." in " ".join(data.notes)


def test_a_real_id_is_preferred_to_a_saved_row_number(load):
    assert load({"": range(N), "name": NAMES}).features.index.name == "name"


def test_a_last_rating_of_average_is_no_summary(load):
    assert len(load({"rating": ["Good", "Average"] * 30}).features) == N


def test_options_choose_the_id_and_the_features(load):
    first = {"name": NAMES, "group": [1, 2] * 30, "ill": ["Yes", "no"] * 30, "age": range(20, 80)}
    data = load(first, id="AGE", columns="group,ill,q2:q3")
    assert list(data.features) == ["group", "ill", "q2", "q3"]
    assert list(data.features["ill"][:2]) == [1, 0]
    assert data.features.index[0] == "20"
    assert list(data.annotations["q1"]) == list(ITEMS["q1"])
    assert load(first, columns=["q*"]).features.index.name == "name"
    with pytest.raises(ValueError, match="`columns=`: there is no 'grop'. Did you mean group"):
        load(first, columns="grop")
    with pytest.raises(ValueError, match="`id=`: there is no 'key'"):
        load(first, id="key")
    with pytest.raises(ValueError, match="column 'name': 'P0' is not a number"):
        load(first, columns="name,q1")


@pytest.mark.parametrize(
    ("codes", "rest"),
    [
        ([99], range(4)),
        ([9, 9], range(1, 6)),
        ([98, 99], range(11)),
        ([999], range(18, 90)),
        ([-9], range(18, 90)),
        ([-1, -1], range(1, 6)),
        ([-5, -2, -1, -1], range(1, 6)),
        ([-8, -2], range(5)),
        ([-32768], np.linspace(0, 900.5, 40)),
        ([-3.4e38], np.linspace(-3, 3, 40)),
        ([-99, 99], range(-3, 4)),
        ([-999], np.linspace(-20, 35.5, 40)),
    ],
)
def test_codes_for_no_answer_stop_the_reading(load, codes, rest):
    column = {"v": np.append(codes, rng.choice(rest, N - len(codes)))}
    with pytest.raises(ValueError, match=r"1 column \(v\).*`missing="):
        load(column)
    assert load(column, missing=codes).features["v"].isna().sum() == len(codes)
    assert list(load(column, missing="none").features["v"]) == list(column["v"])


@pytest.mark.parametrize(
    "values",
    [
        range(40, 100),
        range(10),
        [-1, 1],
        [-1, 0, 1],
        [-2, -1, 1, 2],
        range(-3, 4),
        [0, 9],
        range(-9, 50),
    ],
)
def test_real_values_are_not_taken_for_codes(load, values):
    column = rng.permutation(np.resize(values, N))
    assert list(load({"name": NAMES, "v": column}).features["v"]) == list(column)


def test_counts_seldom_look_like_codes_by_chance():
    stops = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        counts = random.lognormal(random.uniform(-1, 2, 10), 1, (100, 10)).round()
        try:
            kmlib.data.as_dataset(pd.DataFrame(counts))
        except ValueError:
            stops += 1
    assert stops <= 2


def test_a_code_may_be_a_word_or_belong_to_one_column(load):
    table = {"name": NAMES, "age": [99, 98] * 30, "v": [99, "Refused", *[0, 1] * 29]}
    features = load(table, missing="v=99,refused").features
    assert features.isna().sum().to_dict() == {"age": 0, "v": 2, "q1": 0, "q2": 0, "q3": 0}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("key,site\nx,1\ny,2\n", "No column of the sample sheet"),
        ("key,site\nP1,a\nP1,b\n", "twice: P1"),
    ],
)
def test_a_sample_sheet_that_cannot_be_joined(load, tmp_path, sheet, message):
    (tmp_path / "sheet.csv").write_text(sheet)
    with pytest.raises(ValueError, match=message):
        load({"name": NAMES}, samples=tmp_path / "sheet.csv")


def test_a_frame_takes_the_same_options():
    data = kmlib.load(ITEMS.assign(q1=[99, 1, 2] * 20, name=NAMES), id="name", missing=99)
    assert data.features["q1"].isna().sum() == 20
    assert list(data.features.index) == NAMES


def test_dates_stay_dates(load, tmp_path):
    days = pd.date_range("2024-01-31", periods=N)
    ITEMS.assign(seen=days).to_excel(tmp_path / "t.xlsx", index=False)
    for data in load({"name": NAMES, "seen": days}), kmlib.load(tmp_path / "t.xlsx"):
        assert list(data.annotations["seen"]) == list(days)


def test_a_heading_with_a_comma_can_be_chosen(load):
    assert list(load({"Age, years": range(0, 180, 3)}, columns="age, years,q2").features) == [
        "Age, years",
        "q2",
    ]


@pytest.mark.parametrize("as_text", [False, True])
def test_durations_and_vectors_are_features(load, as_text):
    vectors = rng.normal(size=(N, 2)).round(3)
    first = {"wait": pd.to_timedelta(np.arange(N) * 1000, "s"), "v": vectors.tolist()}
    features = (load(first) if as_text else kmlib.load(ITEMS.assign(**first))).features
    assert features["wait"].tolist() == list(range(0, 1000 * N, 1000))
    np.testing.assert_array_equal(features[["v[0]", "v[1]"]], vectors)


def test_a_chosen_column_of_text_is_a_category(load):
    features = load({"plan": ["gold", "free", None] * 20}, columns="plan,q1").features
    assert features["plan"].value_counts().to_dict() == {"free": 20, "gold": 20}
