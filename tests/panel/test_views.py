"""The checker's report, a profile and a port in real JupyterLab."""

import pytest

from tests.analysis.test_profile import TRANSPOSE
from tests.porting.test_cuda_hip import REDUCTION
from tests.support import browser
from tests.support.helpers import SAXPY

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
def test_a_report_and_a_profile(theme, lab, expect):
    with lab.opened(CELLS, theme) as page:
        browser.run(page, *range(len(CELLS)))
        outputs = page.locator(".jp-OutputArea-output")
        for text in ("every launch is checked", "k: 1 error", "KernelFault: `k` has a race", "Line 10 reads tile"):
            expect(outputs.filter(has_text=text).first).to_be_attached()
        expect(outputs.locator("img")).to_have_count(4)
        browser.keep_picture(page, f"analysis-{theme}")


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_a_port_beside_its_original(theme, lab, expect):
    cells = ["%load_ext nbgpu", f"%%port hip{REDUCTION}", f"%%kernel\n{SAXPY}", "%port saxpy opencl --cell"]
    with lab.opened(cells, theme, height=1700) as page:
        browser.run(page, 0, 1, 2, 3)
        expect(page.locator(".jp-OutputArea-output tr", has_text="counts on 32 lanes")).to_have_count(2)
        expect(page.locator(".jp-Cell").last).to_contain_text("--suffix _opencl")
        browser.keep_picture(page, f"port-{theme}")


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_forecasts_and_a_tuning(theme, lab, expect):
    cells = [
        "%load_ext nbgpu\nimport nbgpu, numpy as np\nargs = *np.ones((2, 1024, 1024), np.float32), 1024",
        f"%%kernel -D PAD=0\n{TRANSPOSE}",
        "launch = k[(32, 32), (32, 8)]\nlaunch.forecast(*args, gpu='T4')",
        "nbgpu.compare([launch.forecast(*args, gpu=gpu) for gpu in ('T4', 'H100', 'MI300X')])",
        "nbgpu.tune(k, {'PAD': [0, 1, -1]}, lambda k, PAD: k[(32, 32), (32, 8)], *args, gpu='A100')",
    ]
    with lab.opened(cells, theme, height=2000) as page:
        browser.run(page, *range(len(cells)))
        outputs = page.locator(".jp-OutputArea-output")
        for text in ("k on the T4: an estimate of", "3. MI300X", "PAD=1 is the best of 2", "PAD=-1: KernelFault"):
            expect(outputs.filter(has_text=text).first).to_be_attached()
        expect(outputs.locator("img")).to_have_count(2)
        browser.keep_picture(page, f"forecast-{theme}")
