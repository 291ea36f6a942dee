"""A notebook's parameters: plain values, of which some name files."""

import getpass
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

FILE_OPTIONS = ("samples", "scales", "recipe")
NAME = re.compile(r"[\w+|-]+")  # of a data set or a seeding, where a path may stand too


def as_plain(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Papermill would write anything but plain Python values into the cell as a string."""
    return json.loads(json.dumps(dict(parameters), default=_plain))


def with_paths(parameters: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """A copy in which `change` is applied to each path, at the top or among the options."""

    def changed(name: str, value: Any) -> Any:
        if isinstance(value, os.PathLike) or (isinstance(value, str) and _names_file(name, value)):
            return change(value)
        return with_paths(value, change) if name.endswith("_options") else value

    return {name: changed(name, value) for name, value in parameters.items()}


def paths(parameters: Mapping[str, Any]) -> list[Path]:
    found: list[Path] = []
    with_paths(parameters, lambda path: found.append(Path(path)))
    return found


def seen_from(folder: Path, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters for a notebook in `folder` that may be passed on.

    They name no folder that may name its owner, and hold no value for each row.
    """
    shown = with_paths(
        parameters, lambda path: _relative(Path(path).expanduser(), folder.resolve())
    )
    if not isinstance(shown.get("analyse_options", {}).get("weights"), str | None):
        shown["analyse_options"]["weights"] = "give the rows' weights here"
    return shown


def _relative(path: Path, folder: Path) -> str:
    """The way from `folder` to `path`; failing that, from the home folder, or the file's name."""
    path, home = path.parent.resolve() / path.name, Path.home().resolve()
    if shared := next((above for above in path.parents if folder.is_relative_to(above)), None):
        between = path.parent.relative_to(shared).parts
        # A way down from the root spells out the absolute path, and one into a home names a user.
        steps = [shared.name or "home", *between][:-1]
        if not {"home", "users"} & {step.lower() for step in steps} and not _names_user(between):
            return Path(os.path.relpath(path, folder)).as_posix()
    if home.name and home in path.parents and not _names_user(path.parent.relative_to(home).parts):
        return f"~/{path.relative_to(home).as_posix()}"
    return path.name


def _names_user(folders: Iterable[str]) -> bool:
    names = {Path.home().name}
    with suppress(KeyError, OSError):  # a container's user may have no name
        names.add(getpass.getuser())
    words = "|".join(re.escape(name) for name in names if name)
    return bool(words and re.search(rf"(?i)(?<![a-z])({words})(?![a-z])", "/".join(folders)))


def _names_file(name: str, value: str) -> bool:
    if name == "scales" and value in ("bfi", "dass"):  # those that come with kmlib
        return False
    return name in FILE_OPTIONS or (
        name in ("dataset", "cohort", "init") and not NAME.fullmatch(value)
    )


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist") and not hasattr(value, "loc"):  # a list would lose a Series's ids
        return value.tolist()
    raise TypeError(f"a notebook cannot be given a {type(value).__name__} as a parameter")
