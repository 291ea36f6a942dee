"""Memory, growth with the number of rows, and the time to start, each in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import markdown, timed

# The peak is reset after the data is made. This needs Linux.
FIT = """
import json, re, sys, time, numpy as np, kmlib
from pathlib import Path
n, d, k = map(int, sys.argv[1:4])
rng = np.random.default_rng(0)
X, centers = rng.standard_normal((n, d), sys.argv[4]), rng.normal(0, 3 / d**0.5, (k, d))
for c in range(k):
    X[c::k] += centers[c]
kmlib.KMeans(k).fit(X[:20_000])
def status(key):
    return 1024 * int(re.search(key + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
Path("/proc/self/clear_refs").write_text("5")
before, started = status("VmRSS"), time.perf_counter()
kmlib.KMeans(k).fit(X)
print(json.dumps([time.perf_counter() - started, status("VmHWM") - before, X.nbytes]))
"""
SCRIPT = """
import matplotlib; matplotlib.use("agg")
import matplotlib.pyplot as plt, pandas as pd, sys
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale
genes = pd.read_csv(sys.argv[1], index_col=0).select_dtypes("number")
X = PCA(2).fit_transform(minmax_scale(genes))
model = KMeans(7, random_state=0).fit(X)
for c in range(7):
    plt.scatter(*X[model.labels_ == c].T, label=f"{c}: {(model.labels_ == c).sum()}")
plt.scatter(*model.cluster_centers_.T, marker="x"); plt.legend(); plt.title(f"SSE {model.inertia_}")
plt.savefig("clusters.png", dpi=200)
"""
TISSUE = Path(__file__).parents[1] / "data" / "bundled" / "tissue.csv.gz"


def python(*arguments: object, **options: object) -> str:
    command = [sys.executable, "-W", "ignore", *map(str, arguments)]
    return subprocess.check_output(command, text=True, **options)


def growth() -> Iterator[dict]:
    for d, dtype in [(20, "float64"), (2, "float32"), (1, "float64")]:
        for n in (1_000_000, 4_000_000):
            seconds, extra, size = json.loads(python("-c", FIT, n, d, 10, dtype))
            yield {
                "Default fit, k=10": f"{n:,} x {d}, {dtype}",
                "Seconds": f"{seconds:.2f}",
                "Input, MB": f"{size / 1e6:.0f}",
                "Memory beyond the input, MB": f"{extra / 1e6:.0f}",
            }


def starts() -> Iterator[dict]:
    cluster = "-m", "kmlib", "cluster", "tissue", 7
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {"NUMBA_CACHE_DIR": folder}
        for name, command, environment, seconds in [
            ("`import kmlib`", ("-c", "import kmlib"), None, 1),
            ("`kmlib --help`", ("-m", "kmlib", "--help"), None, 1),
            ("`kmlib cluster tissue 7`, first call (compiles)", cluster, cold, 0.1),
            ("`kmlib cluster tissue 7`, after that", cluster, cold, 6),
            ("The same with scikit-learn and matplotlib", ("-c", SCRIPT, TISSUE), None, 6),
        ]:
            took = timed(lambda c=command, e=environment: python(*c, cwd=folder, env=e), seconds)[0]
            yield {"Whole process": name, "Seconds": f"{took:.2f}"}


def run(folder: Path | None) -> str:
    parts = [growth(), starts()] if sys.platform == "linux" else [starts()]
    return "\n\n".join(markdown(list(part)) for part in parts)
