"""Logic, shifts, bit fields, and moves between registers."""

from __future__ import annotations

import re

from nbgpu.frontends.ptx import syntax, types
from nbgpu.frontends.ptx.syntax import Instruction
from nbgpu.frontends.ptx.types import BITS, INTEGERS, cast
from nbgpu.frontends.ptx.writer import Handler, Writer

SIGNS = {"and": "&", "or": "|", "xor": "^"}
# For each of `prmt`'s modes, the four selectors that it picks from, the first lowest.
_PERMUTATIONS = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


def _known(expression: str) -> int | None:
    number = re.fullmatch(r"(?:\(unsigned\))?(0x[\da-f]+|[1-9]\d*|0)u?", expression.lower())
    return int(number[1], 0) if number else None


def _low_bits(type: str, count: str) -> str:
    """A mask. No shift reaches the type's width, where languages differ."""
    size, one = types.width(type), "1ull" if types.width(type) == 64 else "1u"
    if (known := _known(count)) is not None:
        return f"{(1 << min(known, size)) - 1:#x}{one[1:]}"
    return f"({count} < {size} ? ({one} << {count}) - 1 : 0 - {one})"


def _shifted(type: str, value: str, sign: str, count: str) -> str:
    size, known = types.width(type), _known(count)
    empty = f"{value} >> {size - 1}" if type[0] == "s" and sign == ">>" else "0"
    if known is not None:
        return f"({value} {sign} {known})" if known < size else f"({empty})"
    return f"({count} < {size} ? {value} {sign} {count} : {empty})"


def _byte(writer: Writer, operand: str) -> str:
    value = writer.read(operand, "u32")
    return writer.let("u32", f"{value} & 255" if (known := _known(value)) is None else str(known & 255))


def _move(instruction: Instruction, writer: Writer) -> None:
    type, (to, source) = instruction.need(*INTEGERS, *types.REALS, "pred"), instruction.exactly(2)
    vector = next((operand for operand in (source, to) if operand.startswith("{")), None)
    if vector is None:
        writer.write(to, type, writer.read(source, type))
        return
    parts, whole = syntax.split(vector[1:-1]), types.unsigned(type)
    size = types.width(type) // max(len(parts), 1)
    if len(parts) not in (1, 2, 4) or size < 8:
        raise instruction.unsupported()
    if vector is source:
        shifted = (f"{cast(whole, writer.read(part, f'u{size}'))} << {size * n}" for n, part in enumerate(parts))
        writer.write(to, whole, " | ".join(shifted).replace(" << 0", ""))
        return
    value = writer.let(whole, writer.read(source, whole))
    for n, part in enumerate(parts):
        writer.write(part, f"u{size}", f"{value} >> {size * n}" if n else value)


def _logic(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, b) = instruction.need(*INTEGERS, "pred"), instruction.exactly(3)
    writer.write(to, type, f"{writer.read(a, type)} {SIGNS[instruction.opcode]} {writer.read(b, type)}")


def _not(instruction: Instruction, writer: Writer) -> None:
    type, (to, a) = instruction.need(*BITS, "pred"), instruction.exactly(2)
    writer.write(to, type, f"{'!' if type == 'pred' or instruction.opcode == 'cnot' else '~'}{writer.read(a, type)}")


def _look_up(instruction: Instruction, writer: Writer) -> None:
    """The table has a bit for each combination of the three inputs."""
    type, (to, *sides, operand) = instruction.need("b32"), instruction.exactly(5)
    values, table = [writer.value(side, type) for side in sides], writer.read(operand, type)
    rows = [" & ".join("~" * (not row >> 2 - n & 1) + value for n, value in enumerate(values)) for row in range(8)]
    if (known := _known(table)) is None:
        table = writer.let(type, table)
        terms = [f"({table} & {1 << row} ? {term} : 0)" for row, term in enumerate(rows)]
    else:
        terms = [f"({term})" for row, term in enumerate(rows) if known >> row & 1]
    writer.write(to, type, " | ".join(terms) or "0")


def _shift(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, count) = instruction.need(*INTEGERS), instruction.exactly(3)
    type, sign = (types.unsigned(type), "<<") if instruction.opcode == "shl" else (type, ">>")
    writer.write(to, type, _shifted(type, writer.read(a, type), sign, writer.value(count, "u32")))


def _funnel_shift(instruction: Instruction, writer: Writer) -> None:
    type, (to, low, high, count) = instruction.need("b32"), instruction.exactly(4)
    both, count = f"{cast('u64', writer.read(high, type))} << 32 | {writer.read(low, type)}", writer.value(count, type)
    count = f"({count} < 32 ? {count} : 32)" if instruction.need("clamp", "wrap") == "clamp" else f"({count} & 31)"
    writer.write(
        to, type, f"({both}) << {count} >> 32" if instruction.need("l", "r") == "l" else f"({both}) >> {count}"
    )


