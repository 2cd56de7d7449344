"""Integer arithmetic. It is done in unsigned types, which wrap in every language."""

from __future__ import annotations

from collections.abc import Sequence

from nbgpu.frontends.ptx import types
from nbgpu.frontends.ptx.syntax import Instruction, Unsupported
from nbgpu.frontends.ptx.types import INTEGERS, cast
from nbgpu.frontends.ptx.writer import Handler, Writer

CARRY = "__nbgpu_carry"
_CARRIES = "put the whole chain of carries in one `asm`, add in a wider type, or use clang's `__builtin_addc`"
_OF_PARTS = {
    "vadd": "{a} + {b}",
    "vsub": "{a} - {b}",
    "vabsdiff": "{a} < {b} ? {b} - {a} : {a} - {b}",
    "vavrg": "({a} + {b} + ({a} + {b} >= 0)) >> 1",
    "vmin": "{a} < {b} ? {a} : {b}",
    "vmax": "{a} > {b} ? {a} : {b}",
    "vshl": "(long long)((unsigned long long){a} << {b})",
    "vshr": "{a} >> {b}",
}
PAIRS = ("s16x2", "u16x2")


def clamped(writer: Writer, value: str, type: str, low: int, high: int) -> str:
    name, (lowest, highest) = writer.let(type, value), types.limits(type)
    value = f"{name} > {types.literal(high)} ? {types.literal(high)} : {name}" if high < highest else name
    return f"{name} < {types.literal(low)} ? {types.literal(low)} : {value}" if low > lowest else value


def _saturated(writer: Writer, exact: str) -> str:
    return clamped(writer, exact, "s64", *types.limits("s32"))


def _wrapping(type: str) -> str:
    return "u64" if types.width(type) == 64 else "u32"


def _with_carry(instruction: Instruction, writer: Writer, type: str, a: str, sign: str, b: str) -> str:
    """The carry is a borrow after a subtraction."""
    takes, gives = instruction.opcode.endswith("c"), instruction.take("cc")
    if not takes and not gives:
        return f"{a} {sign} {b}"
    writer.carries.append(instruction)
    a = writer.let(type, a)
    plain = writer.let(type, f"{a} {sign} {b}")
    result = writer.let(type, f"{plain} {sign} {CARRY}") if takes else plain
    if gives:
        wrapped = "<" if sign == "+" else ">"
        writer.do(f"{CARRY} = ({plain} {wrapped} {a}) | ({result} {wrapped} {plain})")
    return result


def place_carry(writer: Writer) -> None:
    """A chain that starts and ends in one statement keeps its carry in a variable, and any other in the thread."""
    if not writer.carries:
        return
    first, last = writer.carries[0], writer.carries[-1]
    if first.opcode.endswith("c") or "cc" in last.name.split("."):
        writer.instruction = first
        writer.not_portable(_CARRIES, "nbgpu/ptx.h")
    else:
        name = writer.fresh()
        writer.rows[:] = [f"unsigned {name} = 0;", *(row.replace(CARRY, name) for row in writer.rows)]


def _add(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, b) = instruction.need(*INTEGERS), instruction.exactly(3)
    sign = "+" if instruction.opcode.startswith("add") else "-"
    if instruction.take("sat"):
        result = _saturated(writer, f"{cast('s64', writer.read(a, type))} {sign} {writer.read(b, type)}")
    else:
        bits = types.unsigned(type)
        result = _with_carry(instruction, writer, bits, writer.read(a, bits), sign, writer.read(b, bits))
    writer.write(to, type, result)


def _product(instruction: Instruction, writer: Writer, type: str, a: str, b: str) -> tuple[str, str]:
    """With its type."""
    part, size, sign = instruction.need("lo", "hi", "wide"), types.width(type), type[0].replace("b", "u")
    if instruction.opcode.endswith("24"):
        a, b = (f"({cast(type, writer.read(side, 'u32') + ' << 8')} >> 8)" for side in (a, b))
        return f"{cast(f'{sign}64', a)} * {b}{' >> 16' * (part == 'hi')}", type
    if part == "lo":
        bits = types.unsigned(type)
        return f"{'1u * ' * (size < 32)}{writer.read(a, bits)} * {writer.read(b, bits)}", type
    a, b = writer.read(a, type), writer.read(b, type)
    if size == 64 and part == "wide":
        raise instruction.unsupported()
    if size == 64:
        return f"__{'u' * (sign == 'u')}mul64hi({a}, {b})", type
    whole = f"{cast(f'{sign}{2 * size}', a)} * {b}"
    return (whole, f"{sign}{2 * size}") if part == "wide" else (f"{whole} >> {size}", type)


