"""Every error that nbgpu raises for something its user can mend."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable
from typing import Any

from nbgpu.diagnostics import Diagnostic, Finding, Note, paragraphs, plural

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
        return [f"\x1b[1;31m{type(self).__name__}\x1b[0m: {self}"]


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


def warn_user(message: str) -> None:
    """Gives a KernelWarning at the user's own line."""
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("nbgpu"):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, KernelWarning, stacklevel=depth)


class KernelTimeout(Error):
    """The kernel ran for longer than its `timeout`."""

    code = "timeout"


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
