"""Ports OpenCL C to CUDA or HIP: first by the tree, which has the types, and then word by word."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator

from nbgpu.frontends import opencl_versions
from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.porting import draft as drafts
from nbgpu.porting import edit_buffer, edits, layouts, standalone, syntax, types
from nbgpu.porting.draft import Draft
from nbgpu.porting.edit_buffer import Editor
from nbgpu.porting.edits import Edit
from nbgpu.porting.from_opencl import builtins, declarations, vectors, version_2
from nbgpu.porting.from_opencl.vectors import SCALARS, Vectors
from nbgpu.porting.library import FOLDER, Helpers
from nbgpu.porting.result import Calling, Passed, Ported
from nbgpu.toolchain import passes

_KEYWORDS = frozenset(
    [
        "alignas",
        "alignof",
        "and",
        "and_eq",
        "asm",
        "bitand",
        "bitor",
        "catch",
        "char16_t",
        "char32_t",
        "class",
        "compl",
        "constexpr",
        "const_cast",
        "decltype",
        "delete",
        "dynamic_cast",
        "explicit",
        "export",
        "friend",
        "mutable",
        "namespace",
        "new",
        "noexcept",
        "not",
        "not_eq",
        "nullptr",
        "operator",
        "or",
        "or_eq",
        "protected",
        "public",
        "reinterpret_cast",
        "static_assert",
        "static_cast",
        "template",
        "this",
        "thread_local",
        "throw",
        "try",
        "typeid",
        "typename",
        "using",
        "virtual",
        "wchar_t",
        "xor",
        "xor_eq",
        "threadIdx",
        "blockIdx",
        "blockDim",
        "gridDim",
        "warpSize",
        "dim3",
    ]
)
_DROPPED = re.compile(r"(__)?(global|local|private|generic|read_only|write_only|read_write)|register")
_HALF_HEADERS = {"cuda": "cuda_fp16.h", "hip": "hip/hip_fp16.h"}
_HELPER_NAME = re.compile(
    r"magnitude|both|either|shift_(left|right)|is_(zero|(not)?equal|(less|greater)(equal)?)|narrowed|as_type|recip"
    r"|(group|gather|scatter)_copy|[gs]et_([xyzw]{2,4}|s[\da-f]{2,16})|(make_)?padded_\w+3|make_[a-z]+(2|4|8|16)"
)
"""In C++ a function of the user's by such a name would be one more overload, and could lose its calls to ours."""
_IMAGE = re.compile(r"image[123]d(_array|_buffer)?_t")
_HINTS = ("reqd_work_group_size", "work_group_size_hint", "vec_type_hint", "overloadable", "intel_reqd_sub_group_size")


class FromOpenClState:
    """What the passes work on."""

    def __init__(self, unit: Unit, target: str) -> None:
        self.target, self.draft = target, standalone.flattened(unit, {}, lambda _: edits.added(""))
        self.is_stuck = False
        """clang cannot read the text, and a manual note says why."""
        self.renamed: dict[str, str] = {}
        self.helpers = builtins.helpers()
        self.kernels: dict[str, tuple[Passed, ...]] = {}
        self.watched: list[layouts.Watched] = []
        self.as_opencl = unit
        """With the names that it has in the port."""


def read(state: FromOpenClState) -> None:
    draft = state.draft
    draft.preamble = "".join(_as_functions(draft.tokens))
    state.is_stuck = not standalone.read(draft)


def warn_of_assumptions(state: FromOpenClState) -> None:
    standalone.warn_of_unread_branches(state.draft)
    _warn_of_lockstep(state.draft)
    version_2.note_sub_group_sizes(state.draft, state.target)


def rename_reserved_words(state: FromOpenClState) -> None:
    state.renamed = _rename_reserved(state.draft, state.target)


def watch_layouts(state: FromOpenClState) -> None:
    state.watched, state.as_opencl = layouts.watch(state.draft), state.draft.as_unit("opencl")


def rewrite_by_types(state: FromOpenClState) -> None:
    def rewrite(editor: Editor) -> list[Edit]:
        program = declarations.DeclarationEditor(editor, state.target)
        state.helpers, state.kernels = program.helpers, program.kernels  # Both fill as it edits.
        return program.edits()

    edit_buffer.run(state.draft, rewrite)


def respell(state: FromOpenClState) -> None:
    state.draft.edit(list(_respell(state.draft, state.helpers, state.target)))
    standalone.tidy(state.draft, lambda _: False)


def add_helpers(state: FromOpenClState) -> None:
    draft, helpers = state.draft, state.helpers
    headers = ["hip/hip_runtime.h"] * (state.target == "hip")
    if re.search(r"\b(__)?half2?\b|__float2half|__half2float", helpers.text + " ".join(draft.tokens.places)):
        headers.append(_HALF_HEADERS[state.target])
    includes = "\n".join(f"#include <{name}>" for name in headers)
    drafts.insert_at_top(draft, "\n\n".join(filter(None, [includes, helpers.text])))
    state.is_stuck |= not standalone.verify(draft, state.target)


def compare_layouts(state: FromOpenClState) -> None:
    if not state.is_stuck:
        layouts.compare(state.draft, state.target, state.watched, state.as_opencl, {})


