"""An extension that has been built, and its calls. programs/native/pytorch.cu is the other end."""

from __future__ import annotations

import array
import builtins
import threading
from collections.abc import Sequence
from typing import Any

import torch

from nbgpu.api.adapters import gap
from nbgpu.backends.cpu.device import CpuDevice
from nbgpu.compat.torch import failures, operators, storages, values
from nbgpu.compat.torch.loans import Loans
from nbgpu.diagnostics import Finding
from nbgpu.errors import CompileError, KernelTimeout, ProgramError, stopped
from nbgpu.programs.building import Executable
from nbgpu.programs.cuda_api.agent import Ended, Site
from nbgpu.programs.process import Flooded, Invocation, TimedOut
from nbgpu.programs.resident import Observer, Resident

_FOR_KERNELS = "zeros", "ones", "full", "empty", ".new_", ".contiguous", ".clone"
"""What these make is likely to be given to a kernel next."""
_UNWRITTEN = "empty", ".new_empty"


class Mismatch(Exception):
    """The arguments do not fit the function."""


class Extension:
    """Its process starts again whenever it has been lost."""

    def __init__(self, name: str, executable: Executable, device: CpuDevice, timeout: float | None) -> None:
        self._invocation = Invocation(timeout=timeout, name=name)
        self.name, self.executable, self.device = name, executable, device
        self._lock, self._is_in_call = threading.RLock(), False
        self._talk: _Conversation | None = None

    def start(self) -> Any:
        """Gives what its bindings define."""
        self.close()
        self._talk = _Conversation(self.name, Resident(self.executable, self.device, self._invocation))
        return self._hold(self._talk, None)

    def call(self, number: int, args: Sequence[Any], observer: Observer | None = None) -> Any:
        with self._lock, torch._C.DisableTorchFunction():
            if self._is_in_call:
                raise gap("torch.utils.cpp_extension", f"`{self.name}` cannot be called while it is running a call")
            if self._talk is None or not self._talk.resident.is_alive:
                self.start()
            assert self._talk
            self._talk.resident.state.observer = observer
            return self._hold(self._talk, (number, args))

    def _hold(self, talk: _Conversation, request: tuple[int, Sequence[Any]] | None) -> Any:
        self._is_in_call = True
        try:
            return talk.hold(request)
        except CompileError as error:  # It has come to code that was left out.
            raise failures.build_error(error) from None
        except TimedOut as reason:
            help = "look for a loop that never ends; or use a smaller problem, or raise the timeout"
            raise KernelTimeout(f"`{self.name}` was stopped {reason}", help) from None
        except Flooded as reason:
            raise ProgramError(f"`{self.name}` was stopped, as {reason}", "print less") from None
        except KeyboardInterrupt as interrupt:
            raise stopped(f"`{self.name}`", interrupt) from None
        finally:
            self._is_in_call = False
            if not talk.is_waiting:
                self.close()

    def close(self) -> None:
        if self._talk:
            self._talk.resident.close()
        self._talk = None


class _Conversation:
    """With one process."""

    def __init__(self, name: str, resident: Resident) -> None:
        self._name, self.resident, self._loans = name, resident, Loans(resident)
        self.is_waiting = False
        """It is between two calls, and so can take another."""
        self._python_error: BaseException | None = None
        self._thrown_at: Site = ()

    def hold(self, request: tuple[int, Sequence[Any]] | None) -> Any:
        """One call, or with no request the start."""
        state, loans = self.resident.state, self._loans
        state.begin_call()
        self._python_error, self._thrown_at = None, ()
        try:
            if request:
                self._ask(request)
            name, given = self._serve()
        except Ended:
            status, cause = self.resident.ending()
            causes = [finding for finding in state.findings if finding.severity == "error" and finding is not cause]
            raise (failures.fault(causes) if causes and not cause else self._crash(status, cause)) from None
        finally:
            loans.end_call()
            state.show_output()
        self.is_waiting = True
        return self._outcome(name, given)

    def _crash(self, status: int, cause: Finding | None) -> BaseException:
        self._show([finding for finding in self.resident.state.findings if finding is not cause])
        return failures.crash(self._name, status, cause)

    def _ask(self, request: tuple[int, Sequence[Any]]) -> None:
        held = dict(self._loans.tensors)
        try:
            self._reply(request, settles=True)
        except values.Unfit:
            self._loans.tensors = held
            raise Mismatch from None
        self.is_waiting = False

    def _reply(self, value: Any, is_fine: bool = True, settles: bool = False) -> None:
        words = [int(is_fine)]
        self._loans.settles = settles
        values.write(value, words, self._loans)
        self.resident.reply(array.array("q", words).tobytes())

    def _serve(self) -> tuple[str, list[Any]]:
        """Up to the message that ends the call."""
        while True:
            words = iter(self.resident.receive())
            name, given = values.read(words, self._loans), values.read(words, self._loans)
            self._loans.release(words)
            if name == "!throw":
                self._thrown_at = self.resident.state.request.site
                self._reply(None)
            elif name[0] == "!" and name != "!=":
                return name, given
            else:
                self._answer(name, given)

    def _answer(self, name: str, given: list[Any]) -> None:
        loans = self._loans
        if name == "address":
            return self._reply(loans.address(*given))
        if self.resident.state.sticky_error and name != "set_grad_enabled":  # Or it might loop on what is not there.
            return self._reply("CUDA error: an earlier kernel has failed", is_fine=False)
        copies = loans.copies_among(given)
        try:
            for copy in copies:
                copy.store()
            result = operators.run(name, given)
            for copy in copies:
                copy.load()
            if name.startswith(_UNWRITTEN) and (found := storages.mark_of(result)):
                storages.settle(result, found, is_written=False)
            return self._reply(result, settles=name.startswith(_FOR_KERNELS))
        except values.Unfit as unfit:
            self._python_error = gap(f"torch.{name.lstrip('.')}", f"it gives {unfit}, which C++ cannot hold here")
        except Exception as error:
            self._python_error = error.with_traceback(None)
        return self._reply(str(self._python_error), is_fine=False)

    def _outcome(self, name: str, given: list[Any]) -> Any:
        state = self.resident.state
        if state.findings:
            # A call that failed is the extension's own business if it has taken the error, and gone on.
            is_unhandled = given[1] if name == "!return" else given[:1] == ["CUDA"]
            errors = [finding for finding in state.findings if finding.severity == "error"]
            fatal = [error for error in errors if is_unhandled or error not in state.refusals]
            self._show([finding for finding in state.findings if finding not in fatal])
            if fatal:
                raise failures.fault(fatal)
        if name == "!return":
            return given[0]
        if name == "!mismatch":
            raise Mismatch
        kind, message = given
        error = self._python_error if kind == "Python" else None
        error, self._python_error = error or getattr(builtins, kind, RuntimeError)(message), None
        raise failures.with_place(error, state.spans(self._thrown_at) if self._thrown_at else ())

    def _show(self, findings: Sequence[Finding]) -> None:
        for finding in map(failures.reworded, findings):
            self.resident.state.child.stderr.add(f"{finding.severity}: {finding}\n\n")
