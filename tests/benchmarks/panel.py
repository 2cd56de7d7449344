"""What the open panel costs, in real JupyterLab: 100,000 launches with it, and as many without, in turns."""

import json
import tempfile
import time
from pathlib import Path

from tests.benchmarks.report import Row
from tests.support import browser
from tests.support.helpers import SAXPY

ROUNDS, EACH = 10, 10_000
CELLS = [
    f"""%load_ext nbgpu
import json, time, psutil
saxpy, x = nbgpu.compile({SAXPY!r})["saxpy"], nbgpu.zeros(256)
seconds, sizes = {{"open": 0, "closed": 0}}, []
def burst(state):
    start = time.perf_counter()
    for _ in range({EACH}):
        saxpy[1, 256](0, x, x, 256)
    seconds[state] += time.perf_counter() - start
    sizes.append(psutil.Process().memory_info().rss)
    open("figures.json", "w").write(json.dumps([seconds, sizes]))""",
    "%nbgpu",
    "burst('open')",
    "nbgpu.panel().close()",
    "burst('closed')",
]
WATCH_FRAMES = """window.gaps = []; let last = performance.now();
(function frame() { const now = performance.now(); gaps.push(now - last); last = now; requestAnimationFrame(frame); })()"""


def measure():
    with tempfile.TemporaryDirectory() as folder, browser.opened(Path(folder), CELLS, height=1200) as page:
        browser.run(page, 0)
        page.evaluate(WATCH_FRAMES)
        longest = 0
        for _ in range(ROUNDS):
            browser.run(page, 1)
            page.wait_for_selector(".nbgpu-timing")
            time.sleep(0.5)
            page.evaluate("gaps.length = 0")
            browser.run(page, 2)
            longest = max(longest, page.evaluate("Math.max(...gaps)"))
            browser.run(page, 3, 4)
        seconds, sizes = json.loads(Path(folder, "figures.json").read_text())
    yield Row(f"{ROUNDS * EACH:,} launches, panel open", seconds["open"], "panel closed", seconds["closed"], 1.2)
    growth = (sizes[-1] - sizes[3]) / 2**20
    print(f"  the page's longest frame: {longest:.0f} ms; memory gained after the log had filled: {growth:.1f} MiB")
