"""The verdict on one recorded launch on one device, and the cause of a difference."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from nbgpu.analysis import agreement
from nbgpu.backends.device import Device
from nbgpu.diagnostics import Note
from nbgpu.errors import CompileError, Error, PortError
from nbgpu.frontends import opencl_versions
from nbgpu.frontends.unit import Unit
from nbgpu.porting import driver
from nbgpu.porting.result import Purpose
from nbgpu.programs.recording import Code, RecordedLaunch
from nbgpu.runtime import context
from nbgpu.runtime.ported import initial_value
from nbgpu.tools import causes, printed
from nbgpu.tools.judge import Judge
from nbgpu.tools.replay import counters, rerun, twins
from nbgpu.tools.replay.proof import Row, Verdict
from nbgpu.tools.replay.rerun import Rerun
from nbgpu.tools.replay.twins import Translator, Twin

_MOST_LINES = 6


class Bench:
    """The builds of a replay, made on need."""

    def __init__(self) -> None:
        self._builds: dict[tuple[object, ...], Twin | Error] = {}

    def twin(self, launch: RecordedLaunch, translate: Translator, device: Device, **changes: Any) -> Twin:
        def changed(unit: Unit) -> twins.Translation:
            port, ported = translate(unit)
            return twins.Translation(port._replace(options=port.options.changed(check=False, **changes)), ported)

        def made(is_instance: bool) -> Twin:
            key = launch.code, translate, device, *changes.items(), is_instance and launch.kernel.symbol
            if key not in self._builds:
                try:
                    self._builds[key] = Twin(device, launch.code, launch.kernel if is_instance else None, changed)
                except (CompileError, PortError) as error:
                    self._builds[key] = error
            if isinstance(build := self._builds[key], Error):
                raise build
            build.require(launch.kernel)
            return build

        try:
            return made(is_instance=False)
        except CompileError:  # Only the engine keeps the instances that host code names.
            if "<" not in launch.kernel.name:
                raise
            return made(is_instance=True)


class Trial:
    def __init__(
        self,
        bench: Bench,
        launch: RecordedLaunch,
        translate: Translator,
        device: Device,
        judge: Judge,
        recorded_on: Device,
    ) -> None:
        self._bench, self._launch, self._translate, self._device, self._judge = bench, launch, translate, device, judge
        self._recorded = rerun.left_in(launch, recorded_on, [block.after for block in launch.blocks], launch.stdout)
        self._splits = not device.memory.has_addresses and rerun.has_offsets(launch)

    def row(self, seeks_cause: bool) -> Row:
        try:
            if obstacle := self._obstacle():
                return self._row("not proved", obstacle)
            result = self._run()
        except twins.NotInThePort as absent:
            return self._row("not proved", str(absent))
        except (CompileError, PortError) as error:
            first = error.notes[0] if isinstance(error, PortError) else self._manual_note() or error.diagnostics[0]
            return self._row("fails", f"the port does not build: {first.message}")._replace(span=first.span)
        if self._agrees(result):
            return self._with_worst(self._row("proved"), result)
        if not self._is_repeatable():
            why = (
                "the original does not give the same result twice, as with a race or with memory from the device's heap"
            )
            return self._row("not proved", why)
        if self._is_reordered(result):
            return self._row("proved", "its results come in another order, as its atomics allow")
        cause = self._cause(result) if seeks_cause else ""
        if result.failure:
            findings = getattr(result.failure, "findings", None)
            row = self._row("fails", "; ".join(filter(None, [result.failure.headline, cause])))
            return row._replace(span=findings[0].span if findings else None)
        lines = self._misprinted(result)
        return self._with_worst(self._row("differs", "; ".join(filter(None, [lines, cause]))), result)

    def _row(self, verdict: Verdict, reason: str = "") -> Row:
        launch = self._launch
        return Row(
            launch.kernel.name, launch.number, self._device.id, verdict, reason, *launch.geometry[:2], launch.site
        )

    def _manual_note(self) -> Note | None:
        """It says better than the compiler why a port fails that nobody has finished by hand."""
        for unit in self._launch.code.files.values():
            port, ported = self._translate(unit)
            if port.source.text == ported.source.text:
                return next(iter(ported.obstacles), None)
        return None

    def _obstacle(self) -> str:
        code = self._launch.code
        if any(symbol.holds_addresses for symbol in code.symbols) or _mentions(
            code, r"\bvirtual\b[^;{]*__device__|__device__[^;{]*\bvirtual\b"
        ):
            return "its memory may hold the addresses of the original's functions"
        if not self._device.memory.has_addresses and rerun.has_pointers_in_memory(self._launch):
            return f"it has pointers in memory, and on {self._device.id} an array has no address to keep"
        if any(self._launch.geometry.missing):
            target = self._bench.twin(self._launch, self._translate, self._device).target
            if target != "opencl" or not self._device.limits.has_uneven_blocks:
                return f"it has uneven groups, which {self._device.id if target == 'opencl' else 'a port'} cannot run"
        if self._splits and not self._is_repeatable():
            return f"it needs pointers into the middle of an array, which {self._device.id} takes only as copies"
        return ""

    def _run(self, translate: Translator | None = None, device: str | None = None, **changes: Any) -> Rerun:
        chosen = context.find_device(device) if device else self._device
        build = self._bench.twin(self._launch, translate or self._translate, chosen, **changes)
        return rerun.run(self._launch, build, chosen, self._splits)

    def _original(self, **changes: Any) -> Rerun:
        return self._run(twins.unchanged, self._recorded.device.id, **changes)

    def _is_repeatable(self) -> bool:
        again = self._original()
        return self._agrees(again) or self._is_reordered(again)

    def _wanted(self, result: Rerun) -> dict[Any, Any]:
        places = dict.fromkeys([*self._recorded.written, *result.written])
        return {place: self._recorded.arrays[place] for place in places}

    def _misprinted(self, result: Rerun) -> str:
        judge = self._judge
        return printed.difference(result.stdout, self._launch.stdout, judge.rtol, judge.atol, any_order=True)

    def _agrees(self, result: Rerun) -> bool:
        return self._judge.agrees(result, self._wanted(result)) and not self._misprinted(result)

    def _is_reordered(self, result: Rerun) -> bool:
        if result.failure or not counters.are_used(self._launch):
            return False
        rtol, atol = self._judge.rtol, self._judge.atol
        pairs = (agreement.parts("", result.arrays[place], array) for place, array in self._wanted(result).items())
        return not self._misprinted(result) and all(
            not agreement.difference(ours, theirs, rtol, atol).mismatches
            or agreement.agree_in_any_order(ours, theirs, rtol, atol)
            for parts in pairs
            for _, ours, theirs in parts
        )

    def _with_worst(self, row: Row, result: Rerun) -> Row:
        found = list(self._judge.differences(result, self._wanted(result)))
        if not found:
            return row
        name, size, worst = max(found, key=lambda each: (each[2].mismatches > 0, each[2].ulp))
        types = {
            part.dtype for array in self._wanted(result).values() for _, part, _ in agreement.parts("", array, array)
        }
        rtol = max(map(agreement.default_tolerance, types)) if self._judge.rtol is None else self._judge.rtol
        return row._replace(argument=name, size=size, mismatches=worst.mismatches, index=worst.place, got=worst.got,
                            wanted=worst.wanted, error=worst.error, ulp=worst.ulp, rtol=rtol)  # fmt: skip

    # Causes.

    def _cause(self, result: Rerun) -> str:
        before = rerun.left_in(self._launch, self._device, [block.before for block in self._launch.blocks], "")
        wanted = self._wanted(result)
        inquiry = causes.Inquiry(
            self._judge, result, wanted, before.arrays, self._run, self._original, self._warp_lines
        )
        return "; ".join(causes.find(inquiry, last=(self._constant, self._edit)))

    def _warp_lines(self) -> str:
        """The porter's warnings, those in the kernel's own file and after its start first."""
        start, notes = self._launch.kernel.span, []
        for unit in self._launch.code.files.values():
            ported = driver.port_unit(unit, "cuda" if unit.language == "hip" else "hip", Purpose())
            notes += [
                note for note in ported.notes if note.code in ("warp-size", "ballot-width", "lockstep") and note.span
            ]
        notes.sort(key=lambda note: not (start and note.file == start.file and (note.line or 0) >= start.line))
        return ", ".join(list(dict.fromkeys(str(note.span) for note in notes))[:_MOST_LINES])

    def _constant(self, inquiry: causes.Inquiry) -> str:
        constants = self._bench.twin(self._launch, self._translate, self._device).constants
        for symbol, before in ((block.symbol, block.before) for block in self._launch.blocks if block.symbol):
            if symbol.name in constants and (initial_value(self._launch.code.unit, symbol) != before).any():
                return f"the program sets `{symbol.name}`, which the port keeps as a constant; make it a parameter"
        return ""

    def _edit(self, inquiry: causes.Inquiry) -> str:
        """Holds the port against the one that nbgpu would write."""
        twin = self._bench.twin(self._launch, self._translate, self._device)
        ours = twins.automatic(twin.target, opencl_versions.named(twin.port.options.flags))
        if not self._agrees(self._run(ours)):
            return ""
        lines = [line for unit in self._launch.code.files.values() for line in self._edited_lines(unit, ours)]
        where = f" at {', '.join(lines[:_MOST_LINES])}" if lines else ""
        return f"the port that nbgpu writes agrees, and this one differs from that{where}"

    def _edited_lines(self, unit: Unit, ours: Translator) -> Iterator[str]:
        given, own = self._translate(unit).unit, ours(unit).unit
        rows = {row.strip() for source in (own.source, *own.headers.values()) for row in source.text.split("\n")}
        for source in (given.source, *given.headers.values()):
            for number, (row, code) in enumerate(zip(source.text.split("\n"), source.code.split("\n"), strict=True), 1):
                if row.strip() not in rows and code.strip() and not code.lstrip().startswith(("#include", "#pragma")):
                    yield f"line {number} of {source.name}"


def _mentions(code: Code, pattern: str) -> bool:
    return any(unit.mentions(pattern) for unit in code.files.values())
