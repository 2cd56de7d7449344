"""Ports a source and its headers from one of the two languages to the other."""

from __future__ import annotations

import collections
import dataclasses
import re
from collections.abc import Iterator, Sequence

from nbgpu.frontends import includes, registry
from nbgpu.frontends.cuda import vendor_rules
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.frontends.vendor import device_code, standard
from nbgpu.porting import draft as drafts
from nbgpu.porting import edits, macros, syntax, types
from nbgpu.porting.cuda_hip import names, operators, rewriter
from nbgpu.porting.cuda_hip.to_cuda import ToCuda
from nbgpu.porting.cuda_hip.to_hip import ToHip
from nbgpu.porting.draft import Draft
from nbgpu.porting.edits import Edit
from nbgpu.porting.library import Helpers
from nbgpu.porting.result import Ported
from nbgpu.porting.warp_assumptions import TAKES_MASK
from nbgpu.toolchain import passes

_VECTOR_NAME = rf"\b{operators.VECTOR.pattern}\b"
_LIST_START = rf"([=\](,{{]|\breturn|{_VECTOR_NAME}[\s\w]*)\s*\{{"
_NEEDS_TYPES = rf"\b({operators.VECTOR.pattern}|(unsafeA|a)tomic(Min|Max|Sub|CAS|Exch))\b"


class CudaHipState:
    """What the passes work on: a draft of the source and of each header, by path. The source's is empty."""

    def __init__(self, unit: Unit, target: str, members: Sequence[str] = ()) -> None:
        self.unit, self.target, self.code, self.members = unit, target, device_code.whole(unit), members
        sources = device_code.sources(unit)
        files = {path: edits.unchanged(source) for path, source in sources.items()}
        files[""] = files[""] if members else drafts.with_macros(unit, files[""])
        self.drafts = {path: Draft(unit, file) for path, file in files.items()}
        whole = rewriter.SourceWide.of(list(self.drafts.values()))
        known = dict(self._as_each_file_knows(whole)) if members else {}
        self.helpers = Helpers(
            f"to_{target}.cu", {word for draft in self.drafts.values() for word in draft.tokens.places}
        )
        kind = ToHip if target == "hip" else ToCuda
        self.rewriters: dict[str, rewriter.Rewriter] = {}
        for path, draft in self.drafts.items():
            device_text = draft.text[: len(draft.text) - len(sources[path].text)] + self.code.texts[path]
            self.rewriters[path] = kind(draft, sources[path], device_text, known.get(path, whole), self.helpers)

    def _as_each_file_knows(self, whole: rewriter.SourceWide) -> Iterator[tuple[str, rewriter.SourceWide]]:
        """One program of a project may declare a `cudaMalloc` of its own, and another use the vendor's."""
        unit, taken = self.unit, {name for name in whole.own if names.twin(name, self.target)}
        declared = {path: rewriter.own_names([draft]) & taken for path, draft in self.drafts.items() if taken}
        seen: dict[str, set[str]] = collections.defaultdict(set)
        for member in self.members if taken else ():
            together = [member, *includes.reached(unit.headers[member], unit.options.include_dirs, unit.headers)]
            own = set[str]().union(*(declared[path] for path in together))
            for path in together:
                seen[path] |= own
        return ((path, whole._replace(own=whole.own - taken | own)) for path, own in seen.items())

    def compiled(self, *patterns: str) -> Iterator[tuple[Unit, dict[str, rewriter.Rewriter]]]:
        """The device code of each file that a compiler is given, if it has all the patterns; and its rewriters."""
        unit = self.unit
        if not all(map(unit.mentions, patterns)):
            return
        if not self.members:
            yield _device_unit(unit, self.code), self.rewriters
        for path in self.members:
            source = unit.headers[path]
            member = unit._replace(
                source=source, headers=includes.reached(source, unit.options.include_dirs, unit.headers)
            )
            if all(map(member.mentions, patterns)):
                yield _device_unit(member, device_code.whole(member)), self.rewriters | {"": self.rewriters[path]}

    def __str__(self) -> str:
        return "\n".join(f"// {path}\n" * bool(path) + draft.text for path, draft in self.drafts.items())


