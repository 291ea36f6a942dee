import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import kmlib
from kmlib.data import QUESTIONNAIRES, as_dataset

BUNDLED = kmlib.datasets().query("source == 'bundled'")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BUNDLED.index)
def test_a_bundled_set_is_as_listed(name):
    data = kmlib.load(name)
    assert data.features.shape == tuple(BUNDLED.loc[name, ["rows", "features"]])
    assert data.features.index.is_unique
    assert data.features.index.equals(data.annotations.index)
    assert len(data.checksum) == 64
    assert data.citation in repr(data)


def test_published_facts():
    np.testing.assert_array_equal(kmlib.load("iris").features, load_iris().data)
    assert kmlib.load("tissue").annotations["tissue"].nunique() == 7
    assert kmlib.load("nci60").annotations["cancer"].nunique() == 9
    customers = kmlib.load("cdnow")
    assert customers.features["purchases"].sum() == 69_659
    assert customers.features.index[0] == "00001"
    assert "stand-in" in customers.description


def test_reverse_keys_make_the_items_of_each_trait_agree():
    form = QUESTIONNAIRES["bfi"]
    keyed = form.keyed(kmlib.load("bfi").features)
    for items in form.scales.values():
        assert (keyed[list(items)].corr() > 0).all(axis=None)


def test_dass_totals_fall_into_the_published_bands():
    form = QUESTIONNAIRES["dass"]
    items = [f"Q{number}A" for number in range(1, 43)]
    assert sorted(item for scale in form.scales.values() for item in scale) == sorted(items)
    answers = pd.DataFrame(1.0, range(4), items)
    depression = list(form.scales["Depression"])
    answers.loc[1, depression[:9]] = 2
    answers.loc[2, depression[:10]] = 2
    answers.loc[3, depression] = [np.nan] + [3] * 13
    assert list(form.totals(answers)["Depression"]) == [0, 9, 10, 28]
    bands = form.severities(answers)["Depression"]
    assert list(bands) == ["normal", "normal", "mild", "extremely severe"]


def test_options_on_a_named_set():
    assert list(kmlib.load("iris", columns="petal*").features) == ["petal_length", "petal_width"]
    with pytest.raises(ValueError, match="`sheet=` does not apply to iris"):
        kmlib.load("iris", sheet="a")
    with pytest.raises(FileNotFoundError, match="Did you mean tissue"):
        kmlib.load("tisue")


def test_a_frame_keeps_its_index_and_is_not_changed():
    frame = pd.DataFrame({"kind": ["<b>", 3, None], "x": [1.5, 2, 4], 7: [1, 5, 2]}, [9, 9, 4])
    before = frame.copy()
    data = as_dataset(frame)
    pd.testing.assert_frame_equal(frame, before)
    assert list(data.features) == ["x", "7"]
    assert list(data.features.index) == [9, 9, 4]
    assert list(data.annotations["kind"][:2]) == ["<b>", "3"]
    assert "<b>" not in as_dataset(frame.rename(columns={"x": "<b>"}))._repr_html_()


@pytest.mark.parametrize("dtype", ["int8", "Int64", "Float32", "float64[pyarrow]", "object", "str"])
def test_a_frame_of_any_type_gives_the_same_numbers(dtype):
    X = np.random.default_rng(0).integers(0, 5, (30, 3))
    np.testing.assert_array_equal(as_dataset(pd.DataFrame(X).astype(dtype)).features, X)
