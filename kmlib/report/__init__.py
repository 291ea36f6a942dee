"""Run notebooks through papermill and join them into one paper, as HTML and PDF."""

from typing import Any

from kmlib.report.results import write_results

__all__ = ["report_on", "write_results"]


def __getattr__(name: str) -> Any:
    # A notebook needs only `show` and `sections`, and should not wait for Jupyter's client to load.
    if name == "report_on":
        from kmlib.report.own_data import report_on

        return report_on
    raise AttributeError(f"module 'kmlib.report' has no attribute {name!r}")
