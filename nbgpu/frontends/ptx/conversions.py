"""`cvt`, between integers, floats, and the packed small floats."""

from __future__ import annotations

from nbgpu.frontends.ptx import reals, types
from nbgpu.frontends.ptx.integers import clamped
from nbgpu.frontends.ptx.reals import ROUNDINGS
from nbgpu.frontends.ptx.syntax import Instruction
from nbgpu.frontends.ptx.types import FLOATS, HALVES, INTEGERS, PAIRS, REALS, cast
from nbgpu.frontends.ptx.writer import Handler, Writer

_BYTE_PAIRS = ("e4m3x2", "e5m2x2")
_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_LARGEST = {"f16": "65504.0f", "bf16": "3.38953139e38f"}
_FP8 = "HIP has `<hip/hip_fp8.h>`, whose formats before CDNA 4 have another bias (FNUZ)"


def _convert(instruction: Instruction, writer: Writer) -> None:
    if instruction.take("pack"):
        _pack(instruction, writer)
        return
    new, old = (instruction.need(*INTEGERS, *REALS, "tf32", *_BYTE_PAIRS) for _ in "da")
    is_bfloat = "bf16" in (reals.item(new), old)
    writer.require(90 if is_bfloat and "f32" not in (new, old) else 80, is_bfloat or new == "tf32")
    writer.require(80, new == "f16x2")
    to = instruction.exactly(3 if new.endswith("x2") and old == "f32" else 2)[0]
    if new in _BYTE_PAIRS or old in _BYTE_PAIRS:
        writer.write(to, "u16" if new in _BYTE_PAIRS else new, _of_bytes(instruction, writer, new, old))
    elif old in (*PAIRS, "tf32") or (old != "f32" and new in (*PAIRS, "tf32")):
        raise instruction.unsupported()
    elif new in INTEGERS:
        writer.write(to, new, _integer(instruction, writer, new, old))
    elif new == "tf32":
        writer.write(to, new, _tensor_float(instruction, writer))
    else:
        writer.write(to, new, _real(instruction, writer, new, old))


def _integer(instruction: Instruction, writer: Writer, new: str, old: str) -> str:
    saturates, source, (low, high) = instruction.take("sat"), instruction.operands[1], types.limits(new)
    if old in INTEGERS:
        return clamped(writer, writer.read(source, old), old, low, high) if saturates else writer.read(source, old)
    [value] = reals.items(writer, source, old, instruction.take("ftz"))
    value = writer.let(reals.working(old), reals.function(_WHOLE[instruction.need(*_WHOLE)], old, value))
    of_nan = 1 << types.width(new) - 1 if old == "f64" or types.width(new) == 64 else 0
    ends = [cast(new, types.literal(number)) for number in (of_nan, low, high)]
    suffix = ".0" if old == "f64" else ".0f"
    return (
        f"isnan({value}) ? {ends[0]} : {value} <= {low}{suffix} ? {ends[1]} : "
        f"{value} >= {high + 1}{suffix} ? {ends[2]} : {cast(new, value)}"
    )


def _real(instruction: Instruction, writer: Writer, new: str, old: str) -> str:
    whole, flush = instruction.take(*_WHOLE), instruction.take("ftz")
    mode, sources = ROUNDINGS[instruction.take(*ROUNDINGS) or "rn"], instruction.operands[:0:-1]
    if old in INTEGERS:
        kind = "u" * (old[0] != "s") + ("ll" if types.width(old) == 64 else "int")
        values = [writer.read(sources[0], old)]
    else:
        kind = types.c_name(reals.working(old))
        values = [reals.items(writer, source, old, flush and old == "f32")[0] for source in sources]
        values = [reals.function(_WHOLE[whole], old, value) if whole else value for value in values]
    if new in FLOATS:
        is_exact = kind == types.c_name(new) or (new == "f64" and types.width(old) < 64)
        value = (
            cast(new, values[0]) if is_exact or mode == "rn" else f"__{kind}2{types.c_name(new)}_{mode}({values[0]})"
        )
        value = reals.limited(instruction, writer, new)(value)
        return reals.flushed(writer, new, value) if flush and new == "f32" else value
    if old in INTEGERS and new == "f16":  # What a float cannot hold exactly is far beyond a half.
        kind, values = "float", [cast("f32", value) for value in values]
    if kind in ("float", "double"):
        values = list(map(reals.limited(instruction, writer, old), values))
    if old == "f32" and instruction.take("satfinite"):
        values = [writer.let(old, value) for value in values]
        largest = _LARGEST[reals.item(new)]
        values = [f"fabsf({value}) > {largest} ? copysignf({largest}, {value}) : {value}" for value in values]
    if old == "f64" and mode != "rn":  # Two roundings in one direction are as one.
        kind, values = "float", [f"__double2float_{mode}({value})" for value in values]
    return reals.packed([reals.encoded(writer, new, value, kind, mode) for value in values])


def _tensor_float(instruction: Instruction, writer: Writer) -> str:
    mode = instruction.need("rna", "rn", "rz")
    writer.require(90, mode != "rna")
    value = writer.let("f32", reals.limited(instruction, writer, "f32")(writer.read(instruction.operands[1], "f32")))
    if instruction.take("satfinite"):
        writer.do(f"if (fabsf({value}) > 3.40116213e38f) {value} = copysignf(3.40116213e38f, {value})")
    bits = writer.let("u32", f"__float_as_uint({value})")
    added = {"rna": " + 0x1000", "rn": f" + 0xfff + ({bits} >> 13 & 1)", "rz": ""}[mode]
    return f"(isnan({value}) ? 0x7fffffffu : {bits}{added}) & 0xffffe000u"


def _of_bytes(instruction: Instruction, writer: Writer, new: str, old: str) -> str:
    writer.require(89)
    writer.not_portable(_FP8, "cuda_fp8.h")
    instruction.need("rn")
    limit, sources = reals.limited(instruction, writer, "f32"), instruction.operands[:0:-1]
    if new == "f16x2":
        word, format = writer.value(sources[0], "u16"), f"__NV_{old[:4].upper()}"
        halves = [f"__half(__nv_cvt_fp8_to_halfraw({word} >> {shift}, {format}))" for shift in (0, 8)]
        return reals.packed([reals.encoded(writer, HALVES[0], limit(f"__half2float({half})")) for half in halves])
    if old not in ("f32", "f16x2"):
        raise instruction.unsupported()
    instruction.need("satfinite")
    values = [limit(value) for source in sources for value in reals.items(writer, source, old)]
    return reals.packed(
        [f"__nv_cvt_float_to_fp8({value}, __NV_SATFINITE, __NV_{new[:4].upper()})" for value in values], 8
    )


def _pack(instruction: Instruction, writer: Writer) -> None:
    instruction.need("sat")
    part = instruction.need(*(f"{sign}{size}" for sign in "us" for size in (2, 4, 8, 16)))
    source, size = instruction.need("s32"), types.width(part)
    to, a, b, *rest = instruction.exactly(4 if size < 16 and instruction.need("b32") else 3)
    ends = [clamped(writer, writer.read(side, source), source, *types.limits(part)) for side in (b, a)]
    result = reals.packed([f"(({end}) & {(1 << size) - 1:#x})" for end in ends], size)
    writer.write(to, "u32", f"{result} | {writer.read(rest[0], 'u32')} << {2 * size}" if rest else result)


HANDLERS: dict[str, Handler] = {"cvt": _convert}
