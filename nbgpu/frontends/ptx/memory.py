"""Loads, stores, atomics, fences, and addresses. Hints for the caches change nothing."""

from __future__ import annotations

from nbgpu.frontends.ptx import reals, syntax, types
from nbgpu.frontends.ptx.counterparts import SHARED_ADDRESSES, SPACES
from nbgpu.frontends.ptx.syntax import Instruction
from nbgpu.frontends.ptx.types import FLOATS, INTEGERS, POINTER
from nbgpu.frontends.ptx.writer import Handler, Writer

SHARED = ("shared", "shared::cta")
_SPACES = (*SHARED, "global", "local", "const", "param")
_SCOPES = ("cta", "gpu", "sys")
_EVICTIONS = ("evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate")
_HINTS = (
    *("weak", "nc", "ca", "cs", "lu", "wb", "wt", "mmio", "L2::64B", "L2::128B"),
    *(f"L{level}::{name}" for level in (1, 2) for name in _EVICTIONS),
)
_VECTORS = {"u8": "uchar", "u16": "ushort", "u32": "uint", "u64": "ulonglong", "f32": "float", "f64": "double"}
_ATOMICS = {name.lower(): name for name in ("Add", "Min", "Max", "And", "Or", "Xor", "Inc", "Dec", "Exch", "CAS")}
_SMALL = {"f16": "__half", "f16x2": "__half2", "bf16": "__nv_bfloat16", "bf16x2": "__nv_bfloat162"}
_FENCES = {"cta": "__threadfence_block()", "sys": "__threadfence_system()"}
_TESTS = {"shared": "Shared", "shared::cta": "Shared", "global": "Global", "local": "Local", "const": "Constant"}


def drop_hints(instruction: Instruction, writer: Writer) -> None:
    while instruction.take(*_HINTS):
        pass
    writer.require(80, instruction.take("L2::256B"))
    if instruction.take("L2::cache_hint"):
        writer.require(80)
        del instruction.operands[-1:]


def _fence(scope: str | None) -> str:
    return _FENCES.get(scope or "", "__threadfence()")


def _count(instruction: Instruction) -> int:
    return int((instruction.take("v2", "v4") or "v1")[1])


def _access(instruction: Instruction, writer: Writer) -> None:
    """Kernels poll with the loads that bypass the first cache, so those are read anew each time."""
    is_load = instruction.opcode != "st"
    drop_hints(instruction, writer)
    space, scope, count = instruction.take(*_SPACES), instruction.take(*_SCOPES), _count(instruction)
    order = instruction.take("relaxed", "acquire" if is_load else "release")
    is_volatile = instruction.take("volatile") or (instruction.take("cg", "cv") and is_load and count == 1)
    type = instruction.need(*INTEGERS, *FLOATS)
    vector, address = instruction.exactly(2)[:: 1 if is_load else -1]
    registers, held = syntax.elements(vector, count), type if type in FLOATS and not order else types.unsigned(type)
    if count > 1 and (order or is_volatile):  # As one access: CUB hands on a flag and a value together.
        writer.not_portable("use `__hip_atomic_load` or `__hip_atomic_store`, on 64 bits at most", "nbgpu/ptx.h")
        whole = f"__nbgpu::ptx::vector<{types.c_name(held)}, {count}>"
    else:
        whole = f"{_VECTORS[held]}{count}" if count > 1 else types.c_name(held)
    is_atomic = order and count == 1
    qualifiers = "const " * is_load + "volatile " * bool((is_volatile or order) and not is_atomic)
    pointer = writer.address(address, space, qualifiers + whole)
    if is_load:
        value = f"__atomic_load_n({pointer}, __ATOMIC_{(order or '').upper()})" if is_atomic else f"*{pointer}"
        if count > 1:
            writer.do(f"{whole} {(name := writer.fresh())} = {value}")
        for register, axis in zip(registers, "xyzw", strict=False):
            writer.write(register, type, types.reinterpreted(f"{name}.{axis}" if count > 1 else value, held, type))
        return
    if order == "release":
        writer.do(_fence(scope))
    values = ", ".join(writer.read(register, held) for register in registers)
    if count > 1:
        values = f"{whole}{{{values}}}" if "<" in whole else f"make_{whole}({values})"
    writer.do(f"__atomic_store_n({pointer}, {values}, __ATOMIC_RELAXED)" if is_atomic else f"*{pointer} = {values}")


