"""The built manual in Chromium, opened from its folder."""

import shutil
import subprocess
import sys

import pytest

import nbgpu
from tests.support import browser, course
from tests.support.helpers import ROOT, require

pytestmark = pytest.mark.browser


@pytest.fixture
def address(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path], cwd=ROOT, check=True)
    return f"{tmp_path.as_uri()}/"


def test_it_has_search_the_lessons_and_the_reference_and_needs_no_other_host(address, tmp_path):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(chromium, "Chromium")
    with sync_playwright() as playwright:
        page, elsewhere = playwright.chromium.launch(executable_path=chromium, args=browser.QUIET).new_page(), []
        page.route(
            lambda url: not url.startswith(address), lambda route: (elsewhere.append(route.request.url), route.abort())
        )

        page.goto(f"{address}index.html")
        for words, target in (
            ("wavefront", "glossary"),
            ("Kahan", "10-different-numbers"),
            ("rule_points", "reference/learn"),
        ):
            page.fill(".md-search__input", "")
            page.locator(".md-search__input").press_sequentially(words)
            page.wait_for_selector(f".md-search-result a[href*='{target}']", state="attached")

        page.goto(f"{address}notebooks/01-first-kernel.html")
        assert page.locator(".md-nav--primary a[href$='.html']", has_text=". ").count() >= len(course.LESSONS) - 1
        assert page.locator(".output img").first.evaluate("image => image.naturalWidth") > 100
        assert not page.locator("details .highlight").is_visible()
        page.click("summary:has-text('Solution')")
        assert "x[i] * x[i]" in page.inner_text("details .highlight")
        assert (tmp_path / "notebooks" / page.get_attribute("a.download", "href")).read_bytes() == course.LESSONS[
            0
        ].read_bytes()

        headings = []
        for name in ("functions", "classes", "errors"):
            page.goto(f"{address}reference/{name}.html")
            headings += [text.strip("\n¶ ") for text in page.locator("article h2").all_text_contents()]
        assert sorted(headings) == sorted(f"nbgpu.{name}" for name in [*nbgpu.__all__, "compat.configure"])
        assert not elsewhere
