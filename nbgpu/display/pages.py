"""A view as an HTML file that needs no other."""

from __future__ import annotations

import os
from pathlib import Path

from nbgpu.display.markup import Html, tag
from nbgpu.errors import ArgumentError

_STYLE = Html(
    ":root{color-scheme:light dark}body{font:14px/1.45 system-ui,sans-serif;"
    "max-width:1100px;margin:2em auto;padding:0 1em}"
    "h2{margin:1.6em 0 0.4em;font-size:1.25em}summary{cursor:pointer;margin:6px 0}"
)


def save(path: str | os.PathLike[str], title: str, *content: object) -> None:
    head = tag("head", Html('<meta charset="utf-8">'), tag("title", title), tag("style", _STYLE))
    page = Html("<!DOCTYPE html>\n") + tag("html", head, tag("body", *content), lang="en")
    try:
        Path(path).expanduser().write_text(page + "\n", "utf-8", "replace")
    except OSError as error:
        raise ArgumentError(f"cannot write {error.filename}: {error.strerror}") from None
