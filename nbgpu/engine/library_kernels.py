"""Puts off the kernels of Thrust and CUB until they are launched.

One call of an algorithm instantiates several, of which a run launches few, and an edit seldom changes them. So each
becomes a program of its own, which the cache knows by its code and not by the source that it came from.
"""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import pickle
import re
import zlib
from typing import NamedTuple

from nbgpu.engine import libc, pipeline
from nbgpu.engine.ir.slices import Pieces, pieces_of
from nbgpu.engine.program import LibraryKernel, Program
from nbgpu.frontends.ctype import Signature
from nbgpu.frontends.debuginfo import DebugInfo
from nbgpu.frontends.options import Observer
from nbgpu.frontends.protocol import Translation
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import native

_PLACE = re.compile(r"!dbg (!\d+)")
_VARIABLE = re.compile(r"#dbg_declare\(ptr [^,]+, (!\d+)")
_INDIRECT_CALL = re.compile(r" call [^@\n]*%\d+\(")
_ENGINES = re.compile(r"@(llvm\.|_*nbgpu|printf$)")
_EXTERNAL = re.compile(r" = external [\w ]*addrspace\([14]\)")
_ADDRESS = re.compile(r'@(?:"[^"]+"|[-\w.$]+)(?![-\w.$(])')


class _Shelf(NamedTuple):
    unit: Unit
    translation: Translation
    """With no IR."""
    pieces: dict[str, str]


def compile_translation(unit: Unit, translation: Translation, target: native.Target) -> tuple[Program, list[str]]:
    """The user's own kernels, and those of the libraries that cannot be told apart from them."""
    if not translation.library_kernels:
        return pipeline.compile_translation(unit, translation, target)
    own, built_in = Pieces(pieces_of(translation.ir)), Pieces(pieces_of(translation.library))
    users_facts = functools.cache(lambda name: _users_facts(own.texts.get(name, ""), translation.debug))
    variables = {symbol.symbol for symbol in translation.symbols}
    ties = functools.cache(
        lambda name: name in variables or _is_elsewhere(name, own, built_in) or _has_function_pointers(name, own)
    )
    kernels, at_once = [], list(translation.kernels)
    for kernel in translation.library_kernels:
        names = own.needed_by([kernel.symbol])
        called = built_in.needed_by(name for name in names if name not in own.texts)
        users = list(filter(None, map(users_facts, names)))
        digest = hashlib.sha256(ascii((kernel, own.essence(names), built_in.essence(called), users)).encode())
        kernels.append(LibraryKernel(kernel, digest.hexdigest(), bool(users)))
        if any(map(ties, names)):  # It shares these with the user's kernels, which takes one program.
            at_once.append(kernel)
    ir = own.text(own.needed_by([*(kernel.symbol for kernel in at_once), *sorted(variables)]))
    program, files = pipeline.compile_translation(
        unit, dataclasses.replace(translation, ir=ir, kernels=at_once), target
    )
    bare = dataclasses.replace(translation, ir="", symbols=[], templates=[], library_kernels=())
    shelf = zlib.compress(pickle.dumps(_Shelf(unit, bare, own.texts)), 1)
    users_own = [kernel for kernel in program.kernels if kernel.span]
    return program._replace(kernels=users_own, library_kernels=tuple(kernels), shelf=shelf), files


def compile_kernel(shelf: bytes, kernel: Signature, observer: Observer | None, target: native.Target) -> Program:
    """One that was put off, with no library yet."""
    unit, translation, texts = _opened(shelf)
    unit, pieces = unit._replace(options=unit.options.observed_by(observer)), Pieces(texts)
    ir = pieces.text(pieces.needed_by([kernel.symbol]))
    return pipeline.compile_translation(unit, dataclasses.replace(translation, ir=ir, kernels=[kernel]), target)[0]


@functools.lru_cache(maxsize=1)
def _opened(shelf: bytes) -> _Shelf:
    opened: _Shelf = pickle.loads(zlib.decompress(shelf))
    return opened


def _is_elsewhere(name: str, own: Pieces, built_in: Pieces) -> bool:
    """Whether another of the program's files would have to define it."""
    is_ours = name in built_in.texts or _ENGINES.match(name) or name[1:] in libc.MATHS
    text = own.texts.get(name)
    return name[0] == "@" and not is_ours and (text is None or bool(_EXTERNAL.match(text, len(name))))


def _has_function_pointers(name: str, pieces: Pieces) -> bool:
    text = pieces.texts.get(name, "")
    addresses = (pieces.texts.get(other, "") for other in _ADDRESS.findall(text))
    return _INDIRECT_CALL.search(text) is not None or any(piece.startswith("define ") for piece in addresses)


def _users_facts(piece: str, debug: DebugInfo) -> list[object]:
    """What messages would quote of a function or a variable, if it is the user's: its lines, names and types."""
    first = _PLACE.search(piece)
    reference = first and debug.node(first[1]).get("var", first[1])
    if not reference or debug.span(reference) is None:
        return []
    variables = map(debug.node, [reference, *_VARIABLE.findall(piece)])
    declared = [(variable.get("name"), debug.type(variable.get("type"))) for variable in variables]
    return [*declared, *map(debug.span, _PLACE.findall(piece))]
