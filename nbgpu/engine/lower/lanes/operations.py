"""Operations on vectors that LLVM would do a lane at a time, or not at all. `given` are the operands' vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from nbgpu.engine.ir import Instruction
from nbgpu.engine.lower.lanes.scalarize import width
from nbgpu.engine.lower.lanes.writer import Writer

_SHIFTED = 32
"""Members of so few bits in all are mostly worked on in 32. With shifts, LLVM then never packs them."""


def member(out: Writer, instruction: Instruction, given: Sequence[str]) -> str:
    """Of an integer that holds several."""
    (whole, _), place, lanes = instruction.args[0], int(instruction.args[1].text), out.warp.width
    bits, wide = width(instruction.type), out.wide(whole)
    count, narrow = width(whole) // bits, out.wide(f"i{bits}")
    if width(whole) <= _SHIFTED:
        shifted = out.pure(f"lshr {wide} {given[0]}, splat ({whole} {bits * place})")
        own = out.pure(f"trunc {wide} {shifted} to {narrow}")
    else:
        items = out.pure(f"bitcast {wide} {given[0]} to <{count * lanes} x i{bits}>")
        own = out.pick(f"i{bits}", count * lanes, items, "poison", range(place, count * lanes, count))
    return out.pure(f"bitcast {narrow} {own} to {out.wide(instruction.type)}")


def members(out: Writer, instruction: Instruction, given: Sequence[str]) -> str:
    """The integer that holds them."""
    whole, bits, lanes, count = instruction.type, width(instruction.args[0].type), out.warp.width, len(given)
    wide, narrow, result = out.wide(whole), out.wide(f"i{bits}"), "zeroinitializer"
    pairs = zip(instruction.args, given, strict=True)
    parts = [out.pure(f"bitcast {out.wide(value.type)} {vector} to {narrow}") for value, vector in pairs]
    if width(whole) > _SHIFTED:
        order = (place * lanes + lane for lane in range(lanes) for place in range(count))
        items = out.pick(f"i{bits}", count * lanes, out.join(f"i{bits}", lanes, parts), "poison", order)
        return out.pure(f"bitcast <{count * lanes} x i{bits}> {items} to {wide}")
    for place, part in enumerate(parts):
        own = out.pure(f"shl {wide} {out.pure(f'zext {narrow} {part} to {wide}')}, splat ({whole} {bits * place})")
        result = out.pure(f"or {wide} {result}, {own}")
    return result


def divide(out: Writer, op: str, item: str, given: Sequence[str], shared: str) -> str:
    """Of up to 32 bits, for which doubles give the quotient exactly. `shared` is the divisor, if all lanes have one."""
    (dividend, divisor), sign, type, real = given, op[0], out.wide(item), out.wide("double")
    top = out.pure(f"{sign}itofp {type} {dividend} to {real}")
    if shared:  # With a half added, no error in the reciprocal reaches a whole number.
        half = out.pure(f"call {real} @llvm.copysign({real} splat (double 0.5), {real} {top})")
        inverse = out.pure(f"fdiv double 1.0, {out.pure(f'{sign}itofp {item} {shared} to double')}")
        exact = out.pure(f"fmul {real} {out.pure(f'fadd {real} {top}, {half}')}, {out.splat('double', inverse)}")
    else:
        exact = out.pure(f"fdiv {real} {top}, {out.pure(f'{sign}itofp {type} {divisor} to {real}')}")
    quotient = out.pure(f"freeze {type} {out.pure(f'fpto{sign}i {real} {exact} to {type}')}")
    if op.endswith("div"):
        return quotient
    return out.pure(f"sub {type} {dividend}, {out.pure(f'mul {type} {quotient}, {divisor}')}")


def divide_longs(out: Writer, op: str, given: Sequence[str], shared: str, one_by_one: Callable[[], str]) -> str:
    """Most are indices, which 31 bits would hold."""
    long, short = out.wide("i64"), out.wide("i32")
    large = out.pure(f"icmp ugt {long} {out.pure(f'or {long} {given[0]}, {given[1]}')}, splat (i64 {2**31 - 1})")

    def as_short() -> str:
        operands = [out.pure(f"trunc {long} {vector} to {short}") for vector in given]
        result = divide(out, f"s{op[1:]}", "i32", operands, shared and out.pure(f"trunc i64 {shared} to i32"))
        return out.pure(f"zext {short} {result} to {long}")

    all_small = out.pure(f"icmp eq i64 {out.pure(f'and i64 {out.to_bits(large)}, {out.mask}')}, 0")
    return out.either(all_small, as_short, one_by_one, long)


def saturate(out: Writer, instruction: Instruction, given: Sequence[str]) -> str:
    """A float as the nearest integer of the instruction's type towards zero."""
    signed, type, item, [vector] = "si" in instruction.op, out.wide(instruction.type), instruction.args[0].type, given
    end, real, flags = 1 << width(instruction.type) - signed, out.wide(item), out.wide("i1")
    if width(instruction.type) < 32:  # The limits are exact as floats.
        for test, limit in (("ord", 0), ("ogt", -end * signed), ("olt", end - 1))[not signed :]:
            keeps = out.pure(f"fcmp {test} {real} {vector}, splat ({item} {limit}.0)")
            vector = out.pure(f"select {flags} {keeps}, {real} {vector}, {real} splat ({item} {limit}.0)")
        words = out.pure(f"fptosi {real} {vector} to {out.wide('i32')}")
        return out.pure(f"trunc {out.wide('i32')} {words} to {type}")
    result = out.pure(f"{instruction.op.split('.')[1]} {real} {vector} to {type}")
    for test, limit, answer in (("oge", end, end - 1), ("ole", -end * signed, -end * signed), ("uno", 0, 0)):
        beyond = out.pure(f"fcmp {test} {real} {vector}, splat ({item} {limit}.0)")
        result = out.pure(f"select {flags} {beyond}, {type} splat ({instruction.type} {answer}), {type} {result}")
    return result
