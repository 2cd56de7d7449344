"""The stepper, driven through its widgets' models. tests/panel/test_stepper.py has it in a browser."""

import bs4
import ipywidgets
import numpy as np
import pytest

from tests.support.helpers import kernel

REVERSE = """__global__ void k(const int* x, int* y) {
    __shared__ int s[64];
    int t = threadIdx.x, i = blockIdx.x * 64 + t;
    s[t] = x[i];
    __syncthreads();
    for (int j = 0; j < t % 3; j++)
        i += 0;
    if (t % 2 == 0)
        y[i] = s[63 - t];
}"""


class Page:
    def __init__(self, source=REVERSE, grid=2, block=64, shape=128, **options):
        x = np.arange(100, 100 + np.prod(shape), dtype=np.int32).reshape(shape)
        self.stepper = kernel(source, **options)[grid, block].trace(x, np.zeros_like(x)).stepper()

    def widgets(self, root=None):
        yield (root := root or self.stepper.widget)
        for child in getattr(root, "children", ()):
            yield from self.widgets(child)

    def __getitem__(self, name):
        return next(each for each in self.widgets() if f"nbgpu-{name}" in each._dom_classes)

    def press(self, *labels):
        for label in labels:
            next(each for each in self.widgets() if getattr(each, "description", "") == label).click()

    def html(self, name):
        return bs4.BeautifulSoup(self[name].value, "html.parser")

    def text(self, name):
        return self.html(name).get_text()

    @property
    def line(self):
        return int(self.html("source").find(string="▶").find_parent("td").find_next("td").get_text())

    def grid(self, name):
        grids = (each for each in self.widgets() if isinstance(each, ipywidgets.ToggleButtons))
        return next(grid for grid in grids if grid.tooltips[0].startswith(f"{name}["))

    def marked(self, name, mark):
        return [tip.partition(";")[0] for tip in self.grid(name).tooltips if mark in tip.partition(";")[2]]

    def active(self):
        heads = (cell for cell in self.html("lanes").find_all("td", title=True) if "bold" in cell["style"])
        return [int(cell.get_text()) for cell in heads if "opacity" not in cell["style"]]

    def go_to(self, line):
        self["line"].value = None, line
        self.press("Line ▶")


def test_it_moves_both_ways():
    page = Page()
    page.press("Step ▶")
    assert (page.line, page.marked("x", "read"), page.marked("s", "written")) == (4, ["x[0] = 100"], ["s[0] = 100"])
    assert page.grid("s").tooltips[1] == "s[1] is not written yet"
    page.press("Barrier ▶")
    assert (page.line, page.grid("s").tooltips[1]) == (5, "s[1] = 101")
    page.press("Barrier ▶")
    assert (page.line, page.text("remarks")) == (5, "This thread does not come to a barrier after this step.")
    page.go_to(9)
    assert (page.line, page.marked("y", "written")) == (9, ["y[0] = 163"])
    page.press("◀ Back")
    assert (page.line, page.grid("y").tooltips[0]) == (8, "y[0] = 0")
    page.press("◀ Barrier", *["◀ Back"] * 5)
    assert (page.line, page["slider"].value) == (3, 0)
    page["slider"].value = page["slider"].max
    page["line"].value = None, 4
    page.press("◀ Line")
    assert page.line == 4


@pytest.mark.parametrize(("device", "width"), [("cpu", 32), ("cpu:wave64", 64)])
def test_lanes_that_do_not_run_a_line_are_dimmed(device, width):
    page = Page(device=device)
    assert page.active() == list(range(width))
    page["thread-x"].value = 2
    page.go_to(7)
    assert page.active() == [lane for lane in range(width) if lane % 3]
    page.go_to(7)
    assert page.active() == list(range(2, width, 3))
    page.go_to(9)
    assert page.active() == list(range(0, width, 2))
    assert "reads s[63][61][59]" in page.text("lanes")


def test_another_thread_stays_at_the_same_place():
    page = Page()
    page.go_to(9)
    page["thread-x"].value, page["block-x"].value = 38, 1
    assert (page.line, page.marked("y", "written")) == (9, ["y[102] = 189"])
    assert "block (1, 0, 0) · thread (38, 0, 0)" in page.text("title")
    assert "Warp 1" in page.text("lanes")


def test_an_origin_is_followed_through_shared_memory():
    page = Page()
    page["element"].value = "y[70]"
    assert (page["block-x"].value, page["thread-x"].value, page.line, page["element"].value) == (1, 6, 9, "")
    assert page.marked("x", "input") == ["x[121] = 221"]
    page.grid("s").index = 57
    assert (page["thread-x"].value, page.line, page.grid("s").index) == (57, 4, None)
    assert "s[57] = 221 was written by thread (57, 0, 0) of block (1, 0, 0) at line 4" in page.text("remarks")
    page.grid("y").index = 1
    assert ("Nothing wrote y[65]" in page.text("remarks"), page.line) == (True, 4)
    for text, message in ("y[999]", "has 128 elements"), ("<i>z", "has no array '<i>z'"), ("y[i]", "as numbers"):
        page["element"].value = text
        assert message in page.text("remarks")


def test_a_missing_barrier_shows():
    page = Page(REVERSE.replace("__syncthreads();", ""))
    page.go_to(9)
    assert page.marked("s", "read") == ["s[63] is not written yet"]
    page.grid("s").index = 63
    assert page.text("remarks") == "Nothing has written s[63] yet. Thread (63, 0, 0) writes it later, at line 4."


def test_large_arrays_come_in_pages_that_follow_the_accesses():
    source = "__global__ void k(const int* x, int* y) {\n y[0] = 1;\n y[25 * 20 + 19] = x[9 * 20 + 8]; }"
    page = Page(source, 1, 1, (30, 20))
    assert page.grid("y").tooltips[8].startswith("y[1, 0]")
    page.press("Step ▶")
    assert (page.marked("x", "read"), page.marked("y", "written")) == (["x[9, 8] = 288"], ["y[25, 19] = 288"])
    assert len(page.grid("y").options) == 6 * 4
    page.press("▶")
    assert page.grid("x").tooltips[0] == "x[8, 16] = 276"


def test_faults_endless_loops_and_empty_kernels():
    page = Page("__global__ void k(const int* x, int* y) {\n int i = 0;\n y[i - 1] = 0; }", 1, 2)
    page.press("Step ▶")
    assert "wrote before the start of y" in page.text("remarks")
    page = Page("__global__ void k(const int* x, int* y) {\n while (true) y[0]++; }", 1, 4)
    page["slider"].value = page["slider"].max
    assert "up to the limit of 10,000" in page.text("remarks")
    assert "no steps" in Page("__global__ void k(const int* x, int* y) {}").text("title")


def test_the_static_form():
    page = Page()
    page.press("Step ▶")
    bundle = page.stepper._repr_mimebundle_()
    still = bs4.BeautifulSoup(bundle["text/html"], "html.parser")
    assert bundle["application/vnd.jupyter.widget-view+json"]["model_id"] == page.stepper.widget.model_id
    assert {tag.name for tag in still.find_all()} <= {"div", "span", "b", "pre", "code", "table", "tr", "td"}
    assert still.find(title="s[0] = 100; written in this step").get_text() == "100"
    assert "wrote y[0] = 163" in still.get_text()
