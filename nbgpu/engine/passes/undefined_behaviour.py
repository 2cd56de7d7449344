"""Makes what C leaves undefined do what it does on a GPU, or fail with a line.

Left alone, the optimiser may delete the code around it, and the processor may trap.
"""

from __future__ import annotations

from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import FaultKind
from nbgpu.engine.ir import Builder, Function, Instruction, Value
from nbgpu.engine.ir.layout import Layout, reshaped, scalar, sequence
from nbgpu.frontends.languages import Language

_LARGEST_ZEROED = 256
_ALWAYS = Value("i1", "true")
_REAL_SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}


def define_behaviour(function: Function, layout: Layout, language: Language) -> None:
    def change(instruction: Instruction, builder: Builder) -> None:
        op = instruction.op
        if op in ("sdiv", "udiv", "srem", "urem"):
            _divide(instruction, builder, language)
        elif op in ("shl", "lshr", "ashr"):
            _shift(instruction, builder, language)
        elif op in ("fptosi", "fptoui"):
            _saturate(instruction, builder)
        elif op == "unreachable":
            _fail(builder, FaultKind.UNREACHABLE)
            builder.keep(instruction)
        elif instruction.callee in ("@llvm.trap", "@llvm.debugtrap"):
            _fail(builder, FaultKind.TRAP)
        elif instruction.callee.startswith(("@llvm.ctlz.", "@llvm.cttz.", "@llvm.abs.")):
            instruction.args[2] = Value("i1", "false")  # Defined for zero, or for the lowest number.
            builder.keep(instruction)
        else:
            builder.keep(instruction)
            if op == "alloca" and (size := layout.size(instruction.element_type)) <= _LARGEST_ZEROED:
                _zero(instruction, size, builder)

    function.rewrite(change)


def _zero(variable: Instruction, size: int, builder: Builder) -> None:
    """A branch on a variable that was never set would let LLVM drop both sides."""
    if variable.element_type[0] in "[{%" or variable.element_type.startswith("<{"):
        zero, false = Value("i8", "0"), Value("i1", "false")
        builder.call("void", "@llvm.memset.p0.i64", variable.value, zero, ir.i64(size), false)
    else:
        builder.store(Value(variable.element_type, "zeroinitializer"), variable.value)


def _fail(builder: Builder, kind: FaultKind, condition: Value = _ALWAYS) -> None:
    builder.call("void", primitives.FAIL_IF, condition, ir.i64(kind))


def _constant(type: str, number: int) -> Value:
    return Value(type, f"splat ({scalar(type)} {number})" if sequence(type) else str(number))


def _compare(builder: Builder, predicate: str, value: Value, number: int) -> Value:
    return builder.add("icmp", reshaped(value.type, "i1"), value, _constant(value.type, number), flags=predicate)


def _divide(instruction: Instruction, builder: Builder, language: Language) -> None:
    type, (dividend, divisor) = instruction.type, instruction.args
    if divisor.text.isdigit() and int(divisor.text):
        builder.keep(instruction)
        return
    unsafe = _compare(builder, "eq", divisor, 0)
    if language.faults_on_zero_divisor and not sequence(type):
        _fail(builder, FaultKind.DIVIDE, unsafe)
    if instruction.op.startswith("s"):  # The lowest number over -1 wraps, which is what dividing by 1 gives.
        lowest = _compare(builder, "eq", dividend, -(1 << int(scalar(type)[1:]) - 1))
        overflows = builder.add("and", unsafe.type, lowest, _compare(builder, "eq", divisor, -1))
        unsafe = builder.add("or", unsafe.type, unsafe, overflows)
    instruction.args[1] = builder.add("select", type, unsafe, _constant(type, 1), divisor)
    builder.keep(instruction)


def _shift(instruction: Instruction, builder: Builder, language: Language) -> None:
    """NVIDIA's cards shift everything out; AMD's, and OpenCL, use the count's low bits."""
    type, (value, count) = instruction.type, instruction.args
    width = int(scalar(type)[1:])
    instruction.flags = ""
    if count.text.isdigit() and int(count.text) < width:
        builder.keep(instruction)
    elif not language.shifts_everything_out:
        instruction.args[1] = builder.add("urem", type, count, _constant(type, width))
        builder.keep(instruction)
    else:
        arithmetic = instruction.op == "ashr"
        empty = builder.add("ashr", type, value, _constant(type, width - 1)) if arithmetic else _constant(type, 0)
        shifted = builder.add(instruction.op, type, value, count)
        builder.add("select", type, _compare(builder, "ult", count, width), shifted, empty, name=instruction.name)


def _saturate(instruction: Instruction, builder: Builder) -> None:
    """A GPU converts to 32 or 64 bits with saturation, NaN giving zero, and then drops any bits too many."""
    (source,), type = instruction.args, instruction.type
    wide = reshaped(type, f"i{max(int(scalar(type)[1:]), 32)}")
    count = f"v{parts[0]}" if (parts := sequence(type)) else ""
    intrinsic = f"@llvm.{instruction.op}.sat.{count}{scalar(wide)}.{count}{_REAL_SUFFIXES[scalar(source.type)]}"
    result = builder.call(wide, intrinsic, source)
    builder.add("bitcast" if wide == type else "trunc", type, result, name=instruction.name)