def supply_overloads(state: CudaHipState) -> None:
    for unit, rewriters in state.compiled(_NEEDS_TYPES) if state.target == "cuda" else ():
        _supply_overloads(syntax.parse(unit), rewriters, state.helpers)
    for owner in state.rewriters.values():  # A header is seen once for each file that includes it.
        owner.edits = list(dict.fromkeys(owner.edits))


def complete_vector_lists(state: CudaHipState) -> None:
    """HIP's vector types are no aggregates: they take all their elements, and one alone is repeated."""
    for unit, rewriters in state.compiled(_VECTOR_NAME, _LIST_START) if state.target == "hip" else ():
        for owner, node, shift in _located(syntax.parse(unit), rewriters):
            if node.kind == "InitListExpr" and (vector := types.native_vector(node.type.removeprefix("const "))):
                _complete(owner, node, vector, shift)


def warn_of_constant_warp_sizes(state: CudaHipState) -> None:
    for unit, _ in state.compiled(vendor_rules.WARP_SIZE):
        dialect = registry.clang_frontend(unit.language).dialect(unit, 32)
        for found in vendor_rules.constant_warp_sizes(unit, dialect):
            state.drafts[""].note_span("warning", "warp-size", found.message, found.span, found.help)


def rewrite_tokens(state: CudaHipState) -> None:
    for file_rewriter in state.rewriters.values():
        file_rewriter.rewrite()


def add_helpers(state: CudaHipState) -> None:
    """The user's headers may call the helpers, and need the runtime's header, so both come first."""
    main, helpers, is_hip, rows = state.drafts[""], state.helpers, state.target == "hip", []
    if is_hip and state.unit.mentions(rf"\b({TAKES_MASK.pattern}|__activemask)\b"):
        rows.append(Helpers("to_hip.cu").alone("sync_builtins"))
    own_header_is_first = bool(state.unit.headers) and bool(helpers.text)
    if (is_hip and not state.rewriters[""].has_runtime) or own_header_is_first:
        rows.append(f"#include <{state.rewriters[''].runtime}>")
    rows += ["", helpers.text] if own_header_is_first else []
    if rows:
        start = drafts.start(main.tokens)
        main.edit([edits.put(start, start, edits.added("\n".join([*rows, ""])))])
    drafts.insert_at_top(main, "" if own_header_is_first else helpers.text)


PASSES = supply_overloads, complete_vector_lists, warn_of_constant_warp_sizes, rewrite_tokens, add_helpers


def port(unit: Unit, target: str, members: Sequence[str] = ()) -> Ported:
    state = CudaHipState(unit, target, members)
    passes.run(PASSES, state, passes.Dump(f"port-{unit.language}-to-{target}", ".txt"), str)
    notes = tuple(note for draft in state.drafts.values() for note in draft.notes)
    return Ported(
        state.drafts[""].file, notes, headers={path: draft.file for path, draft in state.drafts.items() if path}
    )


def _device_unit(unit: Unit, code: device_code.DeviceCode) -> Unit:
    """Host code and the headers that we lack are blanked out, which leaves every offset as it is."""

    def reduced(path: str, source: Source) -> Source:
        text = code.texts[path]
        for match, header in includes.resolved(source, unit.options.include_dirs, unit.headers):
            if not header and not drafts.is_ours(match[2] or match[3], unit.language):
                text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
        return dataclasses.replace(source, original=text)

    headers = {path: reduced(path, source) for path, source in unit.headers.items()}
    preamble = "".join(f"#include <{header}>\n" for header in standard.headers_in_use(code))
    return unit._replace(source=reduced("", unit.source), headers=headers, preamble=preamble)


def _located(
    tree: syntax.Tree, rewriters: dict[str, rewriter.Rewriter]
) -> Iterator[tuple[rewriter.Rewriter, syntax.Node, int]]:
    """Each node with the rewriter of its file, and what to add to an offset in the tree for one in that draft."""
    for node in (node for top in tree.declarations for node in top.walk() if node.begin.expansion >= 0):
        file = tree.file_at(node.begin.spelling if node.begin.spelling >= 0 else node.begin.expansion)
        owner = rewriters[file.path or ""]
        yield owner, node, len(owner.draft.text) - len(file.source.text) - file.start


