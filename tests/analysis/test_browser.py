"""The checker's report and a profile in real JupyterLab."""

import pytest

from tests.analysis.test_profile import TRANSPOSE
from tests.support import browser

pytestmark = pytest.mark.browser

SOURCE = TRANSPOSE.replace("__syncthreads();", "if (SYNC) __syncthreads();").replace("= tile[", "= 2 * tile[")
CELLS = [
    "%load_ext nbgpu\nimport numpy as np\na = np.ones((128, 128), np.float32)",
    f"%%kernel --check -D PAD=0 -D SYNC=0\n{SOURCE}",
    "k[(4, 4), (32, 8)].check(a, a.copy(), 128)",
    "k[(4, 4), (32, 8)](a, a.copy(), 128)",
    "profile = k.options(defines={'PAD': 0, 'SYNC': 1})[(4, 4), (32, 8)].profile(a, a.copy(), 128)\nprofile",
    "profile.roofline('A100')",
]


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_a_report_and_a_profile(theme, tmp_path):
    from playwright.sync_api import expect

    with browser.opened(tmp_path, CELLS, theme) as page:
        browser.run(page, *range(len(CELLS)))
        outputs = page.locator(".jp-OutputArea-output")
        for text in ("every launch is checked", "k: 1 error", "KernelFault: `k` has a race", "Line 10 reads tile"):
            expect(outputs.filter(has_text=text).first).to_be_attached(timeout=60_000)
        expect(outputs.locator("img")).to_have_count(4, timeout=60_000)
        browser.keep_picture(page, f"analysis-{theme}")
