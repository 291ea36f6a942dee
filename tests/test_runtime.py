"""How kernels are compiled, cached, interrupted and shared among threads."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import types
from numba.extending import is_jitted
from oracle import blobs

import kmlib
from kmlib._engine import assign, distances, sums, threads
from kmlib._engine.arrays import UNWEIGHTED
from kmlib.cli.warm_up import compile_kernels

PACKAGE = Path(kmlib.__file__).parent
SCALE = "print(kmlib.min_max_scale([[1.0], [3.0]]).sum())"
posix = pytest.mark.skipif(os.name != "posix", reason="uses signals, limits or fork")


def run(script, cache=None):
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    environment |= {"NUMBA_CACHE_DIR": str(cache)} if cache else {}
    command = [sys.executable, "-W", "ignore", "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_one_module_uses_the_private_api_of_numba():
    private = re.compile(r"numba\.(core|np|experimental|_)|\bcontext\.\w|_nrt|no_c\w+_wrapper")
    files = (PACKAGE / "_engine").glob("*.py")
    using = [file.name for file in files if private.search(file.read_text("utf-8"))]
    assert using == ["numba_internals.py"]


def test_kernels_return_only_numbers():
    compile_kernels()
    kmlib.exact_1d([1, 2, 5, 9], 2)
    modules = [module for name, module in sys.modules.items() if name.startswith("kmlib._engine.")]
    results = {
        (name, part)
        for module in modules
        for name, function in vars(module).items()
        if is_jitted(function) and function.targetoptions.get("nogil")
        for signature in function.nopython_signatures
        for result in [signature.return_type]
        for part in (result if isinstance(result, types.BaseTuple) else [result])
    }
    assert len(results) > 10
    plain = types.Number, types.Boolean, types.NoneType
    assert [name for name, part in results if not isinstance(part, plain)] == []


@posix
@pytest.mark.filterwarnings("ignore::kmlib.ConvergenceWarning")
def test_ctrl_c_at_any_moment_is_a_keyboard_interrupt():
    X = blobs(2000, 10, 4)[0]
    expected = kmlib.kmeans(X, 4).centers
    kmlib.pca(X)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)

    def fit_until(delay):
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True:
            kmlib.kmeans(kmlib.pca(X), 4, refine=False)

    try:
        for delay in np.linspace(1e-4, 5e-3, 100):
            with pytest.raises(KeyboardInterrupt):
                fit_until(delay)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert (kmlib.kmeans(X, 4).centers == expected).all()


@posix
def test_ctrl_c_inside_llvm_is_not_lost(tmp_path):
    script = f"""
import kmlib, signal
from numba.core.codegen import CPUCodeLibrary as Library
hook, pending = Library._object_compiled_hook.__func__, [signal.SIGINT]
def interrupt(*arguments):
    while pending:
        signal.raise_signal(pending.pop())
    hook(*arguments)
Library._object_compiled_hook = classmethod(interrupt)
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    {SCALE}
except KeyboardInterrupt:
    print("stopped")
{SCALE}"""
    assert run(script, tmp_path) == ["stopped", "1.0"]


def test_a_damaged_cache_is_written_again(tmp_path):
    run(f"import kmlib; {SCALE}", tmp_path)
    index, data = next(tmp_path.rglob("*rescale*.nbi")), next(tmp_path.rglob("*accumulate*.nbc"))
    index.write_bytes(b"")
    data.write_bytes(data.read_bytes()[:100])
    assert run(f"import kmlib; {SCALE}", tmp_path) == ["1.0"]
    assert min(index.stat().st_size, data.stat().st_size) > 100


@posix
def test_no_room_for_the_cache(tmp_path):
    limit = "import kmlib, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert run(f"{limit}; {SCALE}", tmp_path) == ["1.0"]


@pytest.mark.filterwarnings("ignore::kmlib.ConvergenceWarning")
@pytest.mark.parametrize("before", ["pass", "fit()"])
def test_a_fit_in_a_thread_that_outlives_the_main_one(before):
    script = f"""
import kmlib, numpy as np, threading
X = np.random.default_rng(0).normal(size=(30_000, 10))
def fit():
    return kmlib.kmeans(X, 9, refine=False).sse
def later():
    threading.main_thread().join()
    print(repr(fit()))
{before}
threading.Thread(target=later).start()"""
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    expected = kmlib.kmeans(X, 9, refine=False).sse
    assert [float(sse) for sse in run(script)] == [expected]


@posix
def test_a_fork_while_another_thread_compiles(tmp_path):
    script = f"""
import kmlib.scaling, os, signal, threading
from numba.core import event
started = threading.Event()
class Listener(event.Listener):
    on_start = on_end = lambda *_: started.set()
event.register("numba:compile", Listener())
threading.Thread(target=kmlib.standard_scale, args=[[[1.0], [2.0]]]).start()
started.wait()
if os.fork() == 0:
    signal.alarm(600)
    {SCALE}
else:
    assert os.wait()[1] == 0"""
    assert run(script, tmp_path) == ["1.0"]


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({}, np.inf),
        ({"cpu.max": "max 100000"}, np.inf),
        ({"cpu.max": "200000 100000"}, 2),
        ({"a/cpu.max": "150000 100000", "a/b/cpu.max": "400000 100000"}, 1.5),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, np.inf),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_a_containers_quota_limits_the_threads(files, cpus, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": "2:cpu,cpuacct:/docker/x\n0::/a/b"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.cpu_quota(tmp_path) == cpus
    monkeypatch.setattr(threads, "cpu_quota", lambda: cpus)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.thread_count() == min(np.ceil(cpus), 64)


@pytest.mark.filterwarnings("ignore::kmlib.ConvergenceWarning")
@pytest.mark.parametrize("allowance", [1e18, 3e7])  # The second runs out on the way.
@pytest.mark.parametrize("seed", range(8))
def test_brute_force_gives_the_bits_of_the_fast_kernels(seed, allowance, monkeypatch):
    rng = np.random.default_rng(seed)
    shape = [(150, 2), (9000, 3), (4000, 21), (400, 300)][seed // 2]
    X = rng.integers(0, 6, shape) if seed % 3 else rng.lognormal(size=shape)
    X, weights = X.astype(["f4", "f8"][seed % 2]), rng.random(len(X)) if seed % 4 == 3 else None

    def bits():
        fit = kmlib.kmeans(X, 7, sample_weight=weights)
        return fit.centers.tobytes(), fit.labels.tobytes(), fit.sse, fit.n_iter

    fast = bits()
    monkeypatch.setattr(distances, "_allowance", allowance)
    assert bits() == fast
    assert distances._allowance < allowance


def test_shapes_that_do_not_fit_reach_no_kernel():
    X, centers, labels = np.ones((9, 2)), np.ones((3, 2)), np.zeros(9, np.int32)
    for call in [
        lambda: assign.Assignment(X, UNWEIGHTED, np.ones((3, 40))),
        lambda: assign.Assignment(X, np.ones(4), centers),
        lambda: assign.Assignment(X, UNWEIGHTED, centers).update(np.ones((4, 2))),
        lambda: sums.sums_of(X, UNWEIGHTED, labels + 3, centers),
        lambda: sums.read_sums(sums.blank_sums(1, centers), X, X, False),
        lambda: distances.find_nearest(X, np.ones((3, 40))),
        lambda: distances.find_distances(X, np.ones((0, 2))),
    ]:
        with pytest.raises(ValueError, match="fit|shape"):
            call()
