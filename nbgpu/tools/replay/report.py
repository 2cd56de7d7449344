"""The report on a port, in one HTML file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from nbgpu.api import port_view
from nbgpu.api.port import Port
from nbgpu.diagnostics import NoteLevel
from nbgpu.display import pages
from nbgpu.display.markup import Html, join, muted, prose, tag
from nbgpu.toolchain.version import VERSION

_HOST_CODE = (
    "Only kernels are replayed. Host code and build files are ported as text, and no vendor's compiler has built them."
)


def save(path: str | os.PathLike[str], port: Port | None, proof: Html | None, unproved: Sequence[str] = ()) -> None:
    title, summary = port._title if port else ("Replay", "")
    parts = [tag("h1", title), muted(" · ".join(filter(None, [summary, f"nbgpu {VERSION}"])))]
    parts += [tag("h2", "What was proved"), proof or tag("p", "Nothing: the port has not been replayed.")]
    parts += [
        tag("h2", "What remains by hand"),
        _listed([*_said(port, "manual"), *unproved]),
        tag("p", muted(_HOST_CODE)),
    ]
    if port:
        parts += [tag("h2", "Warnings"), _listed(list(_said(port, "warning"))), tag("h2", "What changed")]
        diffs = list(port._diffs)
        for name, diff in diffs:
            heading = tag("summary", tag("b", name), " ", muted(port_view.summary(diff.notes)))
            parts.append(tag("details", heading, port_view.html(diff), open="open" * (len(diffs) == 1)))
    pages.save(path, title, *parts)


def _said(port: Port | None, level: NoteLevel) -> Iterator[str]:
    return (port_view.said(note, with_place=True) for note in (port.notes if port else ()) if note.level == level)


def _listed(items: Sequence[str]) -> Html:
    return tag("ul", join(tag("li", prose(item)) for item in items)) if items else tag("p", "None.")
