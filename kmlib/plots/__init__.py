"""Figures. Each draws on the given `ax` or a new one, returns it and leaves rcParams alone.

The axes' label states a figure's key numbers, so a notebook's text output records what was drawn.
Each name is imported when it is first used.
"""

from importlib import import_module
from typing import Any

_EXPORTS: dict[str, list[str]] = {
    "checksum": ["describe_figures"],
    "colours": ["palette"],
    "curves": ["choice", "consensus", "elbow", "evidence", "scree"],
    "draws": ["next_center", "seeding"],
    "expression": ["components", "heatmap", "quality"],
    "questionnaire": ["answer_profiles", "dimensions"],
    "results": ["loadings", "profiles", "silhouette"],
    "scatter": ["clusters"],
    "steps": ["animate", "cells"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'kmlib.plots' has no attribute {name!r}")
    return getattr(import_module(f"kmlib.plots.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
