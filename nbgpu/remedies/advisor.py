"""Finds a fault in the replay of its launch, and asks for the remedy.

The model is believed only where it shows what the engine found: the same thread, at the same line, on the same element.
"""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Sequence

from nbgpu.diagnostics import Finding, Index3, Span
from nbgpu.frontends.texts import Text
from nbgpu.remedies import barriers, bounds, divergence, races, unwritten
from nbgpu.remedies.case import Advice, Case
from nbgpu.remedies.model.trace import Access, Launch
from nbgpu.remedies.model.tree import Unreadable


class Advisor:
    """Each method gives the finding with a better remedy, or as it was."""

    def __init__(self, language: str, texts: Sequence[Text], launch: Launch, is_readable: bool = True) -> None:
        """`is_readable` is false for a launch that the model cannot replay."""
        self._language, self._texts, self._launch = language, texts, launch
        self._case: Case | None = None
        self._is_readable = is_readable

    def out_of_bounds(self, finding: Finding) -> Finding:
        def advise(case: Case, thread: int) -> Advice | None:
            found = self._named(case, finding, finding.span, thread)
            strays = [access for access in found if access.outside[thread] and _has_index(access, thread, finding)]
            access = next(iter(strays or [access for access in found if access.index is None]), None)
            return bounds.advise(case, access, thread) if access else None

        return self._advised(finding, advise)

    def race(self, finding: Finding, is_same_value: bool) -> Finding:
        def advise(case: Case, thread: int) -> Advice | None:
            assert finding.other_block is not None
            assert finding.other_thread is not None
            sides = [
                (finding.span, thread),
                (finding.other_span, case.trace.thread(finding.other_block, finding.other_thread)),
            ]
            own, others = (
                [
                    each
                    for each in self._named(case, finding, span, place)
                    if each.index is None or each.index[place] == finding.index
                ]
                for span, place in sides
            )
            pairs = [
                (a, b)
                for a in own[:4]
                for b in others[:4]
                if a.memory == b.memory and (a.kind != b.kind or a.kind == "write")
            ]
            if not pairs:
                return None
            pair = next((pair for pair in pairs if (pair[0].kind == pair[1].kind) == _both_write(finding)), pairs[0])
            first, second = sorted(pair, key=case.trace.accesses.index)
            return races.advise(case, first, second, is_same_value)

        return self._advised(finding, advise)

    def unwritten(self, finding: Finding) -> Finding:
        def advise(case: Case, thread: int) -> Advice | None:
            for access in self._named(case, finding, finding.span, thread):
                if (
                    access.kind != "write"
                    and access.memory.is_shared
                    and (access.index is None or access.index[thread] == finding.index)
                ):
                    return unwritten.advise(case, access, thread, finding.index or 0)
            return None

        return self._advised(finding, advise)

    def barrier(self, finding: Finding) -> Finding:
        """One that some threads skip, or that they reach apart."""

        def advise(case: Case, thread: int) -> Advice | None:
            if barriers.divergent(case.trace):
                return divergence.advise(case)
            words = divergence.for_early_return(case)
            return Advice(f"{finding.help.partition(';')[0]}; to keep every thread, {words}") if words else None

        return self._advised(finding, advise)

    def _named(self, case: Case, finding: Finding, span: Span | None, thread: int | None) -> list[Access]:
        return [
            access
            for access in case.accesses_at(span, thread)
            if finding.array in (None, access.memory.name, *access.node.names())
        ]

    def _advised(self, finding: Finding, advise: Callable[[Case, int], Advice | None]) -> Finding:
        if finding.block is None or finding.thread is None or finding.span is None or not self._is_readable:
            return finding
        try:
            case = self._replayed([finding.block, finding.other_block or finding.block], finding.thread)
            thread = case.trace.thread(finding.block, finding.thread)
            advice = None if thread is None else advise(case, thread)
        except (Unreadable, RecursionError):
            self._is_readable = self._case is not None
            return finding
        except Exception as error:  # The fault itself matters more, and must be shown.
            warnings.warn(
                f"working out a remedy failed ({type(error).__name__}: {error}). "
                "This is a bug in nbgpu: please report it with the source",
                RuntimeWarning,
                stacklevel=1,
            )
            return finding
        return (
            dataclasses.replace(finding, help=advice.help or finding.help, notes=(*advice.notes, *finding.notes))
            if advice
            else finding
        )

    def _replayed(self, blocks: list[Index3], thread: Index3) -> Case:
        if self._case is None or any(self._case.trace.thread(block, thread) is None for block in blocks):
            self._case = Case(self._language, self._texts, self._launch, blocks)
        return self._case


def _has_index(access: Access, thread: int, finding: Finding) -> bool:
    """The engine counts in elements, in bytes, or along one axis."""
    known = [
        each
        for each in (access.index, access.pointer.offset, *(axis.values for axis in access.pointer.axes))
        if each is not None
    ]
    return any(finding.index == (values[thread] if values.ndim else values) for values in known)


def _both_write(finding: Finding) -> bool:
    return " writes " in finding.detail and " writes " in finding.other_detail
