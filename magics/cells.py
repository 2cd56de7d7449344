"""A cell as it was typed. IPython drops leading blank lines, and takes `>>>` for a pasted Python prompt."""

from __future__ import annotations

import re
from typing import Any

from nbgpu.frontends.source import Source

_MAGIC = re.compile(r"(?:\s*%%.*\n)*?\s*%%(?:kernel|nbgpu|port|cu|cuda|cuda_group_save|cl_kernel)\b.*\n")
_WHAT_IPYTHON_MAY_DROP = re.compile(r"[\s>.]+")


class TypedCell:
    def __init__(self) -> None:
        self._text = ""

    def remember(self, info: Any) -> None:
        """For IPython's `pre_run_cell` event."""
        self._text = info.raw_cell or ""

    def source(self, body: str) -> Source:
        """`body` is what IPython passed to the magic, which need not come from the running cell."""
        if magic := _MAGIC.match(self._text):
            typed = self._text[magic.end() :]
            if _WHAT_IPYTHON_MAY_DROP.sub("", typed) == _WHAT_IPYTHON_MAY_DROP.sub("", body):
                return Source.from_text(typed, first_line=magic[0].count("\n") + 1)
        return Source.from_text(body, first_line=2)
