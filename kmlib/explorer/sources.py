"""Where a table came from, and how code can refer to that table and no other."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from kmlib.data import as_dataset

_GIVEN: "WeakValueDictionary[str, Source]" = WeakValueDictionary()


class Source:
    """A data set, with the name, path or object that it was loaded from.

    `variables` are those of the code that gave it.
    """

    def __init__(self, data: Any, variables: Mapping[str, Any] | None = None) -> None:
        self.path = os.fspath(data) if isinstance(data, str | os.PathLike) else None
        self.data, self._variables, self._key = data, variables or {}, secrets.token_hex(4)
        try:
            self.dataset = as_dataset(data)
        except FileNotFoundError as error:
            place = Path(self.path or "").expanduser().absolute().parent
            raise FileNotFoundError(f"{error} Looked in {place}.") from None
        if self.path and self.dataset.sources and not isinstance(data, str):
            self.path = os.path.join(".", self.path)  # Path("iris") is no named set
        self.title = self.path or f"{self.variable or 'your table'} (in memory)"
        _GIVEN[self._key] = self

    @property
    def variable(self) -> str | None:
        """The name of a variable that holds the object now."""
        names = (name for name, value in list(self._variables.items()) if value is self.data)
        return next((name for name in names if not name.startswith("_")), None)

    @property
    def expression(self) -> str:
        """Python that gives the table."""
        if self.path:
            return repr(self.path)
        return self.variable or f'kmlib.explored("{self._key}")'


def explored(key: str) -> Any:
    """The table that an explorer's code refers to, when no variable holds it."""
    if key not in _GIVEN:
        raise ValueError(
            "The table that was explored is no longer in memory. "
            "In the place of `kmlib.explored(...)`, put the code that makes it."
        )
    return _GIVEN[key].dataset
