"""The machine, and the versions and BLAS kernels of the peers."""

import platform
from contextlib import suppress
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from llvmlite import binding
from threadpoolctl import threadpool_info

from benchmarks.common import instruction_set
from kmlib._engine.threads import thread_count

PACKAGES = "numba numpy scikit-learn scikit-learn-intelex faiss-cpu superkmeans fastkmeanspp"
PACKAGES += " bkmeans flspp dask-ml"


def installed():
    for name in PACKAGES.split():
        with suppress(PackageNotFoundError):
            yield f"{name} {version(name)}"


def blas_kernels():
    """The kernel of each package that brings its own OpenBLAS."""
    for name in ("sklearn.cluster", "faiss"):
        with suppress(ImportError):
            import_module(name)
    for library in threadpool_info():
        if kernel := library.get("architecture"):
            yield f"{kernel} in {Path(library['filepath']).parent.name.removesuffix('.libs')}"


def run(folder: Path | None) -> str:
    return (
        f"{thread_count()} threads of a `{binding.get_host_cpu_name()}` processor, with "
        f"{instruction_set()}. Python {platform.python_version()}, {', '.join(installed())}. "
        f"OpenBLAS kernels: {', '.join(sorted(blas_kernels()))}."
    )
