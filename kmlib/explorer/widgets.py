"""Two small widgets: a plotly figure, and HTML with fields. Both report what the user does.

plotly's own `FigureWidget` is changed by patches, and reports only the points that it has drawn.
Here each figure is described whole, and a lasso comes back as a polygon to apply to every row.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from anywidget import AnyWidget
from plotly.offline import get_plotlyjs
from traitlets import Unicode

HERE = Path(__file__).parent
# The copy of plotly.js that comes with the package, so that no network is needed.
PLOTLY = f"""
const Plotly = (globalThis.kmlibPlotly ??= (() => {{
  const module = {{ exports: {{}} }};
  {get_plotlyjs()}
  return module.exports;
}})());
"""


class Reporting(AnyWidget):
    """A widget that calls `handler(**event)` for each event in the browser."""

    value = Unicode("").tag(sync=True)

    def __init__(self, handler: Callable[..., None] | None = None) -> None:
        super().__init__()
        if handler:
            self.on_msg(lambda _, event, __: handler(**event))


class Plot(Reporting):
    """Its events are `row`, `group` (in the legend), `polygon` and `view` (after a zoom)."""

    _esm = PLOTLY + (HERE / "plot.js").read_text(encoding="utf-8")

    def show(self, figure: dict[str, Any]) -> None:
        self.value = json.dumps(figure, default=lambda array: array.tolist(), allow_nan=False)


class Html(Reporting):
    """Its events are the `key` and `value` of an input that has a `data-key`.

    Unlike ipywidgets' HTML, it never typesets a user's `$...$` as mathematics.
    """

    _esm = (HERE / "html.js").read_text(encoding="utf-8")
    _css = (HERE / "panel.css").read_text(encoding="utf-8")
