"""A real JupyterLab on loopback, and a real browser to use it with. The tests share it."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect, sync_playwright

from kmlib.report.execution import KERNEL

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
QUIET_LAB = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.expose_app_in_browser=True",
]
PATIENCE = 180  # seconds to wait for anything, as the machine may be busy
RUN_ALL = """async () => {
    const panel = jupyterapp.shell.currentWidget;
    await panel.sessionContext.ready;
    await panel.sessionContext.session.kernel.info;
    await jupyterapp.commands.execute("notebook:run-all-cells");
}"""


@contextmanager
def _server(folder):
    """Yields the address of a notebook in `folder`, with {} for its name."""
    own = folder / ".jupyter"
    folders = {f"JUPYTER_{kind}_DIR": str(own / kind) for kind in ["CONFIG", "DATA", "RUNTIME"]}
    settings = own / "CONFIG/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    token, log = secrets.token_hex(), own / "log"
    with log.open("w") as stream:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *QUIET_LAB],
            cwd=folder,
            env=os.environ | folders | {"JUPYTER_TOKEN": token},
            stderr=stream,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while "is running at" not in log.read_text():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        port = json.loads(next(own.glob("RUNTIME/jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/{{}}?reset&token={token}"
    finally:
        server.terminate()
        server.wait()


@contextmanager
def jupyterlab(folder):
    """Yields `run(name, *cells)`, which runs a notebook at 1280 x 720 and returns its page.

    With `cells`, the notebook is first made of those.
    """
    expect.set_options(timeout=1000 * PATIENCE)
    with _server(folder) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=QUIET_BROWSER, ignore_default_args=["--hide-scrollbars"]
        )

        def run(name, *cells):
            if cells:
                made = new_notebook(cells=[new_code_cell(cell) for cell in cells])
                made.metadata.kernelspec = KERNEL
                nbformat.write(made, folder / name)
            for context in browser.contexts:
                context.pages[0].evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
                context.close()
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.set_default_timeout(1000 * PATIENCE)
            page.goto(address.format(name))
            page.wait_for_function(
                "name => window.jupyterapp?.shell.currentWidget?.context?.path === name", arg=name
            )
            page.evaluate(RUN_ALL)
            return page

        yield run
        browser.close()
