"""What the Makefile runs, from the top of a checkout.

check SETTINGS             load the data that they name
run NOTEBOOK SETTINGS      write a study's executed notebook
paper STEM NOTEBOOKS       set executed notebooks as STEM.html and STEM.pdf
own STUDY SETTINGS         report on one study of the user's file
refresh [NOTEBOOKS]        renew stored outputs
fetch NAMES                download data sets
"""

import sys
from pathlib import Path

import kmlib
from kmlib.report import studies


def main(words: list[str]) -> None:
    match words:
        case ["check", *settings]:
            studies.check(settings)
        case ["run", target, *settings]:
            studies.run(Path(target), settings)
        case ["paper", stem, *runs]:
            studies.typeset(Path(stem), list(map(Path, runs)))
        case ["own", study, *settings]:
            folder = studies.report_alone(study, settings)
            names = sorted(file.name for file in folder.glob("[!.]*"))
            print(f"The report is in {folder}: {', '.join(names)}")
        case ["refresh", *paths]:
            found = studies.NOTEBOOKS.rglob("*.ipynb")
            every = sorted(path for path in found if path.parent.name != ".ipynb_checkpoints")
            studies.refresh(list(map(Path, paths)) or every)
        case ["fetch", *names]:
            for name in names:
                print(f"{name} is in", *kmlib.load(name).sources)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
