"""Join executed notebooks into one paper: Markdown, which pandoc and typst then set.

A notebook's Markdown cells and what it shows through `kmlib.report.show` make a chapter. Its
sections named in `GATHERED` are taken out and put with those of the other chapters.
"""

import json
import os
import platform
import re
import shutil
import subprocess
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import pypandoc
import typst
from nbformat import NotebookNode

from kmlib import __version__
from kmlib.io.output import PathLike, check_output, whole_file
from kmlib.report.show import text

HERE = Path(__file__).parent
FILES = ("report.html", "report.pdf")
GATHERED = ("Findings", "Limits", "References", "Provenance")
LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "matplotlib", "papermill")
DIALECT = "markdown-raw_html-raw_tex-citations-yaml_metadata_block-fancy_lists-implicit_figures"
# Pandoc lets typst take a cell or an item that starts with `- ` or `= ` for a list or a heading.
UNESCAPED_MARKER = rb"(?m)((?<!\\)\[|^- )(?=([-+/]|=+|\d+\.)[\s\]])"
TEXT_INCHES = 6.5  # the width of the PDF's text


@dataclass(frozen=True)
class Chapter:
    title: str
    body: str
    gathered: dict[str, str]


@contextmanager
def published(
    folder: Path, names: Sequence[str] = FILES, inputs: Sequence[PathLike] = ()
) -> Iterator[Path]:
    """Yield a draft folder, whose files all reach `folder` if the block succeeds, or none do."""
    for path in (folder / name for name in names):
        check_output(next(part for part in [path, *path.parents] if part.parent.exists()), inputs)
    with TemporaryDirectory() as draft, ExitStack() as files:
        yield Path(draft)
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            target = files.enter_context(whole_file(folder / name, inputs))
            shutil.copyfile(Path(draft, name), target)


def write_paper(notebooks: Sequence[NotebookNode], folder: Path, title: str = "") -> None:
    """Write the `FILES` into `folder`, by default under the first notebook's title."""
    with TemporaryDirectory() as name:
        scratch = Path(name)
        exhibits = _Exhibits(scratch)
        studies = [_chapter(exhibits.markdown(notebook)) for notebook in notebooks]
        methods = _chapter((HERE / "methods.md").read_text(encoding="utf-8"))
        front = {
            "title": title or studies[0].title,
            "date": f"kmlib {__version__}, {date.today().isoformat()}",
            "findings": _gather(studies, "Findings") + "\n\n",  # ends as a block, not a phrase
        }
        (scratch / "front.json").write_text(json.dumps(front), encoding="utf-8")
        body = _body(methods, studies)
        options = ["--metadata-file=front.json", "--template"]
        html = ["--to=html", "--mathml", "--embed-resources", "--toc", "--toc-depth=2", "-N"]
        page = _pandoc(body, [*html, *options, HERE / "paper.html"], scratch)
        source = scratch / "paper.typ"
        markup = _pandoc(body, ["--to=typst", *options, HERE / "paper.typ"], scratch)
        source.write_bytes(re.sub(UNESCAPED_MARKER, rb"\1#[];", markup))
        (folder / "report.html").write_bytes(page)
        typst.compile(source, output=folder / "report.pdf")


def plain_text(notebook: NotebookNode, tag: str) -> str:
    """What the cells with this tag say, for a terminal."""
    cells = [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]
    markdown = [output.data["text/markdown"] for cell in cells for output in _shown(cell)]
    return _pandoc("\n\n".join(markdown), ["--to=plain"], HERE).decode()


def versions() -> str:
    found = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return f"kmlib {__version__}, Python {platform.python_version()}, {found}"


def _body(methods: Chapter, studies: Sequence[Chapter]) -> str:
    if len(studies) == 1:
        results = [re.sub(r"(?m)^#(#+ )", r"\1", studies[0].body)]
    else:
        results = [f"# {study.title}\n\n{study.body}" for study in studies]
    references = {
        " ".join(entry.split())
        for chapter in [methods, *studies]
        for entry in re.split(r"(?m)^- ", chapter.gathered.get("References", ""))[1:]
    }
    machine = f"{platform.system()} on {platform.machine()} with {os.cpu_count()} processors"
    return "\n\n".join(
        [
            f"# {methods.title}\n\n{methods.body}",
            *results,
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
        f"### {study.title} {{-}}\n\n{study.gathered[section]}"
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
        self.counts: Counter[str] = Counter()
        self.links: dict[str, str] = {}

    def markdown(self, notebook: NotebookNode) -> str:
        self.links = {}
        blocks: list[str] = []
        for cell in notebook.cells:
            if "notebook-only" in cell.metadata.get("tags", []):
                continue
            blocks += [cell.source] if cell.cell_type == "markdown" else self._outputs(cell)
        return re.sub(r"(?i)\[(?:figure|table)\]\(#([\w-]+)\)", self._link, "\n\n".join(blocks))

    def _link(self, match: re.Match[str]) -> str:
        if match[1] not in self.links:
            raise ValueError(f"the text points to {match[1]!r}, but no exhibit has that name")
        return self.links[match[1]]

    def _outputs(self, cell: NotebookNode) -> Iterator[str]:
        pictures = []
        for output in _shown(cell):
            about, markdown = output.metadata.kmlib, output.data.get("text/markdown")
            if "inches" in about:
                pictures.append(self._picture(output))
            elif "figure" in about:
                yield self._exhibit("Figure", about.figure, markdown, "".join(pictures))
                pictures = []
            elif "table" in about:
                yield self._exhibit("Table", about.table, *markdown.split("\n\n", 1))
            else:
                yield markdown

    def _picture(self, output: NotebookNode) -> str:
        self.counts["picture"] += 1
        name = f"picture-{self.counts['picture']}.png"
        (self.folder / name).write_bytes(b64decode(output.data["image/png"]))
        share = min(output.metadata.kmlib.inches / TEXT_INCHES, 1)
        return f"![{text(output.data['text/plain'])}]({name}){{width={share:.1%}}}"

    def _exhibit(self, kind: str, name: str, caption: str, content: str) -> str:
        self.counts[kind] += 1
        label, anchor = f"{kind}\xa0{self.counts[kind]}", f"{kind.lower()}-{self.counts[kind]}"
        self.links[name] = f"[{label}](#{anchor})"
        return "\n\n".join(
            [
                _raw(f'<figure id="{anchor}" class="{kind}"><figcaption>', f"#{kind}["),
                f"**{label}.** {caption}",
                _raw("</figcaption><div>", "]["),
                content,
                _raw("</div></figure>", f"] <{anchor}>"),
            ]
        )


def _raw(html: str, typst: str) -> str:
    return f"```{{=html}}\n{html}\n```\n\n```{{=typst}}\n{typst}\n```"


def _pandoc(markdown: str, options: Sequence[str | Path], folder: Path) -> bytes:
    # Lines shorter than --columns leave the widths of a table's columns to the typesetter.
    fixed = [f"--from={DIALECT}", "--wrap=none", "--columns=100000", "--quiet"]
    command = [pypandoc.get_pandoc_path(), *fixed, *options]
    return subprocess.check_output(command, input=markdown.encode(), cwd=folder)
