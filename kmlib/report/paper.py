"""Join executed notebooks into one paper: Markdown, which pandoc and typst then set.

A notebook's Markdown cells and what it shows through `kmlib.report.show` make a chapter. Its
sections named in `GATHERED` are taken out and put with those of the other chapters.
"""

import json
import os
import platform
import re
import subprocess
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from tempfile import TemporaryDirectory

import pypandoc
import typst
from nbformat import NotebookNode

from kmlib import __version__
from kmlib.report.markdown import text

HERE = Path(__file__).parent
FILES = ("report.html", "report.pdf")
GATHERED = ("Findings", "Methods", "Limits", "References", "Provenance")
LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "matplotlib", "papermill")
DIALECT = "markdown-raw_html-raw_tex-citations-yaml_metadata_block-fancy_lists-implicit_figures"
CAPTION = r'^<span id="[^"]*"></span>\*\*\w+\s\d+\.\*\* '  # how `show` starts one
REFERENCE = r"(?<![\\!])\[([^][]+)\]\(#([\w-]+)\)"
CONTENTS = "<!--contents-->"
# Stands around an exhibit's serial number until it has its place. `text` lets no such sign through.
MARK = "\ue000"
TEXT_INCHES = 6.5  # the width of the PDF's text


@dataclass(frozen=True)
class Chapter:
    title: str
    body: str
    gathered: dict[str, str]


def warm_up() -> None:
    """Do what the first paper would wait for: find pandoc, the fonts and the versions."""
    pypandoc.get_pandoc_path()
    _fonts()
    versions()


def write_paper(notebooks: Sequence[NotebookNode], folder: Path, title: str = "") -> str:
    """Write the `FILES` into `folder`, by default under the first notebook's title.

    Returns what the cells tagged `printed` say, as plain text for a terminal.
    """
    with TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        scratch = Path(name)
        exhibits = _Exhibits(scratch)
        studies = [_chapter(exhibits.markdown(notebook)) for notebook in notebooks]
        methods = _chapter((HERE / "methods.md").read_text(encoding="utf-8"))
        front = {
            "title": title or studies[0].title,
            "date": f"kmlib {__version__}, {date.today().isoformat()}",
        }
        (scratch / "front.json").write_text(json.dumps(front, ensure_ascii=False), encoding="utf-8")
        body = exhibits.numbered(_body(methods, studies))
        page, printed = pool.submit(_html, body, scratch), pool.submit(_printed, notebooks)
        (folder / "report.pdf").write_bytes(_pdf(body, scratch))
        (folder / "report.html").write_bytes(page.result())
        return printed.result()


def _html(body: str, scratch: Path) -> bytes:
    options = ["--to=html", "--mathml", "--embed-resources", "--toc", "--toc-depth=2", "-N"]
    options += ["--metadata-file=front.json", f"--template={HERE / 'paper.html'}"]
    # A template can only put the contents outside the body: they move to their place within it.
    before, after, contents = _pandoc(body, options, scratch).split(CONTENTS.encode())
    return before + contents + after


def _pdf(body: str, scratch: Path) -> bytes:
    options = ["--to=typst", f"--lua-filter={HERE / 'verbatim.lua'}"]
    options += ["--metadata-file=front.json", f"--template={HERE / 'paper.typ'}"]
    (scratch / "paper.typ").write_bytes(_pandoc(body, options, scratch))
    return typst.compile(scratch / "paper.typ", font_paths=_fonts())


@cache
def _fonts() -> typst.Fonts:
    """The system's and matplotlib's, whose last resort keeps a letter that none has in the text."""
    shipped = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")
    return typst.Fonts(font_paths=[str(shipped)])


def _printed(notebooks: Sequence[NotebookNode]) -> str:
    cells = [c for n in notebooks for c in n.cells if "printed" in c.metadata.get("tags", [])]
    shown = (output for cell in cells for output in _shown(cell))
    blocks = [
        re.sub(CAPTION, "", output.data["text/markdown"])
        for output in shown
        if not {"figure", "inches"} & output.metadata.kmlib.keys()
    ]
    # The report's tables and figures are not at hand, so a terminal gets no pointers to them.
    markdown = re.sub(rf"\s*\({REFERENCE}\)", "", "\n\n".join(blocks))
    markdown = re.sub(r"`(\w+=\w*)`", r"\\`\1\\`", markdown)  # for the command to spell as flags
    return _pandoc(markdown, ["--to=plain"], HERE).decode()


@cache
def versions() -> str:
    found = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return f"kmlib {__version__}, Python {platform.python_version()}, {found}"


def _body(methods: Chapter, studies: Sequence[Chapter]) -> str:
    if len(studies) == 1:
        results = [re.sub(r"(?m)^#(#+ )", r"\1", studies[0].body)]
    else:
        results = [f"# {study.title}\n\n{study.body}" for study in studies]
    own, general = _gather(studies, "Methods"), methods.body
    if own and len(studies) == 1:  # it says how its own table was prepared
        own, general = f"## This analysis\n\n{own}", general[general.index("## Finding") :]
    references = {
        " ".join(entry.split())
        for chapter in [methods, *studies]
        for entry in re.split(r"(?m)^- ", chapter.gathered.get("References", ""))[1:]
    }
    machine = f"{platform.system()} on {platform.machine()} with {os.cpu_count()} processors"
    return "\n\n".join(
        [
            f"# Findings {{.unnumbered .unlisted}}\n\n{_gather(studies, 'Findings')}",
            _raw(CONTENTS, "#contents"),
            *results,
            f"# {methods.title}\n\n{own}\n\n{general}",
            f"# Limits\n\n{methods.gathered['Limits']}\n\n{_gather(studies, 'Limits')}",
            "# References",
            "::: {#bibliography}",
            *sorted(references, key=str.casefold),
            ":::",
            f"# Provenance\n\n{_gather(studies, 'Provenance')}",
            f"**Software.** {versions()}; {machine}.",
        ]
    )


