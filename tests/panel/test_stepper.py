"""The stepper in real JupyterLab. Set NBGPU_SCREENSHOTS to a folder to keep pictures."""

import pytest

from tests.support import browser

pytestmark = pytest.mark.browser

CELLS = [
    "%load_ext nbgpu\nimport numpy as np",
    """%%kernel
__global__ void matmul(const float* a, const float* b, float* c, int n) {
    __shared__ float left[8][8], right[8][8];
    int x = threadIdx.x, y = threadIdx.y, col = blockIdx.x * 8 + x, row = blockIdx.y * 8 + y;
    float sum = 0;  // <b>$1 and $2</b>
    for (int start = 0; start < n; start += 8) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + col];
        __syncthreads();
        for (int k = 0; k < 8; k++)
            sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    if (col % 3 == 0)
        c[row * n + col] = sum;
}""",
    """a, b = np.random.default_rng(0).integers(-9, 10, (2, 16, 16)).astype(np.float32)
matmul[(2, 2), (8, 8)].trace(a, b, np.zeros_like(a), 16)""",
]


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_it_steps_both_ways_and_follows_an_origin(theme, lab, expect):
    with lab.opened(CELLS, theme, height=1700) as page:
        browser.run(page, 0, 1, 2)
        stepper = page.locator(".nbgpu-stepper")
        title, current = stepper.locator(".nbgpu-title"), stepper.locator(".nbgpu-source tr", has_text="▶")

        def cell(element):
            return stepper.locator(f".nbgpu-cells button[title^='{element} ']")

        def colour(element):
            return cell(element).evaluate("own => getComputedStyle(own).backgroundColor")

        expect(current).to_contain_text("int x = threadIdx.x")
        expect(stepper).to_contain_text("// <b>$1 and $2</b>")
        stepper.get_by_role("button", name="Barrier ▶").click()
        expect(current).to_contain_text("__syncthreads")
        stepper.get_by_role("button", name="◀ Back").click()
        expect(current).to_contain_text("right[y][x] =")
        expect(cell("right[0, 1]")).to_have_text("·")
        expect(cell("right[0, 0]")).to_have_css("font-weight", "700")
        assert len({colour("right[0, 0]"), colour("b[0, 0]"), colour("b[0, 1]")}) == 3

        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(title).to_contain_text("step 5 of")
        page.keyboard.press("Tab")
        for key, number in ("ArrowRight", 6), ("ArrowRight", 7), ("ArrowLeft", 6), ("ArrowRight", 7):
            page.keyboard.press(key)
            expect(title).to_contain_text(f"step {number} of")
        expect(stepper.locator(".nbgpu-variables")).to_contain_text("left[0, 0] =")
        browser.keep_picture(page, f"stepper-{theme}")

        cell("c[5, 3]").click()
        expect(title).to_contain_text("block (0, 0, 0) · thread (3, 5, 0)")
        expect(current).to_contain_text("c[row * n + col] = sum")
        expect(stepper).to_contain_text("16 elements of a: a[5, 0], a[5, 1], a[5, 2], ..., a[5, 15]")
        expect(stepper.locator(".nbgpu-lanes")).to_contain_text("12 of 32 lanes run this line")
        expect(stepper.locator(".nbgpu-lanes td[title$='not active']").first).to_have_css("opacity", "0.3")
        browser.keep_picture(page, f"stepper-origin-{theme}")

        stepper.locator(".nbgpu-element input").fill("c[9, 12]")
        page.keyboard.press("Enter")
        expect(title).to_contain_text("block (1, 1, 0) · thread (4, 1, 0)")
        cell("left[2, 6]").press("Enter")
        expect(title).to_contain_text("thread (6, 2, 0)")
        expect(current).to_contain_text("left[y][x] =")
