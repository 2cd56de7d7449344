"""Takes each call of a library's routine to its job."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable

from nbgpu.programs.cuda_api.libraries import statuses
from nbgpu.programs.cuda_api.libraries.calls import LibraryCall, Routine, Runtime
from nbgpu.programs.cuda_api.state import Refusal, serves

_MODULES = {
    "blas": ("blas_setup", "blas_level1", "blas_level2", "blas_level3", "blas_factors"),
    "blasLt": ("lt_descriptors", "lt_matmul"),
    "fft": ("fft",),
    "rand": ("rand",),
}
# The major, minor and patch numbers that the headers state.
_VERSIONS = {"blas": (12, 0, 0), "blasLt": (12, 0, 0), "fft": (11, 0, 0), "rand": (10, 3, 0)}
_AFTER_A_FAULT = ("destroy", "close", "version", "property")


@functools.cache
def jobs(library: str) -> dict[str, Callable[[LibraryCall], None]]:
    """Imported only for a program that calls the library."""
    modules = [importlib.import_module(f"{__package__}.{name}") for name in _MODULES[library]]
    members = [member for module in modules for member in vars(module).values()]
    own = {job: member for member in members for job in getattr(member, "served", ())}
    return {"version": _version, "property": _property, "lacking": _lacking, **own}


def _lacking(call: LibraryCall) -> None:
    help = "the manual's page on libraries lists the routines that it has"
    raise Refusal(statuses.UNSUPPORTED, "is not supported on the cpu device", help=help)


def _version(call: LibraryCall) -> None:
    major, minor, patch = _VERSIONS[call.routine.library]
    call.state.give(
        call["version"], "i", major * (10000 if "blas" in call.routine.library else 1000) + minor * 100 + patch
    )


def _property(call: LibraryCall) -> None:
    parts = {"MAJOR_VERSION": (0, 0), "MINOR_VERSION": (1, 1), "PATCH_LEVEL": (2, 2)}
    call.choice("type", parts)
    call.state.give(call["value"], "i", _VERSIONS[call.routine.library][call["type"]])


class Libraries:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._routines: dict[int, Routine] = {}

    @serves("Library")
    def call(self, text: int, length: int, *words: int) -> None:
        state = self._runtime.state
        if text not in self._routines:
            self._routines[text] = Routine.parse(state.agent.read((text, length))[0].decode())
        routine = self._routines[text]
        try:
            if state.sticky_error and routine.job not in _AFTER_A_FAULT:
                raise Refusal(statuses.EARLIER_FAULT)
            jobs(routine.library)[routine.job](LibraryCall(self._runtime, routine, words))
        except Refusal as refusal:
            refusal.subject = f"`{routine.name}`"
            refusal.status = statuses.status(routine.vendor, routine.library, refusal.code)
            raise