def _gather(studies: Sequence[Chapter], section: str) -> str:
    if len(studies) == 1:
        return studies[0].gathered.get(section, "")
    return "\n\n".join(
        f"### {study.title} {{.unnumbered .unlisted}}\n\n{study.gathered[section]}"
        for study in studies
        if section in study.gathered
    )


def _chapter(markdown: str) -> Chapter:
    opening, *sections = re.split(r"(?m)^## ", markdown)
    title, _, introduction = opening.strip().removeprefix("# ").partition("\n")
    body, gathered = [introduction], {}
    for section in sections:
        heading, _, content = section.partition("\n")
        if heading in GATHERED:
            gathered[heading] = content.strip()
        else:
            body.append(f"## {section}")
    return Chapter(title, "\n\n".join(body), gathered)


def _shown(cell: NotebookNode) -> Iterator[NotebookNode]:
    """The outputs that are meant for the paper: no warnings, printing or stray values."""
    return (out for out in cell.get("outputs", []) if "kmlib" in out.get("metadata", {}))


class _Exhibits:
    """Numbers the figures and tables through the whole paper, and saves the pictures."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pictures = 0
        self.kinds: list[str] = []  # by serial number
        self.serials: dict[str, int] = {}  # by name, in the notebook at hand

    def markdown(self, notebook: NotebookNode) -> str:
        self.serials = {}
        blocks: list[str] = []
        for cell in notebook.cells:
            if "notebook-only" in cell.metadata.get("tags", []):
                continue
            blocks += [cell.source] if cell.cell_type == "markdown" else self._outputs(cell)
        return re.sub(REFERENCE, self._link, "\n\n".join(blocks))

    def numbered(self, body: str) -> str:
        """The paper with each exhibit numbered by its place, which gathering may have changed."""
        counts, numbers = Counter[str](), {}
        for serial in re.findall(rf'<figure id="\w+-{MARK}(\d+)', body):
            counts[self.kinds[int(serial)]] += 1
            numbers[serial] = str(counts[self.kinds[int(serial)]])
        return re.sub(rf"{MARK}(\d+){MARK}", lambda match: numbers[match[1]], body)

    def _names(self, serial: int) -> tuple[str, str]:
        """An exhibit's label and its anchor."""
        kind, number = self.kinds[serial], f"{MARK}{serial}{MARK}"
        return f"{kind}\xa0{number}", f"{kind.lower()}-{number}"

    def _link(self, match: re.Match[str]) -> str:
        words, name = match.groups()
        bare = re.fullmatch(r"(?i)(figure|table)(\s\d+)?", words)
        if name not in self.serials:
            if not bare:
                return match[0]  # a link to a heading
            raise ValueError(f"the text points to {name!r}, but no exhibit has that name")
        link = "[{}](#{})".format(*self._names(self.serials[name]))
        return link if bare else f"{words} ({link})"

    def _outputs(self, cell: NotebookNode) -> Iterator[str]:
        outputs = list(_shown(cell))
        while outputs:
            output = outputs.pop(0)
            about, markdown = output.metadata.kmlib, output.data["text/markdown"]
            if "figure" in about:
                pictures = ""
                while outputs and "inches" in outputs[0].metadata.kmlib:
                    pictures += self._picture(outputs.pop(0))
                yield self._exhibit("Figure", about.figure, markdown, pictures)
            elif "table" in about:
                yield self._exhibit("Table", about.table, *markdown.split("\n\n", 1))
            else:
                yield markdown

    def _picture(self, output: NotebookNode) -> str:
        self.pictures += 1
        name = f"picture-{self.pictures}.png"
        (self.folder / name).write_bytes(b64decode(output.data["image/png"]))
        share = min(output.metadata.kmlib.inches / TEXT_INCHES, 1)
        words = output.data["text/plain"].rpartition(" (checksum")[0]
        return f"![{text(words)}]({name}){{width={share:.1%}}}"

    def _exhibit(self, kind: str, name: str, caption: str, content: str) -> str:
        self.serials[name] = len(self.kinds)
        self.kinds.append(kind)
        label, anchor = self._names(self.serials[name])
        scrolls = ' tabindex="0"' * (kind == "Table")
        return "\n\n".join(
            [
                _raw(f'<figure id="{anchor}" class="{kind}"><figcaption>', f"#{kind}["),
                f"**{label}.** {re.sub(CAPTION, '', caption)}",
                _raw(f"</figcaption><div{scrolls}><div>", "]["),
                content,
                _raw("</div></div></figure>", f"] <{anchor}>"),
            ]
        )


def _raw(html: str, typst: str) -> str:
    return f"```{{=html}}\n{html}\n```\n\n```{{=typst}}\n{typst}\n```"


def _pandoc(markdown: str, options: Sequence[str | Path], folder: Path) -> bytes:
    # Lines shorter than --columns leave the widths of a table's columns to the typesetter.
    fixed = [f"--from={DIALECT}", "--wrap=none", "--columns=100000", "--quiet"]
    command = [pypandoc.get_pandoc_path(), *fixed, *options]
    return subprocess.check_output(command, input=markdown.encode(), cwd=folder)
