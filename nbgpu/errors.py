"""Every error that nbgpu raises for something its user can mend."""

from __future__ import annotations

import contextlib
import contextvars
import linecache
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple

from nbgpu.diagnostics import Diagnostic, Finding, Note, Span, paragraphs, plural

_NOTES_SHOWN = 5


class Error(Exception):
    """The base of nbgpu's errors. Its text is for people; programs can use `message`, `help` and `code`."""

    code = "error"
    """Names the kind of error, and stays the same from one release to the next. docs/errors.md lists them."""

    def __init__(self, message: str, help: str = "", *, code: str = "") -> None:
        super().__init__(paragraphs(message, help and f"help: {help}"))
        self.message, self.help, self.code = message, help, code or self.code

    @property
    def headline(self) -> str:
        """The first line of the message, which stands alone."""
        return self.message.partition("\n")[0]

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through nbgpu's own frames."""
        return shown_briefly(self)


def shown_briefly(error: BaseException) -> list[str]:
    """An error's text, with the user's line of Python unless it has a line of a kernel.

    The name is bold and has no colour, as a dark theme puts errors on red.
    """
    text, has_help, help = str(error).partition("\n\nhelp: ")
    if "^" not in text and (span := _python_line(error)):
        text = paragraphs(text, span.render())
    return [f"\x1b[1m{type(error).__name__}\x1b[0m: {text}{has_help}{help}"]


def _python_line(error: BaseException) -> Span | None:
    """The innermost that is neither in a library nor a magic."""
    libraries = os.path.dirname(os.__file__), "<frozen"
    for frame, number in reversed(list(_places(error))):
        file = frame.f_code.co_filename
        if _is_ours(frame) or file.startswith(libraries) or "-packages" in file:
            continue
        text = linecache.getline(file, number).rstrip()
        if not text or "get_ipython()." in text:
            return None
        name = None if frame.f_globals.get("__name__") == "__main__" else os.path.basename(file)
        return Span(number, len(text) - len(text.lstrip()) + 1, len(text.lstrip()), text, name)
    return None


def _places(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    entry = error.__traceback__
    while entry:
        yield entry.tb_frame, entry.tb_lineno
        entry = entry.tb_next


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in ("nbgpu", "nbgpu_magics")


def frames_of(error: BaseException | None) -> Iterator[FrameType]:
    """Also those of the errors that led to it."""
    while error is not None:
        yield from (frame for frame, _ in _places(error))
        error = error.__context__


def drop_our_frames(error: BaseException | None) -> None:
    """Cuts each traceback where it enters nbgpu, as our frames hold a launch's arrays."""
    while error is not None:
        entry = error.__traceback__
        if entry and _is_ours(entry.tb_frame):
            error.__traceback__ = entry = None
        while entry:
            if entry.tb_next and _is_ours(entry.tb_next.tb_frame):
                entry.tb_next = None
            entry = entry.tb_next
        error = error.__context__


class CompileError(Error):
    """The source cannot be compiled; `diagnostics` says where and why."""

    code = "compile"

    def __init__(self, diagnostics: Diagnostic | Iterable[Diagnostic]) -> None:
        self.diagnostics = [diagnostics] if isinstance(diagnostics, Diagnostic) else list(diagnostics)
        first, *rest = self.diagnostics
        super().__init__(first.message, first.help, code=first.code)
        self.args = (paragraphs(str(first), *(f"{other.severity}: {other}" for other in rest)),)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.diagnostics,)


class ArgumentError(Error, TypeError):
    """An argument does not fit its parameter."""

    code = "argument"


class LaunchError(Error, ValueError):
    """The grid, the block or the shared size breaks a limit."""

    code = "launch"


class KernelFault(Error):
    """The kernel went out of bounds, failed an assertion or crashed; `findings` says where.

    Its code is the kind of the first finding.
    """

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        first, *rest = self.findings
        super().__init__(first.message, first.help, code=first.kind)
        others = (f"{'also' if other.severity == 'error' else other.severity}: {other}" for other in rest)
        self.args = (paragraphs(str(first), *others),)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.findings,)


