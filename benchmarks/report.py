"""The wait for a report on a small table, and for a figure of very many clusters."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.common import groups, markdown

DRAWING = """
import io, time, kmlib
space = kmlib.analyse("cdnow", 2)
started = time.perf_counter()
analysis = space.cluster(10_000)
fitted = time.perf_counter()
import matplotlib; matplotlib.use("agg")
kmlib.plots.clusters(analysis).figure.savefig(io.BytesIO(), dpi=200)
print(fitted - started, time.perf_counter() - fitted)
"""


def python(*arguments: object) -> tuple[float, str]:
    """The seconds that a new Python process takes, and what it prints."""
    started = time.perf_counter()
    printed = subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
    return time.perf_counter() - started, printed


def run(folder: Path | None) -> str:
    with TemporaryDirectory() as scratch:
        table = pd.DataFrame(groups(200, 4, 3), columns=list("abcd"))
        table.assign(site=np.resize(["east", "west"], 200)).to_csv(f"{scratch}/t.csv")
        command = "-m", "kmlib", "report", f"{scratch}/t.csv", "--output", f"{scratch}/out"
        report = min(python(*command)[0] for _ in range(4))
    fitting, drawing = np.min([np.array(python("-c", DRAWING)[1].split(), float) for _ in "abc"], 0)
    lines = {
        "`kmlib report`, 200 x 4 and one other column, from start to exit": report,
        "`cdnow` in 10,000 clusters: fitting": fitting,
        "The same: drawing and saving, with matplotlib's import": drawing,
    }
    return markdown([{"Job": job, "Best, s": f"{seconds:.1f}"} for job, seconds in lines.items()])
