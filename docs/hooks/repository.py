"""Makes pages of the README and of the lessons, and points the repository's links at them."""

from __future__ import annotations

import html
import json
import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
LESSONS = {f"notebooks/{path.stem}.md": path for path in sorted(ROOT.glob("notebooks/*.ipynb"))}


def on_config(config: MkDocsConfig) -> None:
    next(section for section in config.nav if "Course" in section)["Course"] = list(LESSONS)


def on_files(files: Files, config: MkDocsConfig) -> None:
    readme = (ROOT / "README.md").read_text("utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "index.md", content=readme))
    for name, path in LESSONS.items():
        files.append(File.generated(config, name, content="\n\n".join(_lesson(path))))
        files.append(File.generated(config, f"notebooks/{path.name}", abs_src_path=str(path)))


def on_page_markdown(markdown: str, **_: Any) -> str:
    return re.sub(r"\]\((?:\.\./)?([\w/-]+)\.ipynb\)", r"](\1.md)", markdown)


def on_page_content(content: str, page: Page, **_: Any) -> str:
    """Outputs go in last, so that Markdown leaves them as they are."""
    cells = _cells(LESSONS[page.file.src_uri]) if page.file.src_uri in LESSONS else []
    return re.sub(
        r"<!-- outputs (\d+) -->", lambda mark: "".join(map(_output, cells[int(mark[1])]["outputs"])), content
    )


def _cells(path: Path) -> list[dict[str, Any]]:
    return json.loads(path.read_text("utf-8"))["cells"]


def _lesson(path: Path) -> list[str]:
    parts = []
    for number, cell in enumerate(_cells(path)):
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            parts.append(source.replace("<details>", '<details class="folded" markdown>\n'))
        else:
            is_c = re.match(r"%%kernel(?! numba)", source)
            parts += [f"```{'cpp' if is_c else 'python'}\n{source}\n```", f"<!-- outputs {number} -->"]
    download = f'<a class="download" href="{path.name}" download>Download this notebook to run it</a>'
    return [parts[0].replace("\n", f"\n\n{download}\n", 1), *parts[1:]]


def _output(output: dict[str, Any]) -> str:
    data = {kind: "".join(value) for kind, value in output.get("data", {}).items()}
    if "text/html" in data:
        shown = data["text/html"]
    elif "image/png" in data:
        shown = f'<img alt="The picture that the cell draws" src="data:image/png;base64,{data["image/png"].strip()}">'
    else:
        shown = f"<pre>{html.escape(data.get('text/plain') or ''.join(output['text']))}</pre>"
    return f'<div class="output" data-search-exclude>{shown}</div>'
