"""Predicting, saving, opening and refitting."""

import json

import numpy as np
import pandas as pd
import pytest

import kmlib


def customers(seed=0, n=300):
    rng = np.random.default_rng(seed)
    groups = rng.choice(3, n, p=[0.5, 0.3, 0.2] if seed == 0 else [0.1, 0.3, 0.6])
    columns = {
        "customer_id": [f"C{seed}-{i}" for i in range(n)],
        "income": rng.normal(30_000 + 20_000 * groups, 3000).round(),
        "age": rng.normal(np.array([30, 60, 45])[groups], 3),
        "spend": rng.lognormal(3 + groups, 0.8),
        "member": np.where(rng.random(n) < 0.2 + 0.3 * groups, "yes", "no"),
    }
    return pd.DataFrame(columns), groups


TABLE = customers()[0]
NUMBERS = TABLE[["income", "age", "spend"]]


@pytest.fixture(scope="module")
def fit():
    return kmlib.analyse(TABLE, 3)


def with_codes():
    table = NUMBERS.copy()
    table.loc[::9, "age"] = 999
    return table


INPUTS = {
    "codes": (with_codes(), {"missing": 999}),
    "codes in an array": (with_codes().to_numpy(), {"missing": 999}),
    "two levels of names": (
        NUMBERS.set_axis(pd.MultiIndex.from_product([["x"], [*"abc"]]), axis=1),
        {},
    ),
    "dates as names": (NUMBERS.set_axis(pd.date_range("2024-01-01", periods=3), axis=1), {}),
    "a trailing space": (NUMBERS.rename(columns={"age": "age "}), {}),
    "dollars": (NUMBERS.assign(income=NUMBERS["income"].map("${:,.0f}".format)), {}),
    "yes and no": (TABLE, {"columns": "income,age,member"}),
    "truths": (NUMBERS.assign(m=TABLE["member"] == "yes"), {"columns": "income,m"}),
    "a real 99": (NUMBERS.assign(age=[99, 99, *NUMBERS["age"][2:]]), {"missing": "none"}),
    "a series": (TABLE["income"], {}),
    "a list": (TABLE["income"].tolist(), {}),
    "float32": (NUMBERS.to_numpy(np.float32), {}),
    "an id": (TABLE, {"id": "customer_id"}),
    "transposed": (NUMBERS.T, {"transpose": True}),
    "components": (TABLE, {"n_components": 1}),
    "weights": (TABLE, {"weights": "spend"}),
    "durations and vectors": (
        pd.DataFrame({"d": pd.to_timedelta(TABLE["age"], "m"), "v": NUMBERS.to_numpy().tolist()}),
        {},
    ),
}


@pytest.mark.parametrize("name", INPUTS)
def test_predict_on_the_fitted_input_gives_the_fits_labels(name, tmp_path):
    data, options = INPUTS[name]
    found = kmlib.analyse(data, 4, **options)
    found.save(tmp_path / "model.json")
    for model in found, kmlib.load_model(tmp_path / "model.json"):
        for rows in data, found.dataset, found.dataset.features:
            assert model.predict(rows).tolist() == found.labels.tolist()
        assert model.predict(data).index.tolist() == found.labels.index.tolist()
    pd.testing.assert_frame_equal(model.assignments(found.dataset), found.assignments(), atol=1e-5)


def test_a_transposed_file_and_another_format(fit, tmp_path):
    TABLE.set_index("customer_id").drop(columns="member").T.to_csv(tmp_path / "wide.csv")
    found = kmlib.analyse(tmp_path / "wide.csv", 3, transpose=True)
    pd.testing.assert_series_equal(found.predict(tmp_path / "wide.csv"), found.labels)
    TABLE.to_excel(tmp_path / "t.xlsx", sheet_name="May", index=False)
    NUMBERS.rename(columns=str.upper).to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    found = kmlib.analyse(tmp_path / "t.xlsx", 3, sheet="May", id="customer_id")
    assert found.predict(tmp_path / "t.csv").tolist() == fit.labels.tolist()


def test_a_lone_worded_answer_keeps_its_place_on_the_fitted_scale(tmp_path):
    words = ["Strongly disagree", "Disagree", "Somewhat disagree", "Neither agree nor disagree"]
    words += ["Somewhat agree", "Agree", "Strongly agree"]
    table = TABLE[["age", "member"]].assign(view=np.resize(words, 300))
    found = kmlib.analyse(table, 5, columns="age,member,view")
    found.save(tmp_path / "model.json")
    one = kmlib.load_model(tmp_path / "model.json").assignments(table[5:6])
    pd.testing.assert_frame_equal(one, found.assignments()[5:6])


