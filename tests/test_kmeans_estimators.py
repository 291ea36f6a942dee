import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import blobs, same_partition
from sklearn import cluster, decomposition, preprocessing
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import kmlib

X, GROUPS = blobs(200, 4, 3)
FRAME = pd.DataFrame(X, columns=[*"abcd"])
PEERS = [
    cluster.KMeans,
    cluster.MiniBatchKMeans,
    decomposition.PCA,
    preprocessing.MinMaxScaler,
    preprocessing.StandardScaler,
]


# Two of the checks have only four distinct rows, too few for the default of eight clusters.
@parametrize_with_checks([kmlib.KMeans(3), kmlib.MiniBatchKMeans(3)])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["KMeans", "MiniBatchKMeans"])
def test_in_a_pipeline(kind):
    steps = kmlib.MinMaxScaler(), kmlib.PCA(2), getattr(kmlib, kind)(3)
    model = make_pipeline(*steps).set_output(transform="pandas").fit(FRAME)
    assert same_partition(pickle.loads(pickle.dumps(model)).predict(FRAME), GROUPS)
    assert model.transform(FRAME).columns[0] == f"{kind.lower()}0"


@pytest.mark.parametrize("frame", [FRAME, pd.DataFrame(X)])
def test_renamed_or_reordered_columns_are_refused(frame):
    model = kmlib.KMeans(3).fit(frame)
    for other in (frame.iloc[:, ::-1], frame.rename(columns=lambda name: name * 2)):
        with pytest.raises(ValueError, match="names"):
            model.predict(other)


def test_a_result_shows_as_a_table():
    found = kmlib.kmeans(X, 3)
    assert found.table()["size"].tolist() == [67, 67, 66]
    assert "<table" in found._repr_html_()


@pytest.mark.parametrize(
    "kind", ["KMeans", "MiniBatchKMeans", "PCA", "MinMaxScaler", "StandardScaler"]
)
def test_a_refused_refit_leaves_the_estimator_as_it_was(kind):
    model, wide = getattr(kmlib, kind)().fit(X[:, :2]), np.tile(X, 10)
    before = model.transform(X[:, :2])
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.where(wide > wide[5, 5], np.nan, wide))
    with pytest.raises(ValueError, match="40 features"):
        getattr(model, "predict", model.transform)(wide)
    np.testing.assert_array_equal(model.transform(X[:, :2]), before)


def test_centres_of_another_width_reach_no_kernel():
    model = kmlib.KMeans(3).fit(X)
    model.cluster_centers_ = model.cluster_centers_[:, :2]
    with pytest.raises(ValueError, match="centres have shape"):
        model.predict(X)


@pytest.mark.parametrize("peer", PEERS, ids=lambda peer: peer.__name__)
def test_scikit_learn_s_parameters_are_accepted(peer):
    defaults = peer().get_params()
    model = getattr(kmlib, peer.__name__)(**defaults).fit(X)
    assert model.get_params().items() >= defaults.items()
    assert len(model.transform(X)) == len(X)


@pytest.mark.parametrize(
    ("kind", "idle"),
    [
        ("KMeans", {"algorithm": "elkan", "copy_x": False, "verbose": 1}),
        ("MiniBatchKMeans", {"compute_labels": False, "verbose": 1}),
        ("PCA", {"svd_solver": "randomized", "random_state": 3, "copy": False, "tol": 1.0}),
    ],
)
def test_parameters_that_cannot_change_the_answer_have_no_effect(kind, idle, capsys):
    make, rows = getattr(kmlib, kind), X.copy()
    assert (make(3, **idle).fit_transform(rows) == make(3).fit_transform(X)).all()
    assert (rows == X).all()
    assert capsys.readouterr().out == ""


def test_mini_batch_rules_of_scikit_learn():
    rows = np.r_[blobs(5000, 2, 3)[0], np.full((10, 2), 500)]
    assert kmlib.MiniBatchKMeans(3, tol=None, max_no_improvement=5).fit(rows).n_steps_ < 200
    assert kmlib.MiniBatchKMeans(3, tol=None).fit(rows).n_steps_ == 1100
    for ratio in (0, 0.1):  # The far cluster has under a hundredth of the rows of the largest.
        model = kmlib.MiniBatchKMeans(4, init=rows[[0, 1, 2, -1]], reassignment_ratio=ratio)
        assert (model.partial_fit(rows).cluster_centers_.max() == 500) == (ratio == 0)
    with pytest.raises(ValueError, match="init_size"):
        kmlib.MiniBatchKMeans(3, init_size=0).fit(rows)


@pytest.mark.parametrize("kind", ["KMeans", "MiniBatchKMeans"])
@pytest.mark.parametrize("fitted", [True, False])
def test_assigned_centres_are_used(kind, fitted):
    model = getattr(kmlib, kind)(3).fit(X) if fitted else getattr(kmlib, kind)(3)
    model.cluster_centers_ = X[[2, 1, 0]].tolist()
    assert (model.predict(X) == 2 - GROUPS).all()
    assert model.transform(X)[2, 0] == 0
    if kind == "MiniBatchKMeans":
        assert (model.partial_fit(X).labels_ == 2 - GROUPS).all()


@pytest.mark.parametrize(
    "names",
    [pd.date_range("2020", periods=4), pd.MultiIndex.from_product([["a", "b"], [1, 2]])],
    ids=["dates", "levels"],
)
@pytest.mark.parametrize("kind", ["KMeans", "PCA", "StandardScaler"])
def test_columns_with_other_names_than_text_are_compared(kind, names):
    frame = pd.DataFrame(X, columns=names)
    model = pickle.loads(pickle.dumps(getattr(kmlib, kind)().fit(frame)))
    assert (model.transform(frame) == model.transform(X)).all()
    with pytest.raises(ValueError, match="same order"):
        model.transform(frame.iloc[:, [1, 0, 2, 3]])
