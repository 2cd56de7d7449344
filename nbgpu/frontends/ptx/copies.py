"""Asynchronous copies, and the barriers in shared memory that wait for them."""

from __future__ import annotations

from nbgpu.frontends.ptx.counterparts import BARRIERS, COPIES
from nbgpu.frontends.ptx.memory import SHARED, drop_hints
from nbgpu.frontends.ptx.syntax import Instruction
from nbgpu.frontends.ptx.writer import Handler, Writer

_HEADER = "nbgpu/asynchronous.h"


def _barrier(instruction: Instruction, writer: Writer, operand: str) -> str:
    instruction.need("b64")
    return writer.address(operand, instruction.take(*SHARED), "unsigned long long")


def _copy(instruction: Instruction, writer: Writer) -> None:
    instruction.need("async")
    writer.require(80)
    writer.not_portable(COPIES, _HEADER)
    action = instruction.need("commit_group", "wait_group", "wait_all", "mbarrier", "ca", "cg")
    if action == "commit_group":
        writer.do("__nbgpu::commit_copies()")
    elif action.startswith("wait"):
        writer.do(f"__nbgpu::await_copies({writer.constant(instruction.exactly(1)[0]) if 'group' in action else -1})")
    elif action == "mbarrier":
        instruction.need("arrive")
        barrier = _barrier(instruction, writer, instruction.exactly(1)[0])
        writer.do(f"__nbgpu::mbarrier::tie_copies({barrier}, {int(bool(instruction.take('noinc')))})")
    else:
        drop_hints(instruction, writer)
        to, source, size, *rest = instruction.exactly(max(min(len(instruction.operands), 4), 3))
        given = size = writer.constant(size)
        if rest:
            register = writer.register(rest[0].lstrip("! "))
            is_flag = register and register.type == "pred"
            given = f"{writer.read(rest[0], 'pred')} ? 0 : {size}" if is_flag else writer.read(rest[0], "u32")
        to = writer.address(to, instruction.need(*SHARED), "void")
        source = writer.address(source, instruction.need("global"), "const void")
        writer.do(f"__nbgpu::copy_async<({size})>({to}, {source}, {given})")


def _on_barrier(instruction: Instruction, writer: Writer) -> None:
    action = instruction.need("init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count")
    writer.not_portable(BARRIERS, _HEADER)
    writer.require(90 if action == "try_wait" or instruction.take("release", "acquire", "relaxed") == "relaxed" else 80)
    instruction.take("release", "acquire", "relaxed")
    instruction.take("cta")
    first, *rest = instruction.operands
    if action == "init":
        count = writer.read(instruction.exactly(2)[1], "u32")
        writer.do(f"__nbgpu::mbarrier::start({_barrier(instruction, writer, first)}, {count})")
    elif action == "inval":
        _barrier(instruction, writer, first)
    elif action == "pending_count":
        state = writer.read(instruction.exactly(2)[1], instruction.need("b64"))
        writer.write(first, "u32", f"__nbgpu::mbarrier::pending({state})")
    elif action.startswith("arrive"):
        writer.require(90, not instruction.take("noComplete") and rest[1:])
        count, barrier = writer.read(rest[1], "u32") if rest[1:] else "1", _barrier(instruction, writer, rest[0])
        call = f"__nbgpu::mbarrier::arrive({barrier}, {count}, {count if action == 'arrive_drop' else 0})"
        writer.write(first, "b64", writer.let("b64", call))
    else:
        phase = writer.read(rest[1], "u32") if instruction.take("parity") else f"{writer.read(rest[1], 'b64')} >> 63"
        writer.write(first, "pred", f"__nbgpu::mbarrier::has_ended({_barrier(instruction, writer, rest[0])}, {phase})")


HANDLERS: dict[str, Handler] = {"cp": _copy, "mbarrier": _on_barrier}
