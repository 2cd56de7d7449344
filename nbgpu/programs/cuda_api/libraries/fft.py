"""cuFFT: plans, and their transforms. As in cuFFT, neither direction is normalised."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries import data_types
from nbgpu.programs.cuda_api.libraries.calls import LibraryCall
from nbgpu.programs.cuda_api.libraries.data_types import DType
from nbgpu.programs.cuda_api.libraries.operands import Operand
from nbgpu.programs.cuda_api.libraries.statuses import BAD_HANDLE, BAD_SIZE, BAD_TYPE, BAD_VALUE
from nbgpu.programs.cuda_api.state import Refusal, serves

# The name of each type of transform, and those of its input's and its output's elements.
_TYPES = {
    0x29: ("C2C", "C_32F", "C_32F"),
    0x2A: ("R2C", "R_32F", "C_32F"),
    0x2C: ("C2R", "C_32F", "R_32F"),
    0x69: ("Z2Z", "C_64F", "C_64F"),
    0x6A: ("D2Z", "R_64F", "C_64F"),
    0x6C: ("Z2D", "C_64F", "R_64F"),
}
_FORWARD, _INVERSE = -1, 1
# cuFFT's handle is an `int`.
_HANDLE_BITS, _HANDLE_MARK = 0x0FFF_FFFF, 0x6000_0000


@dataclass(frozen=True)
class _Layout:
    """Of the input or the output, in elements of its own type."""

    dtype: DType
    shape: tuple[int, ...]
    embedding: tuple[int, ...] | None = None
    """The shape of the array that each signal lies in. With None they are packed, one after another."""
    step: int = 1
    distance: int = 0


@dataclass(frozen=True)
class _Transform:
    sizes: tuple[int, ...]
    batch: int
    source: _Layout
    target: _Layout


@dataclass(eq=False)
class _Plan:
    transform: _Transform | None = None
    stream: int = 0


def _element_types(call: LibraryCall) -> tuple[DType, DType]:
    if "type" in call:
        if call["type"] not in _TYPES:
            raise Refusal(BAD_TYPE, f"was given {call['type']} as `type`", help=f"write {call.spelt('C2C')}, for one")
        _, first, second = _TYPES[call["type"]]
    else:
        dtypes = (data_types.BY_NUMBER.get(call[name]) for name in ("inputtype", "outputtype"))
        first, second = ("" if dtype is None else data_types.NAMES[dtype] for dtype in dtypes)
        if first[1:] != second[1:] or not first.endswith(("16F", "16BF", "32F", "64F")) or first[0] == second[0] == "R":
            raise Refusal(BAD_TYPE, "wants an input and an output of one precision, at least one of them complex")
    return data_types.BY_NAME[first], data_types.BY_NAME[second]


def _transform(call: LibraryCall) -> _Transform:
    if not 1 <= call.get("rank", 1) <= 3:
        raise Refusal(BAD_SIZE, f"was given {call['rank']} as `rank`", "a transform has 1, 2 or 3 dimensions")
    sizes = call.integers("n", call["rank"]) if "n" in call else tuple(call[n] for n in ("nx", "ny", "nz") if n in call)
    dtypes, batch = _element_types(call), call.get("batch", 1)
    if min(*sizes, batch) < 1:
        raise Refusal(BAD_SIZE, "was given a size below 1", f"it is {batch} times {_extent(sizes)}")
    if dtypes[0].itemsize + dtypes[1].itemsize <= 8 and any(size & size - 1 for size in sizes):
        raise Refusal(BAD_SIZE, f"was given {_extent(sizes)} as its size", "in half precision each is a power of two")
    is_real = not all(map(data_types.is_complex, dtypes))
    layouts = []
    for dtype, letter, name in zip(dtypes, "io", ("inembed", "onembed"), strict=True):
        shape = (*sizes[:-1], sizes[-1] // 2 + 1) if is_real and data_types.is_complex(dtype) else sizes
        layout = _Layout(dtype, shape)
        if call.get("inembed") and call.get("onembed"):  # Or else the strides are ignored too.
            embedding, step, distance = (
                call.integers(name, len(sizes)),
                call[f"{letter}stride"],
                call[f"{letter}dist"],
            )
            if any(outer < inner for outer, inner in zip(embedding[1:], shape[1:], strict=True)):
                detail = f"it is {_extent(embedding)}, and each signal is {_extent(shape)}"
                raise Refusal(BAD_VALUE, f"was given an `{name}` that is too small", detail)
            if step < 1 or distance < 0:
                raise Refusal(BAD_VALUE, f"was given {step} as `{letter}stride` and {distance} as `{letter}dist`")
            layout = _Layout(dtype, shape, embedding, step, distance)
        layouts.append(layout)
    if bool(call.get("inembed")) != bool(call.get("onembed")) or (
        not call.get("inembed") and max(call.get("istride"), call.get("ostride")) > 1
    ):
        detail = "without both `inembed` and `onembed`, the signals are taken to be packed one after another"
        call.remark("call", "ignores its strides and distances", detail, "pass the sizes, `n`, for both")
    return _Transform(sizes, batch, *layouts)


def _extent(sizes: tuple[int, ...]) -> str:
    return " \u00d7 ".join(map(str, sizes))


@serves("create", "plan")
def create(call: LibraryCall) -> None:
    plan, streams = _Plan(_transform(call) if call.job == "plan" else None), call.runtime.streams
    number = streams.new_handle(plan)
    streams.handles[handle := number >> 4 & _HANDLE_BITS | _HANDLE_MARK] = streams.handles.pop(number)
    call.state.give(call["plan"], "i" if call.routine.vendor == "cu" else "q", handle)


@serves("make", "size")
def make(call: LibraryCall) -> None:
    """No transform needs a work area."""
    plan = call.look_up("plan", _Plan) if "plan" in call else _Plan()
    transform = _transform(call) if "nx" in call or "n" in call else None
    if call.job == "make":
        plan.transform = transform
    if call["workSize"] or call.job == "size":
        call.state.give(call["workSize"], "q", 0)


@serves("destroy")
def destroy(call: LibraryCall) -> None:
    call.destroy("plan", _Plan)


@serves("workspace")
def set_work_area(call: LibraryCall) -> None:
    call.look_up("plan", _Plan)


@serves("stream")
def set_stream(call: LibraryCall) -> None:
    plan = call.look_up("plan", _Plan)
    call.runtime.streams.find(call["stream"])
    plan.stream = call["stream"]


def _operand(call: LibraryCall, name: str, transform: _Transform, layout: _Layout) -> Operand:
    is_real, in_place = not data_types.is_complex(layout.dtype), call["idata"] == call["odata"]
    if call[name] % (alignment := layout.dtype.itemsize * 2) and is_real:
        detail = f"real data must be aligned as complex numbers are, at a multiple of {alignment} bytes"
        raise Refusal(BAD_VALUE, f"was given a misaligned `{name}`", detail, kind="misaligned")
    embedding, distance, help = layout.embedding, layout.distance, ""
    if embedding is None:
        last = layout.shape[-1]
        embedding = (*layout.shape[:-1], 2 * (last // 2 + 1) if is_real and in_place else last)
        distance = math.prod(embedding)
    if in_place and transform.source.dtype != transform.target.dtype:
        half = transform.sizes[-1] // 2 + 1
        help = f"in place, each row needs room for {half} complex numbers, which is {2 * half} real ones"
    elif layout.shape != transform.sizes:
        help = f"each row of the spectrum has n / 2 + 1 = {layout.shape[-1]} complex numbers"
    steps = tuple(layout.step * math.prod(embedding[axis + 1 :]) for axis in range(len(embedding)))
    words = f"{transform.batch} times " * (transform.batch > 1) + _extent(layout.shape)
    words += f" in arrays of {_extent(embedding)}" * (embedding[1:] != layout.shape[1:])
    words += f", {layout.step} apart" * (layout.step > 1)
    operand = Operand(call, name, call[name], layout.dtype, layout.shape, steps, words, transform.batch, distance)
    return dataclasses.replace(operand, overrun_help=lambda room: help)


def _check_type(call: LibraryCall, transform: _Transform) -> None:
    declared = [call.routine.types[name].rstrip("* ") for name in ("idata", "odata")]
    planned = [layout.dtype for layout in (transform.source, transform.target)]
    if "void" not in declared and [data_types.IN_C[name] for name in declared] != planned:
        names = [data_types.NAMES[dtype] for dtype in planned]
        right = next((f"Exec{kind}" for kind, *elements in _TYPES.values() if elements == names), "XtExec")
        raise Refusal(BAD_TYPE, "was given a plan for another type of transform", help=f"call {call.spelt(right)}")


@serves("execute")
def execute(call: LibraryCall) -> None:
    plan = call.look_up("plan", _Plan)
    if (transform := plan.transform) is None:
        help = f"call {call.spelt('MakePlan1d')} or one of its kin first"
        raise Refusal(BAD_HANDLE, "was given a plan that has no sizes yet", help=help)
    _check_type(call, transform)
    source = _operand(call, "idata", transform, transform.source)
    target = _operand(call, "odata", transform, transform.target)
    if source.dtype == target.dtype and call["direction"] not in (_FORWARD, _INVERSE):
        raise Refusal(BAD_VALUE, f"was given {call['direction']} as `direction`", "forward is -1, and inverse is 1")
    axes = tuple(range(1, 1 + len(transform.sizes)))

    def transformed(values: HostArray) -> HostArray:
        if not data_types.is_complex(source.dtype):
            return np.fft.rfftn(values, axes=axes)
        if not data_types.is_complex(target.dtype):
            return np.fft.irfftn(values, transform.sizes, axes, norm="forward")
        if call["direction"] == _FORWARD:
            return np.fft.fftn(values, axes=axes)
        return np.fft.ifftn(values, axes=axes, norm="forward")

    def work() -> None:
        values = transformed(source.read())
        target.check_apart(*[source] * (source.address != target.address))
        target.write(values)

    call.submit(plan.stream, work)
