"""`cublasLtMatmul`, the search for its algorithm, and `cublasLtMatrixTransform`."""

from __future__ import annotations

import struct

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries import blas_arguments, blas_precision, data_types, lt_descriptors
from nbgpu.programs.cuda_api.libraries.blas_arguments import BlasHandle, Operation, Scalar, data_type, scaled_sum
from nbgpu.programs.cuda_api.libraries.calls import Choices, LibraryCall
from nbgpu.programs.cuda_api.libraries.data_types import DType
from nbgpu.programs.cuda_api.libraries.lt_epilogues import Epilogue, give_largest, scale_factor
from nbgpu.programs.cuda_api.libraries.operands import Operand
from nbgpu.programs.cuda_api.libraries.statuses import BAD_VALUE, UNSUPPORTED
from nbgpu.programs.cuda_api.state import Refusal, serves

_POINTER_MODES: Choices = {
    "HOST": (0, 0),
    "DEVICE": (1, 1),
    "DEVICE_VECTOR": (2, None),
    "ALPHA_DEVICE_VECTOR_BETA_ZERO": (3, None),
    "ALPHA_DEVICE_VECTOR_BETA_HOST": (4, 4),
}
_FULL = 2


def _check_handle(call: LibraryCall) -> None:
    """cuBLAS's own handle serves too."""
    if not isinstance(call.runtime.streams.handles.get(call["handle"]), BlasHandle):
        call.look_up("handle", lt_descriptors.LtHandle)


def _matrix(call: LibraryCall, name: str) -> Operand:
    layout = lt_descriptors.attributes(call, f"{name}desc")
    rows, columns, step, count = (layout[key] for key in ("rows", "cols", "ld", "batch_count"))
    if layout["order"] not in (0, 1) or layout["plane_offset"]:
        help = f"use {call.spelt('ORDER_COL')} or {call.spelt('ORDER_ROW')}, with complex numbers interleaved"
        raise Refusal(UNSUPPORTED, f"does not take the tiled or planar layout of `{name}` on the cpu device", help=help)
    least, lines = (columns, "rows") if layout["order"] else (rows, "columns")
    words = f"{rows} \u00d7 {columns}"
    if min(rows, columns, count) < 0:
        raise Refusal(BAD_VALUE, f"was given a size below zero in `{name}desc`", f"it is {count} times {words}")
    if step < least:
        detail = f"`{name}` is {words}, and is stored by {lines}, so those are at least {least} apart"
        raise Refusal(BAD_VALUE, f"was given {step} as the `ld` of `{name}desc`", detail)
    mode = call.choice("BATCH_MODE", {"STRIDED": (0, 0), "POINTER_ARRAY": (1, None)}, layout["batch_mode"])
    stride = layout["strided_batch_offset"] if mode == "STRIDED" else None
    words += f" with `ld` = {step}" + f", {count} times with a stride of {stride}" * (count > 1 and stride is not None)
    dtype, steps = data_type(call, f"{name}desc", layout["type"]), (step, 1) if layout["order"] else (1, step)
    return Operand(call, name, call.get(name), dtype, (rows, columns), steps, words, count, stride)


def _check_shapes(result: Operand, *inputs: tuple[Operand, Operation, tuple[int, ...]]) -> None:
    """Each input comes with the shape that it must have after its operation."""
    for matrix, operation, shape in inputs:
        if matrix.shape != (wanted := operation.shape(*shape)):
            given, needed, target = ("{} \u00d7 {}".format(*sizes) for sizes in (matrix.shape, wanted, result.shape))
            detail = f"`{matrix.name}` is {given}, and for a `{result.name}` of {target} it must be {needed}"
            help = "a layout gives a matrix as it is stored, before it is transposed" * (matrix.shape == wanted[::-1])
            raise Refusal(BAD_VALUE, "was given layouts that do not fit each other", detail, help)
        if matrix.count not in (1, result.count):
            detail = f"`{matrix.name}` has {matrix.count}, and `{result.name}` has {result.count}"
            raise Refusal(BAD_VALUE, "was given layouts with different batch counts", detail)


