"""`make screenshot`: takes the README's picture in real JupyterLab."""

import os
import tempfile
from pathlib import Path

from tests.support import browser
from tests.support.helpers import ROOT, SAXPY

CELLS = [
    "%load_ext nbgpu\nimport numpy as np\nn = 1 << 22\nx, y = np.ones(n, np.float32), np.ones(n, np.float32)",
    f"%%kernel\n{SAXPY.rstrip()}",
    "saxpy.over(n)(2.0, x, y, n)",
    "%nbgpu",
    "a, b = nbgpu.to_device(x), nbgpu.to_device(y)\nscratch = nbgpu.zeros((2048, 4096))\ndel scratch\n"
    "for _ in range(2): saxpy.over(n)(2.0, a, b, n)",
]

with tempfile.TemporaryDirectory() as folder:
    os.environ["NBGPU_CACHE_DIR"] = f"{folder}/cache"
    with browser.opened(Path(folder), CELLS, height=1500) as page:
        browser.run(page, *range(len(CELLS)))
        page.wait_for_selector(".nbgpu-timing:has-text('3 launches')")
        first, last = (page.locator(".jp-Cell").nth(number).bounding_box() for number in (1, 3))
        page.screenshot(path=ROOT / "docs/panel.png", clip=first | {"height": last["y"] + last["height"] - first["y"]})
