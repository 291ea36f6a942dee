import io
import itertools
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import kmlib
from kmlib import plots
from kmlib.decomposition import fit_pca
from kmlib.plots import canvas
from kmlib.plots.checksum import describe


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def iris():
    return kmlib.analyse("iris", 3)


def words_in(ax):
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(stream, format="svg")
    texts = ElementTree.fromstring(stream.getvalue()).iterfind(".//{*}text")
    return [text.text for text in texts]


FIGURES = {
    "elbow": lambda a: (kmlib.elbow(a.matrix, 4),),
    "scree": lambda a: (fit_pca(a.matrix),),
    "choice": lambda a: (kmlib.choose_k(a.matrix, 4),),
    "clusters": lambda a: (a,),
    "loadings": lambda a: (a,),
    "profiles": lambda a: (a,),
    "silhouette": lambda a: (a,),
    "cells": lambda a: (a.plane, a.plane[[0, 60]]),
    "next_center": lambda a: (a.plane, a.plane[:1]),
    "seeding": lambda a: (a.plane, 2),
}


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_uses_the_given_axes_and_changes_nothing_else(iris, name):
    ax, before = Figure().subplots(), dict(matplotlib.rcParams)
    assert getattr(plots, name)(*FIGURES[name](iris), ax=ax, title=r"$5 or $\oops") is ax
    assert r"$5 or $\oops" in words_in(ax)
    assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == (before, [])
    assert ax.get_label()


def test_clusters_shows_rows_centroids_sizes_and_sse(iris):
    ax = plots.clusters(iris, xlabel="across", ylabel="")
    *dots, centroids = ax.collections
    for cluster, (drawn, colour) in enumerate(zip(dots, plots.palette(3), strict=True)):
        rows = iris.plane[iris.clustering.labels == cluster]
        assert sorted(drawn.get_offsets().tolist()) == sorted(rows.tolist())
        assert to_hex(drawn.get_facecolor()[0]) == colour
    expected = iris.components.transform(iris.clustering.centers)
    np.testing.assert_allclose(centroids.get_offsets(), expected)
    words = words_in(ax)
    assert {"0 (62)", "1 (50)", "2 (38)", "across"} <= set(words)
    assert any(word.startswith("SSE = 78.851") for word in words)
    assert plots.clusters(iris.matrix, iris.labels).get_label() == ax.get_label()


def test_a_large_table_is_sampled_and_keeps_its_small_cluster():
    labels = (np.arange(200_000) < 7).astype(int)
    ax = plots.clusters(np.random.default_rng(0).normal(size=(200_000, 2)), labels)
    large, small, _ = (len(dots.get_offsets()) for dots in ax.collections)
    assert (large <= canvas.MAX_DOTS, small) == (True, 7)
    assert "of 200,000 rows drawn" in ax.texts[-1].get_text()


def planted(columns):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(120, columns)) + 8 * (np.arange(120) % 2)[:, None]
    return pd.DataFrame(values * 10.0 ** np.arange(columns), columns=list("abc"[:columns]))


@pytest.mark.parametrize("columns", [2, 3])
def test_few_features_are_drawn_on_their_own_axes(columns):
    table = planted(columns)
    ax = plots.clusters(kmlib.analyse(table, 2))
    panels = {(p.get_xlabel(), p.get_ylabel()): p for p in ax.child_axes or [ax]}
    assert list(panels) == list(itertools.combinations(table, 2))
    for pair, panel in panels.items():
        drawn = np.vstack([dots.get_offsets() for dots in panel.collections[:-1]])
        assert sorted(drawn.tolist()) == sorted(table[list(pair)].to_numpy().tolist())


def test_a_wild_value_is_counted_and_stays_out_of_the_frame():
    table = planted(2)
    table.loc[7, "b"] = 666_666
    ax = plots.clusters(kmlib.analyse(table, 2))
    assert ax.get_ylim()[1] < 200
    assert any("1 row far outside" in words for words in words_in(ax))


def test_loadings_are_correlations_with_the_components(iris):
    expected = np.corrcoef(iris.scaled.T, iris.plane.T)[:4, 4:]
    bars = [bar.get_width() for bar in plots.loadings(iris).patches]
    assert sorted(bars) == pytest.approx(sorted(expected.ravel()))
    assert f"+{expected[2, 0]:.2f} {iris.features.columns[2]}" in words_in(plots.clusters(iris))


