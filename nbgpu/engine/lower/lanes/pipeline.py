"""From a program to a library that runs one kernel as lanes, for one shape of block. `PASSES` has the steps."""

from __future__ import annotations

import pickle

from nbgpu.engine import libc
from nbgpu.engine.ir import Module, printer, verifier
from nbgpu.engine.ir.layout import Layout
from nbgpu.engine.lower.entries import CheckedModule
from nbgpu.engine.lower.hidden_arguments import ATTRIBUTES
from nbgpu.engine.lower.lanes import (
    addresses,
    cost_model,
    counters,
    devirtualize,
    hazards,
    joining,
    scalarize,
    simplify,
    vector_units,
)
from nbgpu.engine.lower.lanes.control import VectorFunction
from nbgpu.engine.lower.lanes.flow import COLLECTIVE, FlowGraph
from nbgpu.engine.lower.lanes.ranges import Ranges
from nbgpu.engine.lower.lanes.target import EXPORT, LanesLibrary, LanesRequest, Unsuitable, Warp, arrange
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.native import libraries
from nbgpu.engine.program import Program
from nbgpu.toolchain import native, passes

_FLAGS = ("-O1", "-ffp-contract=on", "-fno-unroll-loops")
_LARGEST_STACK = 64 << 20
_HELPERS_STACK = 64 << 10


class Vectorization:
    """What the passes work on. The code is first `module`, then `graph`, and lastly `text`."""

    warp: Warp
    graph: FlowGraph
    ranges: Ranges
    uniformity: Uniformity
    text: str
    stack_bytes: int
    takes_strips: bool

    def __init__(self, program: Program, request: LanesRequest, target: native.Target, unroll: bool) -> None:
        self.program, self.request, self.target, self.unroll = program, request, target, unroll
        self.unit = vector_units.of(target)
        checked: CheckedModule = pickle.loads(program.ir)
        self.entry = program.entries[request.symbol]
        self.module, self.call = checked.module, checked.calls[self.entry.export]

    def __str__(self) -> str:
        if hasattr(self, "text"):
            return self.text
        return str(self.graph) if hasattr(self, "graph") else printer.module_text(self.module)

    def analyse(self) -> None:
        self.ranges = Ranges(self.graph, self.warp, self.request.huge_grid)
        self.uniformity = Uniformity(self.graph, self.ranges, self.warp)

    def verify(self) -> None:
        if not hasattr(self, "graph"):
            verifier.verify(self.module)


def make_calls_direct(state: Vectorization) -> None:
    devirtualize.make_calls_direct(state.module)


def isolate_thread(state: Vectorization) -> None:
    simplify.isolate_thread(state.module, state.call, state.program.arrays, state.request)


def simplify_with_llvm(state: Vectorization) -> None:
    state.module = simplify.simplify(state.module, state.entry.allocates, state.target, state.unroll)


def scalarize_and_order(state: Vectorization) -> None:
    function, request = state.module.functions[simplify.KERNEL], state.request
    cooperates = any(call.callee.removeprefix("@lanes.") in (*COLLECTIVE, "matrix", "lane") for call in function)
    widths = [request.warp_size] if cooperates else cost_model.widths(function, state.unit)
    state.warp = arrange(request.block, request.warp_size, widths, not cooperates)
    state.graph = FlowGraph(scalarize.flatten(function, Layout(state.module.types), state.warp))


def count_loops_uniformly(state: Vectorization) -> None:
    state.analyse()
    if counters.make_uniform(state.graph, state.ranges.known):
        state.analyse()


def interleave_private_arrays(state: Vectorization) -> None:
    if addresses.interleave(state.graph, state.ranges, state.warp.width):
        state.analyse()


def join_accesses(state: Vectorization) -> None:
    if joining.join_accesses(state.graph, state.ranges, state.uniformity, state.warp.rows):
        state.analyse()


def refuse_hazards(state: Vectorization) -> None:
    hazards.refuse_hazards(state.graph, state.ranges, state.uniformity)


def vectorize(state: Vectorization) -> None:
    graph, ranges, uniformity = state.graph, state.ranges, state.uniformity
    pointers = {place.offset for place in state.entry.places if place.array}
    lowering = VectorFunction(graph, ranges, uniformity, state.warp, pointers, state.unit)
    if not state.request.forced:
        cost_model.refuse_if_slower(graph, uniformity, lowering.memory, lowering.walks)
    # Without the second attribute, LLVM splits each 512-bit vector in two.
    header = f'define {state.target.export} void @{EXPORT}(ptr %b) {ATTRIBUTES} "min-legal-vector-width"="512"'
    function = lowering.write(header)
    if lowering.stack_bytes > _LARGEST_STACK:
        raise Unsuitable("its threads have very large variables")
    maths = libc.declare({instruction.flags for _, instruction in graph if instruction.op == "maths"})
    state.text = "\n".join([printer.module_text(Module(state.module.types, state.module.globals)), *maths, function])
    state.stack_bytes, state.takes_strips = lowering.stack_bytes + _HELPERS_STACK, lowering.turns.takes_strips


PASSES = (
    make_calls_direct,
    isolate_thread,
    simplify_with_llvm,
    scalarize_and_order,
    count_loops_uniformly,
    interleave_private_arrays,
    join_accesses,
    refuse_hazards,
    vectorize,
)


def compile_kernel(program: Program, request: LanesRequest, target: native.Target) -> LanesLibrary:
    """Raises Unsuitable."""

    def lowered(unroll: bool) -> Vectorization:
        state = Vectorization(program, request, target, unroll)
        name = next((kernel.name for kernel in program.kernels if kernel.symbol == request.symbol), "library")
        passes.run(PASSES, state, passes.Dump(f"lanes-{name}", ".ll"), str, Vectorization.verify)
        return state

    objects = [libraries.lanes_object(target), libraries.support_object(target)]
    with native.library_maker(target, _FLAGS, objects, libraries.IMPORTS | libc.MATHS) as make:
        try:
            try:
                state = lowered(unroll=True)
            except hazards.OutOfOrder:
                state = lowered(unroll=False)
        except RecursionError:
            raise Unsuitable("it is very large") from None
        return LanesLibrary(make(state.text), state.stack_bytes, state.takes_strips)
