"""The usual worded answers, and their order.

A family ranks the words of one kind of answer, such as agreement or frequency. Words of equal rank
are alternatives, and a question that offers two of them has no known order.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from kmlib.io.cells import BLANKS

Levels = tuple[tuple[float, str], ...]

_NO_ANSWER = re.compile(
    r"(i )?((do not|dont) (know|remember|(wish|want) to \w+)"
    r"|(can not|cannot|cant) (say|choose|tell)"
    r"|(would |d )?(prefer|choose|decline|refuse)d? (not )?to \w+|(would |d )?rather not \w+"
    r"|(am |m )?(not sure|unsure)|no (opinion|answer|response|idea|comment)|not (applicable|asked"
    r"|answered|stated|ascertained)|(does not|doesnt) apply|inapplicable|refus(ed|al)|declined"
    r"|skipped|missing|unknown|dk|n a|na)"
)
_NUMBERED = re.compile(
    r"[(\[]?(?P<a>[-+]?\d{1,2})(?:[)\]]\s*|\s*[-–—=:._]\s*|\s*(?=\()|\s+)(?P<after>\(?[^\W\d_].*)"
    r"|(?P<before>[^\W\d_].*?)\s*(?:[(\[=\n]|\s[-–—]\s)\s*(?P<b>[-+]?\d{1,2})[)\]]?",
    re.DOTALL,
)

_STRENGTHS = [
    "slightly|a little|mildly|a bit",
    "somewhat|partly|partially|tend to|rather|fairly",
    "|moderately|mostly|quite|generally",
    "strongly|very|very much|a lot|highly",
    "completely|totally|extremely|entirely|fully|definitely|absolutely|very strongly",
]
_OPPOSITES = (
    "disagree/agree, dissatisfied|unsatisfied/satisfied, unlikely/likely, unimportant/important, "
    "inaccurate/accurate, difficult|hard/easy, unhappy/happy, uncomfortable/comfortable, "
    "untrue|false/true, untrue of me/true of me, bad|poor/good, negative/positive, worse/better, "
    "uncharacteristic/characteristic, oppose/support|favor|favour, disapprove/approve, "
    "unlike me/like me, dislike/like, unacceptable/acceptable, ineffective/effective"
)
_DEGREES = (
    "not at all _|not _ at all|not _|very slightly or not at all; not very _|not so _|not too _|"
    "not really _|very little; slightly _|a little _|a little bit _|a bit _; somewhat _; "
    "moderately _|fairly _; _|quite _|quite a bit _|mostly _|quite a lot|much; very _|very much _|"
    "a lot|very much so; extremely _|completely _|a great deal"
)
_QUALITIES = (
    ",important,satisfied,likely,useful,helpful,confident,familiar,interested,interesting,effective,"
    "concerned,worried,true,true of me,like me,happy,difficult,easy,well,aware,comfortable,relevant"
)
# Each family's words from low to high, and its usual scales as places in that order.
_LISTED = [
    (
        "never|none of the time|at no time; almost never|hardly ever|very rarely; rarely|seldom|"
        "a little of the time|not often|infrequently; occasionally|once in a while; sometimes|"
        "some of the time; about half the time|about half of the time|half the time; fairly often|"
        "quite often|a good bit of the time; often|frequently; very often|very frequently|usually|"
        "most of the time|mostly; almost always|nearly always; always|all of the time|all the time|"
        "every time",
        "0 2 4 7 10, 0 2 4 7 8, 0 4 5 8 10, 0 2 4 8 10, 0 2 3 7 10, 0 1 4 6 8, 0 4 7 9, 0 4 7 10, "
        "0 2 4 7",
    ),
    (
        "never; less than once a year; yearly|once a year; a few times a year|several times a year|"
        "less than monthly|less than once a month; monthly|once a month; a few times a month|"
        "several times a month|less than once a week; weekly|once a week; a few times a week|"
        "several times a week|2 3 times a week; 4 6 times a week; daily|every day|once a day|"
        "daily or almost daily; several times a day",
        "",
    ),
    (
        "terrible|very poor|very bad; poor|bad; below average; fair|average|acceptable|ok|okay; "
        "above average; good; very good; excellent",
        "1 3 5 6 7, 0 1 3 5 7, 0 1 3 5 6, 1 3 5 7",
    ),
    ("none|not at all; very mild|minimal; mild; moderate; severe; very severe|extreme", "0 2 3 4"),
    ("none at all|not at all|none; a little; a moderate amount|some; a lot; a great deal", ""),
    ("very low; low; moderate|medium|average; high; very high", "0 1 2 3 4, 1 2 3"),
    (
        "definitely not|definitely no; probably not|probably no; might or might not|maybe|"
        "possibly; probably yes|probably; definitely yes|definitely",
        "0 1 2 3 4, 0 1 3 4",
    ),
]
# These are scored from 0 by convention.
_FROM_ZERO = [
    "not at all; several days; more than half the days|over half the days|more than half of the "
    "days; nearly every day",
    "did not apply to me at all; applied to me to some degree or some of the time; applied to me "
    "to a considerable degree or a good part of time|applied to me to a considerable degree or a "
    "good part of the time; applied to me very much or most of the time",
    "no|false; yes|true",
]


@dataclass(frozen=True, eq=False)
class Family:
    """Words with their ranks, and the sets of ranks that are usually offered, commonest first."""

    ranks: Mapping[str, int]
    usual: tuple[tuple[int, ...], ...]
    first: int = 1

    def orders(self, words: Collection[str]) -> bool:
        """Whether each of these words has a rank of its own."""
        return len({self.ranks[word] for word in words if word in self.ranks}) == len(words)

    def scale(self, ranks: Collection[int], size: int | None = None) -> tuple[int, ...]:
        """The scale from which these answers came, with the levels that nobody chose."""
        seen = tuple(sorted(ranks))
        mirrored = sorted({*seen, *(-rank for rank in seen)} if seen[0] < 0 else seen)
        fitting = [scale for scale in self.usual if set(seen) <= set(scale)]
        is_whole = seen in fitting or (seen[0] < 0 and len(seen) == len(mirrored) >= 4)
        scales = [*([seen] if is_whole else []), *fitting, tuple(mirrored), seen]
        return next((scale for scale in scales if len(scale) == size), scales[0])

    def word(self, rank: int) -> str:
        return next(word for word, own in self.ranks.items() if own == rank).capitalize()


def plain(label: str) -> str:
    """An answer without its letter case and punctuation. Signs are kept where it has no letters."""
    text = re.sub("['’`´]", "", unicodedata.normalize("NFKC", label))
    text = re.sub(r"(?<=[a-z]ly)(?=[A-Z][a-z])", " ", text).casefold()  # As in StronglyAgree.
    if not any(map(str.isalpha, text)):
        return text.strip()
    return " ".join("".join(" " if _is_sign(c) else c for c in text).split())


def is_no_answer(label: str) -> bool:
    """Whether a label says "don't know" or the like. "None" can be an answer."""
    parts = [plain(part) for part in re.split(r"(?<!\b[nN])/| or |[,;()]", label) if part.strip()]
    is_blank = label.lower() in BLANKS and label.lower() != "none"
    return is_blank or all(_NO_ANSWER.fullmatch(re.sub("^i[dm] ", "", part)) for part in parts)


def numbered(label: str) -> tuple[float, str] | None:
    """The number and the words of "1 - Never", "Never (1)" or a bare "2"."""
    if re.fullmatch(r"[-+]?\d+([.,]0+)?", label):
        return float(label.replace(",", ".")), ""
    if found := _NUMBERED.fullmatch(label):
        words = found["after"] or found["before"]
        return float(found["a"] or found["b"]), re.sub(r"^\((.*)\)$", r"\1", words)
    return None


def families_of(labels: Iterable[str]) -> list[Family]:
    """The families that put all these answers in order."""
    words = {plain(label) for label in labels}
    return [family for family in families() if words and family.orders(words)]


def in_likely_order(labels: Collection[str]) -> list[str]:
    """For a message: the answers whose order is known, in it, and then the rest."""
    best = max(families(), key=lambda family: sum(plain(x) in family.ranks for x in labels))
    return sorted(labels, key=lambda label: (best.ranks.get(plain(label), 99), plain(label)))


@cache
def families() -> list[Family]:
    found = [_bipolar(*pair.split("/")) for pair in _OPPOSITES.split(", ")]
    found += [_listed(words, usual) for words, usual in _LISTED]
    degrees = "0 2 4 6 7, 0 2 3 6 7, 0 1 3 6 7, 0 2 4 5 7, 0 2 3 5 6, 0 2 4 5 6, 0 1 3 6, 0 3 4 6"
    found += [_listed(_DEGREES.replace("_", word), degrees) for word in _QUALITIES.split(",")]
    for words in _FROM_ZERO:
        whole = " ".join(map(str, range(words.count(";") + 1)))
        found.append(_listed(words, whole, first=0))
    return found


def _listed(words: str, usual: str, first: int = 1) -> Family:
    steps = enumerate(words.split(";"))
    ranks = {plain(word): rank for rank, step in steps for word in step.split("|") if word.strip()}
    scales = tuple(tuple(map(int, scale.split())) for scale in usual.split(",") if scale)
    return Family(ranks, scales, first)


def _bipolar(against: str, towards: str) -> Family:
    ranks = {}
    for sign, words in (-1, against), (1, towards):
        for word in words.split("|"):
            for strength, adverbs in enumerate(_STRENGTHS, 1):
                for adverb in adverbs.split("|"):
                    for form in f"{adverb} {word}", f"{word} {adverb}", f"i {adverb} {word}":
                        ranks[plain(form)] = sign * strength
    pairs = [(a, b) for a in towards.split("|") for b in against.split("|")]
    neither = [f"neither {a} {nor} {b}" for nor in ("nor", "or") for a, b in pairs]
    neither += [f"neither {b} {nor} {a}" for nor in ("nor", "or") for a, b in pairs]
    middle = "neutral|neither|undecided|uncertain|neutral no opinion|neither nor|about the same"
    ranks |= dict.fromkeys([*neither, *middle.split("|")], 0)
    halves = (3, 4), (2, 4), (2, 5), (3, 5), (2, 3), (2, 3, 4), (1, 3, 4), (1, 3, 5), (3,)
    usual = [
        (*(-rank for rank in half[::-1]), *middle, *half) for middle in ([0], []) for half in halves
    ]
    return Family(ranks, tuple(usual))


def _is_sign(character: str) -> bool:
    return unicodedata.category(character)[0] in "PZC"
