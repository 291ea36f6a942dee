"""From an .h5ad file of 100,000 cells by 20,000 genes to labels, beside scanpy. Needs Linux."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from benchmarks.common import markdown

CELLS, GENES, K = 100_000, 20_000, 10
SCRIPTS = {
    "kmlib": """
import kmlib
def labels(path):
    return kmlib.analyse(path, K).labels.to_numpy()
""",
    "scanpy and scikit-learn": """
import scanpy as sc
from sklearn.cluster import KMeans
def labels(path):
    cells = sc.read_h5ad(path)
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=1000)
    sc.pp.pca(cells, 50)
    return KMeans(K, random_state=0).fit_predict(cells.obsm["X_pca"])
""",
}
# A run on a small file comes first, so that neither imports nor compiling are on the clock.
MEASURE = """
import json, re, sys, time
K = int(sys.argv[3])
labels(sys.argv[1])
started, used = time.perf_counter(), time.process_time()
found = labels(sys.argv[2])
seconds = time.perf_counter() - started, time.process_time() - used
peak = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps([*seconds, peak, found.tolist()]))
"""


def write(path: Path, cells: int) -> np.ndarray:
    """Save counts of K types of cell at about 5% density, and return the types."""
    import anndata

    rng = np.random.default_rng(0)
    changes = rng.normal(0, 1.2, (K, GENES)) * (rng.random((K, GENES)) < 0.05)
    rates = rng.lognormal(0, 1.6, GENES) * np.exp(changes)
    parts = []
    for rate in rates:
        reads = rng.lognormal(7.08, 0.4, cells // K).astype(int)
        pool = rng.choice(GENES, 1_000_000, p=rate / rate.sum()).astype(np.int32)
        starts = np.append(0, reads.cumsum()).astype(np.int32)
        stored = np.ones(reads.sum(), np.float32), rng.choice(pool, reads.sum()), starts
        parts.append(sparse.csr_matrix(stored, (len(reads), GENES)))
        parts[-1].sum_duplicates()
    order = rng.permutation(cells)
    obs, var = (
        pd.DataFrame(index=pd.Index([f"{noun}_{i}" for i in range(n)], dtype=object))
        for noun, n in [("cell", cells), ("gene", GENES)]
    )
    anndata.AnnData(sparse.vstack(parts)[order], obs, var).write_h5ad(path)
    return order // (cells // K)


def measure(script: str, small: Path, large: Path) -> list:
    command = [sys.executable, "-c", script + MEASURE, str(small), str(large), str(K)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def run(folder: Path | None) -> str:
    lines = []
    with tempfile.TemporaryDirectory() as scratch:
        write(small := Path(scratch, "small.h5ad"), 3_000)
        types = write(large := Path(scratch, "large.h5ad"), CELLS)
        for name, script in SCRIPTS.items():
            seconds, used, peak, labels = measure(script, small, large)
            lines.append(
                {
                    "From the file to labels": name,
                    "Seconds": f"{seconds:.1f}",
                    "CPU seconds": f"{used:.1f}",
                    "Peak memory": f"{peak / 1e9:.2f} GB",
                    "ARI": f"{adjusted_rand_score(types, labels):.2f}",
                }
            )
    return markdown(lines)
