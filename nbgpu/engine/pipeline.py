"""From a unit to a program. `PASSES` has the steps, in order."""

from __future__ import annotations

import dataclasses
import pickle

from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.costs import Code
from nbgpu.engine.ir import Module, printer, verifier
from nbgpu.engine.ir.layout import Layout
from nbgpu.engine.ir.reader import Reader
from nbgpu.engine.lower import hidden_arguments
from nbgpu.engine.lower.entries import CheckedModule, Entries
from nbgpu.engine.passes import (
    bounds,
    function_pointers,
    instrumentation,
    numba_cleanup,
    printf,
    refused_kernels,
    undefined_behaviour,
    unsupported,
    variables,
    yield_points,
)
from nbgpu.engine.passes.hooks import Hooks
from nbgpu.engine.program import Entry, Program, Tables
from nbgpu.errors import CompileError
from nbgpu.frontends import gaps, registry
from nbgpu.frontends.clang import advice
from nbgpu.frontends.ctype import Signature
from nbgpu.frontends.protocol import ChildKernel, Translation
from nbgpu.frontends.texts import texts_of
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import native, passes


class Compilation:
    """What the passes work on. Each of the attributes that are only declared is set by one pass, for those after it."""

    module: Module
    layout: Layout
    children: list[ChildKernel]
    calls: CallGraph
    variables: variables.Variables
    hooks: Hooks
    callers: Entries
    entries: dict[Signature, Entry]

    def __init__(self, unit: Unit, translation: Translation, target: native.Target) -> None:
        self.unit, self.translation, self.target = unit, translation, target
        self.kernels, self.symbols = translation.kernels, translation.symbols
        self.has_bounds = unit.options.bounds or unit.options.observer is not None
        self.tables = Tables()
        self.code: Code | None = None


def read(state: Compilation) -> None:
    translation = state.translation
    reader = Reader(translation.ir, translation.library, translation.debug, state.unit.options.observer == "tracer")
    reader.load([kernel.symbol for kernel in state.kernels] + [symbol.symbol for symbol in state.symbols])
    state.module, state.layout = reader.module, reader.layout
    state.children = [child for child in state.translation.children if child.signature.symbol in state.module.functions]
    own = {kernel.symbol for kernel in state.kernels}
    state.kernels = state.kernels + [child.signature for child in state.children if child.signature.symbol not in own]


def clean_up_numba(state: Compilation) -> None:
    if state.unit.python:
        numba_cleanup.prepare(state.module, state.kernels, state.has_bounds)


def refuse_unsupported(state: Compilation) -> None:
    unsupported.refuse_unsupported(state.module, state.unit.rules, state.translation.warnings)


def initialize_variables(state: Compilation) -> None:
    variables.initialize_symbols(state.module, state.symbols, state.layout)
    variables.localize_address_tables(state.module, state.symbols, state.layout)


def optimise_for_the_meter(state: Compilation) -> None:
    if meter := state.unit.options._meter:
        from nbgpu.engine.passes import metering

        lower_printf(state)
        state.hooks, state.code = metering.plan(state.unit, state.module, state.kernels, state.symbols, meter[0])


def define_behaviour(state: Compilation) -> None:
    for function in state.module.functions.values():
        undefined_behaviour.define_behaviour(function, state.layout, state.unit.rules)


def lower_printf(state: Compilation) -> None:
    for function in state.module.functions.values():
        printf.lower_printf(function, state.module, state.unit.rules)


def number_function_pointers(state: Compilation) -> None:
    state.calls = CallGraph(state.module, function_pointers.number_function_pointers(state.module))


def place_variables(state: Compilation) -> None:
    state.variables = variables.Variables(state.module, state.symbols, state.layout, state.tables)


def plan_instrumentation(state: Compilation) -> None:
    if not state.code:
        state.hooks = instrumentation.plan(
            state.unit, state.module, state.calls, state.layout, state.symbols, state.kernels
        )
    if state.hooks.script:
        state.hooks.script.types = state.variables.types()
        state.hooks.script.elements = state.unit.python.elements if state.unit.python else {}


def add_yield_points(state: Compilation) -> None:
    yield_points.add_waits(state.module, state.calls)


