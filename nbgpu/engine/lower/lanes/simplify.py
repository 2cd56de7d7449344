"""Has LLVM turn a kernel into one function in SSA form, with the block's shape as constants."""

from __future__ import annotations

import re

from nbgpu.engine import abi, ir, libc
from nbgpu.engine.ir import Block, Builder, Function, Global, Instruction, Module, Value, printer
from nbgpu.engine.ir.reader import Reader
from nbgpu.engine.lower.hidden_arguments import ATTRIBUTES, BLOCK, THREAD
from nbgpu.engine.lower.lanes.target import LONGEST_AXIS, LanesRequest, Unsuitable
from nbgpu.engine.native import preludes
from nbgpu.engine.passes.variables import CONSTANTS
from nbgpu.engine.program import Array
from nbgpu.errors import CompileError
from nbgpu.frontends.debuginfo import DebugInfo
from nbgpu.toolchain import native, zig

KERNEL = "@lanes.kernel"
_ATTRIBUTES = f'{ATTRIBUTES} convergent "no-jump-tables"="true"'
_LARGEST = 6000
_FIXED_CHECK = re.compile(rb"@lanes\.check\(ptr (?:nonnull )?(?:inttoptr|null)")
"""Of a thread's own array at a constant index, which leaves no code."""
_FRESH_NAME = re.compile(r'(?m)("[^"]*")|(?:(?<=%)|^)n\.(?=\d)')
"""The reader makes more, and these may have been numbered by another process."""
# Wider counters and closed forms only hide the pattern of an index.
_OPTIONS = (
    *("-indvars-widen-indvars=false", "-replexitval=never", "-disable-lftr", "-disable-loop-idiom-all"),
    *(
        "-unroll-runtime=false",
        "-unroll-allow-partial=false",
        "-unroll-allow-peeling=false",
        "-unroll-max-upperbound=0",
    ),
)
# An array that is indexed only by unrolled loops ends up in registers, which is worth more code.
_UNROLLED, _UNROLLED_WITH_ARRAYS = 300, 3000


def isolate_thread(module: Module, call: list[Instruction], arrays: list[Array], request: LanesRequest) -> None:
    """Adds `KERNEL`, which runs one thread, and asks for all else to be inlined into it."""
    for function in module.functions.values():
        function.attributes = _ATTRIBUTES
        function.inlining = "noinline" if function.inlining == "noinline" else "alwaysinline"
        for instruction in function:
            instruction.invariant = False  # The registers are variables here, which `KERNEL` sets.
    _add_own_arrays(module, arrays)
    module.functions[KERNEL] = _one_thread(call, request)


def simplify(module: Module, has_heap: bool, target: native.Target, unroll: bool) -> Module:
    """What LLVM leaves of `KERNEL`, with the constants."""
    text = "\n".join([preludes.for_lanes(has_heap), *libc.declarations(module), printer.module_text(module)])
    threshold = _UNROLLED_WITH_ARRAYS if _has_own_arrays(module) else _UNROLLED
    options = [word for option in (*_OPTIONS, f"-unroll-threshold={threshold}") for word in ("-mllvm", option)]
    flags = [*target._replace(native=False).flags, "-O1", "-w", *options, *(["-funroll-loops"] if unroll else [])]
    result = zig.check(["clang", *flags, "-S", "-emit-llvm", "-x", "ir", "-", "-o", "-"], text.encode())
    if result.count(b"\n") - len(_FIXED_CHECK.findall(result)) > _LARGEST:
        raise Unsuitable("it is very large")
    simplified = _FRESH_NAME.sub(lambda found: found[1] or "m.", result.decode().replace("\r\n", "\n"))
    reader = Reader(simplified, "", DebugInfo("", lambda *_: None))
    try:
        reader.load([KERNEL, CONSTANTS])
    except CompileError:
        raise Unsuitable("it has an instruction that lanes lack") from None
    reader.module.globals[CONSTANTS].linkage = target.export
    return reader.module


def _has_own_arrays(module: Module) -> bool:
    """The stand-ins in `KERNEL` are arrays too, but no loop indexes them."""
    functions = (function for name, function in module.functions.items() if name != KERNEL)
    return any(item.op == "alloca" and item.element_type[0] == "[" for function in functions for item in function)


def _add_own_arrays(module: Module, arrays: list[Array]) -> None:
    """A function that tells the numbers of a thread's own variables, and of arrays in structs."""
    own = [*(array.space in ("thread", "member") for array in arrays), False]
    table = Global("@lanes.own", f"[{len(own)} x i1]", f"[{', '.join(f'i1 {int(flag)}' for flag in own)}]")
    builder, id = Builder(), Value("i64", "%id")
    index = builder.call("i64", "@llvm.umin.i64", id, ir.i64(len(arrays)))
    place = builder.add("getelementptr", "ptr", Value("ptr", table.name), index, element_type="i1")
    builder.add("ret", "void", builder.add("load", "i1", place))
    function = Function("@lanes.is_own", "i1", [id], [Block("%entry", builder.instructions)], inlining="alwaysinline")
    module.globals[table.name], module.functions[function.name] = table, function


def _one_thread(call: list[Instruction], request: LanesRequest) -> Function:
    """Calls the kernel with stand-ins for the runtime's Thread and Block, which LLVM then takes apart.

    `call` may have been made in another process, so a fresh name could be one of its own.
    """
    builder = Builder()
    for record, last in ((THREAD, abi.Thread.lane), (BLOCK, abi.Block.dimensions)):
        builder.alloca(f"[{last.offset // 4 + 1} x i32]", 4, record.text)

    def put(record: Value, offset: int, value: Value) -> None:
        name = f"{record.text}.{offset}"
        builder.store(value, builder.add("getelementptr", "ptr", record, ir.i64(offset), name=name, element_type="i8"))

    def ask(function: str, lowest: int, end: int, *numbers: int) -> Value:
        callee, name = Value("ptr", f"@lanes.{function}"), f"%{function}{''.join(map(str, numbers))}"
        return builder.add("call", "i32", callee, *map(ir.i32, numbers), flags=f"range(i32 {lowest}, {end})", name=name)

    def put_field(offset: int, lowest: int, end: int) -> None:
        put(BLOCK, offset, ask("field", lowest, end, offset // 4))

    for axis, size in enumerate(request.block):
        blocks = 2**31 - 1 if request.huge_grid else LONGEST_AXIS // size
        put(THREAD, abi.Thread.index.offset + 4 * axis, ask("thread", 0, size, axis) if size > 1 else ir.i32(0))
        put_field(abi.Block.index.offset + 4 * axis, 0, blocks)
        put(BLOCK, abi.Block.size.offset + 4 * axis, ir.i32(size))
        put(BLOCK, abi.Block.missing.offset + 4 * axis, ir.i32(0))
        put_field(abi.Block.grid.offset + 4 * axis, 1, blocks + 1)
    put(THREAD, abi.Thread.lane.offset, ask("lane", 0, request.warp_size))
    put_field(abi.Block.dimensions.offset, 0, 4)
    builder.instructions += call
    builder.add("ret", "void")
    return Function(KERNEL, "void", [], [Block("%entry", builder.instructions)], attributes=_ATTRIBUTES, linkage="")
