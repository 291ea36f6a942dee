import io
import sys
from types import SimpleNamespace

import pytest
import tqdm
from oracle import blobs

import kmlib


@pytest.mark.parametrize("place", ["terminal", "pipe", "live notebook", "batch notebook"])
def test_the_elbow_shows_progress_where_someone_watches(place, monkeypatch):
    screen, bar = io.StringIO(), tqdm.tqdm
    screen.isatty = lambda: place == "terminal"
    request = {"content": {"allow_stdin": place == "live notebook"}}
    shell = SimpleNamespace(kernel=SimpleNamespace(get_parent=lambda: request))
    ipython = SimpleNamespace(get_ipython=lambda: shell) if "notebook" in place else None
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(tqdm, "tqdm", lambda *args, delay, **options: bar(*args, **options))
    kmlib.elbow(blobs(50, 2, 3)[0], 4)
    assert ("0/4" in screen.getvalue()) == (place in ("terminal", "live notebook"))
