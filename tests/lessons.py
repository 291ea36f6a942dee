"""Run a lesson's exercises as a learner would."""

import io
import re
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import nbformat
from matplotlib import pyplot

FOLDER = Path(__file__).parents[1] / "notebooks" / "lessons"


class Lesson:
    """A lesson that has been run. `stubs`, `checks` and `solutions` hold code by exercise."""

    def __init__(self, path):
        self.names, parts = {}, {"exercise": [], "check": [], "solution": []}
        with pyplot.rc_context(), redirect_stdout(io.StringIO()):
            for cell in nbformat.read(path, 4).cells:
                if role := parts.keys() & cell.metadata.get("tags", []):
                    parts[role.pop()].append(cell.source)
                elif cell.cell_type == "code":
                    exec(cell.source.replace("plt.show()", "None"), self.names)
        pyplot.close("all")
        asked = [re.match(r"def (\w+)", stub)[1] for stub in parts["exercise"]]
        folded = r"<details>.*?```python\n(.*?)```.*</details>"
        parts["solution"] = [re.fullmatch(folded, text, re.S)[1] for text in parts["solution"]]
        self.stubs, self.checks, self.solutions = (
            dict(zip(asked, part, strict=True)) for part in parts.values()
        )

    def verdict(self, name, code):
        """What the exercise's check prints for an answer."""
        names = dict(self.names)
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
            exec(self.checks[name], names)
        return printed.getvalue().strip()

    def with_body(self, name, body):
        """The verdict on the stub, with one line of code in place of its `raise`."""
        return self.verdict(name, self.stubs[name].replace("raise NotImplementedError", body))

    def with_change(self, name, old, new):
        """The verdict on the solution, with a slip in it."""
        assert old in self.solutions[name]
        return self.verdict(name, self.solutions[name].replace(old, new))


@cache
def lesson(number):
    return Lesson(next(FOLDER.glob(f"{number}-*.ipynb")))