def _complete(owner: rewriter.Rewriter, node: syntax.Node, vector: types.Vector, shift: int) -> None:
    given = [child for child in node.children if child.kind != "ImplicitValueInitExpr"]
    has_braces = bool(given) and given[0].begin != node.begin
    if (
        not given
        or types.native_vector(types.parse(given[0].type).base)
        or (has_braces and len(given) == vector.count > 1)
    ):
        return
    last = given[-1].end
    start, rest = node.begin.expansion + shift, ", 0" * (vector.count - len(given))
    end = macros.use_end(owner.tokens, last.expansion + shift)
    if node.end.in_macro and has_braces:
        help = "give every element"
        owner.manual(
            "vector-type", f"in HIP this list does not fill the rest of a `{vector.name}` with zeros", start, help
        )
        return
    if has_braces and vector.count > 1:
        changes = [Edit(end, end, rest)]
    else:
        start = given[0].begin.expansion + shift
        changes = [Edit(start, start, f"{vector.name}("), Edit(end, end, f"{rest})")]
    owner.edits += [edit for edit in changes if edit not in owner.edits]  # Each instance of a template asks.
    owner.draft.info("vector-type", "HIP's vector types take all of their elements", start)


def _supply_overloads(tree: syntax.Tree, rewriters: dict[str, rewriter.Rewriter], helpers: Helpers) -> None:
    """HIP's vector types have operators and constructors, and its atomics take more types."""
    for owner, node, shift in _located(tree, rewriters):
        offset = shift + (node.begin.spelling if node.begin.spelling >= 0 else node.begin.expansion)
        callee = node.children[0].bare if node.kind in ("CallExpr", "CXXOperatorCallExpr") else None
        name = callee.target.name if callee and callee.target and not tree.named(callee) else ""
        operands = [types.parse(child.type).base for child in node.children[1:]]
        vector = next(filter(None, map(types.vector, operands)), None)
        if name.startswith("operator") and vector and name != "operator=":
            sign = name.removeprefix("operator")
            if sign == "[]" or (sign in ("++", "--") and len(operands) > 1):
                help = "name the members, as in `v.x`"
                owner.manual("vector-operator", f"CUDA's vector types have no such `{sign}`", offset, help)
                continue
            spelled = [vector.name if types.vector(operand) else types.C_NAMES[vector.element] for operand in operands]
            helpers.add(operators.definition(sign, spelled, vector.name, list("xyzw"[: vector.count])))
            owner.draft.info(
                "vector-operator", "CUDA's vector types have no operators, so the port has its own", offset
            )
        elif match := re.fullmatch(r"(?:unsafeA|a)tomic(Min|Max|Sub|CAS|Exch)", name):
            if helpers.has(key := f"atomic{match[1]}<{operands[0]}>".replace(" ", "_")):
                is_double = operands[0] == "double"
                helpers.need(
                    key, Bits="unsigned long long" if is_double else "unsigned", function=f"f{match[1].lower()}"
                )
                owner.draft.info(
                    "atomic", f"CUDA's `atomic{match[1]}` takes no `{operands[0]}`, so the port adds one", offset
                )
        elif node.kind in ("CXXConstructExpr", "CXXTemporaryObjectExpr") and node.children:
            made = types.vector(types.parse(node.type).base)
            if made and not types.vector(types.parse(node.children[0].type).base):
                _construct(owner, node, made, offset, node.end.spelling + shift)


def _construct(owner: rewriter.Rewriter, node: syntax.Node, vector: types.Vector, start: int, last: int) -> None:
    tokens = owner.tokens
    if tokens.after(last).text not in (")", "}") or (node["list"] and len(node.children) == vector.count):
        return
    opening = tokens[tokens.opener(tokens.index(last))]
    function = f"make_{vector.name}"
    if len(node.children) < vector.count:
        function = f"splat_{vector.name}"
        element = types.C_NAMES[vector.element]
        owner.helpers.need(function, T=element, values=", ".join("x" * vector.count))
    is_variable = node.user.kind == "VarDecl" and node.user["init"] != "c"
    owner.edits.append(
        Edit(opening.start, opening.end, f" = {function}(")
        if is_variable
        else Edit(min(start, tokens.before(opening.start).start), opening.end, f"{function}(")
    )
    owner.edits.append(Edit(last, last + 1, ")"))
    owner.draft.info("vector-type", "CUDA's vector types have no constructors", start)
