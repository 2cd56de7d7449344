"""Tensor cores: `mma`, and the instructions that move its fragments."""

from __future__ import annotations

import re

from nbgpu.frontends.ptx import reals, syntax
from nbgpu.frontends.ptx.counterparts import FRAGMENTS, PRODUCTS
from nbgpu.frontends.ptx.memory import SHARED
from nbgpu.frontends.ptx.syntax import Instruction
from nbgpu.frontends.ptx.writer import Handler, Writer

_HEADER = "nbgpu/matrices.h"
# For each type of the factors, the items in a register, and each shape with the oldest architecture that has it.
_BYTES = 4, {"m8n8k16": 75, "m16n8k16": 80, "m16n8k32": 80}
_NIBBLES = 8, {"m8n8k32": 75, "m16n8k32": 80, "m16n8k64": 80}
_SMALL_FLOATS = 4, {"m16n8k16": 89, "m16n8k32": 89}
_FACTORS = {
    "f16": (2, {"m8n8k4": 75, "m16n8k8": 75, "m16n8k16": 80}),
    "bf16": (2, {"m16n8k8": 80, "m16n8k16": 80}),
    "tf32": (1, {"m16n8k4": 80, "m16n8k8": 80}),
    "f64": (1, {"m8n8k4": 80, "m16n8k4": 90, "m16n8k8": 90, "m16n8k16": 90}),
    "b1": (32, {"m8n8k128": 75, "m16n8k128": 80, "m16n8k256": 80}),
    "s8": _BYTES,
    "u8": _BYTES,
    "s4": _NIBBLES,
    "u4": _NIBBLES,
    "e4m3": _SMALL_FLOATS,
    "e5m2": _SMALL_FLOATS,
}
_SUMS = {"f16": ("f16", "f32"), "e4m3": ("f16", "f32"), "e5m2": ("f16", "f32"), "bf16": ("f32",), "tf32": ("f32",)}


def _together(instruction: Instruction, writer: Writer, instead: str) -> None:
    instruction.need("sync")
    instruction.take("aligned")
    writer.for_32_lanes(instead, _HEADER)


def _listed(values: list[str], type: str = "unsigned", count: int = 4) -> str:
    return f"__nbgpu::several<{type}, {count}>{{{', '.join(values + ['0'] * (count - len(values)))}}}"


def _registers(writer: Writer, operand: str, count: int, type: str = "b32") -> list[str]:
    return [writer.read(register, type) for register in syntax.elements(operand, count)]


def _result(writer: Writer, call: str, count: int) -> list[str]:
    writer.do(f"auto {(name := writer.fresh())} = __nbgpu::{call}")
    return [f"{name}[{index}]" for index in range(count)]


