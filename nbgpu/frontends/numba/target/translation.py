"""From a Python kernel to IR in the form that clang gives the engine for a C one."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Sequence
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np
from llvmlite import binding
from numba import literal_unroll
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.target_extension import target_override

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.errors import CompileError
from nbgpu.frontends.ctype import CType
from nbgpu.frontends.debuginfo import DebugInfo, unescape
from nbgpu.frontends.numba import closure, messages, random, shorthands
from nbgpu.frontends.numba.instance import Instance, with_fields
from nbgpu.frontends.numba.names import TYPES
from nbgpu.frontends.numba.script import Places
from nbgpu.frontends.numba.standin import Jitted
from nbgpu.frontends.numba.target import (
    compiler,
    context,
    entry,
    libdevice,
    maths,
    memory,
    threads,
    variables,
    vectors,
    warps,
)
from nbgpu.frontends.numba.target.code import TARGET
from nbgpu.frontends.options import Options
from nbgpu.frontends.protocol import Translation
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import zig

_LOCAL_NAME = re.compile(r'%"([^"]*)"|"[^"]*"|^([^\s";]+):$', re.MULTILINE)


def translate(unit: Unit, warp_size: int) -> Translation:
    instance = Instance.of(unit)
    places = Places(unit.source)
    with global_compiler_lock, target_override(TARGET):
        rebuilder = _rebuilder(warp_size)
        wanted = variables.are_wanted.set(unit.options.observer == "tracer")
        try:
            result = _compile(instance, places, rebuilder)
        finally:
            variables.are_wanted.reset(wanted)
        if result.signature.return_type != types.none:
            help = "write the result into an array; for a function that kernels call, use `@cuda.jit(device=True)`"
            raise CompileError(Diagnostic(f"the kernel `{instance.name}` returns a value", instance.span, help=help))
        libraries = result.library.reachable()
        if any(library.function and library.function not in rebuilder.functions for library in libraries):
            instance.fingerprint = None  # An `@overload` of the user's, which the fingerprint has not seen.
        text = _simplified([entry.around(result), *(module for library in libraries for module in library.modules)])
    text = _as_clang_prints(text, unit.options)
    return Translation(text, "", _Marks(text, places), [instance.signature(f"@{entry.NAME}")], [], [], [], [])


def typed(instance: Instance, source: Source) -> Any:
    """Numba's own record of the compiled function, which has its result's type and its variables'."""
    with global_compiler_lock, target_override(TARGET):
        return _compile(instance, Places(source), _rebuilder(32))


def _compile(instance: Instance, places: Places, rebuilder: closure.Rebuilder) -> Any:
    try:
        kinds = instance.numba_types()
        dispatcher = compiler.jit(rebuilder.function(instance.closure))
        dispatcher.compile(kinds)
    except Exception as error:  # Numba lets errors of any class through.
        raise messages.explain(error, instance, places) from error
    return dispatcher.overloads[kinds]


def _rebuilder(warp_size: int) -> closure.Rebuilder:
    names = _names(warp_size)

    @functools.cache
    def builtin(path: str) -> Any:
        if isinstance(names.get(path), Jitted):
            return rebuilder.value(closure.capture(names[path]))
        if path in names:
            return names[path]
        prefix = f"{path}.".lstrip(".")
        inside = {name.removeprefix(prefix).partition(".")[0] for name in names if name.startswith(prefix)}
        if not inside and "." in path:  # Imported by its own name: `from numba.cuda.libdevice import sinf`.
            raise AttributeError("module 'cuda.{}' has no attribute '{}'".format(*path.rsplit(".", 1)))
        module = ModuleType(f"cuda.{path}".rstrip("."))

        def member(name: str) -> Any:
            if name not in inside:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return builtin(prefix + name)

        vars(module)["__getattr__"] = member
        return module

    def replace(value: Any) -> Any:
        return maths.REPLACEMENTS.get(value, value) if isinstance(value, BuiltinFunctionType) else value

    rebuilder = closure.Rebuilder(builtin, compiler.jit, compiler.declare, replace)
    return rebuilder


