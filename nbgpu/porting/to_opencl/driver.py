"""Ports CUDA or HIP to OpenCL C."""

from __future__ import annotations

import itertools

from nbgpu.frontends.unit import Unit
from nbgpu.porting.result import Calling, Ported, Purpose, Variable
from nbgpu.porting.to_opencl import (
    respelling,
    variables,
)
from nbgpu.porting.to_opencl.passes import FINISHING, LOWERING
from nbgpu.porting.to_opencl.state import ToOpenClState
from nbgpu.toolchain import passes


def port(unit: Unit, purpose: Purpose) -> Ported:
    """Device functions that no kernel calls are kept, unless they are what cannot be translated."""
    state = _translated(unit, purpose, keeps_unused=True)
    if state.has_unused and any(note.level == "manual" for note in state.draft.notes):
        state = _translated(unit, purpose, keeps_unused=False)
    return _result(state)


def _translated(unit: Unit, purpose: Purpose, keeps_unused: bool) -> ToOpenClState:
    state = ToOpenClState(unit, purpose, keeps_unused)
    steps = itertools.chain(itertools.takewhile(lambda _: not state.is_stuck, LOWERING), FINISHING)
    passes.run(steps, state, passes.Dump(f"port-{unit.language}-to-opencl", ".txt"), lambda _: state.draft.text)
    return state


def _result(state: ToOpenClState) -> Ported:
    draft = state.draft
    if state.program is None:
        return Ported(draft.file, draft.notes)
    original = {respelling.new_name(name): full for name, full in state.names.variables.items()}
    callings = []
    for name, (symbol, plain) in state.names.kernels.items():
        passed = state.program.kernels.get(respelling.new_name(name), ())
        arguments = (
            Variable(original[argument.name]) if isinstance(argument, Variable) else argument for argument in passed
        )
        callings.append(Calling(symbol, plain, respelling.new_name(name), tuple(arguments)))
    fixed = frozenset(
        original[name] for name in {*state.written_in, *(node.name for node in state.program.variables.fixed)}
    )
    nodes = [node for node in state.program.tree.declarations if node.kind == "VarDecl" and node.name in original]
    with_values = {*state.written_in, *(node.name for node in nodes if variables.has_value(node))}
    initialised = frozenset(original[name] for name in with_values)
    return Ported(draft.file, draft.notes, tuple(callings), fixed=fixed, initialised=initialised)
