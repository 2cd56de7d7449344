"""Another library's array arithmetic as work on its streams.

Where it is not plain which elements an operation uses, none are counted, so no alarm is false.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.backends.footprints import Footprint
from nbgpu.runtime.ordering.work import RETURNS, WAITS
from nbgpu.runtime.streams import Command, Stream

_READS_A_PART = re.compile(
    r".*(_like|_as|_along_axis)|new_\w+|(__)?[gs]et(item|attr|)(__)?|.*(index|scatter|gather|embedding|masked).*"
    r"|take|put.*|place|choose|compress|extract|delete|where|select|diag.*|trace|tri[lu]_?|searchsorted|copyto"
    r"|shape|size|ndim|result_type|can_cast|is(real|complex)obj|.*shares?_memory|fill_diagonal_?"
)
_GIVES_A_SIZE = re.compile(r"(flat)?nonzero|argwhere|unique.*|masked_select|bincount|repeat_interleave")
_PLAIN_INDICES = (int, np.integer, slice, type(Ellipsis), type(None))


def reads_all(name: str) -> bool:
    """Whether the function of this name, if it makes an array, reads all the elements of its arguments."""
    return not _READS_A_PART.fullmatch(name)


def is_plain(index: Any) -> bool:
    parts = index if isinstance(index, tuple) else (index,)
    return all(isinstance(part, _PLAIN_INDICES) and not isinstance(part, bool) for part in parts)


def view_at(values: HostArray, index: Any) -> HostArray | None:
    """Even a single element is a view. None for an index that picks elements one by one."""
    if not is_plain(index):
        return None
    parts = index if isinstance(index, tuple) else (index,)
    view: HostArray = values[parts if Ellipsis in parts else (*parts, Ellipsis)]
    return view


class Operation(Command):
    """One that has been done."""

    engine = "kernel"

    def __init__(self, name: str, footprints: Sequence[Footprint], seconds: float, waits: bool = False) -> None:
        """It `waits` if the host gets its result. So does one whose result has a size that depends on the values."""
        self.title, self.footprints, self.seconds = name.strip("_") or name, footprints, seconds
        self.hold = WAITS if waits or _GIVES_A_SIZE.fullmatch(name) else RETURNS

    def run(self, stream: Stream) -> None:
        pass
