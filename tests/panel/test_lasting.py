"""The panel in real JupyterLab, through all that happens to a notebook. NBGPU_SCREENSHOTS keeps pictures."""

import re

import pytest

from tests.support import browser
from tests.support.browser import NOTEBOOK
from tests.support.helpers import SAXPY

pytestmark = pytest.mark.browser

CELLS = [
    "%load_ext nbgpu\nimport numpy as np\nn = 1 << 13\nx, y = np.ones(n, np.float32), np.ones(n, np.float32)",
    f"%%kernel\n{SAXPY.rstrip()}",
    "saxpy.over(n)(2, x, y, n)",
    "%nbgpu",
    "weights = nbgpu.zeros((1024, 768))",
    "del weights; nbgpu.use('cpu');",
    "import sys; print('nbgpu' in sys.modules)",
]
LAST_STATE = "This is the last state. To make the panel live, run %load_ext nbgpu."
OVERFLOWING = "[...document.querySelectorAll('#nbgpu-side, #nbgpu-side div')].filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText)"


def reload(page):
    """Once the layout, which JupyterLab saves a moment after it changes, has the side view."""
    saved = """async () => {
        const name = location.pathname.match(/workspaces\\/(\\w+)/)[1];
        const { data } = await jupyterapp.serviceManager.workspaces.fetch(name);
        return data['layout-restorer:data']?.right.current == 'nbgpu-side';
    }"""
    while not page.evaluate(saved):
        page.wait_for_timeout(100)
    page.evaluate(f"{NOTEBOOK}.context.save()")
    page.reload()
    browser.wait_for_kernel(page)


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_the_panel_through_a_reload_a_restart_and_reopening(theme, lab, expect):
    with lab.opened(CELLS, theme, height=1500) as page:
        inline, side = page.locator(".jp-Notebook .nbgpu-view"), page.locator("#nbgpu-side")
        outputs = page.locator(".jp-Notebook .jp-OutputArea")

        def both_show(text):
            for view in (inline, side):
                expect(view).to_contain_text(text, use_inner_text=True)

        def both_are_live():
            for view in (inline, side):
                expect(view.locator("select")).to_be_enabled()
                expect(view.locator(".nbgpu-notice")).to_be_hidden()

        browser.run(page, 0, 1, 2, 3)
        inline.get_by_role("button", name="Show at the side").click()
        both_show("CUDA · cpu · [32, 256]")
        side.locator("select").select_option("cpu:wave64")
        both_show("cpu:wave64 (in use)")
        browser.run(page, 2, 4)
        expect(outputs.nth(2)).to_contain_text("cpu:wave64")
        both_show("3 MiB used")
        both_show("weights")
        browser.keep_picture(page, f"side-{theme}")
        assert side.bounding_box()["width"] <= 251
        assert page.evaluate(OVERFLOWING) == []
        assert side.get_by_text("cpu:wave64 (in use)").bounding_box()["height"] < 24  # On one line.

        reload(page)
        both_are_live()
        both_show("weights")
        browser.keep_picture(page, f"reloaded-{theme}")
        browser.run(page, 5)
        both_show("0 bytes used, peak 3 MiB")
        expect(inline.locator("select")).to_have_value("cpu")

        page.evaluate(f"{NOTEBOOK}.sessionContext.restartKernel()")
        both_show(LAST_STATE)
        expect(inline.locator("select")).to_be_disabled()
        browser.run(page, 6)
        expect(outputs.nth(6)).to_have_text("False")
        browser.keep_picture(page, f"restarted-{theme}")
        browser.run(page, 0)
        both_are_live()
        both_show("No kernel has run yet")
        inline.locator("select").select_option("cpu:wave64")
        both_show("cpu:wave64 (in use)")
        browser.run(page, 4)
        both_show("weights")

        path = page.evaluate(f"{NOTEBOOK}.context.path")
        page.evaluate(f"{NOTEBOOK}.context.save()")
        page.evaluate(f"{NOTEBOOK}.sessionContext.shutdown()")
        page.evaluate(f"{NOTEBOOK}.dispose()")
        expect(side).to_contain_text("Open a notebook")
        page.evaluate("async path => void await jupyterapp.commands.execute('docmanager:open', { path })", path)
        browser.wait_for_kernel(page)
        expect(inline).to_contain_text(LAST_STATE)
        expect(inline).to_contain_text("weights")  # Made after the panel's cell had run.
        browser.keep_picture(page, f"reopened-{theme}")
        side.get_by_role("button", name="Load nbgpu").click()
        both_are_live()
        both_show("No device arrays yet")
        expect(page.locator("body")).not_to_contain_text(re.compile("Loading widget|model not found"))


def test_the_widgets_and_a_new_view_of_the_output_follow_with_no_magics_loaded(lab, expect):
    with lab.opened(["import nbgpu; nbgpu.panel().widget", "nbgpu.panel()"], height=1600) as page:
        browser.run(page, 0, 1)
        page.evaluate("void jupyterapp.commands.execute('notebook:create-output-view')")
        widgets, copy = page.locator(".jupyter-widgets.nbgpu-panel"), page.locator(".jp-LinkedOutputView .nbgpu-view")
        widgets.locator("select").select_option(index=1)
        expect(copy).to_contain_text("cpu:wave64 (in use)")
        copy.locator("select").select_option("cpu")
        expect(widgets).to_contain_text("cpu (in use)")
        browser.keep_picture(page, "widgets")
