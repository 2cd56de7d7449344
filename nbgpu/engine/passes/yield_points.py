"""Marks where a thread must give way to others, besides barriers and warp operations.

Old kernels count on a warp running in lockstep over `volatile` memory, and locks count on the holder
getting a turn. So a thread takes a step at each volatile access and fence, and tells the runtime what it
saw there and at each atomic that changed nothing.
"""

from __future__ import annotations

from nbgpu.engine import ir, primitives
from nbgpu.engine.analysis import control_flow
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.ir import Builder, Function, Instruction, Module, Value
from nbgpu.engine.primitives import PAUSE, POLL, STEP

_WIDTHS = {"half": 16, "float": 32, "double": 64}


def add_waits(module: Module, calls: CallGraph) -> None:
    in_lockstep: set[str] = set()
    for name in calls.bottom_up:
        function = module.functions[name]
        _mark_accesses(function)
        if _rejoin_loops(function, calls, in_lockstep):
            in_lockstep.add(name)


def _mark_accesses(function: Function) -> None:
    definitions = function.definitions()

    def change(instruction: Instruction, builder: Builder) -> None:
        op, address = instruction.op, ir.address(instruction)
        origin = definitions.get(ir.root(address.text, definitions)) if address else None
        exposed = address and not (origin and origin.op == "alloca")
        visible = exposed and op in ("load", "store") and instruction.flags
        if visible and "volatile" in instruction.flags:
            builder.call("void", STEP, ir.i32(0))
        builder.keep(instruction)
        if op == "fence":
            builder.call("void", PAUSE)
        elif visible and op == "store" and "volatile" in instruction.flags:
            builder.call("void", STEP, ir.i32(1))
        elif address and visible and op == "load":
            seen = _bits(instruction.value, builder)
            builder.call("void", POLL, Value("i1", "true"), address, seen, ir.i32("volatile" not in instruction.flags))
        elif address and exposed and op in ("atomicrmw", "cmpxchg"):
            _poll_atomic(instruction, address, builder)

    function.rewrite(change)


def _poll_atomic(atomic: Instruction, address: Value, builder: Builder) -> None:
    given = _bits(atomic.args[-1], builder)
    if atomic.op == "cmpxchg":
        old = _bits(builder.add("extractvalue", atomic.args[1].type, atomic.value, indices=(0,)), builder)
        swapped = builder.add("extractvalue", "i1", atomic.value, indices=(1,))
        new = builder.add("select", "i64", swapped, given, old)
    else:
        old, operation = _bits(atomic.value, builder), atomic.flags.split()[-1]
        if operation in ("add", "sub", "fadd", "fsub", "xor"):  # These change nothing only when given zero.
            new = builder.add("xor", "i64", old, given)
        else:  # Polling with a minimum or a maximum gives the value that is waited out.
            new = builder.add(operation, "i64", old, given) if operation in ("and", "or") else given
    builder.call("void", POLL, builder.add("icmp", "i1", old, new, flags="eq"), address, old, ir.i32(1))


def _bits(value: Value, builder: Builder) -> Value:
    if value.type == "ptr":
        return builder.add("ptrtoint", "i64", value)
    if value.type in _WIDTHS:
        value = builder.add("bitcast", f"i{_WIDTHS[value.type]}", value)
    if not value.type.startswith("i"):
        return ir.i64(0)
    width = int(value.type[1:])
    return value if width == 64 else builder.add("zext" if width < 64 else "trunc", "i64", value)


def _rejoin_loops(function: Function, calls: CallGraph, in_lockstep: set[str]) -> bool:
    """Adds a step to the end of each loop that needs lockstep, so no lane starts the next pass early.

    Says whether the function needs lockstep at all.
    """
    needy = {
        block.label
        for block in function.blocks
        for call in block.instructions
        if primitives.traits(call.callee).needs_lockstep or in_lockstep.intersection(calls.targets(call))
    }
    # A new block after the loop's last takes every branch back, `continue` included. Outer loops go first.
    for loop in sorted(control_flow.loops(function), key=len, reverse=True):
        header = loop[0]
        if needy.intersection(block.label for block in loop) and header.instructions[0].op != "phi":
            builder, label = Builder(), ir.fresh()
            builder.call("void", STEP, ir.i32(0))
            builder.branch(header.label)
            for branch in (block.instructions[-1] for block in loop):
                branch.labels = [label if target == header.label else target for target in branch.labels]
            function.blocks.insert(function.blocks.index(loop[-1]) + 1, ir.Block(label, builder.instructions))
    return bool(needy)
