"""The layouts of survey tools: their header rows, and their own columns, which are no answers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow.compute as pc

from kmlib.io.cells import Cells, as_text, cell_text, is_number
from kmlib.io.dataset import Column
from kmlib.io.roles import name_columns

QUALTRICS, MONKEY, REDCAP, FORMS = "Qualtrics", "SurveyMonkey", "REDCap", "Google Forms"
# Why a tool's column is kept. The checks on the answers find their columns by these reasons.
FINISHED, FORM_STATUS, RESPONSE_TYPE = "whether finished", "a form's status", "the response type"
SECONDS, STARTED, ENDED = "seconds taken", "when started", "when ended"
PARADATA = FINISHED, FORM_STATUS, RESPONSE_TYPE, SECONDS, STARTED, ENDED

_ID = Column("id")
_OWN = Column("left out", reason="the survey tool's own")
_TICKED = Column("annotation", "category", "tick boxes")
_TYPED = Column("annotation", reason="typed in")
_TIMES = {
    "startdate|datecreated": Column("annotation", "date", STARTED),
    "enddate|datemodified": Column("annotation", "date", ENDED),
}
# What the tools call their columns, in lower case and without spaces or punctuation.
_COLUMNS = {
    QUALTRICS: {
        "responseid": _ID,
        "finished": Column("annotation", "text", FINISHED),
        "status|responsetype": Column("annotation", "text", RESPONSE_TYPE),
        "durationinseconds|qtotalduration": Column("annotation", "number", SECONDS),
        **_TIMES,
        "ipaddress|progress|recordeddate|recipient.*|external(data)?reference|responseset|name|"
        "location(latitude|longitude|accuracy)|distributionchannel|userlanguage|emailaddress|"
        ".*(firstclick|lastclick|pagesubmit|clickcount|npsgroup)|.*\\d(browser|version|"
        "operatingsystem|resolution)|q(recaptcha|relevantid|ballotbox|duplicate|url|language|"
        "straightlining|unanswered|datapolicy|terminateflag).*": _OWN,
    },
    MONKEY: {
        "respondentid": _ID,
        **_TIMES,
        "collectorid|ipaddress|email(address)?|firstname|lastname|custom(data)?\\d*": _OWN,
    },
    REDCAP: {
        "redcapeventname|eventname|redcapdataaccessgroup|dataaccessgroup": Column(
            "annotation", "category", "the study's design"
        ),
        "redcap.*|repeatinst(rument|ance)|surveyidentifier|.*timestamp": _OWN,
    },
    FORMS: {
        "emailaddress|username": _OWN,
        "(total)?score": Column("annotation", reason="a quiz's score"),
    },
}
# The same, where the punctuation tells.
_SPELLED = {
    QUALTRICS: {r".*_do(_.*)?|do-(q|br|bl)-.*": _OWN, r".*_text|sc\d+(_\d)?": _TYPED},
    MONKEY: {},
    REDCAP: {
        r".+[_ ]complete|complete\?( \(\d+\)|\.\d+)?": Column("annotation", "text", FORM_STATUS),
        r".+___\w+|.*\(choice=.*": _TICKED,
    },
    FORMS: {r".*\[(score|feedback)\]": _OWN},
}
_QUALTRICS_WORDING = re.compile(
    r"timing ?- ?(first click|last click|page submit|click count|#questiontext.*)|"
    r"(browser )?meta ?info ?-.*|.*display order.*"
)
_TIMESTAMP = (
    "timestamp|zeitstempel|horodateur|marcatemporal|carimbodedatahora|tijdstempel|"
    "informazionicronologiche|sygnaturaczasowa|tidsstämpel|отметкавремени|タイムスタンプ"
)
_UNNAMED = r"(Unnamed: \d+)?"  # As pandas reads an empty heading.
_LEGACY = (
    *("ResponseID", "ResponseSet", "Name", "ExternalDataReference", "EmailAddress", "IPAddress"),
    *("Status", "StartDate", "EndDate", "Finished"),
)


def tool_of(names: Sequence[str]) -> str | None:
    """The survey tool that writes this header. Google's says too little to be sure of."""
    bare = {_bare(name) for name in names[:40]}
    marks = "ipaddress", "durationinseconds", "progress", "recordeddate", "responseset", "finished"
    if sum(mark in bare for mark in (*marks, "responseid", "startdate", "enddate")) >= 3 and (
        bare & {"responseid", "durationinseconds"}
    ):
        return QUALTRICS
    if {"respondentid", "collectorid"} <= bare:
        return MONKEY
    text = "\n".join(names[:5000]).lower()
    has_forms = re.search(r"(?m)[_ ]complete$|^complete\?$", text)
    has_records = re.match(r"(record|study|participant|subject)[_ ]?id\n", text)
    if re.search(r"(?m)^redcap[_ ]", text) or (has_forms and (has_records or "___" in text)):
        return REDCAP
    return None