LOWERING = read, warn_of_assumptions, rename_reserved_words, watch_layouts, rewrite_by_types
FINISHING = respell, add_helpers, compare_layouts


def port(unit: Unit, target: str) -> Ported:
    state = FromOpenClState(unit, target)
    steps = itertools.chain(itertools.takewhile(lambda _: not state.is_stuck, LOWERING), FINISHING)
    passes.run(steps, state, passes.Dump(f"port-opencl-to-{target}", ".txt"), lambda _: state.draft.text)
    originals = {new: old for old, new in state.renamed.items()}
    callings = (
        Calling(originals.get(name, name), originals.get(name, name), name, passed)
        for name, passed in state.kernels.items()
    )
    return Ported(state.draft.file, state.draft.notes, tuple(callings), renamed=state.renamed)


def _as_functions(tokens: Tokens) -> Iterator[str]:
    """`as_int` and its kin are macros in our headers, and nothing can be edited across a macro's edge."""
    sizes = {
        f"{element}{count if count > 1 else ''}": size * (4 if count == 3 else count)
        for element, size in types.SIZES.items()
        for count in (1, 2, 3, 4, 8, 16)
        if element not in ("bool", "half")
    }
    for name in (word for word in tokens.places if word.startswith("as_") and word[3:] in sizes):
        yield f"#undef {name}\n"
        givens = (type for type, size in sizes.items() if size == sizes[name[3:]])
        yield from (f"{name[3:]} __attribute__((overloadable)) {name}({given});\n" for given in givens)


def _warn_of_lockstep(draft: Draft) -> None:
    for node in draft.tree().by_id.values():
        if {"volatile", "__local"} <= set(types.parse(node.type).qualifiers) and node.kind.endswith("VarDecl"):
            message = (
                "if this `volatile` stands in for a barrier, it counts on lockstep, which today's GPUs do not promise"
            )
            draft.warn("lockstep", message, node.place.expansion, "put a barrier between the writes and the reads")


def _rename_reserved(draft: Draft, target: str) -> dict[str, str]:
    """C++'s keywords, and the names outside functions that the target's own headers have taken."""
    tree = draft.tree()
    outer = sorted(
        {
            node.name
            for node in tree.declarations
            if node.name and not node["isImplicit"] and node.kind in ("FunctionDecl", "VarDecl")
        }
    )
    halves = f"#include <{_HALF_HEADERS[target]}>\n" * any("half" in word for word in draft.tokens.places)
    probe = Source("".join(f"namespace {name} {{}}\n" for name in outer) + halves, draft.unit.source.folder)
    errors = syntax.errors(draft.as_unit(target)._replace(source=probe)) if outer else []
    taken = {outer[error.line - 1] for error in errors if error.line and not error.file and error.line <= len(outer)}
    declared = {node.name for node in tree.by_id.values() if not node["isImplicit"]}
    taken |= (declared & _KEYWORDS) | set(filter(_HELPER_NAME.fullmatch, outer))
    if opencl_versions.chosen(draft.unit.options.flags) >= 200 or any(map(_IMAGE.fullmatch, draft.tokens.places)):
        taken |= set(filter(builtins.helpers().has, outer))
    renamed = {
        name: next(new for count in itertools.count(1) if (new := name + "_" * count) not in draft.tokens.places)
        for name in sorted(taken)
    }
    changes = []
    for name, new in renamed.items():
        found = [draft.tokens[index] for index in draft.tokens.places.get(name, ())]
        changes += [Edit(token.start, token.end, new) for token in found]
        for token in found[:1]:
            draft.info("reserved-name", f"`{name}` is taken in {TITLES[target]}, so it becomes `{new}`", token.start)
    draft.edit(changes)
    return renamed


def _respell(draft: Draft, helpers: Helpers, target: str) -> Iterator[Edit]:
    tokens, made = draft.tokens, Vectors(helpers, target)
    predefined = _predefined(opencl_versions.chosen(draft.unit.options.flags))
    for directive in tokens.directives:
        words = [token.text for token in directive.tokens]
        if directive.name == "pragma" and words[:1] == ["OPENCL"]:
            yield standalone.deletion(draft.text, directive.start, directive.end)
            if words[1:] == ["FP_CONTRACT", "OFF"]:
                help = "compile with `--no-fma` here, `--fmad=false` in nvcc, or `-ffp-contract=off` in hipcc"
                draft.warn("fma", "no pragma keeps a product from being fused with a sum", directive.start, help)
    for index, token in enumerate(tokens):
        name = token.text
        if token.kind == "number" and re.search(r"(?i)(?<!l)l(?=u?$)", name):
            yield Edit(token.start, token.end, re.sub(r"(?i)l(?=u?$)", r"\g<0>\g<0>", name))
        elif token.kind != "name" or name in tokens.macros:
            continue
        elif name == "__attribute__" and tokens[index + 3].text in _HINTS:
            yield from _attribute(draft, index)
        elif _DROPPED.fullmatch(name) or (name in ("__constant", "constant") and _is_const_already(tokens, index)):
            yield Edit(token.start, _next_start(tokens, index), "")
            if "global" in name:
                draft.info("address-space", "pointers have no address spaces here", token.start)
        elif name in ("__kernel", "kernel"):
            draft.info("kernel", f"`{name}` is `__global__` in {TITLES[target]}", token.start)
            yield Edit(token.start, token.end, "__global__")
        elif name in predefined:
            is_tested = {"defined", "ifdef", "ifndef"} & {tokens[index - 1].text, tokens[index - 2].text}
            compiler = "__CUDACC__" if target == "cuda" else "__HIP__"
            yield Edit(token.start, token.end, compiler if is_tested else str(predefined[name]))
        elif new := _word(draft, made, helpers, index):
            is_alias = tokens[index + 1].text == ";" and _is_typedef(tokens, index) and name != "long"
            yield Edit(token.start, token.end, f"{name}_type" if is_alias else new)


