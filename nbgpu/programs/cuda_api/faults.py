"""Explains a kernel's fault and the host's crash by what the program did with its memory."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from nbgpu.diagnostics import Finding, FindingKind, plural
from nbgpu.frontends.ctype import Signature
from nbgpu.programs.cuda_api.agent import ApiCall, Site
from nbgpu.programs.cuda_api.memory import Allocator
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState
from nbgpu.programs.cuda_api.symbols import SymbolTable

_NULL_PAGE = 1 << 16
_LEAST_STACK = 1 << 19
_LONGEST_TEXT = 4096
_UNCAUGHT = re.compile(r"terminating due to uncaught exception of type (.+?)(?:: (.*))?\n\Z")
_INLINE_NAMESPACE = r"\b(THRUST_\d\w+::(system::)?|__1::|__4::)"
_RANGES = "check the ends and counts that this call is given; each output needs room for all its results"
_CODES = {
    "out-of-bounds": ErrorCode.IllegalAddress,
    "assert": ErrorCode.Assert,
    "misaligned": ErrorCode.MisalignedAddress,
}
_CRASHES: dict[int, tuple[str, str]] = {
    signal.SIGABRT: ("aborted", ""),
    signal.SIGFPE: ("divided an integer by zero", ""),
}


def in_program_terms(help: str) -> str:
    """The engine's remedies are worded for launches from Python."""
    if "nbgpu.empty" in help:
        return "new memory holds no values: copy into it, or fill it, before a kernel reads it"
    return re.sub(r"\[(grid, block[^]]*)\]", r"<<<\1>>>", help)


def _is_in_program(pid: int, address: int) -> bool:
    """Whether it is in the read-only part of the program's own file, where its tables of functions are."""
    with contextlib.suppress(OSError):
        maps = Path(f"/proc/{pid}/maps").read_text(errors="replace")
        return any(int(a, 16) <= address < int(b, 16) for a, b in re.findall(r"(?m)^(\w+)-(\w+) r-", maps))
    return False