def test_ten_thousand_clusters_take_few_artists():
    ax = plots.clusters(np.random.default_rng(0).normal(size=(20_000, 2)), np.arange(20_000) // 2)
    assert len(ax.get_children()) < 60
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == 30_000


DRAWINGS = {
    "line": lambda ax, x, y: ax.plot(x, y),
    "dots": lambda ax, x, y: ax.scatter(x, y),
    "colours": lambda ax, x, y: ax.scatter(x, x, c=y),
    "bars": lambda ax, x, y: ax.bar(x, y),
    "band": lambda ax, x, y: ax.fill_between(x, y),
    "image": lambda ax, x, y: ax.imshow(y.reshape(4, 5)),
    "inset": lambda ax, x, y: ax.inset_axes((0, 0, 1, 1)).semilogy(x, y),
}


@pytest.mark.parametrize("kind", DRAWINGS)
def test_a_figures_text_follows_its_data_but_not_the_last_digits(kind):
    def text(y):
        DRAWINGS[kind](ax := Figure().subplots(), np.arange(20.0), y)
        return describe(ax.figure)

    rng = np.random.default_rng(0)
    y = np.append([1, 9, 4, 6], rng.uniform(1, 9, 16))
    moved, swapped = y.copy(), y[[0, 1, 3, 2, *range(4, 20)]]
    moved[2] += 0.3
    assert len({text(y), text(moved), text(swapped), text(2 * y)}) == 4
    assert {text(y * (1 + rng.normal(0, 1e-9, 20))) for _ in range(3)} == {text(y)}


def test_one_column_is_drawn_against_the_row_number():
    ax = plots.clusters(kmlib.analyse(np.array([[0.5], [0.1], [9.3], [9.1]]), 2))
    assert (ax.get_ylabel(), sorted(ax.collections[-1].get_offsets()[:, 1])) == ("Row", [1.5, 3.5])


@pytest.mark.parametrize("k", [3, 30, 120])
def test_the_legend_and_long_labels_stay_on_the_page(k):
    points = np.random.default_rng(0).normal(size=(600, 2))
    long = "a very long label " * 30
    figure = plots.clusters(points, np.arange(600) % k, title=long, xlabel=long, ylabel=long).figure
    figure.draw_without_rendering()
    assert all(figure.bbox_inches.contains(*corner) for corner in figure.get_tightbbox().corners())


def test_a_wide_profile_finds_the_markers_and_keeps_their_names_as_text():
    names = ["$a^$", "_first", "Ελλάς", "x" * 300 + "end"]
    values = np.random.default_rng(0).normal(size=(40, 2000))
    values[:25, :4] += 50
    table = pd.DataFrame(values, columns=[*names, *(f"g{j}" for j in range(1996))])
    ax = plots.profiles(kmlib.analyse(table, 2, scale="none"), 4)
    assert {*names[:3], "x" * 16 + "…" + "x" * 12 + "end"} <= set(words_in(ax))
    assert (np.sign(ax.images[0].get_array()) == [1, -1]).all()


def test_the_silhouette_plot_spans_each_clusters_values(iris):
    widths, ax = kmlib.silhouettes(iris.matrix, iris.labels), plots.silhouette(iris)
    for cluster, patch in enumerate(ax.patches):
        expected = sorted(widths.values[widths.labels == cluster], reverse=True)
        assert patch.get_data().values.tolist() == expected
    assert ax.lines[0].get_xdata()[0] == pytest.approx(0.5528, abs=1e-4)


def test_colours_are_distinct_and_do_not_depend_on_k():
    colours = plots.palette(canvas.MAX_NUMBERED)
    assert all(plots.palette(k) == colours[:k] for k in [1, 6, 7, 30])
    assert plots.palette(500)[: len(colours)] == colours
    rgb = to_rgba_array(colours)[:, :3]
    assert pdist(rgb).min() > 0.05
    # Without the red-green signal, the first eight still differ.
    assert pdist(np.column_stack([rgb[:8, :2] @ [0.3, 0.7], rgb[:8, 2]])).min() > 0.1
