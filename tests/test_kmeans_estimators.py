import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import blobs, same_partition
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import kmlib

X, GROUPS = blobs(200, 4, 3)
FRAME = pd.DataFrame(X, columns=[*"abcd"])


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
