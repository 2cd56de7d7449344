"""A progress bar on the standard error, for work that takes seconds."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm


def bar(title: str, total: int, unit: str, hint: str = "", delay: float = 0) -> tqdm[NoReturn]:
    """It shows after `delay` seconds. `unit` is a plural."""
    from tqdm import tqdm

    layout = "{desc}: {n} of {total} {unit} |{bar:20}| {elapsed}{postfix}"
    return tqdm(
        desc=title,
        total=total,
        unit=unit,
        postfix=hint,
        bar_format=layout,
        file=sys.stderr,
        delay=delay,
        miniters=0,
        mininterval=0.5,
    )
