"""Runs in the kernel, before the notebook: reads the data, whose kind chooses that notebook."""

import gc
import json
from typing import Any

import kmlib


def read_ahead(request: str) -> str:
    """From a data set and its options to its kind and files, both as JSON.

    The notebook's own call of `load` then gets what was read.
    """
    dataset, options = json.loads(request)
    gc.set_threshold(200_000)  # Sweeping newly imported libraries for garbage slows a short run.
    load = kmlib.load
    data = load(dataset, **options)

    def load_once(source: Any, **given: Any) -> Any:
        same = isinstance(source, str) and (source, given) == (dataset, options)
        return data if same else load(source, **given)

    vars(kmlib)["load"] = load_once
    return json.dumps([data.kind, [str(path) for path in data.sources]])