def _multiply(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, b) = instruction.need(*INTEGERS), instruction.exactly(3)
    product, type = _product(instruction, writer, type, a, b)
    writer.write(to, type, product)


def _multiply_add(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, b, c) = instruction.need(*INTEGERS), instruction.exactly(4)
    product, type = _product(instruction, writer, type, a, b)
    if instruction.take("sat"):
        result = _saturated(writer, f"{cast('s64', cast(type, product))} + {writer.read(c, type)}")
    else:
        bits = types.unsigned(type)
        result = _with_carry(instruction, writer, bits, cast(bits, product), "+", writer.read(c, bits))
    writer.write(to, type, result)


def _divide(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, b) = instruction.need(*INTEGERS), instruction.exactly(3)
    writer.write(
        to, type, f"{writer.read(a, type)} {'/' if instruction.opcode == 'div' else '%'} {writer.read(b, type)}"
    )


def _negate(instruction: Instruction, writer: Writer) -> None:
    type, (to, a) = instruction.need(*types.SIGNED), instruction.exactly(2)
    value = writer.value(a, type)
    negated, same = f"0 - {cast(_wrapping(type), value)}", cast(_wrapping(type), value)
    writer.write(to, type, negated if instruction.opcode == "neg" else f"{value} < 0 ? {negated} : {same}")


def _extreme(instruction: Instruction, writer: Writer) -> None:
    type, (to, *sides) = instruction.need(*INTEGERS), instruction.exactly(3)
    a, b = (writer.value(side, type) for side in sides)
    result = f"{a} {'<' if instruction.opcode == 'min' else '>'} {b} ? {a} : {b}"
    if instruction.take("relu"):
        writer.require(90)
        result = clamped(writer, result, type, 0, types.limits(type)[1])
    writer.write(to, type, result)


def _absolute_difference(instruction: Instruction, writer: Writer) -> None:
    type, (to, *sides, c) = instruction.need(*INTEGERS), instruction.exactly(4)
    (a, b), bits = (writer.value(side, type) for side in sides), _wrapping(type)
    difference = f"{a} < {b} ? {cast(bits, b)} - {a} : {cast(bits, a)} - {b}"
    writer.write(to, type, f"{writer.read(c, types.unsigned(type))} + ({difference})")


def _part(word: str, sign: str, size: int, index: int) -> str:
    return cast(f"{sign}{size}", f"{word} >> {size * index}" if index else word)


def _dot_product(instruction: Instruction, writer: Writer) -> None:
    count = int(instruction.opcode[2])
    first = 2 * (count == 2 and instruction.need("lo", "hi") == "hi")
    a_sign, b_sign = (instruction.need("u32", "s32")[0] for _ in "ab")
    to, *sides, c = instruction.exactly(4)
    a, b = (writer.value(side, "u32") for side in sides)
    products = (f"{_part(a, a_sign, 32 // count, i)} * {_part(b, b_sign, 8, first + i)}" for i in range(count))
    writer.write(to, "u32", " + ".join([writer.read(c, "u32"), *products]))


def _selected(operand: str) -> tuple[str, int, int]:
    """Of `a.b2` or `a.h1`: the register, the part's size and its number."""
    name, _, part = operand.partition(".")
    if part not in ("", "b0", "b1", "b2", "b3", "h0", "h1"):
        raise Unsupported(f"the PTX operand `{operand}`")
    return (name, 8 if part[0] == "b" else 16, int(part[1])) if part else (name, 32, 0)


