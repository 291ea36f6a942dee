"""Run benchmarks, and write their tables into the docs."""

import argparse
import re
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.common import warm_up

DOCS = Path(__file__).parents[1] / "docs"
# A benchmark is a module with a function `run`. Dask leaves OMP_NUM_THREADS=1 behind, so the one
# that uses it comes last.
NAMES = sorted(
    (
        path.stem
        for path in Path(__file__).parent.glob("*.py")
        if re.search(r"(?m)^def run\(", path.read_text(encoding="utf-8"))
    ),
    key=lambda name: (name == "parquet", name),
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(NAMES)}")
    parser.add_argument("--tables", type=Path, metavar="FOLDER", help="further tables to use")
    given = parser.parse_args()
    if unknown := set(given.names) - set(NAMES):
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    if given.tables and not given.tables.is_dir():
        parser.error(f"there is no folder {given.tables}")
    warnings.simplefilter("ignore")  # Many fits stop at their 100 iterations, by design.
    warm_up()
    for name in sorted(given.names or NAMES, key=NAMES.index):
        text = import_module(f"benchmarks.{name}").run(given.tables)
        print(f"\n{name}\n\n{text}", flush=True)
        for page in DOCS.glob("*.md"):
            old = page.read_text(encoding="utf-8")
            if place := re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", old, re.DOTALL):
                new = f"{old[: place.start(1)]}{text}\n{old[place.end(1) :]}"
                page.write_text(new, encoding="utf-8")


if __name__ == "__main__":
    main()
