"""HTML from text. Whatever is not `Html` already is escaped here, once, so no view escapes anything itself.

An untrusted notebook loses style sheets and theme variables, so this uses neither: text keeps the page's colour,
and the few other colours read on light and dark alike. A sanitised export also loses every style, and prints as text
any element but `div`, `span`, `b`, `i`, `pre`, `code`, lists, `table`, `tr` and `td`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

import markupsafe

Html = markupsafe.Markup
NEUTRAL, FINE, WARNED, FAILED, ABSENT = "#2b7bba", "#3d9970", "#d98e04", "#d9534f", "#999999"
MUTED = "opacity:0.7"

_CODE = "margin:4px 0 0;padding:0;background:none;word-break:normal;line-height:1.35"
_INSIDE_CODE = "padding:0;background:none;color:inherit;font-size:inherit;line-height:inherit;white-space:inherit"
_EMPTY_ELEMENTS = ("img",)


def join(parts: Iterable[object], between: str = "") -> Html:
    return Html.escape(between).join(map(Html.escape, parts))


def tag(name: str, /, *content: object, **attributes: object) -> Html:
    """An attribute that is empty is left out. Write `class_` for `class`."""
    listed = join(Html(' {}="{}"').format(key.rstrip("_"), value) for key, value in attributes.items() if value != "")
    opening = Html("<{}{}>").format(name, listed)
    return opening if name in _EMPTY_ELEMENTS else opening + join(content) + Html("</{}>").format(name)


def card(edge: str, *content: object, style: str = "") -> Html:
    """A box with a coloured edge. Its classes keep MathJax from typesetting what lies between two dollar signs."""
    style = f"border-left:3px solid {edge};padding:3px 0 3px 10px{style and ';'}{style}"
    return tag("div", *content, class_="tex2jax_ignore mathjax_ignore", style=style)


def block(*content: object) -> Html:
    return tag("div", *content, style="max-width:720px;line-height:1.4")


def muted(*content: object) -> Html:
    return tag("span", *content, style=MUTED)


def bold(text: str, colour: str = "") -> Html:
    return tag("b", text, style=colour and f"color:{colour}")


def headline(title: str, *facts: str) -> Html:
    return join([bold(title), *([muted("· ", " · ".join(facts))] if facts else [])], " ")


def heading(title: str, *facts: str) -> Html:
    return tag("div", headline(title, *facts), style="margin-top:10px")


def remark(text: str, edge: str = "") -> Html:
    style = f"border-left:3px solid {edge};padding-left:8px" if edge else MUTED
    return tag("div", text, style=f"margin:6px 0;font-size:12px;overflow-wrap:anywhere;{style}")


def code(*content: object, wraps: bool = True, style: str = "") -> Html:
    """Text with carets under a line must not wrap. An export gives a fixed-width font to `code`, and none to `pre`."""
    wrapping = "white-space:pre-wrap" if wraps else "white-space:pre;overflow-x:auto"
    inside = tag("code", *content, style=_INSIDE_CODE)
    return tag("pre", inside, style=";".join(filter(None, [_CODE, wrapping, style])))


def flush_left(*content: object) -> Html:
    """For a table's cell. Jupyter sets those to the right, and only this class of its own outlasts sanitising."""
    return tag("div", *content, class_="jp-RenderedText", style="padding:0;font:inherit")


def source_line(*content: object) -> Html:
    """For a table's cell."""
    return flush_left(code(*content, style="margin:0;font-size:92%;line-height:1.45;overflow-wrap:anywhere"))


def prose(text: str) -> Html:
    """A sentence that has names in backticks."""
    return join(tag("code", part) if odd % 2 else part for odd, part in enumerate(re.split(r"`([^`]+)`", text)))
