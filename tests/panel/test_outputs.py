"""Our outputs in real JupyterLab, and in both of its HTML exports."""

import re

import pytest

from tests.support import browser
from tests.support.helpers import SAXPY

pytestmark = pytest.mark.browser

CELLS = [
    "%load_ext nbgpu\nimport numpy as np\nn = 1000\nx, y = np.ones(n, np.float32), nbgpu.zeros(n)",
    f"%%kernel\n{SAXPY.rstrip()}",
    "%nbgpu",
    "nbgpu.compare([saxpy[4, 256], saxpy[3, 256]], 2, x, y, n)",
    "saxpy[4, 256].check(2, x, y, 2000)",
    "%port saxpy opencl",
    "saxpy[4, 256].profile(0, x, y, 0)",
    "saxpy[4, 256](2, x, y, 2000)",
    "%%kernel\n__global__ void k(int* x) { x[0] == 1; }",
]
# For each row of carets, the characters that are drawn above them.
ABOVE_CARETS = """() => [...document.querySelectorAll('.jp-OutputArea-output pre')].flatMap(pre => {
    const boxes = [], texts = document.createTreeWalker(pre, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) [...texts.currentNode.data].forEach((char, at) => {
        const range = new Range();
        range.setStart(texts.currentNode, at), range.setEnd(texts.currentNode, at + 1);
        const { x, y, width, height } = range.getBoundingClientRect();
        boxes.push({ char, x: x + width / 2, y, height });
    });
    const above = caret => boxes.findLast(box => box.y < caret.y - caret.height / 2 && Math.abs(box.x - caret.x) < 1.5);
    return boxes.filter(box => box.char == '^').map(caret => above(caret)?.char ?? '?').join('') || [];
})"""
# The colours of the error's name and of its message.
ERROR_COLOURS = """() => {
    const name = document.querySelector('[data-mime-type="application/vnd.jupyter.stderr"] pre span');
    return [name, name.closest('pre')].map(element => getComputedStyle(element).color);
}"""
MARKED = ["x[i]", "x[i]", "="]


def exported(page, sanitise):
    page.evaluate("void jupyterapp.commands.execute('notebook:export-to-format', { format: 'html' })")
    page.get_by_label("Sanitize HTML output").set_checked(sanitise)
    # JupyterLab opens a window for the download. This asks for the same address from the page.
    page.evaluate("void (window.exported = new Promise(resolve => { window.open = resolve; }))")
    page.get_by_role("button", name="Ok").click()
    return page.evaluate("async () => (await fetch(await window.exported)).text()")


@pytest.mark.parametrize(("theme", "sanitise"), [("Light", False), ("Dark", True)])
def test_outputs_read_well_in_the_notebook_and_in_its_export(theme, sanitise, lab, expect):
    with lab.opened(CELLS, theme, height=2900) as page:
        browser.run(page, *range(len(CELLS)))
        expect(page.locator(".jp-Notebook .nbgpu-timing")).to_contain_text("failed")
        expect(page.locator(".jp-OutputArea-output").last).to_contain_text("comparison result unused")
        assert page.evaluate(ABOVE_CARETS) == MARKED
        name, message = page.evaluate(ERROR_COLOURS)
        assert name == message
        browser.keep_picture(page, f"outputs-{theme}")
        html = exported(page, sanitise)
    with lab.showing(html) as page:
        browser.keep_picture(page, f"export-{'sanitised' if sanitise else 'whole'}", full_page=True)
        text = "\n".join(page.locator(".jp-OutputArea-output").all_inner_texts())
        assert not re.findall(r"</?\w+[ >]", text)
        assert "KernelFault" in page.locator(".jp-Cell").nth(2).inner_text()  # The panel's latest state.
        assert page.locator(".jp-OutputArea-output img").evaluate_all("all => all.map(i => i.naturalWidth > 0)") == [
            True
        ]
        assert page.evaluate(ABOVE_CARETS) == MARKED
        assert (page.locator(".jp-OutputArea-output [style]").count() == 0) == sanitise
