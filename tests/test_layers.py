"""Imports point the way that data flows, and the top of the package is the mathematics alone."""

import ast
from pathlib import Path

import pytest

import kmlib

PACKAGE = Path(kmlib.__file__).parent
CORE = [
    "scaling",
    "decomposition",
    "seeding",
    "lloyd",
    "minibatch",
    "refine",
    "exact",
    "clustering",
]
LAYERS = [
    ["_common"],
    ["_engine", *CORE],
    ["selection"],
    ["io"],
    ["data"],
    ["analysis"],
    ["estimators"],
    ["plots"],
    ["report"],
    ["explorer", "exercises"],
    ["cli", "__main__"],
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
FILES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(path):
    """The dotted names that a file imports, also inside functions or as `kmlib.name`."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "kmlib":
            yield f"kmlib.{kmlib._HOME.get(node.attr, node.attr)}"


def test_no_layer_imports_a_later_one():
    wrong = [
        (str(path.relative_to(PACKAGE)), name)
        for path in FILES
        for name in imports(path)
        if name.startswith("kmlib.") and RANK.get(name.split(".")[1], 0) > RANK[layer_of(path)]
    ]
    assert wrong == []


def test_only_the_engine_imports_numba():
    users = {
        layer_of(path)
        for path in FILES
        if any(name.split(".")[0] in ("numba", "llvmlite") for name in imports(path))
    }
    assert users == {"_engine"}


def test_the_top_is_the_mathematics():
    assert {path.stem for path in PACKAGE.glob("*.py")} == {*CORE, "__init__", "__main__"}


@pytest.mark.parametrize("name", kmlib.__all__)
def test_each_export_exists_and_no_submodule_shadows_it(name):
    assert name not in RANK
    assert callable(getattr(kmlib, name))
