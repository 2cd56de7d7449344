"""Real JupyterLab in Chromium, on a server that shares nothing with the user's own."""

import contextlib
import itertools
import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import nbformat

from tests.support.helpers import ROOT, require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
NOTEBOOK = "jupyterapp.shell.currentWidget"
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},  # So each page chooses its own.
    "notebook-extension/tracker": {"windowingMode": "none"},
}


class Lab:
    """One server and one browser, for any number of notebooks."""

    def __init__(self, folder, address, token, browser):
        self.folder, self._address, self._token, self._browser = folder, address, token, browser
        self._numbers = itertools.count()

    @contextlib.contextmanager
    def opened(self, notebook, theme="Light", width=1200, height=3600):
        """The page, once the notebook's kernel is ready. `notebook` is a path, or the cells of a new one."""
        name = f"notebook{next(self._numbers)}"
        if isinstance(notebook, list):
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
            cells = [nbformat.v4.new_code_cell(text) for text in notebook]
            nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.folder / f"{name}.ipynb")
        else:
            shutil.copy(notebook, self.folder / f"{name}.ipynb")
        with self._browser.new_context(viewport={"width": width, "height": height}, color_scheme=theme.lower()) as own:
            own.set_default_timeout(120_000)
            page = own.new_page()
            page.goto(f"{self._address}lab/workspaces/{name}/tree/{name}.ipynb?token={self._token}")
            wait_for_kernel(page)
            page.evaluate("jupyterapp.shell.collapseLeft()")
            yield page
            page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")

    @contextlib.contextmanager
    def showing(self, html, theme="Light"):
        """An exported page. It is offline, as that asks for scripts from the web."""
        with self._browser.new_context(offline=True, color_scheme=theme.lower()) as own:
            page = own.new_page()
            page.set_content(html)
            yield page


@contextlib.contextmanager
def _server(folder, token):
    for name, values in SETTINGS.items():
        path = folder / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    extension = folder / "path/labextensions/nbgpu"
    shutil.copytree(ROOT / "magics/labextension", extension)
    places = {"CONFIG_DIR": "config", "RUNTIME_DIR": "run", "DATA_DIR": "data", "PATH": "path"}
    environment = os.environ | {f"JUPYTER_{name}": str(folder / place) for name, place in places.items()}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += ["--expose-app-in-browser", f"--IdentityProvider.token={token}", "--LabApp.extension_manager=readonly"]
    with subprocess.Popen([*command, "--log-level=ERROR"], cwd=folder, env=environment) as server:
        try:
            deadline = time.monotonic() + 120
            while not (found := [path for path in folder.glob("run/jpserver-*.html") if path.stat().st_size]):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield json.loads(found[0].with_name(found[0].name.replace("-open.html", ".json")).read_text())["url"]
        finally:
            server.terminate()


@contextlib.contextmanager
def jupyterlab(folder):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(chromium, "Chromium")
    token = secrets.token_hex()
    with _server(folder, token) as address, sync_playwright() as playwright:
        yield Lab(folder, address, token, playwright.chromium.launch(executable_path=chromium, args=QUIET))


@contextlib.contextmanager
def opened(folder, notebook, **options):
    """One notebook, on a server of its own."""
    with jupyterlab(folder) as lab, lab.opened(notebook, **options) as page:
        yield page


def wait_for_kernel(page):
    page.wait_for_function(f"window.jupyterapp && {NOTEBOOK}?.sessionContext?.session?.kernel?.status == 'idle'")
    page.wait_for_selector("#jupyterlab-splash", state="detached")


def run(page, *cells):
    """Runs the cells of those numbers to their end."""
    for number in cells:
        page.evaluate(f"n => {{ {NOTEBOOK}.content.activeCellIndex = n; }}", number)
        page.evaluate("jupyterapp.commands.execute('notebook:run-cell')")


def sources(page):
    return page.evaluate(f"[...{NOTEBOOK}.model.cells].map(cell => cell.sharedModel.getSource())")


def keep_picture(page, name, **options):
    if folder := os.environ.get("NBGPU_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name.lower()}.png", **options)