def describe_entries(state: Compilation) -> None:
    kernels = list(state.kernels)
    if variables.INITIALIZER in state.module.functions:
        kernels.append(Signature("the variables' initial values", variables.INITIALIZER, ()))
    state.callers = Entries(state.module, state.calls, state.variables, state.layout, state.tables)
    state.entries = {kernel: state.callers.describe(kernel, number) for number, kernel in enumerate(kernels)}


def check_bounds(state: Compilation) -> None:
    if state.has_bounds:
        bounds.add_checks(state.module, state.calls, state.variables, state.layout, state.tables)
    else:
        bounds.drop_index_checks(state.module)


def insert_instrumentation(state: Compilation) -> None:
    state.hooks.insert(state.module)


def add_hidden_arguments(state: Compilation) -> None:
    hidden_arguments.add_hidden_arguments(state.module, state.calls, state.variables, state.tables)
    state.variables.keep_only_constants(state.target.export)


PASSES = (
    read,
    clean_up_numba,
    refuse_unsupported,
    initialize_variables,
    optimise_for_the_meter,
    define_behaviour,
    lower_printf,
    number_function_pointers,
    place_variables,
    plan_instrumentation,
    add_yield_points,
    describe_entries,
    check_bounds,
    insert_instrumentation,
    add_hidden_arguments,
)


def compile_unit(unit: Unit, warp_size: int, target: native.Target) -> tuple[Program, list[str]]:
    """The program with no library yet, and the files that it depends on besides those in the unit."""
    return compile_translation(unit, registry.translate(unit, warp_size), target)


def compile_translation(unit: Unit, translation: Translation, target: native.Target) -> tuple[Program, list[str]]:
    if not (translation.kernels or translation.templates):
        for cause in gaps.refused_kernels(translation.warnings).values():
            raise CompileError(cause)

    def examine(part: Translation) -> None:
        state = Compilation(unit, part, target)
        for step in PASSES[: PASSES.index(refuse_unsupported) + 1]:
            step(state)

    try:
        return _compile(unit, translation, target), translation.files
    except CompileError as error:
        if not any(map(advice.is_lack, error.diagnostics)):
            raise
    return _compile(unit, refused_kernels.without_refused(translation, examine), target), translation.files


def _compile(unit: Unit, translation: Translation, target: native.Target) -> Program:
    if meter := unit.options._meter:
        wanted = [kernel for kernel in translation.kernels if kernel.name == meter[1]]
        translation = dataclasses.replace(translation, kernels=wanted or translation.kernels)
    state = Compilation(unit, translation, target)
    dump = passes.Dump("-".join(["engine", *(kernel.name for kernel in state.kernels[:3])]), ".ll")
    dump.write("frontend", lambda: translation.ir)
    passes.run(
        PASSES, state, dump, lambda _: printer.module_text(state.module), lambda _: verifier.verify(state.module)
    )
    return _program(state)


def _program(state: Compilation) -> Program:
    calls = {
        entry.export: state.callers.call(kernel, entry, state.has_bounds) for kernel, entry in state.entries.items()
    }
    entries = {kernel.symbol: entry for kernel, entry in state.entries.items()}
    return Program(
        library=b"",
        ir=pickle.dumps(CheckedModule(state.module, calls)),
        kernels=state.kernels[: len(state.translation.kernels)],  # The rest are only launched by kernels.
        templates=state.translation.templates,
        symbols=state.symbols,
        warnings=state.translation.warnings,
        initializer=entries.pop(variables.INITIALIZER, None),
        entries=entries,
        symbol_arrays=[state.tables.arrays[state.variables.arrays[symbol.symbol]] for symbol in state.symbols],
        slot_count=state.variables.slot_count,
        arrays=state.tables.arrays,
        sites=list(state.tables.sites),
        language=state.unit.language,
        bounds=state.has_bounds,
        observer=state.unit.options.observer,
        spins=state.hooks.spins or any(entry.syncs_grid or entry.launches for entry in entries.values()),
        children={function_pointers.number_of(child.signature.symbol): child for child in state.children},
        texts=texts_of(state.unit),
        code=state.code,
        script=state.hooks.script,
    )
