import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import MinMaxScaler

import kmlib
from kmlib.analysis import profiles

SIZES = [60, 40, 20]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], SIZES)
    columns = {
        "height": rng.normal(170 + 30 * (group == 1), 2),
        "noise": rng.normal(0, 1, 120),
        "income": rng.normal(5000 - 3000 * (group == 2), 100),
        "site": np.array(["north", "south", "west"])[group],
    }
    return pd.DataFrame(columns, index=[f"p{i}" for i in range(120)])


@pytest.fixture(scope="module")
def result(table):
    return kmlib.analyse(table, 3)


def test_tissue_matches_the_reference_pipeline():
    found = kmlib.analyse("tissue", 7)
    scores = PCA(2, svd_solver="full").fit_transform(
        MinMaxScaler().fit_transform(found.dataset.features)
    )
    np.testing.assert_allclose(abs(found.matrix), abs(scores), atol=1e-9)
    assert found.clustering.sse == pytest.approx(130.8043, rel=1e-6)


@pytest.mark.parametrize(
    ("asked", "width"), [("default", 3), ("all", 3), (None, 3), (1, 1), (2, 2)]
)
def test_components_decide_what_is_clustered_but_not_what_is_drawn(table, asked, width):
    found = kmlib.analyse(table, 3, n_components=asked)
    assert found.matrix.shape == (120, width)
    np.testing.assert_allclose(found.plane, kmlib.pca(found.preparation.matrix, 2), atol=1e-12)
    pd.testing.assert_series_equal(found.predict(table), found.labels)


def test_k_is_chosen_and_a_continuum_is_called_segments(table):
    assert kmlib.analyse(table[["height", "income"]]).k == 3
    continuum = kmlib.analyse(np.random.default_rng(0).normal(size=(300, 3)))
    assert continuum.choice.k == 1
    assert f"{continuum.k} segments" in repr(continuum)
    assert continuum.choice.reason in continuum.notes


def test_a_batch_size_fits_online(table, result):
    online = kmlib.analyse(table, 3, batch_size=20, random_state=3)
    expected = kmlib.minibatch_kmeans(result.matrix, 3, batch_size=20, random_state=3)
    np.testing.assert_array_equal(online.clustering.centers, expected.centers)


def test_profiles_are_in_original_units_and_skip_blanks(table):
    blanked = table.copy()
    blanked.iloc[0, 2] = np.nan
    found = kmlib.analyse(blanked, 3)
    assert found.profiles().loc[0, "income"] == pytest.approx(table["income"][1:60].mean())
    assert found.profiles("median").loc[1, "height"] == table["height"][60:100].median()


def test_markers_are_the_planted_differences(table, result):
    top = result.markers(1).set_index("cluster")
    assert top.loc[[1, 2], "feature"].tolist() == ["height", "income"]
    inside, others = table["income"][100:].mean(), table["income"][:100].mean()
    expected = [inside, others, (inside - others) / table["income"].std(ddof=0)]
    assert top.loc[2, ["mean", "others", "difference"]].tolist() == pytest.approx(expected)
    assert (result.markers(3, only_higher=True)["difference"] > 0).all()
    assert kmlib.analyse(table, 1).markers().empty


def test_standard_profiles_equal_grouped_z_scores():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(1e6, 1, (300, 9)), rng.integers(4, size=300)
    expected = pd.DataFrame((X - X.mean(axis=0)) / X.std(axis=0)).groupby(labels).mean()
    X[:, 0], expected[0] = 0.1, 0
    np.testing.assert_allclose(profiles.standard_profiles(X, labels), expected, atol=1e-8)


def test_an_annotation_is_joined_by_id_and_blanks_are_counted_apart(table, result):
    np.testing.assert_array_equal(result.against("site"), np.diag(SIZES))
    shuffled = table["site"][10:].sample(frac=1, random_state=0)
    assert result.against(shuffled).loc["(blank)"].tolist() == [10, 0, 0]
    assert result.agreement(shuffled) == 1
    coin = pd.Series(np.arange(120) % 2, table.index)
    assert result.agreement(coin) == pytest.approx(adjusted_rand_score(coin, result.labels))


def test_many_valued_annotations_are_banded_or_pooled(table, result):
    ages = result.against(pd.Series(np.arange(120.0), table.index))
    assert ages.index.tolist() == ["0 to 29", "30 to 59", "60 to 89", "90 to 119"]
    days = pd.Series(pd.date_range("2020-01-01", periods=120), table.index).shift(1)
    assert result.against(days).index[[0, -1]].tolist() == ["2020-01-01 to 2020-01-30", "(blank)"]
    names = result.against(table.index.to_series())
    assert (len(names), names.index[-1], names.sum().tolist()) == (20, "(101 others)", SIZES)


def test_an_unknown_annotation_is_refused(result):
    with pytest.raises(ValueError, match="no annotation 'town'; the data has: site"):
        result.against("town")
    with pytest.raises(ValueError, match="none of the data's ids"):
        result.agreement(pd.Series(range(120)))


def test_new_rows_are_prepared_like_the_old(result, tmp_path):
    new = pd.DataFrame({"income": [2000, 5000], "height": [170, 200], "noise": 0}, ["a", "b"])
    assert result.predict(new).to_dict() == {"a": 2, "b": 1}
    assert result.predict([[200, 0, 5000]]).tolist() == [1]
    new.to_csv(tmp_path / "new.csv", index_label="id")
    assert result.predict(tmp_path / "new.csv").to_dict() == {"a": 2, "b": 1}
    with pytest.raises(ValueError, match="noise"):
        result.predict(new.drop(columns="noise"))


def test_it_shows_as_a_table_in_which_names_stay_text(table):
    html = kmlib.analyse(table.rename(columns={"height": "<script>"}), 3)._repr_html_()
    assert "high &lt;script&gt;" in html
    assert "<script>" not in html


def test_labels_can_be_assigned_back_to_the_table(table, result, tmp_path):
    frame = table.reset_index(drop=True).assign(id=np.arange(120) + 7)
    for own in frame, frame[::-1], frame.set_axis([0, 1] * 60):
        expected = result.labels.to_numpy()[own["id"] - 7]
        assert own.assign(cluster=kmlib.analyse(own, 3).labels)["cluster"].tolist() == [*expected]
    table.to_csv(tmp_path / "t.csv", index=False)
    frame["cluster"] = kmlib.analyse(tmp_path / "t.csv", 3).labels
    assert frame["cluster"].tolist() == result.labels.tolist()