def _multiply(instruction: Instruction, writer: Writer) -> None:
    _together(instruction, writer, PRODUCTS)
    d_type, a_type, b_type, c_type = (instruction.need(*_FACTORS, "f32", "s32") for _ in "dabc")
    sums = _SUMS.get(a_type, ("f64",) if a_type == "f64" else ("s32",))
    is_known = a_type in _FACTORS and _FACTORS[a_type] is _FACTORS.get(b_type) and {d_type, c_type} <= set(sums)
    per_register, shapes = _FACTORS[a_type] if is_known else (0, {})
    shape, layouts = instruction.need(*shapes), [instruction.need("row", "col") for _ in "ab"]
    writer.require(shapes[shape])
    rows, _, depth = map(int, re.findall(r"\d+", shape))
    is_quartered = a_type == "f16" and rows == 8  # Four products, each among eight lanes.
    if layouts != ["row", "col"] and not is_quartered:
        raise instruction.unsupported()
    steps, count = (2, 8) if is_quartered else (depth // per_register // 4, rows // 4)
    to, a, b, c = instruction.exactly(4)
    factor = "f64" if a_type == "f64" else "b32"
    left, right = _registers(writer, a, steps * rows // 8, factor), _registers(writer, b, steps, factor)
    if c_type == "f16":
        added = [item for pair in syntax.elements(c, count // 2) for item in reals.items(writer, pair, "f16x2")]
    else:
        added = _registers(writer, c, count, c_type)
    if is_quartered:
        flags = ", ".join(str(int(word in ("row", "f16"))) for word in (*layouts, c_type, d_type))
        operands = f"{_listed(left)}, {_listed(right)}, {_listed(added, 'float', count)}"
        results = _result(writer, f"quartered_product<{flags}>({operands})", count)
    elif a_type == "f64":
        results = _of_doubles(writer, left, right, added)
    else:
        if rows == 8:
            left, added = [*left, "0"], [*added, "0", "0"]
        results = _of_words(instruction, writer, (a_type, b_type), left, right, added)[:count]
        writer.do(f"__nbgpu_tell(__NBGPU_MATRIX_FLOPS, {rows * depth // 2 * (c_type != 's32')})")
    if d_type == "f16":
        halves = [reals.encoded(writer, d_type, result) for result in results]
        d_type, results = "f16x2", [reals.packed(halves[index : index + 2]) for index in range(0, count, 2)]
    for register, result in zip(syntax.elements(to, len(results)), results, strict=True):
        writer.write(register, d_type, result)


def _of_doubles(writer: Writer, left: list[str], right: list[str], added: list[str]) -> list[str]:
    """The larger shapes are made of the smallest."""
    halves, results = len(added) // 2, []
    for half in range(halves):
        sums = added[2 * half : 2 * half + 2]
        for a, b in zip(left[half::halves], right, strict=True):
            sums = _result(writer, f"double_product({a}, {b}, {_listed(sums, 'double', 2)})", 2)
        results += sums
    return results


def _of_words(
    instruction: Instruction,
    writer: Writer,
    types: tuple[str, str],
    left: list[str],
    right: list[str],
    added: list[str],
) -> list[str]:
    formats = [f"__NBGPU_{type.upper()}" for type in types]
    if types[0] == "b1" and instruction.need("popc"):
        operation = instruction.need("xor", "and")
        writer.require(80, operation == "and")
        formats = [f"{format}_{operation.upper()}" for format in formats]
    factors = f"<{', '.join(formats)}>({_listed(left)}, {_listed(right)}"
    if types[0] in _SUMS:
        return _result(writer, f"product{factors}, {_listed(added, 'float')})", 4)
    saturates = int(instruction.take("satfinite") is not None)
    return _result(writer, f"whole_product{factors}, {_listed(added, 'int')}, {saturates})", 4)


def _move(instruction: Instruction, writer: Writer) -> None:
    _together(instruction, writer, FRAGMENTS)
    instruction.need("m8n8")
    type, operands = instruction.need("b16").replace("16", "32"), instruction.exactly(2)
    if instruction.opcode == "movmatrix":
        instruction.need("trans")
        writer.write(operands[0], type, f"__nbgpu::transposed({writer.read(operands[1], type)})")
        return
    count, space = int(instruction.need("x1", "x2", "x4")[1]), instruction.take(*SHARED)
    form = f"<{count}, {str(instruction.take('trans') is not None).lower()}>"
    if instruction.opcode == "stmatrix":
        writer.require(90)
        fragments = _listed(_registers(writer, operands[1], count))
        writer.do(f"__nbgpu::store_matrices{form}({writer.address(operands[0], space, 'void')}, {fragments})")
        return
    results = _result(writer, f"load_matrices{form}({writer.address(operands[1], space, 'const void')})", count)
    for register, result in zip(syntax.elements(operands[0], count), results, strict=True):
        writer.write(register, type, result)


HANDLERS: dict[str, Handler] = {"mma": _multiply, **dict.fromkeys(("ldmatrix", "stmatrix", "movmatrix"), _move)}
