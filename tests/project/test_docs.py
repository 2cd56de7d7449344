"""The manual's examples run, and its links lead somewhere."""

import re

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import nbgpu
from nbgpu.engine import pipeline
from nbgpu.engine.lower.lanes import pipeline as lanes
from tests.support.helpers import ROOT, SAXPY

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What every page may take for granted: the README's first example.
GIVEN = [
    "%load_ext nbgpu\nimport numpy as np\nn = 1000\nx, y = np.ones((2, n), np.float32)",
    f"%%kernel\n{SAXPY}",
]


def examples(page):
    """Blocks of Python, and cells. A block marked `py` is a synopsis, and is not run."""
    return re.findall(r"(?s)```(?:python\n|cpp\n(?=%%))(.*?)```", page.read_text("utf-8"))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    InteractiveShell.clear_instance()
    shell = InteractiveShell.instance(user_ns={})
    try:
        for cell in GIVEN + examples(page):
            assert shell.run_cell(cell).success, cell
    finally:
        InteractiveShell.clear_instance()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", item).lower().replace(" ", "-") for item in headings], (file, anchor)


def test_the_walk_through_the_engine_shows_the_real_code(tmp_path, monkeypatch):
    def unnumbered(text):
        return [re.sub(r"(%[mn]\.|%t|!dbg !)\d+", r"\1", row) for row in text.splitlines()]

    page = (ROOT / "docs/engine.md").read_text("utf-8")
    monkeypatch.setenv("NBGPU_DUMP", str(tmp_path))
    twice = nbgpu.compile(examples(ROOT / "docs/engine.md")[0].partition("\n")[2], lowering="lanes")["twice"]
    twice[1, 32](np.ones(32, np.float32))
    excerpts = re.findall(r"(?s)```llvm\n; (\w+)/(\S+)\n(.*?)```", page)
    assert len(excerpts) == page.count("```llvm") > 5
    for title, file, excerpt in excerpts:
        [path] = tmp_path.glob(f"*-{title}-twice/{file}")
        rows = iter(unnumbered(path.read_text("utf-8")))
        assert [row for row in unnumbered(excerpt) if row not in rows] == [], file  # In that order.


def test_the_manual_lists_every_pass():
    page = (ROOT / "docs/engine.md").read_text("utf-8")
    assert [step.__name__ for step in (*pipeline.PASSES, *lanes.PASSES) if f"`{step.__name__}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_gives_todays_state_and_no_diary(page):
    diary = r"\b(ran|run|passed|tried) once\b|\b(was|were) (mended|fixed|run|tried)\b"
    assert not re.findall(diary, " ".join(page.read_text("utf-8").split()))
