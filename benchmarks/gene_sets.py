"""Agreement with the known classes of cancer microarray studies, with only k given."""

from pathlib import Path

import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale, scale

import kmlib
from benchmarks.common import markdown, tables_in

HELD_OUT = "bittner", "dyrskjot", "ramaswamy", "west"  # The recipe was not tuned on these.
METHODS = {
    "kmlib": lambda X, k: kmlib.analyse(X, k).labels,
    "Standard scaling": lambda X, k: KMeans(k, n_init=10, random_state=0).fit_predict(scale(X)),
    "Min-max": lambda X, k: KMeans(k, n_init=10, random_state=0).fit_predict(minmax_scale(X)),
}


def run(folder: Path | None) -> str:
    scores = {}
    for name, table in tables_in(folder, "labelled/genes"):
        truth = table.pop("truth")
        fits = {method: fit(table, truth.nunique()) for method, fit in METHODS.items()}
        scores[name] = {method: adjusted_rand_score(truth, fit) for method, fit in fits.items()}
    if not scores:
        return "This needs `--tables FOLDER`, with the studies in `labelled/genes`."
    table = pd.DataFrame(scores).T
    held = table.index.str.startswith(HELD_OUT)
    parts = {"Tuned on": table[~held], "Held out": table[held], "All": table}
    lines = [
        {"Mean ARI": name, "Sets": len(part), **part.mean().map("{:.3f}".format)}
        for name, part in parts.items()
    ]
    return markdown(lines)