class ProgramExplainer:
    def __init__(self, state: ProgramState, memory: Allocator, symbols: SymbolTable, gpu: int = 0) -> None:
        """`gpu` is the one that a kernel ran on."""
        self._state, self._memory, self._symbols, self._gpu = state, memory, symbols, gpu

    def report_launch(
        self, findings: Sequence[Finding], kernel: Signature, pointers: Mapping[str, int], site: Site
    ) -> int:
        """Gives the error that a GPU would be left with. It would notice nothing of a race, for one."""
        code = 0
        for finding in findings:
            finding = self._in_kernel(finding, kernel, pointers)
            is_address = finding.address is not None
            own = ErrorCode.IllegalAddress if is_address else _CODES.get(finding.kind)
            own = own or (ErrorCode.LaunchFailure if finding.kind in ("crash", "barrier-divergence") else None)
            finding = finding if kernel.span else self._in_library(finding, site)
            notes = [f"launched at {self._state.place(site)}"]
            if own and not code and finding.severity == "error":
                code = own
                if self._state.has_lasting_faults:
                    notes[0] += f"; every later call fails with {self._state.code_name(own)} ({own.value})"
            if self._state.is_news(finding.headline, finding.span):
                notes, help = [*finding.notes, *notes], in_program_terms(finding.help)
                self._state.report(dataclasses.replace(finding, notes=tuple(notes), help=help))
        return code

    def _in_library(self, finding: Finding, site: Site) -> Finding:
        """The kernel is Thrust's or CUB's, so the user chose neither its threads nor its indices."""
        if finding.kind == "out-of-bounds":
            finding = dataclasses.replace(finding, help="" if finding.span else _RANGES)
        return finding if finding.span else self._state.located(finding, site)

    def _in_kernel(self, finding: Finding, kernel: Signature, pointers: Mapping[str, int]) -> Finding:
        name, address = finding.array or "", finding.address
        if finding.kind in ("out-of-bounds", "crash") and name in pointers and "of the " not in finding.headline:
            address = pointers[name]
        elif " crashed (" in finding.headline:  # With no bounds checks, nothing tells which pointer it was.
            name, address = next((pointer for pointer in pointers.items() if self._is_on_host(pointer[1])), ("", None))
        if address is None:
            return finding
        allocation, prefix = self._memory.find(address), self._state.prefix
        subject = f"`{name}`" if name else "the pointer"
        if allocation and allocation.freed is None and self._memory.is_reached_by(self._gpu, allocation):
            offset = address - allocation.buffer.address
            note = f"{subject} points {plural(offset, 'byte')} into its allocation, and the index counts from there"
            notes = (f"{subject} is {self._memory.title(allocation)}", *[note] * bool(offset))
            return dataclasses.replace(finding, notes=notes + finding.notes, help="" if offset else finding.help)
        kind: FindingKind
        kind, help = "crash", f"set it with `{prefix}Malloc` before the launch, and check that call's result"
        if allocation and allocation.freed is not None:
            kind, what, help = "use-after-free", "memory that had been freed", ""
            detail = f"{subject} was freed at {self._state.place(allocation.freed)}"
        elif allocation:
            kind, what, help = (
                "device-pointer",
                "another device's memory",
                self._memory.how_to_reach(self._gpu, allocation),
            )
            there = f"{self._memory.title(allocation)}, on device {allocation.gpu}"
            detail = f"it ran on device {self._gpu}, and {subject} is {there}"
        elif variable := self._symbols.variable_at(address):
            kind, what = "host-pointer", "a host pointer"
            detail = f"{subject} is the host's stand-in for `{variable.name}`"
            help = f"use the variable in the kernel itself, or pass what `{prefix}GetSymbolAddress` gives"
        elif self._is_on_host(address) and _is_in_program(self._state.child.pid, address) and self._is_virtual(finding):
            kind, what = "host-pointer", "the host's table of virtual functions"
            detail = "the object was made on the host, and its copy still points to the host's code"
            help = (
                "make objects with virtual functions in a kernel, with `new`; or keep a kind in a field, and `switch`"
            )
        elif self._is_on_host(address):
            kind, what, detail = "host-pointer", "a host pointer", f"{subject} points to the host's memory"
            help = f"copy the data to memory from `{prefix}Malloc` and pass that, or use `{prefix}MallocManaged`"
        elif address < _NULL_PAGE:
            what, detail = "a null pointer", f"{subject} is null"
        else:
            what, detail = "a wild pointer", f"{subject} is {address:#x}, which is in no allocation"
        headline = f"`{kernel.name}` used {what}"
        finding = dataclasses.replace(finding, index=None, size=None, address=address)
        return dataclasses.replace(finding, kind=kind, headline=headline, detail=detail, help=help)

    def _is_virtual(self, finding: Finding) -> bool:
        """Whether its line calls a method that the program declares as virtual, or deletes such an object."""
        code = "\n".join(source.code for source in self._state.executable.sources.values())
        methods = re.findall(r"\bvirtual\b[^;{(]*?(operator|\w+)\s*\(", code)
        line = finding.span.text if finding.span else ""
        return any(name == "operator" or re.search(rf"\b{name}\s*\(|\bdelete\b", line) for name in methods)

    def _is_on_host(self, address: int) -> bool:
        if self._memory.find(address):
            return False
        with contextlib.suppress(OSError):
            maps = Path(f"/proc/{self._state.child.pid}/maps").read_text(errors="replace")
            return any(int(a, 16) <= address < int(b, 16) for a, b in re.findall(r"(?m)^(\w+)-(\w+)", maps))
        return address >= _NULL_PAGE

    def host_crash(self, crash: ApiCall) -> Finding:
        number, address, stack, stack_start, _ = crash.arguments
        allocation, prefix = self._memory.find(address), self._state.prefix
        kind: FindingKind
        kind, detail = "crash", ""
        if number == signal.SIGABRT and (thrown := _UNCAUGHT.search(self._state.child.stderr.text[-_LONGEST_TEXT:])):
            what, help = f"threw a `{re.sub(_INLINE_NAMESPACE, '', thrown[1])}` that nothing caught", ""
            detail = thrown[2] or ""
        elif number != signal.SIGSEGV or not stack:
            what, help = _CRASHES.get(number, ("crashed", ""))
        elif allocation and allocation.freed is not None:
            kind, what, help = "use-after-free", "used memory that had been freed", ""
            detail = f"{self._memory.title(allocation)} was freed at {self._state.place(allocation.freed)}"
        elif allocation and allocation.space in ("device", "variable", "lent"):
            kind, what = "device-pointer", "used a device pointer"
            detail = f"this is {self._memory.title(allocation)}"
            help = f"only kernels can reach it: copy it with `{prefix}Memcpy`, or use `{prefix}MallocManaged`"
        elif allocation:
            kind, what, help = "out-of-bounds", f"went outside {self._memory.title(allocation)}", ""
        elif 0 <= address < _NULL_PAGE:
            what, help = "used a null pointer", "check the results of `malloc`, `fopen` and the like, and `argc`"
        elif stack - _NULL_PAGE < address < stack_start - _LEAST_STACK:
            what, help = "overflowed its stack", "allocate large arrays with `malloc`, and check that recursion ends"
        else:
            what, help = "used a bad pointer", "look for an index out of range, or a pointer that was never set"
        return self._state.located(Finding(kind, f"the host {what}", detail=detail, help=help), crash.site)
