"""What passes between a notebook and an engine. It is pickled, so both must have the very same nbgpu."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from nbgpu.errors import Error, Running
from nbgpu.toolchain.version import VERSION

LEASE = 120.0
"""An engine frees all that a notebook has there when it has not heard from it for so many seconds."""

Verb = Literal["open", "start", "wait", "stop", "copy", "beat", "close"]
Channel = Literal["stdout", "stderr", "warning"]


class Work(NamedTuple):
    """A function of nbgpu's, to be called on the engine with the `Session` there as its first argument."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Request(NamedTuple):
    session: str
    verb: Verb
    """`start` gives `work` a thread, which `wait` and `stop` look in on. A `copy` is short, and is done at once."""
    work: Work | None = None
    posted: Sequence[Work] = ()
    """Done first. Nobody waits for these, such as frees."""
    lease: float = LEASE


class Reply(NamedTuple):
    has_ended: bool = True
    value: Any = None
    error: Error | None = None
    output: Sequence[tuple[Channel, str]] = ()
    stopped_at: Running | None = None
    lost: frozenset[int] = frozenset()
    """After a failure, the arrays that went with a device's worker."""
    usage: Mapping[int, tuple[int, int] | None] | None = None
    """The used and free bytes of each device, in answer to a beat."""
    is_forgotten: bool = False
    """The lease had run out."""


@functools.cache
def edition() -> str:
    """The version, and a digest of the code: two checkouts may differ under one version."""
    package, digest = Path(__file__).parents[2], hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py")):
        digest.update(ascii((name, (package / name).read_text("utf-8"))).encode())
    return f"{VERSION} ({digest.hexdigest()[:8]})"
