"""Opening what version 0.1.0 pickled. Some of its classes have moved, and some are gone."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType, SimpleNamespace

_MOVED = {"kmlib.online": "kmlib.minibatch", "kmlib.result": "kmlib._engine.result"}
_GONE = {
    "kmlib.analysis": ["Analysis", "Space"],
    "kmlib.data.dataset": ["Dataset"],
    "kmlib.preparation": ["Preparation"],
    "kmlib.selection.choice": ["Choice"],
}


@contextmanager
def old_pickles() -> Iterator[None]:
    """Inside this block, `pickle.load` and `joblib.load` read files of kmlib 0.1.0.

    Estimators and clusterings come back whole: save them again. An analysis comes back as a plain
    record of its fields, such as `.dataset.features` and `.clustering`, without methods.
    Do nothing else inside the block. Like any pickle, the file can run code: trust its source.
    """
    modules = {old: import_module(new) for old, new in _MOVED.items()}
    for old, classes in _GONE.items():
        modules[old] = ModuleType(old)
        vars(modules[old]).update(dict.fromkeys(classes, SimpleNamespace))
    present = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        yield
    finally:
        for name in modules:
            del sys.modules[name]
        sys.modules.update(present)