@functools.cache
def _names(warp_size: int) -> dict[str, Any]:
    """What `numba.cuda` has inside a kernel."""
    return {
        **threads.NAMES,
        **memory.NAMES,
        **warps.Warps(warp_size).names(),
        **libdevice.NAMES,
        **vectors.NAMES,
        **shorthands.FUNCTIONS,
        **{f"random.{name}": function for name, function in random.FUNCTIONS.items()},
        **{name: getattr(types, name) for name in (*TYPES, "float16")},
        "types": types,
        "literal_unroll": literal_unroll,
        "fma": maths.fma,
        "cbrt": maths.unary("cbrt"),
    }


def _simplified(modules: Sequence[Any]) -> str:
    """One module, with Numba's structs taken apart so that a pointer can be followed. No array access is touched."""
    texts = (_LOCAL_NAME.sub(_renamed, str(module)) for module in modules)
    whole, *rest = map(binding.parse_assembly, texts)
    for module in rest:
        whole.link_in(module)
    if hasattr(binding, "create_module_pass_manager"):  # Up to llvmlite 0.44.
        passes = binding.create_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(whole)
    else:
        binding.initialize_native_target()
        machine = binding.Target.from_default_triple().create_target_machine()
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(whole, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return str(whole)


def _renamed(match: re.Match[str]) -> str:
    """A variable's name must need no quotes, nor clash with one that the engine makes up."""
    name = match[1] or match[2]
    plain = name and re.sub(r"[^\w.$]", lambda odd: f"${ord(odd[0])}", name, flags=re.ASCII)
    return f"%py.{plain}" if match[1] else f"py.{plain}:" if match[2] else match[0]


def _as_clang_prints(text: str, options: Options) -> str:
    """Each llvmlite has its own version of the syntax."""
    command = ["clang", "-x", "ir", f"--target={context.TRIPLE}", "-S", "-emit-llvm", "-w"]
    result = zig.run([*command, "-Xclang", "-disable-llvm-passes", "-", "-o", "-"], text.encode())
    if result.returncode:
        log = result.stderr.decode(errors="replace")[:1000]
        raise CompileError(Diagnostic("clang cannot read the code of this version of Numba", notes=(log,)))
    text = result.stdout.decode().replace("\r\n", "\n")
    flags = "contract " * options.fma + "arcp afn " * options.fast_math
    text = re.sub(r"(?m)^(  \S+ = f(?:add|sub|mul|div) )(?!afn )", rf"\1{flags}", text)
    text = re.sub(r"(?m)^(  \S+ = (?:add|sub|mul) )nsw ", r"\1", text)  # Hashes count on wrapping around.
    text = re.sub(r"(?m)^(  (\S+) = alloca .*), !variable (!\d+)$", r"\1\n    #dbg_declare(ptr \2, \3)", text)
    return re.sub(r"(?m)!(?:place|variable)( !\d+(?: \{)?)$", r"!dbg\1", text)


class _Marks(DebugInfo):
    """Answers as debug information would, from the lowering's metadata. Numba's own has no columns."""

    def __init__(self, text: str, places: Places) -> None:
        super().__init__("", lambda *_: None)
        self._places = places
        self._facts = dict(re.findall(r'(?m)^(!\d+) = !\{!"(\(.*)"\}$', text))

    def _read(self, reference: str | None) -> tuple[Any, ...]:
        facts: tuple[Any, ...] = ast.literal_eval(unescape(self._facts.get(reference or "", "()")))
        return facts

    def span(self, reference: str | None) -> Span | None:
        file, line, *_ = self._read(reference) or ("", 0)
        return self._places.span(file, *messages.unpack_place(line))

    def node(self, reference: str | None) -> dict[str, str]:
        facts = self._read(reference)
        return {"var": reference, "type": reference, "name": facts[2]} if reference and facts[2:] else {}

    def type(self, reference: str | None) -> CType:
        if isinstance(plain := self._read(reference)[3], tuple):
            return variables.ctype(plain)
        name, size, *extents = self._read(reference)[3:]
        type = with_fields(np.dtype(name if name in np.sctypeDict else f"V{size}"))
        for count in reversed(extents):
            type = CType("array", "", type.size * count, element=type, length=count)
        return type
