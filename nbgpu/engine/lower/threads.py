"""The threads lowering: each GPU thread runs the kernel as an ordinary function."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager

from nbgpu.engine import libc
from nbgpu.engine.ir import Block, Builder, Function, Instruction, Value, printer
from nbgpu.engine.lower.entries import CheckedModule
from nbgpu.engine.lower.hidden_arguments import ATTRIBUTES, BLOCK, THREAD
from nbgpu.engine.native import libraries, preludes
from nbgpu.engine.program import Program
from nbgpu.frontends.options import Observer
from nbgpu.toolchain import native, passes


def compile_program(program: Program, target: native.Target) -> bytes:
    """A library with every kernel."""
    with library_maker(target, program.observer) as make:
        return make(lower(program, target))


def library_maker(target: native.Target, observer: Observer | None) -> AbstractContextManager[Callable[[str], bytes]]:
    """The meter's code has been optimised already, and is so far unrolled that doing it again would take seconds."""
    objects, flags = [libraries.support_object(target)], ["-ffp-contract=on", *["-O0"] * (observer == "meter")]
    return native.library_maker(target, flags, objects, libraries.IMPORTS | libc.MATHS)


def lower(program: Program, target: native.Target) -> str:
    checked: CheckedModule = pickle.loads(program.ir)
    module = checked.module
    for export, call in checked.calls.items():
        module.functions[f"@{export}"] = _thread_loop(f"@{export}", call, target.export)
    text = "\n".join([preludes.for_threads(), *libc.declarations(module), printer.module_text(module)])
    passes.Dump(f"threads-{program.title}", ".ll").write("threads", lambda: text)
    return text


def _thread_loop(name: str, call: list[Instruction], linkage: str) -> Function:
    """Calls the kernel for each thread of a block that has not started."""
    start, take, run, done = Builder(), Builder(), Builder(), Builder()
    start.instructions += call[:-1]
    start.branch("%next")
    take.call("ptr", "@nbgpu.next_thread", BLOCK, name=THREAD.text)
    finished = take.add("icmp", "i1", THREAD, Value("ptr", "null"), flags="eq", name="%finished")
    take.branch("%done", "%run", condition=finished)
    run.keep(call[-1])
    run.branch("%next")
    done.add("ret", "void")
    parts = {"%entry": start, "%next": take, "%run": run, "%done": done}
    blocks = [Block(label, builder.instructions) for label, builder in parts.items()]
    return Function(name, "void", [BLOCK], blocks, attributes=ATTRIBUTES, linkage=linkage)
