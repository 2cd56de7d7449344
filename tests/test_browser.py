"""The first notebook in real JupyterLab. Set NBGPU_SCREENSHOTS to a folder to keep pictures of it."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import pytest

from .helpers import ROOT, require

pytestmark = pytest.mark.browser

NOTEBOOK = "01-first-kernel.ipynb"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextlib.contextmanager
def jupyterlab(folder, theme):
    """Gives the address of a server that shares nothing with the user's own."""
    settings = folder / "config" / "lab" / "user-settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "themes.jupyterlab-settings").write_text(json.dumps({"theme": f"JupyterLab {theme}"}))
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false", "checkForUpdates": false}')
    shutil.copy(ROOT / "notebooks" / NOTEBOOK, folder)
    token = secrets.token_hex()
    environment = os.environ | {
        "JUPYTER_CONFIG_DIR": str(folder / "config"),
        "JUPYTER_RUNTIME_DIR": str(folder / "run"),
    }
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--expose-app-in-browser",
    ]
    command += [f"--IdentityProvider.token={token}", "--LabApp.extension_manager=readonly"]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            deadline = time.monotonic() + 120
            while not (found := [path for path in folder.glob("run/jpserver-*.json") if path.stat().st_size]):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield f"{json.loads(found[0].read_text())['url']}lab/tree/{NOTEBOOK}?token={token}"
        finally:
            server.terminate()


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_run_all(theme, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(chromium, "Chromium")
    with jupyterlab(tmp_path, theme) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(
            viewport={"width": 1200, "height": 3600}
        )
        page.set_default_timeout(120_000)
        page.goto(address)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        outputs = page.locator(".jp-OutputArea-output")
        for text in ("saxpy(float a, const float* x", "index 1000, but `x` has 1000 elements", "starts a warp of 64"):
            expect(outputs.filter(has_text=text).first).to_be_attached(timeout=60_000)
        expect(outputs.locator("img")).to_have_count(1)
        if folder := os.environ.get("NBGPU_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/first-kernel-{theme.lower()}.png")
