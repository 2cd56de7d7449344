"""The passes of a port to OpenCL C. Each leaves source that clang reads again, so the next works from true types.

`LOWERING` runs until the translation is stuck, and `FINISHING` in any case.
"""

from __future__ import annotations

import re

from nbgpu.porting import draft as drafts
from nbgpu.porting import edit_buffer, layouts, standalone, types, warp_assumptions
from nbgpu.porting.edit_buffer import Editor
from nbgpu.porting.edits import Edit
from nbgpu.porting.library import Helpers
from nbgpu.porting.to_opencl import (
    addresses,
    bit_fields,
    classes,
    constants,
    guards,
    instances,
    lockstep,
    name_collisions,
    program,
    respelling,
    tail_calls,
)
from nbgpu.porting.to_opencl.extraction import extract_device_code
from nbgpu.porting.to_opencl.state import ToOpenClState
from nbgpu.porting.to_opencl.uniformity import is_collective

_STALE = {"<<<", "template", "::", "new", "delete", "static_cast", "reinterpret_cast", "const_cast", "asm"}


def choose_version(state: ToOpenClState) -> None:
    state.draft.version = state.purpose.version


def choose_instances(state: ToOpenClState) -> None:
    draft = state.draft
    is_readable = standalone.read(draft, state.lacks_headers)
    state.is_stuck = not (is_readable and (not state.purpose.is_read or instances.supply(draft, state.unit)))
    if state.keeps_unused and not state.is_stuck:
        state.has_unused = "__global__" in draft.tokens.places and "__device__" in draft.tokens.places


def warn_of_assumptions(state: ToOpenClState) -> None:
    standalone.warn_of_unread_branches(state.draft)
    if state.unit.language == "hip":
        survey = warp_assumptions.Survey([state.draft.tokens])
        warp_assumptions.warn_of_width(state.draft, survey, 64, lambda _: True, "the port's warps have 32")


def prepare_constants_and_names(state: ToOpenClState) -> None:
    state.draft.edit([*constants.probes(state.draft), *name_collisions.rename(state.draft)])


def lower_cxx_to_c(state: ToOpenClState) -> None:
    def edits(editor: Editor) -> list[Edit]:
        return classes.CxxLowering(editor, state.keeps_unused, state.names, state.settable).edits()

    state.as_cxx = state.draft.as_unit(state.unit.language)
    edit_buffer.run(state.draft, edits)
    state.draft.instance = None


def rename_reserved_words(state: ToOpenClState) -> None:
    state.draft.edit(respelling.reserved_names(state.draft))


def loop_tail_calls(state: ToOpenClState) -> None:
    """The later passes cannot work on recursion that is left."""
    draft, has_recursion = state.draft, state.names.has_recursion
    if has_recursion and not draft.has_failed and standalone.verify(draft):
        edit_buffer.run(draft, tail_calls.rewrite)
    state.is_stuck = not standalone.verify(draft) or (has_recursion and draft.has_failed)


def watch_layouts(state: ToOpenClState) -> None:
    state.watched = [struct for struct in layouts.watch(state.draft) if struct.name not in state.names.with_functions]


def pack_bit_fields(state: ToOpenClState) -> None:
    if any(node["isBitfield"] for node in state.draft.tree().by_id.values()):
        edit_buffer.run(state.draft, lambda editor: bit_fields.Packing(editor).edits())


def write_in_addresses(state: ToOpenClState) -> None:
    if any(node.kind == "VarDecl" and "*" in node.type for node in state.draft.tree().declarations):
        edit_buffer.run(state.draft, lambda editor: addresses.write_in(editor, state.settable, state.written_in))
    state.is_stuck = not standalone.verify(state.draft)


def replace_lockstep(state: ToOpenClState) -> None:
    words = state.draft.tokens.places
    if "volatile" in words or any(word.startswith("atomic") for word in words):
        edit_buffer.run(state.draft, lockstep.rewrite)


def guard_barriers(state: ToOpenClState) -> None:
    if any(map(is_collective, state.draft.tokens.places)) and standalone.verify(state.draft):
        edit_buffer.run(state.draft, guards.rewrite)
    state.is_stuck = not standalone.verify(state.draft)


def note_doubles(state: ToOpenClState) -> None:
    """At the first double of each function."""
    draft = state.draft
    for top in draft.tree().declarations:
        node = next(
            (
                descendant
                for descendant in top.walk()
                if types.parse(descendant.type).base.startswith("double") and descendant.user.kind != "CallExpr"
            ),
            None,
        )
        if node and state.purpose.has_doubles:
            draft.info("double", "this is in double precision, which OpenCL makes optional", node.begin.expansion)
        elif node:
            message = "this is in double precision, which the device lacks: a constant such as `0.1` becomes a float"
            draft.warn("double", message, node.begin.expansion, "write `0.1f`, and use `float`")


def assign_address_spaces(state: ToOpenClState) -> None:
    def edits(editor: Editor) -> list[Edit]:
        state.program = program.AddressSpacePass(editor, state.settable)
        return state.program.edits()

    edit_buffer.run(state.draft, edits)


def tidy(state: ToOpenClState) -> None:
    standalone.tidy(
        state.draft, lambda words: bool(words & _STALE) or any(map(is_collective, words - {"__syncthreads"}))
    )


def respell_and_add_helpers(state: ToOpenClState) -> None:
    draft, helpers = state.draft, state.program.helpers if state.program else Helpers("to_opencl.cl")
    draft.edit(respelling.respell(draft, helpers))
    text = helpers.text
    if re.search(r"\b(double\d*|\w+_double\w*)\b", text + " ".join(draft.tokens.places)):
        text = "\n\n".join(filter(None, [helpers.alone("fp64"), text]))
    drafts.insert_at_top(draft, text)
    state.is_stuck |= not standalone.verify(draft, "opencl")


def compare_layouts(state: ToOpenClState) -> None:
    if not state.is_stuck:
        spellings = {respelling.new_name(name): text for name, text in state.names.records.items()}
        layouts.compare(state.draft, "opencl", state.watched, state.as_cxx, spellings)


LOWERING = (
    extract_device_code,
    choose_version,
    choose_instances,
    warn_of_assumptions,
    prepare_constants_and_names,
    lower_cxx_to_c,
    rename_reserved_words,
    loop_tail_calls,
    watch_layouts,
    pack_bit_fields,
    write_in_addresses,
    replace_lockstep,
    guard_barriers,
    note_doubles,
    assign_address_spaces,
)
FINISHING = tidy, respell_and_add_helpers, compare_layouts
