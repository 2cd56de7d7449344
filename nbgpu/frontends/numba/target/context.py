"""Numba's contexts and code libraries for the target, as its extension interface for hardware wants them."""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import binding, ir
from numba.core import base, callconv, cgutils, codegen, datamodel, types, typing

from nbgpu.frontends.numba.closure import Resident
from nbgpu.frontends.numba.target import arrays, indexing, maths, printing
from nbgpu.frontends.numba.target.code import TARGET, VOID, Emitter
from nbgpu.frontends.numba.target.threads import Register

DATA_LAYOUT = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
TRIPLE = "nvptx64-nvidia-cuda"

# Importing these registers what they implement. They are what Numba's CUDA target borrows, and NumPy's functions.
_IMPLEMENTATIONS = (
    *(f"cpython.{name}" for name in ("builtins", "numbers", "tupleobj", "slicing", "rangeobj", "iterators")),
    *("cpython.enumimpl", "cpython.unicode", "cpython.charseq", "core.optional", "misc.literal"),
    *("np.arrayobj", "np.arraymath", "np.npdatetime", "np.unsafe.ndarray"),
)
_REGISTRIES = ("cpython.cmathimpl", "cpython.mathimpl", "np.npyimpl")
_HALF_OPERATORS = {
    getattr(operator, prefix + name) for name in ("add", "sub", "mul", "truediv") for prefix in ("", "i")
} | {operator.neg, abs}


class Library(codegen.CodeLibrary):
    """Only collects IR."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.modules: list[Any] = []
        self.linked: list[Library] = []
        self.function: Any = None
        """The user's function that this was made from."""

    def add_ir_module(self, module: Any) -> None:
        self.modules.append(module)

    def add_linking_library(self, library: Library) -> None:
        self.linked.append(library)

    def finalize(self) -> None:
        self._finalized = True

    def get_function(self, name: str) -> Any:
        return next(module.globals[name] for module in self.modules if name in module.globals)

    def get_llvm_str(self) -> str:
        return "\n".join(map(str, self.modules))

    get_asm_str = get_llvm_str

    def reachable(self) -> list[Library]:
        found = [self]
        for library in found:
            found += [dependency for dependency in dict.fromkeys(library.linked) if dependency not in found]
        return found


class _Codegen(codegen.Codegen):
    _library_class = Library

    def __init__(self) -> None:
        self._data_layout, self._target_data = DATA_LAYOUT, binding.create_target_data(DATA_LAYOUT)

    def _create_empty_module(self, name: str) -> Any:
        module = ir.Module(name)
        module.triple, module.data_layout = TRIPLE, DATA_LAYOUT
        return module

    def _add_module(self, module: Any) -> None:
        """There is no execution engine to add it to."""

    def insert_unresolved_ref(self, builder: Any, type: Any, name: str) -> Any:
        """For recursion. All functions end up in one module, so the name is enough."""
        return cgutils.get_or_insert_function(builder.module, type, name)

    def magic_tuple(self) -> tuple[str]:
        return (TARGET,)


class _Calls(callconv.MinimalCallConv):
    """An exception is a fault where it is raised, so no caller has a status to test."""

    def return_user_exc(self, builder: Any, exc: Any, exc_args: Any = None, loc: Any = None, **_: Any) -> None:
        code = Emitter(self.context, builder)
        reason = ", ".join(exc_arg for exc_arg in exc_args or () if isinstance(exc_arg, str))
        code.call(VOID, "__nbgpu_assertion_failed", code.text(f"{getattr(exc, '__name__', 'an exception')}: {reason}"))
        builder.unreachable()

    def return_dynamic_user_exc(self, builder: Any, exc: Any, exc_args: Any, nb_types: Any, **_: Any) -> None:
        self.return_user_exc(builder, exc, exc_args)

    def _get_return_status(self, builder: Any, code: Any) -> Any:
        status = super()._get_return_status(builder, code)
        return status._replace(is_ok=ir.IntType(1)(1), is_error=ir.IntType(1)(0))


class Typing(typing.Context):
    def resolve_value_type(self, value: Any) -> Any:
        if isinstance(value, Resident):
            return arrays.type_of(value)
        return types.int32 if isinstance(value, Register) else super().resolve_value_type(value)

    def resolve_function_type(self, function: Any, args: Sequence[Any], named: Any) -> Any:
        """Numba's core would work in float32, where a GPU stays in float16."""
        is_half = args and all(argument is types.float16 for argument in args)
        if is_half and getattr(function, "typing_key", function) in _HALF_OPERATORS:
            return typing.signature(types.float16, *args)
        return super().resolve_function_type(function, args, named)


class _Half(datamodel.models.PrimitiveModel):
    def __init__(self, manager: Any, type: Any) -> None:
        super().__init__(manager, type, {16: ir.HalfType, 32: ir.FloatType, 64: ir.DoubleType}[type.bitwidth]())


class TargetContext(base.BaseContext):
    strict_alignment = True

    def init(self) -> None:
        self._internal_codegen = _Codegen()
        models = datamodel.DataModelManager()
        models.register(types.Float, _Half)
        self.data_model_manager = models.chain(datamodel.default_manager)

    def load_additional_registries(self) -> None:
        for name in _IMPLEMENTATIONS:
            importlib.import_module(f"numba.{name}")
        for name in _REGISTRIES:
            self.install_registry(importlib.import_module(f"numba.{name}").registry)

    def codegen(self) -> Any:
        return self._internal_codegen

    def create_module(self, name: str) -> Any:
        return self._internal_codegen._create_empty_module(name)

    @property
    def target_data(self) -> Any:
        return self._internal_codegen.target_data

    @property
    def enable_boundscheck(self) -> bool:
        """Numba's own checks do not tell the index."""
        return False

    @enable_boundscheck.setter
    def enable_boundscheck(self, value: bool) -> None:
        pass

    @functools.cached_property
    def call_conv(self) -> Any:
        return _Calls(self)

    def get_executable(self, library: Any, description: Any, environment: Any) -> Any:
        """A dispatcher only uses this as a key, but wants a built-in function."""
        return object().__sizeof__

    def get_ufunc_info(self, key: Any) -> Any:
        from numba.np import ufunc_db

        return ufunc_db.get_ufunc_info(key)

    def get_constant_generic(self, builder: Any, type: Any, value: Any) -> Any:
        if isinstance(value, Register):
            return Emitter(self, builder).register(value.name, value.index)
        if isinstance(value, Resident):
            return arrays.at_its_address(Emitter(self, builder), type, value)
        if isinstance(type, types.Dispatcher):
            return self.get_dummy_value()
        return super().get_constant_generic(builder, type, value)

    def get_function(self, function: Any, signature: Any, _firstcall: bool = True) -> Any:
        key = getattr(function, "typing_key", function)
        emit = printing.emitter(key, signature) or maths.emitter(key, signature) or arrays.emitter(key, signature)
        if emit:
            return lambda builder, args, loc=None: emit(Emitter(self, builder), *args)
        implementation = super().get_function(function, signature, _firstcall)
        if key not in (operator.getitem, operator.setitem) or not isinstance(signature.args[0], types.Array):
            return implementation

        def checked(builder: Any, args: Sequence[Any], loc: Any = None) -> Any:
            access = indexing.WRITE if key is operator.setitem else indexing.READ
            indexing.check(Emitter(self, builder), signature.args[0], args[0], signature.args[1], args[1], access)
            return implementation(builder, args, loc)

        return checked
