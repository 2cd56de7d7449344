"""What a call of an extension raises, and the findings of a program put in the terms of tensors."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Sequence

from nbgpu.diagnostics import Diagnostic, Finding, Span, paragraphs
from nbgpu.errors import CompileError, KernelFault, ProgramError
from nbgpu.programs.result import ending

_ANEW = "the next call starts the extension anew, without what its variables held"
_HELP = {
    "host-pointer": "if it came from a tensor, that is on the CPU: pass `x.cuda()`, or make it with `x.options()`",
    "device-pointer": "only kernels can reach a cuda tensor's memory: on the host use `x.cpu()`, or `x.item<T>()`",
}
_LACKS = re.compile(
    r"PyTorch's C\+\+ interface is not supported|no (member|type|template) named .* '(at|c10|torch|py\w*)(::|')"
)
_WHAT_THERE_IS = "unless it is misspelt, do that step in Python; docs/pytorch.md lists what there is"


class ExtensionFault(KernelFault, RuntimeError):
    """A kernel or a CUDA call of an extension's has failed."""


class ExtensionCrash(ProgramError, RuntimeError):
    """An extension's host code has ended its process."""


class ExtensionBuildError(CompileError, RuntimeError):
    pass


def reworded(finding: Finding) -> Finding:
    checks = "`function.check(...)` checks all of every launch"
    notes = tuple(re.sub(r"`--check` checks.*", checks, note) for note in finding.notes)
    is_of_a_pointer = finding.kind in _HELP and "virtual" not in finding.headline and "stand-in" not in finding.detail
    return dataclasses.replace(finding, notes=notes, help=_HELP[finding.kind] if is_of_a_pointer else finding.help)


def fault(findings: Iterable[Finding]) -> ExtensionFault:
    return ExtensionFault(map(reworded, findings))


def crash(name: str, status: int, cause: Finding | None) -> ExtensionCrash:
    message = f"the process of `{name}` {ending(status)}"
    if cause is None:
        return ExtensionCrash(message, f"`TORCH_CHECK` raises an error where `exit` ends the process; {_ANEW}")
    cause = reworded(cause)
    return ExtensionCrash(
        paragraphs(f"{message}: {cause.headline}", cause.evidence), "; ".join(filter(None, (cause.help, _ANEW)))
    )


def with_place(error: BaseException, spans: Sequence[Span]) -> BaseException:
    """Its text stays PyTorch's own."""
    if spans:
        vars(error).setdefault("__notes__", []).append(f"raised in the extension:\n{spans[0].render()}")
    return error


def named_as_gap(diagnostic: Diagnostic) -> Diagnostic:
    """To the compiler's advice all of PyTorch is lacking, as it is in a `%%kernel` cell."""
    if not (_LACKS.search(diagnostic.message) and diagnostic.span):
        return diagnostic
    span = diagnostic.span
    scope = re.search(r"(\w+::)*$", span.text[: span.column - 1])
    name = re.match(r"[\w:]*", span.text[span.column - 1 :])
    assert scope
    assert name
    message = f"nbgpu's stand-in for PyTorch's C++ interface lacks `{scope[0]}{name[0]}`"
    return Diagnostic(message, span, diagnostic.severity, _WHAT_THERE_IS, code="unsupported")


def build_error(error: CompileError) -> ExtensionBuildError:
    return ExtensionBuildError(map(named_as_gap, error.diagnostics))
