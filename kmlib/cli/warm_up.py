"""Compile ahead of time: `python -m kmlib.cli.warm_up`."""

import warnings

import numpy as np

import kmlib


def compile_kernels(precision: type = np.float64) -> None:
    """Compile and cache what the analysis of an ordinary table needs."""
    X: np.ndarray = np.random.default_rng(0).normal(size=(300, 5)).astype(precision)
    with warnings.catch_warnings(action="ignore"):
        scores = kmlib.pca(kmlib.standard_scale(X))
        fit = kmlib.kmeans(scores, 3)
        kmlib.distances(scores, fit.centers)
        kmlib.silhouette(scores, fit.labels)
        kmlib.kmeans(scores, 3, sample_weight=np.ones(len(X)), init="afk-mc2")
        kmlib.pca(np.tile(X, 200))


if __name__ == "__main__":
    compile_kernels()
