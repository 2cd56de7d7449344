"""Has LLVM optimise a module as it would for a GPU, so that what is then counted is what a GPU would run.

Our maths functions stay calls: what they do here says nothing of what a vendor's would cost.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence

from nbgpu.diagnostics import Span
from nbgpu.engine import ir, libc, primitives
from nbgpu.engine.analysis import instruction_costs
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.ir import Function, Global, Instruction, Module, printer
from nbgpu.engine.ir.reader import Reader
from nbgpu.engine.passes.variables import INITIALIZER
from nbgpu.frontends.ctype import Signature, Symbol
from nbgpu.frontends.debuginfo import DebugInfo
from nbgpu.frontends.options import Maker
from nbgpu.toolchain import zig

_COMMAND = (
    "clang",
    "--target=nvptx64-nvidia-cuda",
    "-march=sm_80",
    "-O3",
    "-w",
    "-fno-vectorize",
    "-fno-slp-vectorize",
)
_HABITS: dict[Maker, tuple[str, ...]] = {
    # nvcc obeys `#pragma unroll` at any size, and does not move arithmetic away from the loads that feed it.
    "NVIDIA": ("-pragma-unroll-threshold=65536", "-instcombine-code-sinking=false"),
    "AMD": ("-unroll-runtime=false",),
}
# Both makers unroll further than LLVM does for a processor, and further still to keep an array in registers.
_UNROLLED, _UNROLLED_WITH_ARRAYS = 1000, 3000
_OUR_NAME = re.compile(r'(?m)("[^"]*")|(?:(?<=%)|^)(?=(?:n\.|v)\d)')
"""The reader makes more such names."""
_UNREAD = re.compile(r'(?m)("[^"]*")| fastcc\b| initializes\((?:\([^)]*\)(?:, )?)*\)|^ .*call void @llvm\.lifetime.*')
"""What only optimised IR has, and the reader has no need of."""
_PURE = "nounwind willreturn nosync memory(none)"


def optimise(
    module: Module, kernels: Sequence[Signature], symbols: Sequence[Symbol], maker: Maker
) -> tuple[list[str], set[Instruction]]:
    """Gives the optimised functions, and their instructions in which doubles only stand in for narrower numbers."""
    calls = CallGraph(module, ())
    closed = {name for name in module.functions if instruction_costs.is_one_operation(name, calls)}
    writer = _Writer(module, kernels, {symbol.symbol for symbol in symbols}, closed)
    has_arrays = any(
        variable.type.kind in ("array", "struct")
        for item in module.functions.values()
        for variable in item.variables.values()
    )
    threshold = f"-unroll-threshold={_UNROLLED_WITH_ARRAYS if has_arrays else _UNROLLED}"
    options = [
        word for option in (*_HABITS[maker], threshold, "-disable-loop-idiom-all") for word in ("-mllvm", option)
    ]
    result = zig.check([*_COMMAND, *options, "-S", "-emit-llvm", "-x", "ir", "-", "-o", "-"], writer.text().encode())
    text = _OUR_NAME.sub(lambda found: found[1] or "o.", result.decode().replace("\r\n", "\n"))
    text = _UNREAD.sub(lambda found: found[1] or "", text)
    reader = Reader(text, "", DebugInfo(text, lambda _, line, __: writer.spans[line - 1]))
    tables = [name for name in writer.variables if module.globals[name].initializer]
    reader.load([*(kernel.symbol for kernel in kernels), *writer.pointed_to, *tables])
    optimised = reader.module
    called = {text for function in optimised.functions.values() for item in function for _, text in item.args}
    kept = [
        function
        for name in (closed & called) | {INITIALIZER} & module.functions.keys()
        for function in calls.reachable(name)
    ]
    for name, function in optimised.functions.items():
        function.span = module.functions[name].span if name in module.functions else None
    module.functions = {function.name: function for function in kept} | optimised.functions
    module.globals |= {name: variable for name, variable in optimised.globals.items() if name not in module.globals}
    module.types.update(optimised.types)
    narrow = {item for function in optimised.functions.values() for item in function if id(item.span) in writer.narrow}
    return list(optimised.functions), narrow


class _Writer:
    """Gives back to the IR what the reader drops and an optimiser needs. Each span becomes a line of its own."""

    def __init__(self, module: Module, kernels: Sequence[Signature], symbols: set[str], closed: set[str]) -> None:
        self._module, self._kernels, self._closed = module, {kernel.symbol: kernel for kernel in kernels}, closed
        self.variables = {
            name for name, item in module.globals.items() if item.shared or name in symbols or not item.initializer
        }
        body = [item for function in module.functions.values() for item in function]
        named = {name for item in module.globals.values() for name in ir.names_in(item.initializer or "")}
        named |= {text for item in body for _, text in item.args[item.op == "call" :]}
        self.pointed_to, self._named = named & module.functions.keys(), named | {item.callee for item in body}
        self.spans: list[Span] = []
        self.narrow: set[int] = set()
        """The identities of the spans at which one of our functions is called with no double."""
        self._lines: dict[tuple[Span, bool], int] = {}
        self._nodes = [
            "distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)",
            '!DIFile(filename: "spans", directory: "")',
            '!{i32 2, !"Debug Info Version", i32 3}',
            "!DISubroutineType(types: !{})",
        ]

    def text(self) -> str:
        module = self._module
        defined = {name: item for name, item in module.functions.items() if name not in {INITIALIZER, *self._closed}}
        rows = [f"{name} = type {body}" for name, body in module.types.items()]
        rows += map(self._global, module.globals.values())
        rows += [*map(self._function, defined.values()), *self._declarations(defined)]
        rows += ["!llvm.dbg.cu = !{!0}", "!llvm.module.flags = !{!2}"]
        return "\n".join([*rows, *(f"!{number} = {node}" for number, node in enumerate(self._nodes))])

    def _global(self, variable: Global) -> str:
        if variable.name not in self.variables:
            return printer.global_text(variable)
        is_fixed = variable.constant_memory or variable.name in primitives.REGISTERS.keys() - {primitives.CARRY}
        kind = "constant" if is_fixed else "global"
        return f"{variable.name} = external {kind} {variable.type}, align {variable.alignment}"

    def _declarations(self, defined: dict[str, Function]) -> Iterator[str]:
        types = {name: (item.type, item.parameters) for name, item in self._module.functions.items()}
        yield from libc.declare({name[1:] for name in self._named - types.keys()})
        yield "declare void @__cxa_pure_virtual()"
        for call in (item for function in defined.values() for item in function if item.callee in primitives.TABLE):
            types[call.callee] = call.type, call.args[1:]
        for name, (type, parameters) in types.items():
            if name not in defined:
                effects = _PURE if name in self._closed else "nounwind convergent"
                yield f"declare {type} {name}({', '.join(value.type for value in parameters)}) {effects}"

    def _function(self, function: Function) -> str:
        kernel, definitions = self._kernels.get(function.name), function.definitions()
        parameters = list(function.parameters)
        for place in kernel.restricted if kernel else ():
            if kernel and kernel.parameters[place].type.space != "local":
                parameters[place] = parameters[place]._replace(type="ptr noalias")
        subprogram = "distinct !DISubprogram(file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)"
        scope = self._node(subprogram) if function.span else ""

        def row(instruction: Instruction) -> str:
            return self._instruction(instruction, scope, definitions)

        is_kept = kernel or function.name in self.pointed_to
        attributes = f"nounwind convergent null_pointer_is_valid {'' if kernel else 'alwaysinline'}"
        shown = dataclasses.replace(
            function,
            parameters=parameters,
            linkage="" if is_kept else "internal",
            attributes=attributes + (scope and f" !dbg {scope}"),
        )
        return printer.function_text(shown, row)

    def _instruction(self, instruction: Instruction, scope: str, definitions: dict[str, Instruction]) -> str:
        op, claimed = instruction.op, instruction.claimed_alignments
        if op in ("load", "store") and claimed:
            instruction = dataclasses.replace(instruction, alignment=claimed[0])
        elif op == "call" and claimed:
            args = zip(instruction.args, (0, *claimed, 0, 0), strict=False)
            aligned = [arg._replace(type=f"ptr align {n}") if n and arg.type == "ptr" else arg for arg, n in args]
            instruction = dataclasses.replace(instruction, args=aligned)
        text = printer.instruction_text(instruction).replace("= getelementptr ", "= getelementptr inbounds ", 1)
        if op == "load" and instruction.type == "i32":
            is_index = ir.root(instruction.args[0].text, definitions) == "@__nbgpu_thread_index"
            text += ", !range !{i32 0, i32 1024}" * is_index
        if instruction.unroll:
            text += f", !llvm.loop {self._node(f'distinct !{{!{len(self._nodes)}, {instruction.unroll}}}')}"
        return text + (scope and f", !dbg !DILocation(line: {self._line(instruction)}, scope: {scope})")

    def _line(self, instruction: Instruction) -> int:
        if instruction.span is None:
            return 0
        callee = self._module.functions.get(instruction.callee)
        types = [instruction.type, *(value.type for value in instruction.args), instruction.callee.lower()]
        is_narrow = bool(callee and not callee.span and not any("double" in type for type in types))
        if (key := (instruction.span, is_narrow)) not in self._lines:
            self.spans.append(dataclasses.replace(instruction.span))
            self._lines[key] = len(self.spans)
            self.narrow.update([id(self.spans[-1])] * is_narrow)
        return self._lines[key]

    def _node(self, text: str) -> str:
        self._nodes.append(text)
        return f"!{len(self._nodes) - 1}"