def _atomic(instruction: Instruction, writer: Writer) -> None:
    drop_hints(instruction, writer)
    instruction.take("noftz")
    space, scope, count = instruction.take(*_SPACES), instruction.take(*_SCOPES), _count(instruction)
    order, name = instruction.take("relaxed", "acquire", "release", "acq_rel"), _ATOMICS[instruction.need(*_ATOMICS)]
    type, has_result = instruction.need(*INTEGERS, *types.REALS), instruction.opcode == "atom"
    operands = instruction.exactly(2 + has_result + (name == "CAS"))
    results = syntax.elements(operands[0], count) if has_result else [None] * count
    address, *sources = operands[has_result:]
    writer.require(90, count > 1 or type.startswith("bf"))
    if type in INTEGERS and name not in ("Min", "Max"):
        type = types.unsigned(type)
    if small := _SMALL.get(type):
        reals.small_name(writer, type)
    if order in ("release", "acq_rel"):
        writer.do(_fence(scope))
    pointer, olds = writer.address(address, space, small or types.c_name(type)), []
    for index, row in enumerate(zip(*(syntax.elements(source, count) for source in sources), strict=True)):
        values = [writer.read(register, type) for register in row]
        values = [f"__builtin_bit_cast({small}, {value})" if small else value for value in values]
        call = f"atomic{name}{'_block' * (scope == 'cta')}({pointer}{f' + {index}' * (index > 0)}, {', '.join(values)})"
        if not has_result:
            writer.do(call)
        call = f"__builtin_bit_cast({types.c_name(type)}, {call})" if small else call
        olds.append(writer.let(type, call) if has_result else "")
    for result, old in zip(results, olds, strict=True):
        writer.write(result, type, old)
    if order in ("acquire", "acq_rel"):
        writer.do(_fence(scope))


def _order(instruction: Instruction, writer: Writer) -> None:
    """There is one way to memory here, so a fence between proxies has nothing to do."""
    instruction.exactly(0)
    if instruction.take("proxy"):
        writer.require(90, instruction.need("alias", "async") == "async")
        instruction.take(*_SPACES)
        return
    writer.require(90, instruction.take("sc", "acq_rel", "acquire", "release") in ("acquire", "release"))
    writer.do(_fence(instruction.need(*_SCOPES, "gl")))


def _convert_address(instruction: Instruction, writer: Writer) -> None:
    is_to_space, space, type = instruction.take("to"), instruction.need(*_SPACES), instruction.need("u64")
    to, source = instruction.exactly(2)
    if space not in SHARED:
        writer.write(to, type, writer.read(source, type))
        return
    writer.not_portable(SHARED_ADDRESSES)
    if is_to_space:
        writer.write(to, type, f"__cvta_generic_to_shared({writer.read(source, POINTER)})")
    else:
        writer.write(to, POINTER, f"(char *)__cvta_shared_to_generic({writer.read(source, type)})")


def _test_space(instruction: Instruction, writer: Writer) -> None:
    to, source = instruction.exactly(2)
    writer.not_portable(SPACES)
    writer.write(to, "pred", f"__is{_TESTS[instruction.need(*_TESTS)]}({writer.read(source, POINTER)})")


def _hint(instruction: Instruction, writer: Writer) -> None:
    writer.require(80, not instruction.opcode.startswith("prefetch") or "evict" in instruction.name)
    instruction.qualifiers.clear()
    if instruction.opcode == "createpolicy":
        writer.write(instruction.operands[0], "b64", "0")


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("ld", "ldu", "st"), _access),
    **dict.fromkeys(("atom", "red"), _atomic),
    **dict.fromkeys(("fence", "membar"), _order),
    **dict.fromkeys(("prefetch", "prefetchu", "applypriority", "discard", "createpolicy"), _hint),
    "cvta": _convert_address,
    "isspacep": _test_space,
}
