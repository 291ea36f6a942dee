"""The two studies of users, at full parameters, on a made-up file of Yelp's size (3 GB of disk)."""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import markdown

USERS = 2_000_000


def measured(*words: object, cache: str) -> tuple[float, int]:
    """The seconds that a job of the Makefile takes, and the peak memory of all its processes."""
    command = [sys.executable, "-m", "kmlib.report", *map(str, words)]
    started, peak = time.perf_counter(), 0
    job = psutil.Popen(command, env=os.environ | {"KMLIB_DATA": cache})
    while job.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [job, *job.children(True)]))
        time.sleep(0.05)
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, command)
    return time.perf_counter() - started, peak


def run(folder: Path | None) -> str:
    made_up = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "publishers.py"))
    with tempfile.TemporaryDirectory() as scratch:
        path = made_up["write_yelp"](Path(scratch, "users.json"), made_up["made_up_users"](USERS))
        heading = f"{USERS:,} made-up users, {path.stat().st_size / 1e9:.1f} GB"
        jobs = {
            "Reading the file, once": ["check"],
            "The study of users": ["run", Path(scratch, "private", "03-yelp.ipynb")],
            "The study of the minimum": [
                "run",
                Path(scratch, "private", "04-global-minimum.ipynb"),
            ],
        }
        settings, lines = [f"yelp.dataset={path}", f"minimum.dataset={path}"], []
        for name, job in jobs.items():
            seconds, peak = measured(*job, *settings, cache=scratch)
            lines.append(
                {heading: name, "Seconds": f"{seconds:.0f}", "Peak GB": f"{peak / 1e9:.1f}"}
            )
    return markdown(lines)