def test_the_file_holds_no_row_and_does_not_grow_with_them(fit, tmp_path):
    fit.named({0: "Young"}).save(tmp_path / "small.json")
    kmlib.analyse(customers(n=6000)[0], 3).save(tmp_path / "large.json")
    text = (tmp_path / "small.json").read_text()
    assert "C0-" not in text
    assert not [value for value in NUMBERS["spend"] if repr(value)[:9] in text]
    assert (tmp_path / "large.json").stat().st_size < 1.5 * len(text)
    assert kmlib.load_model(tmp_path / "small.json").assignments(TABLE)["name"].mode()[0] == "Young"


def test_other_units_stop_and_drift_is_reported(fit):
    new, _ = customers(1)
    drift = fit.model.drift(new)
    assert drift.loc["income", "shift"] == pytest.approx(
        (new["income"].mean() - TABLE["income"].mean()) / TABLE["income"].std(ddof=0)
    )
    assert fit.predict(new).notna().all()
    for column in "income", "spend":
        with pytest.raises(ValueError, match=rf"1 column, .*: {column} \("):
            fit.predict(new.assign(**{column: new[column] / 1000}))
    with pytest.raises(ValueError, match="income"):
        fit.predict(new.assign(income=new["income"] / 1000).head(1))
    with pytest.raises(ValueError, match="3 columns"):
        fit.predict((NUMBERS - NUMBERS.mean()) / NUMBERS.std())
    with pytest.raises(ValueError, match=r'999 outside.*\(age\).*`missing="999"`'):
        fit.predict(with_codes())
    assert len(fit.predict(with_codes(), missing=999)) == 300
    assert len(fit.predict(NUMBERS / 1000, check=False)) == 300
    for cluster in range(3):  # One segment alone is no other unit.
        assert set(fit.predict(TABLE[fit.labels == cluster])) == {cluster}


def test_confidence_falls_to_a_half_on_a_border(fit):
    assert fit.assignments()["confidence"].median() > 0.99
    found = kmlib.analyse(NUMBERS[["income", "age"]], 3)
    rows = found.profiles().loc[[0, 2]]
    rows.loc["between"], rows.loc["blank"] = rows.mean(), [np.nan, 37.5]
    assert found.model.assignments(rows)["confidence"].round(1).tolist()[:2] == [1, 1]
    two = kmlib.analyse(np.r_[-3:-1:50j, 1:3:50j], 2).model
    assert two.assignments([0.0])["confidence"][0] == pytest.approx(0.5)


@pytest.mark.parametrize("kind", ["analysis", "file", "profiles", "array"])
def test_a_refit_keeps_the_clusters_numbers(fit, kind, tmp_path):
    new, groups = customers(1)
    fit.save(tmp_path / "model.json")
    starts = {"analysis": fit, "file": tmp_path / "model.json", "profiles": fit.profiles()}
    again = kmlib.analyse(new, init=starts.get(kind, fit.profiles().to_numpy()))
    assert (again.labels == groups).mean() > 0.98
    assert (kmlib.analyse(new, 3).labels == groups).mean() < 0.5


def test_the_table_comes_back_with_its_clusters(fit):
    expected = TABLE.assign(cluster=fit.labels)
    pd.testing.assert_frame_equal(fit.labelled(), expected, check_dtype=False)


def test_every_damage_gets_a_clear_error(fit, tmp_path):
    path = tmp_path / "model.json"
    fit.save(path)
    text = path.read_text()
    saved = json.loads(text)
    cases = [text[:-50], "", "[]", "\x80"]
    for key in saved.keys() - {"kmlib"}:
        cases += [
            json.dumps({k: v for k, v in saved.items() if k != key}),
            json.dumps(saved | {key: [[1]]}),
        ]
    for key in saved["transform"]:
        cases.append(json.dumps(saved | {"transform": saved["transform"] | {key: [[9, 9]]}}))
    for case in cases:
        path.write_text(case)
        with pytest.raises(ValueError, match=r"model\.json is .*damaged"):
            kmlib.load_model(path)
    path.write_text(json.dumps(saved | {"format": 2}))
    with pytest.raises(ValueError, match="format 2, from a newer kmlib"):
        kmlib.load_model(path)
