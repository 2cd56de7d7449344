"""In real JupyterLab. Set NBGPU_SCREENSHOTS to a folder to keep pictures."""

import pytest

from tests.support import browser
from tests.support.helpers import ROOT

pytestmark = pytest.mark.browser

TYPED = [
    """%%kernel
#define TILE 16
__global__ void k(float* x,
                  int n) {
    if (n) { // a bracket in a comment: {
        for (int i = 0; i < n; i++) {
            printf("}%d", i);
        }
    } else {
        if (n < 0)
            return;
        x[0] = fmaxf(x[1],
                     x[2]);
        x[1] = '{';
    }
}
int after;""",
    "%%kernel numba\n@cuda.jit\ndef k(x):\n    x[0] = 1",
    "if True:\n    x = {",
]


def test_the_first_notebook(lab, expect):
    with lab.opened(ROOT / "notebooks" / "01-first-kernel.ipynb") as page:
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        outputs = page.locator(".jp-OutputArea-output")
        for text in ("saxpy(float a, const float* x", "index 1000, but `x` has 1000 elements", "Not yet"):
            expect(outputs.filter(has_text=text).first).to_be_attached()
        expect(outputs.locator("img")).to_have_count(1)
        browser.keep_picture(page, "first-kernel")


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_kernel_cells_are_coloured_and_indented_as_cpp_while_they_are_kernel_cells(theme, lab, expect):
    body = "const int x = 1; // a comment"
    cells = [f"%%kernel\n{body}", f"%%port hip\n{body}", body, "%%kernel numba\nx = 7 // a comment"]
    with lab.opened(cells, theme, height=900) as page:
        comments = [cell.locator(".cm-line span", has_text="// a comment") for cell in page.locator(".jp-Cell").all()]
        for found, count in zip(comments, (1, 1, 0, 0), strict=True):
            expect(found).to_have_count(count)
        edit = "([n, text]) => jupyterapp.shell.currentWidget.model.cells.get(n).sharedModel.setSource(text)"
        page.evaluate(edit, [0, body])
        page.evaluate(edit, [2, cells[0]])
        expect(comments[0]).to_have_count(0)
        expect(comments[2]).to_have_count(1)

        for number, text in enumerate(TYPED):
            page.evaluate(edit, [number, ""])
            page.locator(".jp-Cell .cm-content").nth(number).click()
            page.keyboard.type("\n".join(line.lstrip() for line in text.split("\n")))
        page.evaluate(edit, [3, "%%kernel\nvoid f() {\n    if (1) {}"])
        page.locator(".jp-Cell .cm-content").nth(3).click()
        for key in ("Control+End", "ArrowLeft", "Enter", "x"):
            page.keyboard.press(key)
        browser.keep_picture(page, f"typing-{theme}")
        assert browser.sources(page) == [*TYPED, "%%kernel\nvoid f() {\n    if (1) {\n        x\n    }"]


def test_each_of_several_ports_gets_its_cell(lab):
    cells = ["%load_ext nbgpu", "%%kernel\n__global__ void k() {}", "%port k hip --cell\n%port k opencl --cell", "pass"]
    with lab.opened(cells, height=900) as page:
        browser.run(page, 0, 1, 2)
        starts = [source.split(" --")[0] for source in browser.sources(page)[3:]]
        assert starts == ["%%kernel hip", "%%kernel opencl", "pass"]


def test_a_program_streams_into_its_cell_and_can_be_interrupted(lab, expect):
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
    with lab.opened(cells, height=1500) as page:
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        outputs = page.locator(".jp-OutputArea-output")
        for text in ("`x` points to the host's memory", "block 1, thread 1", "waiting"):
            expect(outputs.filter(has_text=text).first).to_be_attached()
        page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
        expect(outputs.filter(has_text="KeyboardInterrupt: the program was stopped")).to_be_attached()
        browser.keep_picture(page, "programs")
