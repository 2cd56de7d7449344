"""Where CUDA has code for NVIDIA's hardware under an `#if`, and plain code beside it, the port takes the plain code.

A source that tests `__CUDA_ARCH__` says that it is right for each of those GPUs. So the port acts as the newest one for
which nothing is left to do by hand. Every line stays in its place.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from nbgpu.diagnostics import Note
from nbgpu.frontends import architectures
from nbgpu.frontends.cuda import guards
from nbgpu.frontends.unit import Unit
from nbgpu.porting import edits
from nbgpu.porting.branches import NVIDIAS, Branch, Branches
from nbgpu.porting.draft import original_span
from nbgpu.porting.edits import Edit
from nbgpu.porting.result import Origin, Ported

_CUDA = {"__cplusplus": 201703, "__CUDACC__": 1, "__NVCC__": 1, "__CUDACC_VER_MAJOR__": 12, "CUDART_VERSION": 12000}
_HIP = dict.fromkeys(("__HIP__", "__HIPCC__", "__HIP_PLATFORM_AMD__", "__HIP_DEVICE_COMPILE__"), 1)
_GIVES_UP = re.compile(r"#error|(?i:assert)\w*\((0|false|!\")|\b(__trap|abort)\(|NOT_(IMPL|SUPP)|UNSUPPORTED|NO_DEVICE")
_IDLE = re.compile(r"printf\(|\(void\)|\w*UNUSED|return$|$")
_ONLY_WAITS = re.compile(r"cp\.async\.(wait|commit)|__pipeline_(wait|commit)|prefetch|nanosleep")


class _Choice(NamedTuple):
    taken: set[Branch]
    why: str


def port(unit: Unit, target: str, plainly: Callable[[Unit], Ported]) -> Ported:
    best = plainly(unit)
    if not _by_hand(best) or not unit.mentions(rf"{NVIDIAS.pattern}|\b__HIP"):
        return best
    branches, own = Branches(unit), architectures.cuda_arch(unit.options.arch)
    newest = max([own, *(10 * level for level in guards.thresholds(unit))])
    as_is, fastest = (branches.taken(_CUDA | {"__CUDA_ARCH__": level}) for level in (own, newest))
    if as_is is None or fastest is None:
        return best
    stuck = [group for group in branches.groups if any(_holds(branch, _by_hand(best)) for branch in group)]
    for choice in _choices(unit, target, branches, stuck):
        if _loses_work(branches, fastest, choice.taken):
            continue
        changed = [group for group in branches.groups if group in stuck or {*group} & as_is != {*group} & choice.taken]
        settled = dict(item for group in changed for item in _settled(group, choice.taken, as_is, target))
        ported = plainly(_edited(unit, branches, settled))
        unbuilt = (as_is | fastest) - choice.taken
        notes = [note for note in ported.notes if not any(_holds(branch, [note]) for branch in unbuilt)]
        notes += [_note(unit, group[0], choice.why) for group in changed if settled.keys() & {*group}]
        ported = dataclasses.replace(ported, notes=tuple(sorted(notes, key=lambda n: (n.file or "", n.line or 0))))
        best = min(best, ported, key=lambda each: len(_by_hand(each)))
        if not _by_hand(best):
            break
    return best


def _by_hand(ported: Ported) -> list[Note]:
    return [note for note in ported.notes if note.level == "manual"]


def _holds(branch: Branch, notes: list[Note]) -> bool:
    return any(branch.holds(note.file, note.line) for note in notes)


def _choices(unit: Unit, target: str, branches: Branches, stuck: list[list[Branch]]) -> Iterator[_Choice]:
    """Each older GPU that the source knows; and last, for the groups that are stuck, another maker's compiler."""
    own = architectures.cuda_arch(unit.options.arch)
    older = [10 * level - 10 for level in reversed(guards.thresholds(unit)) if 0 < 10 * level <= own]
    macros = _CUDA | (_HIP if target == "hip" else {})
    tests = [branch.directive for group in branches.groups for branch in group]
    is_only_tested = all(
        tokens.directive_at(tokens[index].start) in tests
        for _, tokens in branches.files.values()
        for index in tokens.places.get("__CUDA_ARCH__", ())
    )
    for level in [own, *older * is_only_tested]:
        if (taken := branches.taken(macros | {"__CUDA_ARCH__": level})) is not None:
            yield _Choice(taken, "the one for older GPUs")
    blind = [branch for group in stuck for branch in group]
    if (taken := branches.taken(macros | {"__CUDA_ARCH__": own}, blind)) is not None:
        yield _Choice(taken, "the other, which may have been written for one thread of the host")