def _video(instruction: Instruction, writer: Writer) -> None:
    """The scalar ones, which work in more than 32 bits."""
    signs, second = [instruction.need("u32", "s32")[0] for _ in "dab"], instruction.take("add", "min", "max")
    (to, size, place), *sides = map(_selected, instruction.operands)
    instruction.exactly(4 if second or size < 32 else 3)
    a, b = (
        writer.let("s64", _part(writer.read(name, "u32"), sign, bits, index))
        for (name, bits, index), sign in zip(sides[:2], signs[1:], strict=True)
    )
    if instruction.opcode in ("vshl", "vshr"):
        b = f"({b} > 32 ? 32 : {b})" if instruction.need("clamp", "wrap") == "clamp" else f"({b} & 31)"
    result = _OF_PARTS[instruction.opcode].format(a=a, b=b)
    if instruction.take("sat"):
        result = clamped(writer, result, "s64", *types.limits(f"{signs[0]}{size}"))
    if len(sides) == 3:
        result, c = writer.let("s64", result), writer.let("s64", writer.read(sides[2][0], f"{signs[0]}32"))
        mask = (1 << size) - 1 << size * place
        result = {
            "add": f"{cast('u32', result)} + {cast('u32', c)}",
            "min": f"{result} < {c} ? {result} : {c}",
            "max": f"{result} > {c} ? {result} : {c}",
            None: f"({cast('u32', result)} << {size * place} & {mask:#x}u) | ({c} & ~{mask:#x}u)",
        }[second]
    writer.write(to, "u32", result)


def _each_part(writer: Writer, name: str, count: int, signs: Sequence[str], sides: Sequence[str]) -> list[str]:
    """What an operation gives for each half or byte of two words, as an `int`."""
    words, results = [writer.value(side, "u32") for side in sides], []
    for index in range(count):
        a, b = (
            writer.let("s32", _part(word, sign, 32 // count, index)) for word, sign in zip(words, signs, strict=True)
        )
        results.append(_OF_PARTS[name].format(a=a, b=b))
    return results


def _joined(parts: Sequence[str]) -> str:
    size = 32 // len(parts)
    return " | ".join(f"{cast('u32', cast(f'u{size}', part))} << {size * index}" for index, part in enumerate(parts))


def _packed_video(instruction: Instruction, writer: Writer) -> None:
    """Without selectors and masks, which are refused as unknown operands."""
    name, count, (to, a, b, c) = instruction.opcode[:-1], int(instruction.opcode[-1]), instruction.exactly(4)
    sign, *signs = (instruction.need("u32", "s32")[0] for _ in "dab")
    parts = _each_part(writer, name, count, signs, (a, b))
    if instruction.take("sat"):
        parts = [clamped(writer, part, "s32", *types.limits(f"{sign}{32 // count}")) for part in parts]
    is_summed = instruction.take("add")
    writer.write(
        to, "u32", " + ".join([writer.read(c, "u32"), *map(types.grouped, parts)]) if is_summed else _joined(parts)
    )


def on_pairs(instruction: Instruction, writer: Writer) -> None:
    if instruction.opcode not in ("add", "min", "max"):
        raise instruction.unsupported()
    sign, (to, *sides) = instruction.need(*PAIRS)[0], instruction.exactly(3)
    writer.require(90)
    parts = _each_part(writer, f"v{instruction.opcode}", 2, sign * 2, sides)
    if instruction.take("relu"):
        parts = [clamped(writer, part, "s32", 0, types.limits("s32")[1]) for part in parts]
    writer.write(to, "u32", _joined(parts))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("add", "sub", "addc", "subc"), _add),
    **dict.fromkeys(("mul", "mul24"), _multiply),
    **dict.fromkeys(("mad", "mad24", "madc"), _multiply_add),
    **dict.fromkeys(("div", "rem"), _divide),
    **dict.fromkeys(("abs", "neg"), _negate),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("dp2a", "dp4a"), _dot_product),
    **dict.fromkeys(("vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr"), _video),
    **{f"v{name}{count}": _packed_video for name in ("add", "sub", "avrg", "absdiff", "min", "max") for count in "24"},
    "sad": _absolute_difference,
}