class KernelWarning(UserWarning):
    """A launch ran, but did what does not port, or what is likely to give a wrong result."""


_listener: contextvars.ContextVar[Callable[[str], None] | None] = contextvars.ContextVar("listener", default=None)


@contextlib.contextmanager
def warnings_to(listener: Callable[[str], None]) -> Iterator[None]:
    """For work on behalf of a user who is on another machine. It holds for this thread alone."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def warn_user(message: str | Warning) -> None:
    """Gives a warning at the user's own line. Text becomes a KernelWarning."""
    if listener := _listener.get():
        listener(str(message))
        return
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("nbgpu"):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, KernelWarning, stacklevel=depth)


class KernelTimeout(Error):
    """The kernel ran for longer than its `timeout`."""

    code = "timeout"


class Running(NamedTuple):
    """Where a kernel was when it was stopped."""

    lines: tuple[tuple[Span, str], ...]
    """Innermost first, each with its label."""
    block: str

    def __str__(self) -> str:
        digits = max((len(str(span.line)) for span, _ in self.lines), default=0)
        return "\n".join([*(span.render(label, digits) for span, label in self.lines), f"  {self.block}"])


def note_running(stop: KeyboardInterrupt | KernelTimeout, running: Running | None) -> None:
    vars(stop)["_running"] = running
    if running and isinstance(stop, KernelTimeout):
        stop.args = (paragraphs(stop.message, str(running), f"help: {stop.help}"),)


def running_of(stop: BaseException) -> Running | None:
    return vars(stop).get("_running")


def stopped(what: str, cause: KeyboardInterrupt) -> KeyboardInterrupt:
    """To raise in place of `cause`. Being new, it has no traceback through our frames, and IPython shows none."""
    running = running_of(cause)
    interrupt = KeyboardInterrupt(paragraphs(f"{what} was stopped", str(running or "")))
    vars(interrupt).update(_running=running, _render_traceback_=lambda: shown_briefly(interrupt))
    return interrupt


class DeviceError(Error):
    """The device is missing, is out of memory or has failed."""

    code = "device"


class ProgramError(Error):
    """A program ended with a non-zero status or a signal; `run` has its output."""

    code = "program"

    def __init__(self, message: str, help: str = "", run: Any = None) -> None:
        super().__init__(message, help)
        self.run = run


class ProgramTimeout(KernelTimeout, ProgramError):
    """A program ran for longer than its `timeout`."""


class ProgramFault(KernelFault, ProgramError):
    """A program that was run with `check` ended well, but errors were found in it."""

    def __init__(self, findings: Iterable[Finding], run: Any = None) -> None:
        self.findings = list(findings)
        count = sum(finding.severity == "error" for finding in self.findings)
        first = next(finding for finding in self.findings if finding.severity == "error")
        where = f", at {first.span}" if first.span else ""
        ProgramError.__init__(
            self, f"the program has {plural(count, 'error')}. The first{where}: {first.message}", run=run
        )
        self.help, self.code = first.help, first.kind

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.findings, self.run)


class PortError(Error):
    """A port was compiled although part of it could not be translated; `notes` has the manual notes."""

    code = "port"

    def __init__(self, notes: Iterable[Note], target: str = "") -> None:
        self.notes, self._target = list(notes), target
        headline = f"the port{target and f' to {target}'} needs work by hand in {plural(len(self.notes), 'place')}"
        rest = len(self.notes) - _NOTES_SHOWN
        more = f"and {rest} more, in `.notes`" if rest > 0 else ""
        super().__init__(headline, self.notes[0].help if self.notes else "")
        self.args = (paragraphs(headline, *map(str, self.notes[:_NOTES_SHOWN]), more),)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.notes, self._target)


class Unsupported(Error, AttributeError):
    """The stand-in for another library lacks something that the real one may have."""

    code = "unsupported"


class UnsupportedImport(Error, ImportError):
    """The same for a module."""

    code = "unsupported"


class UnknownName(Error, KeyError):
    """A module has no kernel or symbol of that name."""

    code = "unknown-name"

    __str__ = Exception.__str__  # KeyError would put the message in quotes.
