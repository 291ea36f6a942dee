"""What each command does. Outputs are checked before the work starts."""

from __future__ import annotations

import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kmlib
from kmlib._common.wording import one_line
from kmlib.cli.arguments import with_flags
from kmlib.io.output import check_output, whole_file, write_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from kmlib._engine.result import Clustering
    from kmlib.analysis.pipeline import Space

Arguments = dict[str, Any]

READING = ["id", "columns", "sheet", "missing", "transpose", "samples"]
READING += ["decimal", "encoding", "header"]
PROJECTING = ["scale", "n_components"]
FITTING = ["init", "batch_size", "max_iter", "refine", "effort", "random_state"]
FIGURE_FORMATS = [".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"]
DOTS_PER_INCH = 200


def run(given: Arguments) -> None:
    """Run the command. With `--json`, its account goes to stderr and its result to stdout."""
    with (
        kmlib.threads(given["threads"]) if "threads" in given else nullcontext(),
        redirect_stdout(sys.stderr) if "json" in given else nullcontext(),
    ):
        result = COMMANDS[given["command"]](given)
    if "json" in given:
        print(json.dumps(result))


def cluster(given: Arguments) -> dict[str, Any]:
    if "scheduler" in given:
        return _cluster_out_of_core(given)
    space, figure = _start(given, "clusters")
    with _working("Clustering"):
        analysis = space.cluster(given["k"], **_pick(given, FITTING))
    _say(repr(analysis).splitlines())
    if "labels" in given:
        write_labels(
            analysis.labels.set_axis(space.dataset.ids), given["labels"], space.dataset.sources
        )
        _say([f"Saved the labels to {given['labels']}"])
    wording = {"title": _title(given, space), **_pick(given, ["xlabel", "ylabel"])}
    _save(kmlib.plots.clusters(analysis, **wording), figure)
    return _fit_account(analysis.clustering) | _account(space, figure)


def _cluster_out_of_core(given: Arguments) -> dict[str, Any]:
    source = Path(given["data"]).expanduser()
    given = {"labels": f"{_stem(given)}-labels.parquet"} | given
    figure, labels = _outputs(given, "clusters", ".parquet")
    if source.resolve() in Path(labels).resolve().parents:
        raise ValueError(f"cannot write {labels}: it would become part of the input folder")
    try:
        from kmlib.analysis.out_of_core import connect, read_folder
    except ImportError as error:
        raise ImportError(f"--scheduler needs kmlib's `dask` extra ({error})") from None
    from kmlib._common.wording import format_sse

    with connect(given["scheduler"]), _working("Clustering"):
        choices = _pick(given, READING), _pick(given, PROJECTING)
        folder = read_folder(source, *choices, **_pick(given, ["random_state"]))
        _say(folder.space.notes)
        fit = kmlib.kmeans(folder.matrix(), given["k"], **_pick(given, FITTING))
        _say([f"{given['k']} clusters, SSE {format_sse(fit.sse)}"])
        _say(fit.table()[["size", "share"]].round(3).to_string().splitlines())
        with whole_file(labels) as draft:
            folder.write_labels(fit.centers, draft)
    _say([f"Saved the labels to {labels}"])
    wording = {"title": _title(given, folder.space), **_pick(given, ["xlabel", "ylabel"])}
    _save(kmlib.plots.clusters(*folder.picture(fit.centers), whole=fit, **wording), figure)
    return _fit_account(fit) | _account(folder.space, figure) | {"rows": int(fit.sizes.sum())}


def elbow(given: Arguments) -> dict[str, Any]:
    from kmlib._common.wording import format_sse

    space, figure = _start(given, "elbow")
    with _working("Clustering for each k"):
        table = kmlib.elbow(space.matrix, given["k"], **_pick(given, FITTING))
    _say(f"{k:>4}  {sse:>14}" for k, sse in [("k", "SSE"), *table["sse"].map(format_sse).items()])
    _save(kmlib.plots.elbow(table, title=_title(given, space)), figure)
    return {"k": table.index.tolist(), "sse": table["sse"].tolist()} | _account(space, figure)


