"""What the Makefile's rules do: run a study's notebook if its inputs changed, and set a paper.

A setting is `name=value`, for every study that has the parameter, or `study.name=value`.
"""

import ast
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import kmlib
from kmlib.io.output import whole_file
from kmlib.report import execution, paper
from kmlib.report.parameters import seen_from

TITLE = "Four studies in k-means clustering"
NOTEBOOKS = Path("notebooks")
STUDIES = {
    "genetic": "01-genetic.ipynb",
    "psychological": "02-psychological.ipynb",
    "yelp": "03-yelp.ipynb",
    "minimum": "04-global-minimum.ipynb",
}
USERS = ("yelp", "minimum")  # the studies that may read Yelp's rows
COMPANIONS = {"genetic": "samples", "psychological": "scales"}  # files that go to `load`

Parameters = dict[str, Any]


def check(settings: Iterable[str]) -> None:
    """Load each data set that was asked for: a mistake shows at once, and a download's progress."""
    given = [one for one in parameters(settings).values() if "dataset" in one]
    requests = [(one["dataset"], one.get("load_options", {})) for one in given]
    for dataset, options in {repr(request): request for request in requests}.values():
        kmlib.load(dataset, **options)


def run(target: Path, settings: Iterable[str]) -> None:
    """Write the executed notebook `target`, unless the one there came from the same inputs."""
    study = next(study for study, name in STUDIES.items() if name == target.name)
    given = parameters(settings)[study]
    if study in USERS and "dataset" in given and target.parent.name != "private":
        raise ValueError("results on your own users stay private: give the file as YELP=path")
    inputs = _inputs(study, given)
    if target.exists() and execution.read(target).metadata.get("inputs") == inputs:
        return
    with _announced(target.name):
        executed = execution.execute(NOTEBOOKS / target.name, given, Path.cwd())
    execution.restate(executed, seen_from(target.parent, given))
    executed.metadata.inputs = inputs
    target.parent.mkdir(parents=True, exist_ok=True)
    execution.write(executed, target)


def typeset(stem: Path, runs: Sequence[Path]) -> None:
    """Write executed notebooks as one paper, `stem.html` and `stem.pdf`."""
    with TemporaryDirectory() as draft:
        paper.write_paper(list(map(execution.read, runs)), Path(draft), TITLE if runs[1:] else "")
        for page in (Path(draft, name) for name in paper.FILES):
            with whole_file(stem.with_suffix(page.suffix)) as file:
                file.write_bytes(page.read_bytes())


def report_alone(study: str, settings: Iterable[str]) -> Path:
    """One study of the user's own file, as `kmlib report` writes it. Returns its folder."""
    from kmlib.report.own_data import folder_for, report_on

    given = parameters(settings)[study]
    inputs, dataset = _inputs(study, given), given.pop("dataset")
    folder = Path(str(given.pop("output", None) or folder_for(dataset)))
    stamp = folder / ".inputs"

    def state() -> str:
        return _digest(inputs, [_contents(file) for file in sorted(folder.glob("[!.]*"))])

    if not stamp.exists() or stamp.read_text() != state():
        options = given.pop("load_options", None)
        report_on(
            dataset, output=folder, load_options=options, notebook=STUDIES[study], parameters=given
        )
        stamp.write_text(state())
    return folder


def refresh(paths: Iterable[Path]) -> None:
    """Run each notebook and store its outputs in it, for nbval to compare with."""
    for path in paths:
        with _announced(path.name):
            execution.write(execution.execute(path, {}, path.parent), path)


def parameters(settings: Iterable[str]) -> dict[str, Parameters]:
    """For each study, the parameters that the settings move from their defaults."""
    known = {s: execution.defaults(execution.read(NOTEBOOKS / STUDIES[s])) for s in STUDIES}
    for study, name in COMPANIONS.items():
        known[study][name] = None
    given: dict[str, Parameters] = {study: {} for study in known}
    for setting in settings:
        key, equals, value = setting.partition("=")
        prefix, _, name = key.rpartition(".")
        if not equals or prefix not in ("", *known):
            raise ValueError(
                f"{setting!r} is not name=value or study.name=value, for {', '.join(known)}"
            )
        studies = [prefix] if prefix else list(known)
        if not (takers := [study for study in studies if name in known[study]]):
            names = dict.fromkeys(name for study in studies for name in known[study])
            raise ValueError(f"unknown parameter {key!r}; choose from {', '.join(names)}")
        for study in takers:
            is_path = name in ("dataset", *COMPANIONS.values())
            given[study][name] = value if is_path else _literal(value)
    for study, name in COMPANIONS.items():
        if path := given[study].pop(name, None):
            given[study].setdefault("load_options", {})[name] = path
    return {
        study: {name: value for name, value in given[study].items() if value != known[study][name]}
        for study in given
    }


def _literal(value: str) -> Any:
    try:
        return ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return value


def _inputs(study: str, given: Parameters) -> str:
    """A digest of all that a study's results depend on."""
    from kmlib.data.catalog import BUNDLED
    from kmlib.data.downloads import DOWNLOADS, fetch

    notebook = execution.read(NOTEBOOKS / STUDIES[study])
    cells = [(cell.source, cell.metadata.get("tags")) for cell in notebook.cells]
    dataset = given.get("dataset")
    files = [Path(kmlib.__file__).parent, BUNDLED, *given.get("load_options", {}).values()]
    files.append(fetch(dataset) if dataset in DOWNLOADS else dataset)
    contents = [_contents(Path(file).expanduser()) for file in files if _is_path(file)]
    return _digest(paper.versions(), cells, sorted(given.items()), contents)


def _is_path(value: object) -> bool:
    return isinstance(value, str | Path) and os.path.exists(os.path.expanduser(value))


def _contents(path: Path) -> list[tuple[str, str]]:
    """The name and checksum of a file, or of each in a folder."""
    from kmlib.io.dataset import checksum

    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [(f.name, checksum(f)) for f in files if f.is_file() and "__pycache__" not in f.parts]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@contextmanager
def _announced(name: str) -> Iterator[None]:
    start = perf_counter()
    yield
    print(f"Ran {name} in {perf_counter() - start:.0f} s", flush=True)
