"""The lessons' pictures of a fit and of a seeding at work."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.stats import chisquare

import kmlib
from kmlib import plots
from kmlib.plots import draws, steps


@pytest.mark.parametrize(
    "centres",
    [
        np.random.default_rng(0).normal(size=(12, 2)),
        np.array([[0.0, 0], [1, 1], [2, 2]]),
        np.array(list(itertools.product([0.0, 1, 2], repeat=2))),
    ],
    ids=["scattered", "in a line", "on a grid"],
)
def test_borders_are_where_the_nearest_centre_changes(centres):
    lines = steps.borders(centres, 6)
    along = np.linspace(lines[:, 0], lines[:, 1], 400).reshape(-1, 2)
    two_nearest = np.sort(cdist(along, centres))[:, :2]
    np.testing.assert_allclose(*two_nearest.T, atol=1e-9)
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 3, 80)] * 2), axis=-1)
    owner = cdist(grid.reshape(-1, 2), centres).argmin(axis=1).reshape(80, 80)
    crossings = grid[1:][owner[1:] != owner[:-1]]
    assert cdist(crossings, along).min(axis=1).max() < 0.08


def test_an_animation_follows_the_real_fit_and_saves_as_a_gif(tmp_path):
    iris = kmlib.load("iris").features
    X = kmlib.pca(iris, 2)
    start = X[:3]
    animation = plots.animate(X, kmlib.lloyd_steps(X, start))
    errors = [float(caption.partition("= ")[2].replace(",", "")) for caption in animation.captions]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] == pytest.approx(kmlib.kmeans(X, 3, init=start).sse, rel=1e-4)
    animation.save(tmp_path / "fit.gif")
    for source, kind in [
        (tmp_path / "fit.gif", "GIF"),
        (io.BytesIO(animation._repr_png_()), "PNG"),
    ]:
        with Image.open(source) as image:
            assert (image.format, image.n_frames) == (kind, len(errors))
    assert len(plots.animate(X, kmlib.minibatch_steps(X, start), max_steps=2).frames) == 5
    with pytest.raises(ValueError, match="two columns, not 4"):
        plots.animate(iris, [])


@pytest.mark.parametrize(
    ("method", "options"),
    [(method, {}) for method in draws.METHODS]
    + [("mcmc", {"chain_length": 4}), ("afk-mc2", {"chain_length": 3})],
)
def test_the_pictured_chances_are_the_real_seedings(method, options):
    X = np.array([[0.0], [0.3], [0.7], [1.2], [1.6]])
    seen = np.zeros((5, 5))
    for seed in range(3000):
        first, second = kmlib.seed_centers(X, 2, method, random_state=seed, **options)[:, 0]
        seen[X[:, 0] == first, X[:, 0] == second] += 1
    chances = np.array([draws.chances(X, row[None], method, **options) for row in X]) / 5
    assert not seen[chances == 0].any()
    assert chisquare(seen[chances > 0], 3000 * chances[chances > 0]).pvalue > 1e-3
