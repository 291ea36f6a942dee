"""The display helpers, and the paper that is set from what they show."""

import re
import shutil
import subprocess
from html.parser import HTMLParser

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from kmlib.report import paper, show

AWKWARD = [
    "<script>alert(1)</script>",
    "$x$ costs $5",
    "#panic() #1",
    "=1+1",
    "a|b",
    "*bold* _it_ `code` ~sub~ ^sup^",
    "![](x.png) [figure](#none)",
    "back\\slash &amp; @ref",
    "1. first -- second",
    "= head",
    "/ term",
    "a. b",
    "(i) c",
    "- item",
    "// no /* comment */",
    'it\'s "quoted"',
    "::: {#div}",
    "<label> ]",
    "a-?... b---c",
    "x; y+z (1)",
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def check_links(self):
        """Every id is unique, and every link leads to one."""
        ids = [f"#{attributes['id']}" for _, attributes in self.tags if "id" in attributes]
        assert len(set(ids)) == len(ids)
        assert {attributes["href"] for _, attributes in self.tags if "href" in attributes} <= {*ids}


@pytest.fixture
def shown(monkeypatch):
    """A function that returns, as a code cell, what has been shown since it was last called."""
    outputs = []

    def record(data, metadata, raw):
        outputs.append(new_output("display_data", data, metadata=metadata))

    def cell():
        result = new_code_cell("secret_code()", outputs=list(outputs))
        outputs.clear()
        return result

    monkeypatch.setattr(show, "display", record)
    return cell


def study(title, *cells):
    ending = "## Findings\n\nFound {0}.\n\n## Limits\n\nBut {0}.\n\n## Provenance\n\nFrom {0}."
    references = "## References\n\n- Aaron, A. (2000). A shared\n  source."
    words = [f"# {title}\n\n## Result", ending.format(title), references]
    first, *last = map(new_markdown_cell, words)
    return nbformat.from_dict(new_notebook(cells=[first, *cells, *last]))


def pdf_text(folder):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext, from poppler")
    return subprocess.check_output(["pdftotext", "-layout", folder / "report.pdf", "-"], text=True)


def test_chapters_are_joined_into_one_self_contained_paper(shown, tmp_path):
    notebooks = []
    for title in ["Alpha", "Beta"]:
        show.say(f"{title} has [figure](#line) and [table](#counts).")
        with show.figure("line", f"{title}'s line.", panels=2) as axes:
            for ax in axes:
                ax.plot([0, 1])
        show.table(pd.DataFrame({"n": [1]}), "counts", f"{title} counted.")
        cell = shown()
        cell.outputs.append(new_output("stream", name="stderr", text="UserWarning: beware"))
        aside = new_markdown_cell("How to run this", metadata={"tags": ["notebook-only"]})
        notebooks.append(study(title, aside, cell))
    paper.write_paper(notebooks, tmp_path, "Both")

    page = Page(tmp_path / "report.html")
    order = ["Found Alpha", "Found Beta", "Contents", "Alpha has Figure\xa01 and Table\xa01"]
    order += ["Beta has Figure\xa02 and Table\xa02", "But Alpha", "But Beta", "Aaron", "From Beta"]
    places = [page.text.index(words) for words in [*order, f"numpy {np.__version__}"]]
    assert places == sorted(places)
    assert page.text.count("Aaron") == 1
    assert not any(words in page.text for words in ["secret_code", "beware", "How to run"])
    page.check_links()
    chapters = [
        attributes["href"] for _, attributes in page.tags if "toc-" in attributes.get("id", "")
    ]
    headings = {attributes.get("id"): tag for tag, attributes in page.tags}
    assert [headings[link[1:]] for link in chapters[:4]] == ["h1", "h2", "h1", "h2"]
    sources = [attributes["src"][:15] for _, attributes in page.tags if "src" in attributes]
    assert sources == ["data:image/png;"] * 4
    assert "math" in dict(page.tags)
    assert "Table 2. Beta counted." in pdf_text(tmp_path).replace("\xa0", " ")


def test_text_from_data_stays_text(shown, tmp_path):
    for words in AWKWARD:
        show.say(f"{show.text(words)}\n\n- {show.text(words)}")
        show.table(pd.DataFrame({words: [words]}, index=[words]), "t", show.text(words))
    paper.write_paper([study(show.text(AWKWARD[0] + AWKWARD[2]), shown())], tmp_path)

    page = Page(tmp_path / "report.html")
    assert not {"script", "img", "ol", "sub", "sup"} & dict(page.tags).keys()
    for form in page.text, " ".join(pdf_text(tmp_path).split()):
        assert [words for words in AWKWARD if form.count(words) < 6] == []


def test_a_wide_table_is_split_and_loses_no_cell(shown, tmp_path):
    frame = pd.DataFrame(np.arange(100_000, 100_090).reshape(3, 30)).add_prefix("feature_")
    show.table(frame, "wide", "Wide.")
    paper.write_paper([study("Wide", shown())], tmp_path)
    assert {f"{value:,}" for value in frame.to_numpy().flat} <= set(pdf_text(tmp_path).split())


def test_pointing_to_a_missing_exhibit_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="no exhibit has that name"):
        paper.write_paper([study("A", new_markdown_cell("See [figure](#lost)."))], tmp_path)


def test_references_have_numbers_in_a_notebook_and_in_the_papers_order(shown, tmp_path):
    frame = pd.DataFrame({"n": [1]})
    show.say("See [table](#late).")
    show.table(frame, "late", "Late.")
    first = shown()
    show.table(frame, "opening", "Opening.")
    number = re.fullmatch(r"See \[(Table\s\d+)\]\(#late\).", first.outputs[0].data["text/markdown"])
    assert (
        first.outputs[1].data["text/markdown"].startswith(f'<span id="late"></span>**{number[1]}.')
    )
    words = ["# A\n\n## Result\n\nAs in [the first table](#opening).", "## Findings"]
    start, findings = map(new_markdown_cell, words)
    paper.write_paper([new_notebook(cells=[start, first, findings, shown()])], tmp_path)
    text = Page(tmp_path / "report.html").text.replace("\xa0", " ")
    order = [
        "Table 1. Opening",
        "the first table (Table 1)",
        "See Table 2",
        "Table 2. Late",
        "Lloyd",
    ]
    assert [text.index(words) for words in order] == sorted(map(text.index, order))


@pytest.mark.parametrize(
    ("value", "expected"),
    [(0, "0"), (0.5, "0.500"), (12.345, "12.3"), (99.99, "100"), (12345.6, "12,346")],
)
def test_numbers_keep_three_digits(value, expected):
    assert show.number(value) == expected


def test_listing():
    assert [show.listing("abc"[:n]) for n in range(4)] == ["none", "a", "a and b", "a, b and c"]
    assert show.listing("abcde", most=2) == "a, b and 3 more"


def test_only_a_table_wider_than_the_screen_says_that_it_scrolls(shown, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs chromium")
    for columns in 2, 9:
        show.table(pd.DataFrame(np.full((2, columns), 123_456)), f"t{columns}", "A table.")
    paper.write_paper([study("Tables", shown())], tmp_path)
    hints = """[...document.querySelectorAll('.Table > div > div')]
        .map(table => parseFloat(getComputedStyle(table, '::before').width) > 100)"""
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser).new_page()
        page.set_content((tmp_path / "report.html").read_text(encoding="utf-8"))
        for width, expected in (1280, [False, False]), (390, [False, True]):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(hints) == expected
            assert page.evaluate("document.documentElement.scrollWidth") <= width
