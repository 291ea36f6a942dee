"""What version 0.1.0 pickled still opens. That version wrote the file, from 30 rows of iris."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import kmlib
from kmlib.estimators.pickles import old_pickles

STORED = pickle.loads(Path(__file__).with_name("pickles-0.1.0.pkl").read_bytes())
X = STORED["X"]


@pytest.mark.parametrize("kind", ["KMeans", "PCA", "MinMaxScaler", "StandardScaler"])
def test_estimators_open_as_they_are(kind):
    model = pickle.loads(STORED["models"][kind])
    np.testing.assert_allclose(model.transform(X), STORED["outputs"][kind], atol=1e-12)
    np.testing.assert_allclose(clone(model).fit_transform(X), STORED["outputs"][kind], atol=1e-12)


def test_the_others_open_with_the_upgrade_step_and_can_be_saved_again():
    before = sys.modules.get("kmlib.analysis")
    with old_pickles():
        found = (
            pickle.loads(STORED["models"]["MiniBatchKMeans"]),
            pickle.loads(STORED["clustering"]),
        )
    assert sys.modules.get("kmlib.analysis") is before
    model, clustering = pickle.loads(pickle.dumps(found))
    np.testing.assert_allclose(model.transform(X), STORED["outputs"]["MiniBatchKMeans"])
    steps = model.n_steps_
    assert model.partial_fit(X).n_steps_ == steps + 1
    assert isinstance(clustering, kmlib.Clustering)
    assert (clustering.labels == kmlib.kmeans(X, 3).labels).all()
