"""Lesson 5's checks, against plausible wrong answers and other right ones."""

import pytest
from lessons import lesson

SORTED = "squared.argsort()[: len(X) - trim]"
SLIPS = [
    ("t_after_clustering", "ddof=1", "", "ddof=1"),
    ("t_after_clustering", "abs(", "(", "without its sign"),
    ("t_after_clustering", "np.sqrt(", "(", "square root"),
    ("t_after_clustering", "/ len(b)", "/ len(a)", "should be"),
    ("t_after_clustering", "kmlib.kmeans(x, 2).labels", "x[:, 0] > x.mean()", "should be"),
    ("ring_features", " - X.mean(axis=0)", "", "origin"),
    ("ring_features", "axis=1", "axis=0", "one row for each"),
    ("trimmed_step", SORTED, "np.arange(len(X) - trim)", "last rows"),
    ("trimmed_step", SORTED, "squared.argsort()[trim:]", "nearest rows"),
    ("trimmed_step", " - trim", "", "No row"),
    ("trimmed_step", " - trim", " - trim - 1", "too many"),
    ("trimmed_step", " - trim", " - 4", "Not yet."),
    ("trimmed_step", ".mean(axis=0)", ".sum(axis=0)", "should be"),
]
ANSWERS = [
    ("t_after_clustering", "return 25.0", "Not yet."),
    ("ring_features", "return X", "in common"),
    ("ring_features", "return np.arange(len(X)) >= 200", "in common"),
    ("ring_features", "return np.hypot(*(X - X.mean(axis=0)).T)", "Correct."),
    ("trimmed_step", "return centers", "Not yet."),
]


@pytest.mark.parametrize(("name", "old", "new", "hint"), SLIPS)
def test_a_slip_gets_the_hint_that_fits_it(name, old, new, hint):
    verdict = lesson(5).with_change(name, old, new)
    assert verdict.startswith("Not yet.")
    assert hint in verdict


@pytest.mark.parametrize(("name", "body", "verdict"), ANSWERS)
def test_other_answers_are_judged_on_their_merits(name, body, verdict):
    assert verdict in lesson(5).with_body(name, body)
