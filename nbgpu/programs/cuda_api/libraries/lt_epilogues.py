"""What `cublasLtMatmul` does to a product before it stores it: a bias, an activation, or their gradients."""

from __future__ import annotations

import math

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries import data_types
from nbgpu.programs.cuda_api.libraries.blas_arguments import data_type
from nbgpu.programs.cuda_api.libraries.calls import Choices, LibraryCall
from nbgpu.programs.cuda_api.libraries.data_types import DType
from nbgpu.programs.cuda_api.libraries.operands import Operand
from nbgpu.programs.cuda_api.libraries.statuses import BAD_VALUE, UNSUPPORTED
from nbgpu.programs.cuda_api.state import Refusal

_EPILOGUES: Choices = {
    "DEFAULT": (1, 1),
    "RELU": (2, 2),
    "BIAS": (4, 4),
    "RELU_BIAS": (6, 6),
    "GELU": (32, 32),
    "GELU_BIAS": (36, 36),
    "RELU_AUX": (130, None),
    "RELU_AUX_BIAS": (134, None),
    "DRELU": (136, None),
    "DRELU_BGRAD": (152, None),
    "GELU_AUX": (160, 160),
    "GELU_AUX_BIAS": (164, 164),
    "DGELU": (192, 192),
    "DGELU_BGRAD": (208, 208),
    "BGRADA": (256, 256),
    "BGRADB": (512, 512),
}
# GELU is the approximation by tanh.
_SLOPE, _CUBIC = math.sqrt(2 / math.pi), 0.044715


def _gelu(x: HostArray) -> HostArray:
    result: HostArray = 0.5 * x * (1 + np.tanh(_SLOPE * (x + _CUBIC * x * x * x)))
    return result


def _gelu_slope(x: HostArray) -> HostArray:
    tanh = np.tanh(_SLOPE * (x + _CUBIC * x * x * x))
    result: HostArray = 0.5 * (1 + tanh) + 0.5 * x * (1 - tanh * tanh) * _SLOPE * (1 + 3 * _CUBIC * x * x)
    return result


def scale_factor(call: LibraryCall, settings: dict[str, int], name: str) -> float:
    address = settings[f"{name}_scale_pointer"]
    return float(_one_float(call, f"{name}_scale_pointer", address).read()[0, 0]) if address else 1.0


def give_largest(call: LibraryCall, settings: dict[str, int], name: str, values: HostArray) -> None:
    if settings[name]:
        _one_float(call, name, settings[name]).write(np.abs(values).max())


def _one_float(call: LibraryCall, name: str, address: int) -> Operand:
    return Operand(call, name.upper(), address, np.dtype(np.float32), (1,), (1,))


class Epilogue:
    def __init__(self, call: LibraryCall, settings: dict[str, int], result: Operand, inputs: DType, c: DType) -> None:
        self._call, self._settings, self._result = call, settings, result
        self._name = call.choice("EPILOGUE", _EPILOGUES, settings["epilogue"])
        self._steps = set(self._name.split("_"))
        self._bias_type = result.dtype
        if result.dtype == np.int8:
            self._bias_type = np.dtype(np.float32)
        elif data_types.is_fp8(inputs):
            self._bias_type = c if c.itemsize == 2 else data_types.BY_NAME["R_16BF"]
        if self._name != "DEFAULT" and data_types.is_complex(result.dtype):
            raise Refusal(UNSUPPORTED, "has no epilogue for complex matrices")
        if self._name != "DEFAULT" and result.steps[0] != 1:
            help = "describe each row-major matrix as its transpose, and swap `A` and `B`"
            raise Refusal(UNSUPPORTED, "has no epilogue for a row-major `D`", help=help)

    def check(self) -> None:
        """A program may set the pointers after it has asked for an algorithm, so this waits for the product."""
        if self._steps & {"BIAS", "BGRAD", "BGRADA", "BGRADB"}:
            self._require("bias_pointer")
        if self._steps & {"AUX", "DRELU", "DGELU"}:
            self._require("epilogue_aux_pointer")
            step, rows = self._settings["epilogue_aux_ld"], self._result.shape[0]
            multiple = 1 if self._call.routine.vendor == "hip" else 128 if self._has_mask else 8
            if step < rows or step % multiple:
                detail = f"it must be at least the {rows} rows of `D`" + f", and a multiple of {multiple}" * (
                    multiple > 1
                )
                raise Refusal(BAD_VALUE, f"has {step} as its `EPILOGUE_AUX_LD`", detail)

    def _require(self, name: str) -> None:
        if not self._settings[name]:
            help = f"set {self._call.spelt(f'MATMUL_DESC_{name.upper()}')}"
            raise Refusal(BAD_VALUE, f"has the epilogue `{self._name}`, but no `{name.upper()}`", help=help)

    @property
    def _has_mask(self) -> bool:
        """Of each input of ReLU, only one bit is kept."""
        return bool(self._steps & {"RELU", "DRELU"})

    def _type(self, name: str, default: DType) -> DType:
        return default if self._settings[name] < 0 else data_type(self._call, name.upper(), self._settings[name])

    def _bias(self, length: int) -> Operand:
        dtype, settings, count = self._type("bias_data_type", self._bias_type), self._settings, self._result.count
        address, stride = settings["bias_pointer"], settings["bias_batch_stride"]
        return Operand(self._call, "BIAS_POINTER", address, dtype, (length,), (1,), f"{length} long", count, stride)

    def _auxiliary(self) -> Operand:
        (rows, columns), settings = self._result.shape, self._settings
        step, stride = settings["epilogue_aux_ld"], settings["epilogue_aux_batch_stride"]
        layout = f"{rows} \u00d7 {columns}{' bits' * self._has_mask} with `EPILOGUE_AUX_LD` = {step}"
        dtype = self._type("epilogue_aux_data_type", self._result.dtype)
        if self._has_mask:
            dtype, rows, step, stride = np.dtype(np.uint8), -(-rows // 8), step // 8, stride // 8
        name, address = "EPILOGUE_AUX_POINTER", settings["epilogue_aux_pointer"]
        return Operand(self._call, name, address, dtype, (rows, columns), (1, step), layout, self._result.count, stride)

    def reduce_inputs(self, a: HostArray, b: HostArray) -> None:
        if self._steps & {"BGRADA", "BGRADB"}:
            sums = a.sum(axis=2) if "BGRADA" in self._steps else b.sum(axis=1)
            self._bias(sums.shape[1]).write(sums)

    def apply(self, values: HostArray) -> HostArray:
        steps, rows = self._steps, self._result.shape[0]
        values = np.broadcast_to(values, (self._result.count, *self._result.shape))
        if "BIAS" in steps:
            values = values + self._bias(rows).read()[..., None]
        if "AUX" in steps and self._has_mask:
            self._auxiliary().write(np.packbits(values > 0, axis=1, bitorder="little"))
        elif "AUX" in steps:
            give_largest(self._call, self._settings, "epilogue_aux_amax_pointer", values)
            self._auxiliary().write(values * scale_factor(self._call, self._settings, "epilogue_aux"))
        if "RELU" in steps:
            values = np.maximum(values, 0)
        elif "GELU" in steps:
            values = _gelu(values)
        elif "DRELU" in steps:
            values = np.where(np.unpackbits(self._auxiliary().raw(), axis=1, count=rows, bitorder="little"), values, 0)
        elif "DGELU" in steps:
            values = values * _gelu_slope(self._auxiliary().read())
        if "BGRAD" in steps:
            self._bias(rows).write(values.sum(axis=2))
        return values
