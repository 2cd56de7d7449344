"""The C++ that one `asm` becomes, and the ways to read and write its operands."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from nbgpu.frontends.ptx import syntax, types
from nbgpu.frontends.ptx.counterparts import MASKS, SHARED_ADDRESSES
from nbgpu.frontends.ptx.syntax import Instruction, Unsupported
from nbgpu.frontends.ptx.types import POINTER

CONSTANT = "constant"
THREAD_RANK = "(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))"
LANE = f"{THREAD_RANK} % warpSize"

_AXES = {"tid": "threadIdx", "ntid": "blockDim", "ctaid": "blockIdx", "nctaid": "gridDim"}
_PORTABLE_REGISTERS = {
    **{f"%{name}.{axis}": f"{variable}.{axis}" for name, variable in _AXES.items() for axis in "xyz"},
    "%laneid": LANE,
    "%warpid": f"{THREAD_RANK} / warpSize",
    "WARP_SZ": "warpSize",
    "%clock": "clock64()",
    "%clock64": "clock64()",
    "%clock_hi": "clock64() >> 32",
}
_LANE_MASKS = {"eq": "1u << {}", "lt": "~(~0u << {})", "le": "~(~1u << {})", "gt": "~1u << {}", "ge": "~0u << {}"}
_OTHER_REGISTERS = {
    "%smid": ("0", "HIP has `__smid()`"),
    "%nsmid": ("1", "ask `hipGetDeviceProperties` for `multiProcessorCount`"),
    "%nwarpid": ("32", "ask `hipGetDeviceProperties` for `maxThreadsPerMultiProcessor`"),
    "%globaltimer": ("clock64()", "HIP has `wall_clock64()`"),
    "%globaltimer_lo": ("clock64()", "HIP has `wall_clock64()`"),
    "%globaltimer_hi": ("clock64() >> 32", "HIP has `wall_clock64()`"),
    "%dynamic_smem_size": ("__nbgpu::ptx::dynamic_size()", "pass the size as an argument"),
}
_TERM = re.compile(
    rf"\s*(?:(?P<number>\.?\d(?:[eE][-+]|[\w.])*)|(?P<name>{syntax.NAME})|(?P<sign>[-+*/%&|^~!<>=?:()]+?))"
)


class Register(NamedTuple):
    text: str
    """A C++ variable, or for a constant its value."""
    type: str
    is_exact: bool = True
    """Otherwise its C++ type is only known to be of this size."""


class Writer:
    def __init__(self, operands: Mapping[str, Register], scopes: list[dict[str, Register]], prefix: str) -> None:
        self._operands, self.scopes, self._prefix = operands, scopes, prefix
        self.rows: list[str] = []
        self.used: set[Register] = set()
        self.headers: set[str] = set()
        self.needs: dict[str, int] = {}
        """Instructions that are newer than sm_75, with their levels."""
        self.counterpart: tuple[str, str] | None = None
        """The first instruction that has no portable meaning, and what AMD has in its place."""
        self.only_32_lanes: tuple[str, str] | None = None
        self.has_shuffles = False
        self.carries: list[Instruction] = []
        self.instruction = Instruction(None, "", [])
        self._count = 0

    # What the instruction asks for.

    def require(self, level: int, is_new: object = True) -> None:
        if is_new and level > self.needs.get(self.instruction.name, 75):
            self.needs[self.instruction.name] = level

    def not_portable(self, instead: str, header: str = "") -> None:
        self.counterpart = self.counterpart or (self.instruction.name, instead)
        self.headers.update([header] if header else [])

    def for_32_lanes(self, instead: str, header: str = "") -> None:
        self.not_portable(instead, header)
        self.only_32_lanes = self.only_32_lanes or (self.instruction.name, instead)

    # Rows.

    def do(self, statement: str) -> None:
        self.rows.append(f"{statement};")

    def fresh(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"

    def let(self, type: str, expression: str) -> str:
        """A name for a value that is used more than once, or after a write."""
        if re.fullmatch(r"\d+u?", expression) and types.held_as(type) in ("u32", "s32"):
            return expression
        self.do(f"{types.c_name(type)} {(name := self.fresh())} = {expression}")
        return name

    # Operands.

    def register(self, name: str) -> Register | None:
        found = next((scope[name] for scope in (*self.scopes[::-1], self._operands) if name in scope), None)
        self.used.update([found] if found else [])
        return found

    def read(self, operand: str, type: str) -> str:
        """An expression of `type`'s C++ type, which binds as tightly as a cast."""
        if type == "pred" and operand.startswith("!"):
            return f"(!{self.read(operand[1:].strip(), type)})"
        register = self.register(operand)
        if register and register.type != CONSTANT:
            text = register.text if register.is_exact else types.cast(register.type, register.text)
            is_cut = not register.is_exact and {types.held_as(type), register.type} <= {"u32", "s32"}
            return types.cast(type, register.text) if is_cut else types.reinterpreted(text, register.type, type)
        if special := self._special(operand):
            return types.cast(type, special)
        if bits := re.fullmatch(r"(-?)0([fFdD])([\da-fA-F]{8}|[\da-fA-F]{16})", operand):
            own = "f32" if bits[2] in "fF" else "f64"
            value = f"{bits[1]}{types.reinterpreted(f'0x{bits[3]}u', types.unsigned(own), own)}"
            return types.cast(type, value) if type in types.FLOATS else types.reinterpreted(value, own, type)
        value = self.constant(operand)
        if value.isdigit() and int(value) < 1 << 31 and types.held_as(type) in ("u32", "s32"):
            return value if type == "s32" else f"{value}u"
        return types.cast(type, value)

    def value(self, operand: str, type: str) -> str:
        """As `read`, for an operand that is used more than once."""
        expression = self.read(operand, type)
        return expression if types.is_simple(expression) else self.let(type, expression)

    def constant(self, operand: str) -> str:
        """PTX's constant expressions are C's."""
        terms, position = [], 0
        while position < len(operand) and (term := _TERM.match(operand, position)):
            register = self.register(term["name"]) if term["name"] else None
            if term["name"] and not (register and register.type == CONSTANT):
                break
            terms.append(types.grouped(register.text) if register else term[0])
            position = term.end()
        if position < len(operand) or not terms:
            help = "a register must be declared with `.reg`, in this `asm` or an earlier one of the same function"
            raise Unsupported(f"the operand `{operand}` of the PTX instruction `{self.instruction.name}`", help)
        return "".join(terms).strip()

    def write(self, operand: str | None, type: str, expression: str) -> None:
        """`expression` is converted to `type` first. A sink, or no operand, drops it."""
        if operand in (None, "_"):
            return
        register = self.register(operand or "")
        if register is None or register.type == CONSTANT:
            raise Unsupported(f"the destination `{operand}` of the PTX instruction `{self.instruction.name}`")
        held = types.held_as(type)
        is_same_size = held in types.INTEGERS and register.type == types.unsigned(held)
        if held != register.type and not is_same_size:
            expression = types.reinterpreted(types.cast(type, expression), type, register.type)
        self.do(f"{register.text} = {expression}")

    def address(self, operand: str, space: str | None, c_type: str) -> str:
        """A pointer to `c_type`, from `[base + offset]`."""
        parts = re.fullmatch(rf"\[\s*({syntax.NAME})\s*(?:\+|(?=-)|(?=\]))(.*)\]", operand, re.DOTALL)
        base = self.register(parts[1]) if parts else None
        if parts is None or base is None:
            help = "pass the address as an operand of the `asm`"
            raise Unsupported(f"the address `{operand}` of the PTX instruction `{self.instruction.name}`", help)
        offset = f" + {types.grouped(self.constant(parts[2].strip()))}" if parts[2].strip() else ""
        if space and space.startswith("shared") and base.type != POINTER:
            self.not_portable(SHARED_ADDRESSES)
            return f"({c_type} *)__cvta_shared_to_generic({self.read(parts[1], 'u32')}{offset})"
        if base.type == POINTER and not offset:
            return f"({c_type} *){types.grouped(base.text)}"
        return f"({c_type} *){types.grouped(self.read(parts[1], POINTER) + offset)}"

    def _special(self, name: str) -> str | None:
        if name.startswith("%lanemask_") and (mask := _LANE_MASKS.get(name.removeprefix("%lanemask_"))):
            self.for_32_lanes(MASKS)
            return mask.format("__nbgpu_lane")
        if name in _OTHER_REGISTERS:
            self.not_portable(_OTHER_REGISTERS[name][1], "nbgpu/ptx.h")
            return _OTHER_REGISTERS[name][0]
        return _PORTABLE_REGISTERS.get(name)


Handler = Callable[[Instruction, Writer], None]