def _count(instruction: Instruction, writer: Writer) -> None:
    type, (to, a) = instruction.need("b32", "b64"), instruction.exactly(2)
    call = f"__{instruction.opcode}{'ll' * (type == 'b64')}({writer.read(a, type)})"
    writer.write(to, type if instruction.opcode == "brev" else "u32", call)


def _find_highest(instruction: Instruction, writer: Writer) -> None:
    type, (to, a) = instruction.need("u32", "s32", "u64", "s64"), instruction.exactly(2)
    value, size = writer.value(a, type), types.width(type)
    value = writer.let(type, f"{value} < 0 ? ~{value} : {value}") if type[0] == "s" else value
    zeros = f"__clz{'ll' * (size == 64)}({value})"
    writer.write(to, "u32", f"{value} ? {zeros} : -1" if instruction.take("shiftamt") else f"{size - 1} - {zeros}")


def _find_nth(instruction: Instruction, writer: Writer) -> None:
    type, (to, mask, base, offset) = instruction.need("b32"), instruction.exactly(4)
    writer.write(to, type, f"__fns({writer.read(mask, type)}, {writer.read(base, type)}, {writer.read(offset, 's32')})")


def _field(writer: Writer, type: str, value: str, length: str) -> str:
    """The low bits of `value`, extended by the type's sign."""
    bits = types.unsigned(type)
    if type[0] != "s":
        return f"{value} & {_low_bits(type, length)}"
    value, mask = writer.let(bits, value), writer.let(bits, _low_bits(type, length))
    return f"{value} & ({mask} ^ {mask} >> 1) ? {value} | ~{mask} : {value} & {mask}"


def _extract(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, start, length) = instruction.need("u32", "s32", "u64", "s64"), instruction.exactly(4)
    moved = _shifted(type, writer.read(a, type), ">>", _byte(writer, start))
    writer.write(to, type, _field(writer, type, moved, _byte(writer, length)))


def _insert(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, b, start, length) = instruction.need("b32", "b64"), instruction.exactly(5)
    start = _byte(writer, start)
    mask = writer.let(type, _shifted(type, _low_bits(type, _byte(writer, length)), "<<", start))
    moved = _shifted(type, writer.read(a, type), "<<", start)
    writer.write(to, type, f"({moved} & {mask}) | ({writer.read(b, type)} & ~{mask})")


def _extend(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, length) = instruction.need("u32", "s32"), instruction.exactly(3)
    length = writer.let("u32", writer.read(length, "u32") + " & 31" * (instruction.need("clamp", "wrap") == "wrap"))
    writer.write(to, type, _field(writer, type, writer.read(a, type), length))


def _mask(instruction: Instruction, writer: Writer) -> None:
    type, (to, *operands) = instruction.need("b32"), instruction.exactly(3)
    cut = " & 31" * (instruction.need("clamp", "wrap") == "wrap")
    start, length = (writer.let(type, writer.read(operand, type) + cut) for operand in operands)
    writer.write(to, type, _shifted(type, _low_bits(type, length), "<<", start))


def _permute(instruction: Instruction, writer: Writer) -> None:
    """Unlike `__byte_perm`, it fills a byte with its sign if the selector's fourth bit is set."""
    type, (to, a, b, c) = instruction.need("b32"), instruction.exactly(4)
    selector, both = writer.value(c, type), f"{writer.read(a, type)}, {writer.read(b, type)}"
    if mode := instruction.take(*_PERMUTATIONS):
        writer.write(to, type, f"__byte_perm({both}, {_PERMUTATIONS[mode]:#x}ull >> 16 * ({selector} & 3) & 0xffff)")
    elif (known := _known(writer.read(c, type))) is not None and not known & 0x8888:
        writer.write(to, type, f"__byte_perm({both}, {known:#x})")
    else:
        picked = writer.let(type, f"__byte_perm({both}, {selector} & 0x7777)")
        signed = writer.let(type, f"__byte_perm(0, 0xff, ({selector} & 0x8888) >> 1)")
        writer.write(to, type, f"({picked} & ~{signed}) | (({picked} >> 7 & 0x01010101) * 255 & {signed})")


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(SIGNS, _logic),
    **dict.fromkeys(("not", "cnot"), _not),
    **dict.fromkeys(("shl", "shr"), _shift),
    **dict.fromkeys(("popc", "clz", "brev"), _count),
    "mov": _move,
    "lop3": _look_up,
    "shf": _funnel_shift,
    "bfind": _find_highest,
    "fns": _find_nth,
    "bfe": _extract,
    "bfi": _insert,
    "szext": _extend,
    "bmsk": _mask,
    "prmt": _permute,
}
