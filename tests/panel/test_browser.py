"""In real JupyterLab. Set NBGPU_SCREENSHOTS to a folder to keep pictures."""

import re

import pytest

from tests.support import browser
from tests.support.helpers import ROOT, SAXPY

pytestmark = pytest.mark.browser
themes = pytest.mark.parametrize("theme", ["Light", "Dark"])

CELLS = [
    "%load_ext nbgpu\nimport numpy as np\nn = 1 << 20\nx, y = np.ones(n, np.float32), np.ones(n, np.float32)",
    f"%%kernel\n{SAXPY.rstrip()}",
    "saxpy.over(n)(2, x, y, n)",
    "%nbgpu",
    "weights = nbgpu.zeros((1024, 768))",
    "del weights; nbgpu.use('cpu');",
]


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect


@themes
def test_the_first_notebook(theme, tmp_path, expect):
    with browser.opened(tmp_path, ROOT / "notebooks" / "01-first-kernel.ipynb", theme) as page:
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        outputs = page.locator(".jp-OutputArea-output")
        for text in ("saxpy(float a, const float* x", "index 1000, but `x` has 1000 elements", "Not yet"):
            expect(outputs.filter(has_text=text).first).to_be_attached()
        expect(outputs.locator("img")).to_have_count(1)
        browser.keep_picture(page, f"first-kernel-{theme}")


@themes
def test_the_panel_follows_and_steers_the_notebook(theme, tmp_path, expect):
    with browser.opened(tmp_path, CELLS, theme, height=1700) as page:
        browser.run(page, 0, 1, 2, 3)
        choice, timing, memory = (page.locator(f".nbgpu-{name}") for name in ("device select", "timing", "memory"))
        latest = timing.locator("tr").nth(2)
        expect(latest).to_contain_text("CUDA · cpu · [4096, 256]")

        choice.select_option(index=1)
        expect(page.locator(".nbgpu-device")).to_contain_text("cpu:wave64 (in use)")
        browser.run(page, 2, 4)
        expect(page.locator(".jp-Cell").nth(2).locator(".jp-OutputArea")).to_contain_text("cpu:wave64")
        expect(latest).to_contain_text("CUDA · cpu:wave64")
        expect(memory).to_contain_text("3 MiB used")
        expect(memory).to_contain_text("weights")
        browser.keep_picture(page, f"panel-{theme}")

        page.set_viewport_size({"width": 460, "height": 2400})
        fits = "(p = document.querySelector('.nbgpu-panel')).clientWidth < 460 && p.scrollWidth <= p.clientWidth"
        page.wait_for_function(fits)
        browser.keep_picture(page, f"panel-narrow-{theme}")

        browser.run(page, 5)
        expect(memory).to_contain_text("0 bytes used, peak 3 MiB")
        expect(choice).to_have_value(re.compile("^cpu \u2013"))


def test_kernel_cells_are_coloured_as_cpp_while_they_are_kernel_cells(tmp_path, expect):
    body = "const int x = 1; // a comment"
    cells = [f"%%kernel\n{body}", f"%%port hip\n{body}", body, "%%kernel numba\nx = 7 // a comment"]
    with browser.opened(tmp_path, cells, height=900) as page:
        comments = [cell.locator(".cm-line span", has_text="// a comment") for cell in page.locator(".jp-Cell").all()]
        for found, count in zip(comments, (1, 1, 0, 0), strict=True):
            expect(found).to_have_count(count)
        edit = "([n, text]) => jupyterapp.shell.currentWidget.model.cells.get(n).sharedModel.setSource(text)"
        page.evaluate(edit, [0, body])
        page.evaluate(edit, [2, cells[0]])
        expect(comments[0]).to_have_count(0)
        expect(comments[2]).to_have_count(1)


def test_a_program_streams_into_its_cell_and_can_be_interrupted(tmp_path, expect):
    waits = '%%kernel\n#include <unistd.h>\nint main() { puts("waiting"); pause(); }'
    mistaken = "\n".join(
        [
            "__global__ void twice(int* x) { x[threadIdx.x] *= 2; }",
            "int main() {",
            "    int host[4] = {1, 2, 3, 4};",
            "    twice<<<1, 4>>>(host);",
            '    printf("%s\\n", cudaGetErrorString(cudaDeviceSynchronize()));',
            "}",
        ]
    )
    hello = (ROOT / "tests/programs/samples/hello.cu").read_text().partition("/*")[0].rstrip()
    cells = ["%load_ext nbgpu.compat", f"%%kernel\n{mistaken}", f"%%writefile x.cu\n{hello}"]
    cells += ["!nvcc -arch=sm_75 x.cu -o x\n!./x", waits]
    with browser.opened(tmp_path, cells, height=1500) as page:
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        outputs = page.locator(".jp-OutputArea-output")
        for text in ("`x` points to the host's memory", "block 1, thread 1", "waiting"):
            expect(outputs.filter(has_text=text).first).to_be_attached()
        page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
        expect(outputs.filter(has_text="KeyboardInterrupt: the program was stopped")).to_be_attached()
        browser.keep_picture(page, "programs")
