"""A model as a JSON file: numbers and names only, so that opening one runs no code.

A change to the layout takes a new `FORMAT`, with a migration from the one before, and a file of
each format stays in `tests/models`.
"""

import json
import re
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kmlib import __version__
from kmlib._common.wording import shorten
from kmlib.analysis.drift import Reference
from kmlib.analysis.model import Model, as_names
from kmlib.analysis.recipe.fitted import FittedRecipe
from kmlib.analysis.recipe.rules import Recipe
from kmlib.analysis.recipe.transform import SHAPES, Transform
from kmlib.decomposition import Components
from kmlib.io.output import whole_file

FORMAT = 1
LARGEST = 2**30  # Bytes.


def write_model(model: Model, path: str | PathLike[str]) -> None:
    fitted, step = model.fitted, model.fitted.step
    kind = "expression" if model.recipe.scale == "expression" else "questionnaire"
    content = {
        "format": FORMAT,
        "kmlib": __version__,
        "names": model.names,
        "shares": model.shares,
        "recipe": model.recipe.as_dict() | {"methods": model.recipe.methods},
        "step": step and {kind: step.as_dict()},
        "inputs": fitted.inputs,
        "features": fitted.sources,
        "levels": fitted.levels,
        "answers": fitted.answers,
        "least_values": fitted.least,
        "transform": fitted.transform,
        "components": model.components,
        "centers": model.centers,
        "spread": model.spread,
        "limits": model.limits,
        "reference": model.reference,
    }
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False, default=_plain)
    # A list of numbers goes on one line. No string holds a line break, so none is touched.
    text = re.sub(r"\[\n[-+\d.e,nul\s]+\]", lambda match: "".join(match[0].split()), text)
    with whole_file(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def load_model(path: str | PathLike[str]) -> Model:
    """Open a model that `Analysis.save`, `--save` or a report wrote."""
    path = Path(path).expanduser()
    name = shorten(path.name)
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file '{path}'.")
    try:
        content = json.loads(path.read_bytes()) if path.stat().st_size <= LARGEST else {}
        version = int(content["format"])
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError):
        raise ValueError(
            f"{name} is not a kmlib model, or is damaged: it is not whole JSON with a format."
        ) from None
    if version > FORMAT:
        raise ValueError(
            f"{name} has format {version}, from a newer kmlib, and this one reads up to format "
            f"{FORMAT}. Upgrade kmlib."
        )
    try:
        _require(version == FORMAT, "format")
        return _model(content)
    except KeyError as error:
        raise ValueError(f"{name} is damaged: it lacks {error}.") from None
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise ValueError(f"{name} is damaged: {shorten(error, 200).rstrip('.')}.") from None


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {part.name: getattr(value, part.name) for part in fields(value)}
    if isinstance(value, np.ndarray):  # JSON has no infinity: a limit that is none is null.
        return np.ma.masked_invalid(value).tolist()
    return value.item() if isinstance(value, np.generic) else dict(value)


def _model(saved: dict[str, Any]) -> Model:
    recipe = Recipe.from_dict(saved["recipe"] | {"methods": tuple(saved["recipe"]["methods"])})
    sources, step = _texts(saved["features"], dict), _step(saved["step"])
    levels = {name: _texts(known, list) for name, known in saved["levels"].items()}
    _require(step or set(sources.values()) == set(recipe.having("feature")), "features")
    _require((saved["transform"] is None) == (recipe.scale == "expression" and bool(step)), "step")
    transform = saved["transform"] and _transform(saved["transform"], len(sources))
    inputs, least = _texts(saved["inputs"], list), int(saved["least_values"])
    answers = {
        name: tuple((float(code), str(wording)) for code, wording in pairs)
        for name, pairs in saved["answers"].items()
    }
    fitted = FittedRecipe(recipe, step, inputs, sources, levels, answers, least, transform)

    width, components = len(transform.offset) if transform else None, None
    if (part := saved["components"]) is not None:
        axes = _numbers(part, "axes", None, width)
        moments = _numbers(part, "mean", axes.shape[1]), axes, _numbers(part, "variance", len(axes))
        components = Components(*moments, float(part["total_variance"]), int(part["n_rows"]))
    centers = _numbers(saved, "centers", None, None if components else width)
    _require(centers.size and (not components or centers.shape[1] <= len(axes)), "centers")
    k, spread = len(centers), float(_numbers(saved, "spread"))
    _require(spread > 0, "spread")
    parts = (_numbers(saved["reference"], part.name, len(sources)) for part in fields(Reference))
    names = saved["names"] and as_names(_texts(saved["names"], list), k, None)
    shares, limits = _numbers(saved, "shares", k), _numbers(saved, "limits", k)
    return Model(fitted, components, centers, names, shares, spread, limits, Reference(*parts))


def _step(saved: dict[str, Any] | None) -> Any:
    if saved is None:
        return None
    if "expression" in saved:
        from kmlib.analysis.expression import Expression

        return Expression.from_dict(saved["expression"])
    from kmlib.analysis.questionnaire import Questionnaire

    return Questionnaire.from_dict(saved["questionnaire"])


def _transform(saved: dict[str, Any], p: int) -> Transform:
    circles = [[int(j) for j in group] for group in saved["circles"]]
    angles, q, mixed = sum(circles, []), p + len(circles), [int(c) for c in saved["mixed"]]
    _require(
        set(map(len, circles)) <= {1, 2} and len(set(angles) & set(range(p))) == len(angles),
        "circles",
    )
    _require(set(mixed) <= set(range(q)), "mixed")
    _require(saved["shape"] in ("", *SHAPES), "shape")
    units, (low, high) = _numbers(saved, "units", p), np.array([saved["low"], saved["high"]], float)
    _require(low.shape == (p,) and not (low > high).any(), "low")
    low[np.isnan(low)], high[np.isnan(high)] = -np.inf, np.inf
    offset, scale, weights = (_numbers(saved, name, q) for name in ("offset", "scale", "weights"))
    _require((scale > 0).all(), "scale")
    prototypes = _numbers(saved, "prototypes", None, q)
    metric = _numbers(saved, "metric", len(mixed), len(mixed)) if mixed else np.empty((0, 0))
    return Transform(
        units, low, high, circles, saved["shape"], offset, scale, weights, prototypes, mixed, metric
    )


def _numbers(saved: dict[str, Any], name: str, *shape: int | None) -> np.ndarray:
    """A finite array of this shape, in which None is any length."""
    array = np.array(saved[name], float)
    fits = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    _require(fits and np.isfinite(array).all(), name)
    return array


def _texts(saved: Any, kind: type) -> Any:
    values = saved.values() if isinstance(saved, dict) else saved
    _require(isinstance(saved, kind) and all(isinstance(text, str) for text in values), "names")
    return saved


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"its entry '{name}' does not fit the rest")
