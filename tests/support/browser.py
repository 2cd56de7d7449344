"""Real JupyterLab in Chromium, on a server that shares nothing with the user's own."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import nbformat

from tests.support.helpers import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextlib.contextmanager
def jupyterlab(folder, notebook, theme):
    settings = folder / "config" / "lab" / "user-settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "themes.jupyterlab-settings").write_text(json.dumps({"theme": f"JupyterLab {theme}"}))
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false", "checkForUpdates": false}')
    token = secrets.token_hex()
    environment = os.environ | {
        "JUPYTER_CONFIG_DIR": str(folder / "config"),
        "JUPYTER_RUNTIME_DIR": str(folder / "run"),
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += ["--expose-app-in-browser", f"--IdentityProvider.token={token}", "--LabApp.extension_manager=readonly"]
    with subprocess.Popen([*command, "--log-level=ERROR"], cwd=folder, env=environment) as server:
        try:
            deadline = time.monotonic() + 120
            while not (found := [path for path in folder.glob("run/jpserver-*.json") if path.stat().st_size]):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield f"{json.loads(found[0].read_text())['url']}lab/tree/{notebook}?token={token}"
        finally:
            server.terminate()


@contextlib.contextmanager
def opened(folder, notebook, theme="Light", width=1200, height=3600):
    """The page, once the notebook's kernel is ready. `notebook` is a path, or the cells of a new one."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(chromium, "Chromium")
    if isinstance(notebook, list):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        cells = [nbformat.v4.new_code_cell(text) for text in notebook]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / "notebook.ipynb")
    else:
        shutil.copy(notebook, folder / "notebook.ipynb")
    with jupyterlab(folder, "notebook.ipynb", theme) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        page.goto(address)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.evaluate("jupyterapp.shell.collapseLeft()")
        yield page


def run(page, *cells):
    """Runs the cells of those numbers to their end."""
    for number in cells:
        page.evaluate("n => { jupyterapp.shell.currentWidget.content.activeCellIndex = n; }", number)
        page.evaluate("jupyterapp.commands.execute('notebook:run-cell')")


def keep_picture(page, name):
    if folder := os.environ.get("NBGPU_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name.lower()}.png")