def _predefined(version: int) -> dict[str, int]:
    """OpenCL C's own macros, which the port's `#if`s must go on seeing."""
    numbers = {f"CL_VERSION_{number // 100}_{number // 10 % 10}": number for number in (100, 110, 120, 200, 300)}
    numbers |= {"__OPENCL_C_VERSION__": version, "__OPENCL_VERSION__": 300 if version >= 200 else 120}
    return numbers | dict.fromkeys(
        [*opencl_versions.macros(version), "__opencl_c_int64", "__IMAGE_SUPPORT__", "__ENDIAN_LITTLE__"], 1
    )


def _word(draft: Draft, made: Vectors, helpers: Helpers, index: int) -> str | None:
    tokens, name = draft.tokens, draft.tokens[index].text
    vector = vectors.of(name)
    if name == "long":
        return None if "long" in (tokens[index - 1].text, tokens[index + 1].text) else "long long"
    if name in ("uchar", "ushort", "uint", "ulong"):
        return SCALARS[name]
    if opencl_versions.chosen(draft.unit.options.flags) >= 200:
        if name in version_2.ATOMIC_TYPES:
            return version_2.ATOMIC_TYPES[name]
        if match := re.fullmatch(r"(memory_order|memory_scope|ATOMIC_(VAR|FLAG)_INIT)\w*", name):
            helpers.need(match[1])
    if vector and vector.count in (2, 3, 4, 8, 16) and "longlong" not in name:
        if vector.count == 3:
            message = (
                f"the target's own `{name}` is packed, and OpenCL's takes the room of four, so the port has its own"
            )
            draft.info("vector-type", message, tokens[index].start)
        return made.name(vector)
    if (match := re.fullmatch(r"as_(\w+)", name)) and (types.scalar(match[1]) or vectors.of(match[1])):
        return f"{helpers.need('as_type')}<{made.spell(match[1])}>"
    if (constant := name.replace("LONG_M", "LLONG_M")) in _constants():
        return helpers.need(f"constant_{constant}", value=_constants()[constant]).removeprefix("constant_")
    if re.fullmatch(r"CLK_\w+|event_t|cl_mem_fence_flags|sampler_t", name) and helpers.has(name):
        helpers.need(name)
    if _IMAGE.fullmatch(name):
        helpers.need(name)
        message = "an image is a struct that points to its pixels, and is sampled by arithmetic, not as a texture"
        draft.info("image", message, tokens[index].start)
    return {"__constant": "const", "constant": "const", "restrict": "__restrict__", "NULL": "nullptr"}.get(name)


@functools.cache
def _constants() -> dict[str, str]:
    _, *rows = (FOLDER / "constants.txt").read_text("utf-8").splitlines()
    return {name: value for name, _, value in (row.partition(" ") for row in rows)}


def _is_typedef(tokens: Tokens, index: int) -> bool:
    while tokens[index].kind == "name" and tokens[index].text != "typedef":
        index -= 1
    return tokens[index].text == "typedef"


def _next_start(tokens: Tokens, index: int) -> int:
    """Spaces after a word go with it, but not a line break or a comment."""
    gap = re.compile(r"[ \t]*").match(tokens.text, tokens[index].end)
    return gap.end() if gap else tokens[index].end


def _is_const_already(tokens: Tokens, index: int) -> bool:
    for step in (-1, 1):
        at = index + step
        while tokens[at].kind == "name" and tokens.directive_at(tokens[at].start) == tokens.directive_at(
            tokens[index].start
        ):
            if tokens[at].text == "const":
                return True
            at += step
    return False


def _attribute(draft: Draft, index: int) -> Iterator[Edit]:
    tokens = draft.tokens
    start, last = tokens[index].start, tokens.closer(index + 1)
    if tokens[index + 3].text != "reqd_work_group_size":
        yield Edit(start, _next_start(tokens, last), "")
        return
    sizes = [
        tokens.spelled(part) if len(part) == 1 else f"({tokens.spelled(part)})" for part in tokens.arguments(index + 4)
    ]
    yield Edit(start, tokens[last].end, f"__launch_bounds__({' * '.join(size for size in sizes if size != '1') or 1})")
    draft.info(
        "launch-bounds", "`__launch_bounds__` only limits the block's size: launch it with the same shape", start
    )
