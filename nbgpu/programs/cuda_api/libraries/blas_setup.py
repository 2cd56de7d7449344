"""cuBLAS's handle with its settings, and its copies of vectors and matrices."""

from __future__ import annotations

from nbgpu.programs.cuda_api.libraries.blas_arguments import BlasHandle
from nbgpu.programs.cuda_api.libraries.calls import LibraryCall
from nbgpu.programs.cuda_api.libraries.statuses import BAD_VALUE
from nbgpu.programs.cuda_api.state import Refusal, serves
from nbgpu.programs.cuda_api.streams import LEGACY

_ANY_DIRECTION = 4


@serves("create")
def create(call: LibraryCall) -> None:
    call.create("handle", BlasHandle())


@serves("destroy")
def destroy(call: LibraryCall) -> None:
    call.destroy("handle", BlasHandle)


@serves("set")
def set_setting(call: LibraryCall) -> None:
    _, name = call.routine.types
    handle = call.look_up("handle", BlasHandle)
    if name == "stream":
        call.runtime.streams.find(call[name])
    elif name == "pointerMode":
        call.choice(name, {"POINTER_MODE_HOST": (0, 0), "POINTER_MODE_DEVICE": (1, 1)})
    handle.settings[name] = call[name]


@serves("get")
def get_setting(call: LibraryCall) -> None:
    _, name = call.routine.types
    call.state.give(
        call[name], "q" if name == "stream" else "i", call.look_up("handle", BlasHandle).settings.get(name, 0)
    )


@serves("workspace")
def set_workspace(call: LibraryCall) -> None:
    call.look_up("handle", BlasHandle)


@serves("upload", "download")
def copy(call: LibraryCall) -> None:
    """A vector is copied as a matrix of one row."""
    if "n" in call:
        (source, target), steps, rows, columns = "xy", ("incx", "incy"), 1, call.size("n")
    else:
        (source, target), steps, rows, columns = "AB", ("lda", "ldb"), call.size("rows"), call.size("cols")
    for name, least in (("elemSize", 1), *((step, max(rows, 1)) for step in steps)):
        if call[name] < least:
            raise Refusal(BAD_VALUE, f"was given {call[name]} as `{name}`", f"it must be at least {least}")
    if not (rows and columns):
        return
    on_device, memory = target if call.job == "upload" else source, call.runtime.memory
    if call[on_device] and not (memory.find(call[on_device]) or memory.mirror_at(call[on_device])):
        help = "the source comes first, and then the destination"
        raise Refusal(BAD_VALUE, f"was given a host pointer as `{on_device}`", help=help, kind="host-pointer")
    width, source_pitch, target_pitch = (call["elemSize"] * size for size in (rows, call[steps[0]], call[steps[1]]))
    if width == source_pitch == target_pitch:
        width = source_pitch = target_pitch = width * columns
        columns = 1
    sides = call[target], call.host_room, target_pitch, call[source], call.host_room, source_pitch
    call.runtime.copies.copy(
        *sides, width, columns, _ANY_DIRECTION, call.get("stream") or LEGACY, title=call.routine.name
    )
