"""The changes that single tokens tell, made also in macros and in branches of an `#if` that were not read."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbgpu.frontends import architectures
from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.porting import types
from nbgpu.porting.cuda_hip import to_cuda
from nbgpu.porting.draft import Draft
from nbgpu.porting.edits import Edit, whole_lines
from nbgpu.porting.library import Helpers
from nbgpu.porting.to_opencl import reserved, wide
from nbgpu.porting.to_opencl.builtins import INDICES

DROPPED = {"__device__", "__host__", "__noinline__", "__grid_constant__", "__managed__", "register", "noexcept"}
_RENAMED = {
    "__global__": "__kernel", "__shared__": "__local", "__constant__": "__constant", "constexpr": "const",
    "__forceinline__": "inline", "__inline__": "inline", "__restrict__": "restrict", "__restrict": "restrict",
    "nullptr": "0", "NULL": "0", "alignof": "__alignof__", "HUGE_VALF": "INFINITY", "SIZE_MAX": "ULONG_MAX",
    "LLONG_MAX": "LONG_MAX", "LLONG_MIN": "LONG_MIN", "ULLONG_MAX": "ULONG_MAX", "RAND_MAX": "INT_MAX",
    **{f"{u}INT{bits}_{end}": f"{u}{name}_{end}" for u in ("", "U") for end in ("MIN", "MAX")
       for bits, name in ((8, "CHAR"), (16, "SHRT"), (32, "INT"), (64, "LONG"))},
}  # fmt: skip
_BUILT_IN_ALIAS = re.compile(r"u(char|short|int|long)|size_t|u?int(8|16|32|64)_t")
_DEFINED = (
    r"__CUDA_ARCH__|__CUDACC__|__NVCC__|__HIPCC__|__HIP__|__HIP_DEVICE_COMPILE__|__HIP_PLATFORM_AMD__|__cplusplus"
)
_VALUES = {"__cplusplus": "201703L", "CUDART_VERSION": "12000", "CUDA_VERSION": "12000"}
_VALUES |= {"__CUDACC_VER_MAJOR__": "12", "HIP_VERSION_MAJOR": "7", "HIP_VERSION": "70000000"}
_VALUES |= {"__AMDGCN_WAVEFRONT_SIZE": "32", "__AMDGCN_WAVEFRONT_SIZE__": "32"}


_OPERATOR_WORDS = {
    "and": "&&", "or": "||", "not": "!", "xor": "^", "bitand": "&", "bitor": "|", "compl": "~",
    "not_eq": "!=", "and_eq": "&=", "or_eq": "|=", "xor_eq": "^=",
}  # fmt: skip


def plain_words(tokens: Tokens) -> Iterator[Edit]:
    """Writes out HIP's macros for indices and dynamic shared memory, and C++'s words for operators."""
    for index, token in enumerate(tokens):
        if match := to_cuda.INDEX_MACRO.fullmatch(token.text):
            yield Edit(token.start, token.end, to_cuda.index_name(match))
        elif token.text in _OPERATOR_WORDS and token.text not in tokens.macros:
            yield Edit(token.start, token.end, _OPERATOR_WORDS[token.text])
        elif token.text == "HIP_DYNAMIC_SHARED" and len(arguments := tokens.arguments(index + 1)) == 2:
            closing = tokens.closer(index + 1)
            yield from to_cuda.dynamic_shared(token, arguments, tokens[closing], tokens[closing + 1])


def new_name(name: str) -> str:
    return f"{name}_" if reserved.KEYWORD.fullmatch(name) else name


def reserved_names(draft: Draft) -> Iterator[Edit]:
    for name, places in draft.tokens.places.items():
        if (new := new_name(name)) != name:
            found = [draft.tokens[index] for index in places]
            message = f"`{name}` is a keyword of OpenCL C, so it becomes `{new}`"
            if new in draft.tokens.places:
                draft.manual("reserved-name", f"{message}, which is taken", found[0].start, "rename one of the two")
            else:
                draft.info("reserved-name", message, found[0].start)
            yield from (Edit(token.start, token.end, new) for token in found)


def respell(draft: Draft, helpers: Helpers) -> Iterator[Edit]:
    tokens = draft.tokens
    yield from wide.respell(tokens, helpers)
    own = {"hip": "__HIP", "cuda": "__CUDA|__NVCC"}[draft.unit.language] + "|__cplusplus"
    for index, token in enumerate(tokens):
        name, following = token.text, tokens[index + 1]
        if token.kind == "number":
            plain = re.sub(r"(?i)ll(?=u?$)", lambda match: match[0][0], name.replace("'", ""))
            yield from [Edit(token.start, token.end, plain)] if plain != name else []
        elif name == "[" and following.text == "[" and tokens[tokens.closer(index) - 1].text == "]":
            yield Edit(token.start, tokens[tokens.closer(index)].end, "")
        elif token.kind != "name" or (name in tokens.macros and name not in DROPPED):
            continue
        elif name == "typedef" and _BUILT_IN_ALIAS.fullmatch(tokens[(last := tokens.statement_end(index)) - 1].text):
            yield Edit(*whole_lines(tokens.text, token.start, tokens[last].end), "")
        elif name in DROPPED or name == "__launch_bounds__":
            last = tokens.closer(index + 1) if name == "__launch_bounds__" else index
            if tokens[index - 1].text not in ("define", "ifdef", "ifndef"):
                yield _dropped(tokens, token.start, tokens[last].end)
        elif name in ("__align__", "alignas", "__builtin_align__") and following.text == "(":
            closing = tokens[tokens.closer(index + 1)]
            yield from (Edit(token.start, token.end, "__attribute__((aligned"), Edit(closing.end, closing.end, "))"))
        elif name == "long" and following.text == "double":  # On a GPU it is a `double`.
            yield Edit(token.start, following.start, "")
        elif name == "long" and following.text == "long":
            is_unsigned = tokens[index - 1].text == "unsigned"
            last = index + 1 + (tokens[index + 2].text == "int")
            yield Edit(tokens[index - is_unsigned].start, tokens[last].end, "u" * is_unsigned + "long")
        elif name in INDICES and following.text == "." and tokens[index + 2].text in ("x", "y", "z"):
            yield Edit(
                token.start, tokens[index + 2].end, f"(uint){INDICES[name]}({'xyz'.index(tokens[index + 2].text)})"
            )
        elif name == "__syncthreads" and following.text == "(":
            yield Edit(token.start, following.end, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE")
        elif (re.fullmatch(_DEFINED, name) and re.match(own, name)) or (
            name in _VALUES and ("HIP" in own) == ("CUDA" not in name)
        ):
            is_tested = {"defined", "ifdef", "ifndef"} & {tokens[index - 1].text, tokens[index - 2].text}
            values = _VALUES | {"__CUDA_ARCH__": str(architectures.cuda_arch(draft.unit.options.arch))}
            new = "__OPENCL_VERSION__" if is_tested else values.get(name, "1")
            draft.info("condition", f"`{name}` is `{new}` here, so that the same branch is taken", token.start)
            yield Edit(token.start, token.end, new)
        elif word := _RENAMED.get(name) or _type_name(draft, helpers, name, token.start):
            yield Edit(token.start, token.end, word)
            if name == "__global__":
                draft.info("kernel", "`__global__` is `__kernel` in OpenCL C", token.start)
        elif (name == "warpSize" or name.startswith(("CUDART_", "HIP_"))) and helpers.has(name):
            helpers.need(name)


def _dropped(tokens: Tokens, start: int, end: int) -> Edit:
    rest = re.compile(r"[ \t]*\n?" if tokens.text.endswith("\n", 0, start) or not start else r"[ \t]*").match(
        tokens.text, end
    )
    return Edit(start, rest.end() if rest else end, "")


def _type_name(draft: Draft, helpers: Helpers, name: str, offset: int) -> str | None:
    if re.fullmatch(r"u?int\d+_t", name):
        return types.scalar(name)
    vector = types.native_vector(name)
    if vector is None:
        return None
    new = name.replace("longlong", "long")
    if vector.count in (1, 3) and not draft.tokens.text.startswith(f"{name}_", offset):
        new = helpers.need(f"packed_{new}")
        size = types.SIZES[vector.element.replace("longlong", "long")]
        message = (
            f"OpenCL's `{name}` takes {4 * size} bytes, so a struct keeps the {3 * size} that it has in memory now"
        )
        draft.info("vector-type", message if vector.count == 3 else "OpenCL has no vectors of one", offset)
    return new if new != name else None
