"""Numba's pipeline for the target: its usual passes, and a lowering that marks where each instruction came from."""

from __future__ import annotations

import dis
import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from numba.core import (
    compiler,
    cpu,
    descriptors,
    dispatcher,
    ir,
    lowering,
    registry,
    target_extension,
    typed_passes,
    untyped_passes,
)
from numba.core.compiler_machinery import register_pass

from nbgpu.frontends.numba import messages
from nbgpu.frontends.numba.target import context, variables
from nbgpu.frontends.numba.target.code import TARGET, describe

_NUMBA_OFFSET = 2  # Numba puts a NOP ahead of the bytecode.
_OPTIONS = {
    "nopython": True,
    "_nrt": False,
    "error_model": "numpy",  # As on a GPU, dividing by zero raises nothing.
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


class _Lower(lowering.Lower):
    _copies: variables.Copies | None = None

    def pre_lower(self) -> None:
        super().pre_lower()
        function = self.func_ir.func_id.func
        self._is_users = not messages.is_library(function.__code__.co_filename)
        self.builder.assigned_name = self._assigned_name
        if self._is_users:
            self.library.function = function
            place = function.__code__.co_filename, self._first_line
            self.function.set_metadata("place", describe(self.module, *place, function.__name__))
            self._copies = variables.Copies(self.context, *place) if variables.are_wanted.get() else None

    @property
    def _first_line(self) -> int:
        line: int = self.func_ir.func_id.func.__code__.co_firstlineno
        return line

    def lower_block(self, block: Any) -> None:
        """Keeps the blocks in the source's order, which tells the engine how far along a thread is."""
        blocks, first = self.function.blocks, self.builder.block
        count = len(blocks)
        super().lower_block(block)
        after = blocks.index(first) + 1
        blocks[after:] = blocks[count:] + blocks[after:count]

    def lower_inst(self, statement: Any) -> None:
        self._statement = statement
        self.builder.place = statement.loc.filename, statement.loc.line
        block, count = self.builder.block, len(self.function.blocks)
        start = len(block.instructions)
        super().lower_inst(statement)
        if not self._is_users or (self._copies and (_is_parameter(statement) or _is_renaming(statement))):
            return
        place = describe(self.module, *self.builder.place)
        made = block.instructions[start:] + [
            instruction for new in self.function.blocks[count:] for instruction in new.instructions
        ]
        for item in made:
            # A branch inside one of Numba's own operations is none of the source's.
            if item.opname != "br" or (item is self.builder.block.terminator and isinstance(statement, ir.Terminator)):
                item.set_metadata("place", place)

    def storevar(self, value: Any, name: str, *args: Any, **named: Any) -> None:
        super().storevar(value, name, *args, **named)
        own, code = name.partition(".")[0], self.func_ir.func_id.func.__code__
        if self._copies and own in code.co_varnames + code.co_cellvars and not _is_renaming(self._statement):
            self._copies.set(self.builder, own, self.typeof(name), value)

    def _assigned_name(self) -> str:
        """The variable that the value now being made goes to."""
        name: str = self._statement.target.name
        for block in self.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if name.startswith("$") and isinstance(assignment.value, ir.Var) and assignment.value.name == name:
                    name = assignment.target.name
        return "" if name.startswith("$") else name.partition(".")[0]


def _is_parameter(statement: Any) -> bool:
    return isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Arg)


def _is_renaming(statement: Any) -> bool:
    """Numba has a name for each assignment to a variable, and copies between those where paths join."""
    if not isinstance(statement, ir.Assign):
        return False
    value, own = statement.value, statement.target.name.partition(".")[0]
    is_undefined = isinstance(value, ir.Expr) and value.op in ("null", "undef")
    return is_undefined or (isinstance(value, ir.Var) and value.name.partition(".")[0] == own)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "nbgpu_lowering"
    lowering_class = _Lower


@register_pass(mutates_CFG=True, analysis_only=False)
class _InnerFunctions(untyped_passes.MakeFunctionToJitFunction):
    """One that is passed on cannot be inlined, and Numba would compile it for the CPU."""

    _name = "nbgpu_inner_functions"

    def run_pass(self, state: Any) -> bool:
        changed: bool = super().run_pass(state)
        for block in state.func_ir.blocks.values():
            for value in (assignment.value for assignment in block.find_insts(ir.Assign)):
                if isinstance(value, ir.Global) and isinstance(value.value, registry.CPUDispatcher) and changed:
                    value.value = jit(value.value.py_func)
        return changed


_OWN_PASSES = {typed_passes.NativeLowering: _Lowering, untyped_passes.MakeFunctionToJitFunction: _InnerFunctions}


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        if self.state.bc is not None and not messages.is_library(self.state.func_id.code.co_filename):
            _add_columns(self.state.bc, self.state.func_id.code)
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [(_OWN_PASSES.get(step, step), text) for step, text in manager.passes]
        manager.finalize()
        return [manager]


def _add_columns(bytecode: Any, code: Any) -> None:
    """Python has kept them since 3.11."""
    for instruction in dis.get_instructions(code):
        place, own = getattr(instruction, "positions", None), bytecode.table.get(instruction.offset + _NUMBA_OFFSET)
        if own and place and place.lineno and place.lineno == place.end_lineno and place.col_offset is not None:
            own.lineno = messages.pack_place(place.lineno, place.col_offset, place.end_col_offset)


class _Hardware(target_extension.CUDA):
    """The engine. What is overloaded for the cuda target serves it too."""


class _Descriptor(descriptors.TargetDescriptor):
    options = cpu.CPUTargetOptions

    @functools.cached_property
    def typing_context(self) -> Any:
        return context.Typing()

    @functools.cached_property
    def target_context(self) -> Any:
        return context.TargetContext(self.typing_context, TARGET)


class _Dispatcher(dispatcher.Dispatcher):
    targetdescr = _Descriptor(TARGET)


def jit(function: FunctionType) -> Any:
    return _Dispatcher(function, targetoptions=dict(_OPTIONS), pipeline_class=_Pipeline)


def declare(function: Any, signatures: Sequence[Any]) -> None:
    for signature in signatures:
        function.compile(signature)
    function.disable_compile()


def _decorator(**options: Any) -> Callable[[FunctionType], Any]:
    """For the functions of Numba's own that are written in Python."""
    return jit


target_extension.target_registry[TARGET] = _Hardware
target_extension.dispatcher_registry[_Hardware] = _Dispatcher
target_extension.jit_registry[_Hardware] = _decorator
