"""The verdict and the clusters of `kmlib.analyse(table)`, with no options, on real data.

    python -m benchmarks.selection_real [FOLDER]

FOLDER may hold `labelled/tables/` and `labelled/genes/`: CSV tables with the classes in `truth`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

import kmlib
from benchmarks import selection_real_sets as sets
from benchmarks.common import markdown
from kmlib._engine.threads import map_tasks

K_MAX = 12  # of the peers


def best_silhouette(X):
    fits = [KMeans(k, n_init=10, random_state=0).fit_predict(X) for k in range(2, K_MAX + 1)]
    return max(fits, key=lambda fit: silhouette_score(X, fit, sample_size=1000, random_state=0))


def mixture(X, k_max=K_MAX):
    """Gaussian mixtures by BIC, on at most 15 components. One of them may win."""
    Z = PCA(min(15, *X.shape), random_state=0).fit_transform(X)
    fits = [
        GaussianMixture(k, covariance_type=kind, random_state=0, reg_covar=1e-3).fit(Z)
        for k in range(1, min(k_max, len(Z) // 5) + 1)
        for kind in ["tied", "full"][: 1 + (len(Z) > 3 * k * Z.shape[1])]
    ]
    return min(fits, key=lambda fit: fit.bic(Z)).predict(Z)


def hdbscan(X):
    return HDBSCAN(copy=True).fit_predict(X)


PEERS = {"Best silhouette": best_silhouette, "Mixture by BIC": mixture, "HDBSCAN": hdbscan}


def judged(named):
    """What kmlib says of a set, and how its clusters agree with any classes."""
    name, features, truth = named
    analysis = kmlib.analyse(features)
    line = {"name": name, "evidence": analysis.choice.evidence}
    if truth is not None:
        given = analysis.cluster(truth.nunique())
        for column, result in {"kmlib": analysis, "k given": given}.items():
            line[column] = adjusted_rand_score(truth, result.labels.fillna(-1))
    return line


def labelled(parts):
    lines = []
    for part, named in parts.items():
        if named := list(named):
            results = pd.DataFrame(map_tasks(judged, named))
            for peer, cluster in PEERS.items():
                results[peer] = [adjusted_rand_score(t, cluster(scale(X))) for _, X, t in named]
            means = results[["kmlib", *PEERS, "k given"]].mean().map("{:.2f}".format)
            found = results[results["k given"] >= 0.5]
            missed = found["name"][found["evidence"] == "none"]
            heading = {"Mean ARI, k chosen": part, "Sets": len(named)}
            lines.append({**heading, **means, "Missed": listed(missed, len(found))})
    return markdown(lines).replace("k given", "kmlib, k given")


def single(parts):
    lines = []
    for part, named in parts.items():
        named = list(named)
        results = pd.DataFrame(map_tasks(judged, named))
        claimed = results["name"][results["evidence"] != "none"]
        line = {"Single populations: groups claimed": part, "kmlib": listed(claimed, len(named))}
        for peer, cluster in {
            "Mixture by BIC": lambda X: mixture(X, 4),
            "HDBSCAN": hdbscan,
        }.items():
            claims = sum(np.max(cluster(scale(X[:1000]))) > 0 for _, X, _ in named)
            line[peer] = f"{claims} of {len(named)}"
        lines.append(line)
    return markdown(lines)


def listed(names, total):
    return f"{len(names)} of {total}" + f" ({', '.join(names)})" * bool(len(names))


def run(folder):
    classes = {
        "Tables": sets.from_folder(folder, "tables"),
        "Gene sets": sets.from_folder(folder, "genes"),
        "Held out": sets.from_r(sets.LABELLED_HELD_OUT),
    }
    populations = {
        "Used in tuning": sets.populations(folder),
        "Held out": sets.each_class(sets.from_r(sets.POPULATIONS_HELD_OUT)),
    }
    return f"{labelled(classes)}\n\n{single(populations)}"


if __name__ == "__main__":
    print(run(Path(sys.argv[1]) if len(sys.argv) > 1 else None))
