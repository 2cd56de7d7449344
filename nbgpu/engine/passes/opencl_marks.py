"""Tells the checker the flags, orders and scopes that OpenCL C passes to its barriers, fences and atomics."""

from __future__ import annotations

import re

from nbgpu.engine import ir
from nbgpu.engine.abi import AccessFlag
from nbgpu.engine.ir import Builder, Instruction, Value
from nbgpu.engine.passes.hooks import Hooks
from nbgpu.frontends.cxx import mangling

# Sets of the numbers in include/opencl/memory_model.h, as bits.
_RELEASING = 0b111000
_WITHIN_A_GROUP = 0b10011
_C11_ATOMIC = re.compile(r"atomic_(store|exchange|compare_exchange|fetch|flag)\w*")


def plan(call: Instruction, name: str, hooks: Hooks) -> None:
    """`name` is that of a built-in function, which the source itself calls."""
    types = mangling.parameter_types(mangling.demangle(call.callee).rest) or []
    given = dict(reversed(list(zip(types, call.args[1:], strict=False))))  # The first order is that of success.
    if name in ("barrier", "work_group_barrier"):  # The flags for local and global memory are 1 and 2.
        hooks.mark(call, _skipped(call.args[1], hooks.before[call]))
    elif name.startswith("work_group_"):  # The others wait for each other, but promise nothing about memory.
        hooks.mark(call, AccessFlag.SKIPS_SHARED | AccessFlag.SKIPS_GLOBAL)
    if _C11_ATOMIC.fullmatch(name):
        order = given.get("memory_order")
        hooks.mark(
            call, _if_in(order, _RELEASING, AccessFlag.RELEASE, hooks.before[call]) if order else AccessFlag.RELEASE
        )
    if scope := given.get("memory_scope"):
        hooks.mark(call, _if_in(scope, _WITHIN_A_GROUP, AccessFlag.BLOCK_SCOPE, hooks.before[call]))


def _skipped(flags: Value, builder: Builder) -> Value:
    """Images lie in global memory, so their flag, 4, covers that."""
    covered = builder.add(
        "or", "i32", flags, builder.add("and", "i32", builder.add("lshr", "i32", flags, ir.i32(1)), ir.i32(2))
    )
    missing = builder.add("and", "i32", builder.add("xor", "i32", covered, ir.i32(3)), ir.i32(3))
    return builder.add("zext", "i64", builder.add("mul", "i32", missing, ir.i32(AccessFlag.SKIPS_SHARED)))


def _if_in(number: Value, numbers: int, flag: int, builder: Builder) -> Value:
    bit = builder.add("and", "i32", builder.add("lshr", "i32", ir.i32(numbers), number), ir.i32(1))
    return builder.add("zext", "i64", builder.add("mul", "i32", bit, ir.i32(flag)))