def report(given: Arguments) -> None:
    from kmlib.report import report_on

    if "threads" in given:  # the notebook runs in a process of its own
        os.environ["OMP_NUM_THREADS"] = str(given["threads"])
    folder = report_on(
        given["data"],
        **_pick(given, ["k", "output"]),
        load_options=_pick(given, READING),
        analyse_options=_pick(given, PROJECTING + FITTING),
    )
    _say([f"Saved the report to {folder / 'report.html'} and {folder / 'report.pdf'}"])


def datasets(given: Arguments) -> dict[str, Any]:
    table = kmlib.datasets()
    if "json" not in given:
        lines = [("name", *table.columns), *table.itertuples()]
        _say("{:<8} {:>8} {:>9}  {:<14} {}".format(*line) for line in lines)
    return json.loads(table.to_json(orient="index"))


COMMANDS: dict[str, Callable[[Arguments], Any]] = {
    command.__name__: command for command in (cluster, elbow, report, datasets)
}


def _stem(given: Arguments) -> str:
    return re.sub(r"[^\w-]+", "-", Path(given["data"]).name.split(".")[0]).strip("-")[:60] or "data"


def _outputs(given: Arguments, kind: str, ending: str = ".csv") -> list[Path]:
    """The figure's path and, if they are wanted, the labels', checked."""
    figure = Path(given.get("output", f"{_stem(given)}-{kind}.png"))
    if figure.suffix.lower() not in FIGURE_FORMATS:
        raise ValueError(f"--output must end in one of {' '.join(FIGURE_FORMATS)}, unlike {figure}")
    if not given.get("labels", ending).lower().endswith(ending):
        raise ValueError(f"--labels must end in {ending}, unlike {given['labels']}")
    outputs = [figure, *map(Path, _pick(given, ["labels"]).values())]
    for path in outputs:
        check_output(path, _pick(given, ["data", "samples"]).values())

    import matplotlib

    matplotlib.use("agg")  # never open a window
    return outputs


def _start(given: Arguments, kind: str) -> tuple[Space, Path]:
    """Check the outputs, then read and prepare the data. Returns it with the figure's path."""
    outputs = _outputs(given, kind)
    from kmlib.analysis.pipeline import project

    dataset = kmlib.load(given["data"], **_pick(given, READING))
    for path in outputs:  # a name stands for files that are known only now
        check_output(path, dataset.sources)
    _say(dataset.notes)
    with _working("Preparing"):
        space = project(dataset, **_pick(given, PROJECTING))
    _say(space.notes[len(dataset.notes) :])
    return space, outputs[0]


@contextmanager
def _working(task: str) -> Iterator[None]:
    """On a terminal, count the seconds of a task that takes more than two."""
    done = threading.Event()

    def tick() -> None:
        from tqdm import tqdm

        with tqdm(desc=task, bar_format="{desc}... {n} s", initial=2, leave=False) as clock:
            while not done.wait(1):
                clock.update()

    timer = threading.Timer(2, tick if sys.stderr.isatty() else lambda: None)
    timer.start()
    try:
        yield
    finally:
        done.set()
        timer.cancel()
        timer.join()


def _fit_account(fit: Clustering) -> dict[str, Any]:
    sizes = [int(size) for size in fit.sizes]
    return {"k": len(sizes), "sse": fit.sse, "sizes": sizes, "converged": bool(fit.converged)}


def _account(space: Space, figure: Path) -> dict[str, Any]:
    return {
        "rows": len(space.matrix),
        "features": len(space.preparation.columns),
        "components": space.n_components,
        "notes": space.notes,
        "figure": str(figure),
    }


def _title(given: Arguments, space: Space) -> str:
    return given.get("title", space.dataset.name)


def _save(ax: Axes, path: Path) -> None:
    from matplotlib import pyplot

    figure = ax.get_figure(root=True)
    assert figure is not None
    # In PDF and SVG, text stays text that can be searched and edited, as journals ask.
    with whole_file(path) as draft, pyplot.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=DOTS_PER_INCH)
    pyplot.close(figure)
    _say([f"Saved the figure to {path}"])


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        encoding = sys.stdout.encoding or "utf-8"  # a name that it lacks must not end the run
        print(
            one_line(with_flags(line)).encode(encoding, "backslashreplace").decode(encoding),
            flush=True,
        )


def _pick(given: Arguments, names: list[str]) -> Arguments:
    return {name: given[name] for name in names if name in given}