class _Product:
    """All that the descriptors say."""

    def __init__(self, call: LibraryCall) -> None:
        _check_handle(call)
        self._call = call
        self.settings = settings = lt_descriptors.attributes(call, "computeDesc")
        self.first, self.second, third = (Operation.of(call, f"TRANS{x}", settings[f"trans{x.lower()}"]) for x in "ABC")
        self.a, self.b, self.d = (_matrix(call, name) for name in "ABD")
        self.c = _matrix(call, "C") if call["Cdesc"] else self.d
        (m, n), k = self.d.shape, self.first.shape(*self.a.shape)[1]
        _check_shapes(self.d, (self.a, self.first, (m, k)), (self.b, self.second, (k, n)), (self.c, third, (m, n)))
        lacking = [
            key for key, value in settings.items() if value and key.endswith(("scale_mode", "out_scale_pointer"))
        ]
        for key in lacking + ["transc"] * third.transposes + ["fill_mode"] * (settings["fill_mode"] != _FULL):
            raise Refusal(UNSUPPORTED, f"takes only the default `{key.upper()}` on the cpu device")
        self.scale_type = self._checked_scale_type()
        self.epilogue = Epilogue(call, settings, self.d, self.a.dtype, self.c.dtype)

    def _checked_scale_type(self) -> DType:
        call, (a, b, d) = self._call, (matrix.dtype for matrix in (self.a, self.b, self.d))
        precision = blas_precision.of_compute_type(call, "COMPUTE_TYPE", self.settings["compute_type"])
        given = data_type(call, "SCALE_TYPE", self.settings["scale_type"])
        if precision == "32F" and data_types.is_fp8(a) and data_types.is_fp8(b) and not data_types.is_complex(d):
            allowed: list[DType] = [np.dtype(np.float32)]
        elif precision == "32I" and a == b == d == np.int8:
            allowed = [np.dtype(np.float32), np.dtype(np.int32)]
        else:
            blas_precision.check(call, precision, a, b, d)
            allowed = [blas_precision.scale_type(precision, d)]
        if given not in allowed or data_types.is_complex(self.c.dtype) != data_types.is_complex(d):
            names = [blas_arguments.type_name(call, dtype) for dtype in (given, allowed[0], self.c.dtype)]
            what = (
                f"does not take {names[0]} as its scale type" if given not in allowed else f"takes no `C` of {names[2]}"
            )
            raise Refusal(UNSUPPORTED, what, f"with sums in {precision} and this `D`, the scale type is {names[1]}")
        return given

    def scalar(self, name: str) -> Scalar:
        call, mode = self._call, self._call.choice("POINTER_MODE", _POINTER_MODES, self.settings["pointer_mode"])
        if name == "beta" and mode.endswith("BETA_ZERO"):
            return lambda: np.zeros(())
        if "VECTOR" not in mode or (name == "beta" and mode.endswith("BETA_HOST")):
            return blas_arguments.scalar(call, name, self.scale_type, mode == "DEVICE")
        rows, stride = self.d.shape[0], self.settings["alpha_vector_batch_stride"] * (name == "alpha")
        vector = Operand(call, name, call[name], self.scale_type, (rows,), (1,), f"{rows} long", self.d.count, stride)
        return lambda: vector.read()[..., None]


@serves("heuristic")
def heuristic(call: LibraryCall) -> None:
    """There is one algorithm, and it needs no workspace."""
    _Product(call)
    if "preference" in call:
        lt_descriptors.attributes(call, "preference")
        if call["requestedAlgoCount"] < 1:
            raise Refusal(BAD_VALUE, f"was given {call['requestedAlgoCount']} as `requestedAlgoCount`")
        call.state.give(call["returnAlgoCount"], "i", 1)
    call.write("result", struct.pack(f"{lt_descriptors.ALGORITHM_BYTES}xqif", 0, 0, 1))


@serves("matmul")
def matmul(call: LibraryCall) -> None:
    product = _Product(call)
    a, b, c, d, settings, epilogue = product.a, product.b, product.c, product.d, product.settings, product.epilogue
    alpha, beta = product.scalar("alpha"), product.scalar("beta")
    epilogue.check()
    if product.scale_type == np.float16 and not settings["pointer_mode"]:
        blas_precision.check_half_scale(call)

    def work() -> None:
        left, right = product.first(a.read()), product.second(b.read())
        d.check_apart(a, b)
        a_scale, b_scale, c_scale, d_scale = (scale_factor(call, settings, name) for name in "abcd")
        values = scaled_sum(
            (alpha() * (a_scale * b_scale), lambda: blas_arguments.product(call, left, right)),
            (beta() * c_scale, c.read),
        )
        epilogue.reduce_inputs(left, right)
        values = epilogue.apply(values)
        give_largest(call, settings, "amax_d_pointer", values)
        d.write(values if d_scale == 1 else values * d_scale)

    if all((d.count, *d.shape)):
        call.submit(call["stream"], work)


@serves("transform")
def transform(call: LibraryCall) -> None:
    _check_handle(call)
    settings, c = lt_descriptors.attributes(call, "transformDesc"), _matrix(call, "C")
    scale_type = data_type(call, "SCALE_TYPE", settings["scale_type"])

    def term(factor: str, name: str) -> tuple[Scalar, Scalar]:
        if not (call[factor] and call[name]):
            return lambda: np.zeros(()), lambda: np.zeros(())
        matrix, operation = _matrix(call, name), Operation.of(call, f"TRANS{name}", settings[f"trans{name.lower()}"])
        _check_shapes(c, (matrix, operation, c.shape))
        if settings["pointer_mode"] > 1:
            raise Refusal(UNSUPPORTED, "takes no vector as a factor on the cpu device")

        def values() -> HostArray:
            return operation(matrix.read())

        return blas_arguments.scalar(call, factor, scale_type, bool(settings["pointer_mode"])), values

    terms = term("alpha", "A"), term("beta", "B")
    call.submit(call["stream"], lambda: c.write(scaled_sum(*((factor(), values) for factor, values in terms))))