def _loses_work(branches: Branches, fastest: set[Branch], taken: set[Branch]) -> bool:
    """Whether some work is left out, and nothing does it in its place."""
    for group in branches.groups:
        before, after = ([branch for branch in group if branch in each] for each in (fastest, taken))
        if before == after or not after:
            continue
        if _GIVES_UP.search("".join(token.text for token in after[0].body)):
            return True
        if before and not _does_work(after[0]) and not _can_go(before[0], after[0]):
            return True
    return False


def _statements(branch: Branch) -> list[str]:
    code = [token for token in branch.body if not branch.tokens.directive_at(token.start)]
    text = "".join("\n" if token.text == ";" else token.text for token in code)
    return [part.strip("{}").rpartition("){")[2] for part in text.split("\n")[:-1]]


def _macros(branch: Branch) -> list[bool]:
    """For each that it defines, whether that stands for anything."""
    every = (macro for macros in branch.tokens.macros.values() for macro in macros)
    return [bool(macro.body) for macro in every if branch.directive.end < macro.directive.start < branch.end]


def _does_work(branch: Branch) -> bool:
    return any(_macros(branch)) or not all(map(_IDLE.match, _statements(branch)))


def _can_go(branch: Branch, instead: Branch) -> bool:
    """It only waits, or has functions and macros whose absence the compiler would report."""
    words = {token.text for token in branch.body}
    if instead.body or "__global__" in words:
        return False
    return "__device__" in words or all(map(_ONLY_WAITS.search, _statements(branch)))


def _settled(group: list[Branch], taken: set[Branch], as_is: set[Branch], target: str) -> Iterator[tuple[Branch, str]]:
    """New conditions that lead to the branch which is taken. HIP keeps the old ones for NVIDIA's GPUs."""
    on_nvidia = "defined(__HIP_PLATFORM_NVIDIA__)"
    never, always = (on_nvidia, f"!{on_nvidia}") if target == "hip" else ("0", "1")
    for branch in group if taken & {*group} else ():
        name, condition = branch.directive.name, branch.condition
        if NVIDIAS.search(condition) and not (branch in taken and branch in as_is):
            condition = f"{'!' * ('ndef' in name)}defined({condition})" if name.endswith("def") else condition
            condition = f"({condition})" if re.search(r"\|\||\?", condition) else condition
            start = f"{always} ||" if branch in taken else f"{never} &&"
            yield branch, f"#{'el' * name.startswith('el')}if {start} {condition}"
        if branch in taken:
            return


def _edited(unit: Unit, branches: Branches, settled: dict[Branch, str]) -> Unit:
    sources = {}
    for path, (source, _) in branches.files.items():
        own = ((branch.directive, row) for branch, row in settled.items() if branch.path == path)
        changes = [Edit(directive.start, directive.tokens[-1].end, row) for directive, row in own]
        sources[path] = dataclasses.replace(source, original=edits.apply(edits.unchanged(source), changes).text)
    return unit._replace(source=sources.pop(""), headers=sources)


def _note(unit: Unit, branch: Branch, why: str) -> Note:
    span = original_span(unit, Origin(branch.source.name, branch.lines[0]))
    message = f"one branch here is for NVIDIA's GPUs alone, so the port takes {why}"
    return Note("warning", "architecture", message, span, "compare the port with the original")