def is_export_header(row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a row is the first of a survey tool's header rows."""
    return bool(tool_of(row)) or _is_legacy(row, below)


def read_export(cells: Cells) -> str | None:
    """Take an export's further header rows, and declare the tool's own columns. Names the tool."""
    names = cells.names
    is_legacy = names[0].upper() == "V1" and _is_legacy(names, _row(cells, 0))
    tool = QUALTRICS if is_legacy else tool_of(names) or _forms(names)
    if tool is None:
        return None
    wordings = [cells.declared.get(name, Column()).wording for name in names]
    if tool == QUALTRICS:
        wordings = _qualtrics_header(cells, is_legacy) or wordings
    elif tool == MONKEY:
        wordings = _monkey_header(cells) or wordings
    for j, (name, wording) in enumerate(zip(name_columns(cells), wordings, strict=True)):
        column = cells.declared.get(name, Column())
        if own := _own_column(tool, j, name, wording):
            column = replace(own, levels=column.levels)
        cells.declared[name] = replace(column, wording=wording if wording != name else "")
    return tool


def _own_column(tool: str, j: int, name: str, wording: str) -> Column | None:
    if j == 0 and tool in (REDCAP, FORMS):
        return _ID if tool == REDCAP else _OWN
    if tool == QUALTRICS and _QUALTRICS_WORDING.fullmatch(wording.lower()):
        return _OWN
    for patterns, text in (_SPELLED[tool], name.lower()), (_COLUMNS[tool], _bare(name)):
        for pattern, column in patterns.items():
            if re.fullmatch(pattern, text):
                return column
    return None


def _forms(names: Sequence[str]) -> str | None:
    """A log also starts with a timestamp, but its columns are not sentences."""
    if not re.fullmatch(_TIMESTAMP, _bare(names[0])):
        return None
    sentences = sum(
        len(re.sub(r"\(.*?\)", "", name).split()) > 3 or "?" in name for name in names[1:]
    )
    grid = max(Counter(re.findall(r"(?m)^(.*) \[.+\]$", "\n".join(names))).values(), default=0)
    return FORMS if 2 * sentences >= len(names) or grid >= 3 else None


def _is_legacy(row: Sequence[str], below: Sequence[str]) -> bool:
    return [cell.upper() for cell in row[:2]] == ["V1", "V2"] and tool_of(below) == QUALTRICS


def _qualtrics_header(cells: Cells, is_legacy: bool) -> list[str]:
    """Below the names comes the wording, and in newer files a row of import ids."""
    dates = [j for j, name in enumerate(cells.names) if _bare(name) in ("startdate", "responseid")]
    wordings: list[str] = []
    for _ in range(2):
        row = _row(cells, 0)
        if any("importid" in cell.lower() for cell in row):
            _drop_first(cells)
        elif not wordings and row and (is_legacy or _is_wording(row, dates)):
            wordings = row
            _drop_first(cells)
    if is_legacy:
        own = {_bare(name): name for name in _LEGACY}
        pairs = zip(cells.names, wordings, strict=True)
        cells.names = [
            own.get(_bare(wording), name) if re.fullmatch(r"[Vv]\d+", name) else name
            for name, wording in pairs
        ]
    return wordings


def _is_wording(row: list[str], dates: list[int]) -> bool:
    no_digits = all(row[j] and not re.search(r"\d|^R_", row[j]) for j in dates)
    return no_digits and not any(map(is_number, row[:7]))


def _monkey_header(cells: Cells) -> list[str]:
    """A question stands above its first column, and the next row names the columns of a grid."""
    parts = _row(cells, 0)
    if not parts or parts[0] or not any(parts):
        return []
    _drop_first(cells)
    questions: list[str] = []
    for name in cells.names:
        questions.append(questions[-1] if questions and re.fullmatch(_UNNAMED, name) else name)
    parts = ["" if part.lower() in ("response", "open-ended response") else part for part in parts]
    headings = _condense(cells, list(zip(questions, parts, strict=True)))
    wordings = [f"{question} - {part}" if part else question for question, part in headings]
    times = Counter(text for heading in headings for text in heading)
    pairs = zip(headings, wordings, strict=True)
    cells.names = [part if part and times[part] == 1 else whole for (_, part), whole in pairs]
    return wordings


def _condense(cells: Cells, headings: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """An expanded export has a column for each choice, "row - choice". Make one of a row's."""
    columns, condensed = [], []
    pairs = zip(headings, cells.columns, strict=True)
    for heading, run in groupby(pairs, lambda pair: (pair[0][0], pair[0][1].rpartition(" - ")[0])):
        own, choices = map(list, zip(*run, strict=True))
        text = [as_text(column) for column in choices] if len(own) > 1 else []
        ticks = sum((column.is_valid().to_numpy() for column in text), np.zeros(1))
        if text and ticks.max() <= 1 and all(pc.count_distinct(c).as_py() <= 1 for c in text):
            own, choices = [heading], [pc.coalesce(*text)]
        condensed += own
        columns += choices
    cells.columns = columns
    return condensed


def _row(cells: Cells, i: int) -> list[str]:
    if len(cells.rows) <= i:
        return []
    return [" ".join(cell_text(column[i].as_py()).split()) for column in cells.columns]


def _drop_first(cells: Cells) -> None:
    cells.keep(np.arange(len(cells.rows)) > 0)
    if not len(cells.rows):
        raise ValueError("The export has no responses.")


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
