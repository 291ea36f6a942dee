"""nbval checks what the lessons show; this checks their exercises."""

import nbformat
import pytest
from lessons import FOLDER, lesson

from kmlib.exercises import check

# A lesson, an exercise, a piece of its solution, a slip in its place, and a part of the hint.
SLIPS = [
    (1, "squared_distances", "- 2 * X", "- X", "factor of 2"),
    (1, "squared_distances", "- 2 * X", "+ 2 * X", "is subtracted"),
    (1, "squared_distances", " + (centers**2).sum(axis=1)", "", "centres' squared lengths"),
    (1, "squared_distances", "[:, None]", "", "raised ValueError"),
    (1, "between", "sizes @ means / sizes.sum()", "means.mean(axis=0)", "weighs the clusters"),
    (1, "between", "return sizes @", "return np.ones(len(sizes)) @", "once for each of its rows"),
    (1, "refill", "argmax", "argmin", "not the nearest"),
    (1, "refill", "centers[labels]", "centers[j]", "furthest from centre j"),
    (1, "refill", "labels.copy()", "labels", "changed the caller's `labels`"),
    (1, "refill", "] = j", "] = 2", "should be"),
    (1, "refill", "centers[labels]", "X.mean(axis=0)", "should be"),
    (1, "best_center", "median", "mean", "The mean is best for squared"),
    (1, "best_center", ", axis=0", "", "each column"),
    (1, "best_center", "axis=0", "axis=1", "each column"),
    (2, "robust", ", axis=0", "", "each column on its own"),
    (2, "robust", "X - middle", "X - X.mean(axis=0)", "moves the mean"),
    (2, "robust", "X - middle", "middle - X", "should be"),
    (2, "robust", "(high - low)", "X.std(axis=0)", "inflates the SD"),
    (2, "rebuild", " + mean", "", "Add the mean back"),
    (2, "rebuild", "(X - mean)", "X", "before you find the scores"),
    (2, "rebuild", "[:m]", "[-m:]", "least variance"),
    (2, "floor", "k - 1 :", "k:", "k - 1 dimensions"),
    (2, "floor", "(len(X) - 1) * ", "", "sums of squares"),
    (2, "floor", "(len(X) - 1)", "len(X)", "n - 1, not n"),
    (3, "furthest_first", "rng.integers(len(X))", "0", "Draw the first row"),
    (3, "furthest_first", "rng.integers", "np.random.default_rng().integers", "runs repeat"),
    (3, "furthest_first", "D(X, centers)", "D(X, centers[-1:])", "not only to the last"),
    (3, "furthest_first", "argmax", "argmin", "not the row with the largest"),
    (3, "furthest_first", "X[rng.integers(len(X))]", "X.mean(axis=0)", "a row of X"),
    (3, "furthest_first", "< k", "< 6", "shape"),
    (3, "runs_needed", "ceil", "floor", "Round up"),
    (3, "runs_needed", "ceil", "round", "Round up"),
    (3, "runs_needed", "1 - p", "p", "fails with probability"),
    (3, "change", "cost - saving", "saving - cost", "sign"),
    (3, "change", "m_a / (m_a - 1) * ", "", "saves more than"),
    (3, "change", "(m_a - 1)", "(m_a + 1)", "undoes joining"),
    (3, "change", "cost - saving", "abs(cost - saving)", "sign"),
    (4, "merge", "count_b / (", "count_a / (", "changed places"),
    (4, "merge", "(count_a + count_b)", "100", "should be"),
    (4, "gradient", "2 * ", "-2 * ", "sign"),
    (4, "gradient", "2 * ", "", "factor of 2"),
    (4, "gradient", " / len(batch)", "", "divide by B"),
    (4, "gradient", "len(batch)", "50", "should be"),
    (4, "gradient", ".sum(axis=0)", ".mean(axis=0) * np.sum(labels == j)", "wins no row"),
    (4, "forgetful", "0.03", "0.001", "lags"),
    (4, "forgetful", "0.03", "0.2", "jitters"),
]
# Whole answers, and a part of the verdict.
ANSWERS = [
    (1, "squared_distances", "return ((X[:, None] - centers) ** 2).sum(axis=2)", "n × k × d"),
    (1, "squared_distances", "return kmlib.distances(X, centers) ** 2", "one matrix product"),
    (1, "refill", "labels = labels.copy(); labels[j] = j; return labels", "not of the row"),
    (1, "best_center", "return rows[abs(rows[:, None] - rows).sum((1, 2)).argmin()]", "need not"),
    (1, "best_center", "return rows[2]", "need not"),
    (1, "best_center", "return np.sort(rows, axis=0)[2]", "Not yet."),
    (1, "best_center", "return np.sort(rows, axis=0)[len(rows) // 2]", "Correct."),
    (2, "robust", "return pd.DataFrame(X).pipe(lambda t: t - t.median())", "Now divide"),
    (2, "floor", "return 0", "Not yet."),
    (3, "runs_needed", "return np.log(0.01) / np.log(1 - p)", "whole number"),
    (3, "runs_needed", "return int(np.log(0.01) / np.log(1 - p)) + 1", "Correct."),
    (4, "merge", "return (mean_a + mean_b) / 2", "count for more"),
    (4, "merge", "return np.average([mean_a, mean_b], 0, [count_a, count_b])", "Correct."),
    (4, "forgetful", "return 1 / m", "learning stops"),
    (4, "forgetful", "return 1 if m == 1 else 0.03", "first five"),
    (4, "forgetful", "return m**-0.5", "first five"),
    (4, "forgetful", "return 1 / min(m, 50)", "Correct."),
]


@pytest.mark.parametrize("number", range(1, 6))
def test_each_check_passes_its_solution_and_no_lazy_answer(number):
    one = lesson(number)
    assert len(one.stubs) >= 3
    for name, stub in one.stubs.items():
        assert one.verdict(name, stub) == "Not attempted yet."
        assert one.verdict(name, one.solutions[name]) == "Correct."
        assert "Is a `return` missing?" in one.with_change(name, "return ", "")
        for lazy in ["return 1", "return 'one'", "return [1, [2]]", "return np.nan", "1 / 0"]:
            assert one.with_body(name, lazy).startswith("Not yet."), (name, lazy)


@pytest.mark.parametrize(("number", "name", "old", "new", "hint"), SLIPS)
def test_a_slip_gets_the_hint_that_fits_it(number, name, old, new, hint):
    verdict = lesson(number).with_change(name, old, new)
    assert verdict.startswith("Not yet.")
    assert hint in verdict


@pytest.mark.parametrize(("number", "name", "body", "verdict"), ANSWERS)
def test_other_answers_are_judged_on_their_merits(number, name, body, verdict):
    assert verdict in lesson(number).with_body(name, body)


def test_check_asks_for_the_function_itself():
    with pytest.raises(ValueError, match="the function itself"):
        check(3)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_lesson_shows_its_figures_and_no_axes_line(path):
    shown = [o.get("data", {}) for c in nbformat.read(path, 4).cells for o in c.get("outputs", [])]
    assert sum("image/png" in data for data in shown) >= 3
    assert not [data for data in shown if data.get("text/plain", "").startswith("<Axes")]
