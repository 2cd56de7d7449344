"""Text stays text, and is escaped once. Python's HTML parser is the oracle."""

from html.parser import HTMLParser

import pytest

from nbgpu.diagnostics import Diagnostic, Finding, Span
from nbgpu.display import markup, messages, tables

HOSTILE = """<script x="1" y='2'>&amp; {0} %s</script>"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(str(html))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.text += "".join(value for name, value in attributes if name == "title")

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    "make",
    [
        markup.code,
        markup.prose,
        markup.remark,
        markup.muted,
        lambda text: markup.prose(f"`{text}`"),
        lambda text: markup.card(markup.FINE, markup.block(markup.heading("title", text))),
        lambda text: markup.join(["a", "b"], text),
        lambda text: markup.bold("a") + text,
        lambda text: tables.Table(["heading"], [[tables.Cell("name", text)]]).html(),
        lambda text: tables.strip([(1.0, "red", text)]),
        lambda text: messages.warning(Diagnostic(text)),
        lambda text: messages.finding(Finding("race", "headline", Span(1, text="line"), text)),
    ],
)
def test_each_block_shows_text_as_it_is(make):
    page = Page(make(HOSTILE))
    assert "script" not in page.tags
    assert HOSTILE in page.text
