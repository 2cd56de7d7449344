"""The arguments of a BLAS routine, found by the names that blas_routines.h gives them.

So one job serves a routine in all its types, and in its batched, strided and `Ex` forms.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries import data_types, operands
from nbgpu.programs.cuda_api.libraries.calls import Choices, LibraryCall
from nbgpu.programs.cuda_api.libraries.data_types import DType
from nbgpu.programs.cuda_api.libraries.operands import Operand
from nbgpu.programs.cuda_api.libraries.statuses import BAD_VALUE, UNSUPPORTED
from nbgpu.programs.cuda_api.state import Refusal
from nbgpu.programs.cuda_api.streams import LEGACY

OPERATIONS: Choices = {"OP_N": (0, 111), "OP_T": (1, 112), "OP_C": (2, 113)}
_FILL_MODES: Choices = {"FILL_MODE_LOWER": (0, 122), "FILL_MODE_UPPER": (1, 121)}
_SIDES: Choices = {"SIDE_LEFT": (0, 141), "SIDE_RIGHT": (1, 142)}
_DIAGONALS: Choices = {"DIAG_NON_UNIT": (0, 131), "DIAG_UNIT": (1, 132)}
_MOST_PRODUCTS = 1 << 34

Scalar = Callable[[], HostArray]
"""Gives its value when the work is done. The host's was read at the call, and the device's is read only then."""


@dataclass(eq=False)
class BlasHandle:
    settings: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Operation:
    """What is done to a matrix before it is used."""

    transposes: bool
    conjugates: bool = False

    @classmethod
    def of(cls, call: LibraryCall, name: str, number: int | None = None) -> Operation:
        member = call.choice(name, OPERATIONS, number)
        return cls(member != "OP_N", member == "OP_C")

    def __call__(self, matrices: HostArray) -> HostArray:
        matrices = matrices.swapaxes(-1, -2) if self.transposes else matrices
        return matrices.conj() if self.conjugates else matrices

    def shape(self, rows: int, columns: int) -> tuple[int, int]:
        """After it, given the shape before it; or the other way round."""
        return (columns, rows) if self.transposes else (rows, columns)


def data_type(call: LibraryCall, name: str, number: int) -> DType:
    if number not in data_types.BY_NUMBER:
        raise Refusal(UNSUPPORTED, f"does not take the type {number} as `{name}` on the cpu device")
    return data_types.BY_NUMBER[number]


def type_name(call: LibraryCall, dtype: DType) -> str:
    return f"{call.state.prefix.upper()}_{data_types.NAMES[dtype]}"


def product(call: LibraryCall, left: HostArray, right: HostArray) -> HostArray:
    """Laid out column by column, as it will be stored. A large one is done in parts, so that it can be stopped."""
    (_, m, k), n, count = left.shape, right.shape[2], max(len(left), len(right))
    columns, step = np.empty((count, n, m), np.result_type(left, right)), _MOST_PRODUCTS // max(count * m * k, 1) + 1
    for start in range(0, n, step):
        if start:
            call.state.agent.flush()
        part = slice(start, start + step)
        np.matmul(right.swapaxes(1, 2)[:, part], left.swapaxes(1, 2), out=columns[:, part])
    return columns.swapaxes(1, 2)


def scaled_sum(*terms: tuple[HostArray, Callable[[], HostArray]]) -> HostArray:
    """A term whose factor is zero is not worked out, so its arrays are not read and may hold anything."""
    parts = [term() if np.all(factor == 1) else factor * term() for factor, term in terms if np.any(factor)]
    return sum(parts[1:], parts[0]) if parts else np.zeros((), np.float32)


def scalar(call: LibraryCall, name: str, dtype: DType, on_device: bool, length: int = 1) -> Scalar:
    """With a length of 1 it has no dimensions."""
    shape = (length,) * (length > 1)
    if on_device:
        help = "the pointer mode is `DEVICE`, so scalars must be on the device too"
        return lambda: operands.flat(call, name, dtype, length, help).read().reshape(shape).copy()
    help = "the pointer mode is `HOST`: pass the address of a host variable, or set the mode to `DEVICE`"
    value = data_types.widened(np.frombuffer(call.read(name, dtype.itemsize * length, help), dtype)).reshape(shape)
    return lambda: value


class BlasArguments:
    def __init__(self, call: LibraryCall) -> None:
        self.call = call
        settings = call.look_up("handle", BlasHandle).settings
        self._stream, self._on_device = settings.get("stream", 0), bool(settings.get("pointerMode"))
        self.count = call.size("batchCount") if "batchCount" in call else 1

    def sizes(self, *names: str) -> list[int]:
        return [self.call.size(name) for name in names]

    def operation(self, name: str = "trans") -> Operation:
        return Operation.of(self.call, name)

    @property
    def is_upper(self) -> bool:
        return self.call.choice("uplo", _FILL_MODES) == "FILL_MODE_UPPER"

    @property
    def is_left(self) -> bool:
        return self.call.choice("side", _SIDES) == "SIDE_LEFT"

    @property
    def has_unit_diagonal(self) -> bool:
        return "diag" in self.call and self.call.choice("diag", _DIAGONALS) == "DIAG_UNIT"

    def dtype(self, name: str) -> DType:
        call = self.call
        if (key := f"{name}type") in call:
            return data_type(call, key, call[key])
        return data_types.IN_C[call.routine.types[name if name in call else f"{name}array"].rstrip("* ")]

    def scalar(self, name: str, dtype: DType | None = None, length: int = 1) -> Scalar:
        return scalar(self.call, name, self.dtype(name) if dtype is None else dtype, self._on_device, length)

    def result(self, name: str) -> Callable[[HostArray], None]:
        """Gives the function that sets it, on the side that the pointer mode names."""
        call, dtype = self.call, self.dtype(name)
        if self._on_device:
            help = "the pointer mode is `DEVICE`, so results go to the device too"
            return lambda value: operands.flat(call, name, dtype, value.size, help).write(value)
        call.require_host(name, "the pointer mode is `HOST`: pass a host variable's address, or set it to `DEVICE`")
        if capture := call.runtime.streams.find(self._stream or LEGACY).capture:  # The host would have to wait.
            call.runtime.streams.forbid_capture(only=capture)
        call.state.release_output()
        call.waits = True
        return lambda value: call.write(name, data_types.narrowed(value, dtype).tobytes())

    def array(self, name: str, shape: tuple[int, ...], steps: tuple[int, ...], layout: str = "") -> Operand:
        call, dtype = self.call, self.dtype(name)
        if name not in call:
            return Operand(call, f"{name}array", call[f"{name}array"], dtype, shape, steps, layout, self.count, None)
        stride = call.get(f"stride{name}")
        if self.count > 1:
            layout += f", {self.count} times with `stride{name}` = {stride}"
        return Operand(call, name, call[name], dtype, shape, steps, layout, self.count, stride)

    def vector(self, name: str, length: int, may_repeat: bool = False) -> Operand:
        step = self.call[f"inc{name}"]
        if not (step or may_repeat):
            raise Refusal(BAD_VALUE, f"was given 0 as `inc{name}`", help="it is 1 for elements that lie side by side")
        return self.array(name, (length,), (step,), f"{length:,} long with `inc{name}` = {step}")

    def matrix(self, name: str, rows: int, columns: int) -> Operand:
        key = f"ld{name.lower()}"
        step = self.call[key]
        by_rows = (
            "BLAS stores a matrix column by column, so to it a row-major array is the transpose; "
            "for a row-major `C = A B`, ask for `B A` with `m` and `n` swapped"
        )
        if step < max(rows, 1):
            detail = (
                f"`{name}` is {rows} \u00d7 {columns} as it is stored, so its columns are at least {max(rows, 1)} apart"
            )
            raise Refusal(BAD_VALUE, f"was given {step} as `{key}`", detail, by_rows * (step >= columns > 0))
        matrix = self.array(name, (rows, columns), (1, step), f"{rows} \u00d7 {columns} with `{key}` = {step}")
        fits = (rows - 1) * step + columns if step >= columns and self.count == 1 else np.inf
        return dataclasses.replace(matrix, overrun_help=lambda room: by_rows * (fits <= room))

    def submit(self, work: Callable[[], None], *sizes: int) -> None:
        """There is nothing to do if one of the result's `sizes` is zero."""
        if all((self.count, *sizes)):
            self.call.submit(self._stream, work)
