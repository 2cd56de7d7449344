"""`.forecast()`: samples a launch under the meter, fits it on a card, and has the model time it."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nbgpu.analysis import cards, occupancy, registers
from nbgpu.analysis.cards import Card
from nbgpu.analysis.forecast import accuracy, advice, model
from nbgpu.analysis.forecast.demands import Sample
from nbgpu.analysis.forecast.facts import Cause
from nbgpu.analysis.forecast.result import Forecast
from nbgpu.analysis.instrumented import InstrumentedLaunch
from nbgpu.analysis.profile.counts import SECTOR_BYTES
from nbgpu.analysis.registers import ESTIMATED, Registers
from nbgpu.backends.cpu import metering, profiling
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.device import Build, Call, Device
from nbgpu.diagnostics import format_bytes
from nbgpu.errors import ArgumentError, LaunchError
from nbgpu.frontends import architectures
from nbgpu.frontends.ctype import Signature
from nbgpu.frontends.unit import Unit
from nbgpu.runtime import context

_WORTH_SHOWING = 0.05
_COPIES_BY_TMA = r"\bcuda::memcpy_async\b"
"""From sm_90 on it may use the tensor memory accelerator, which the cpu device lacks."""


def card_named(gpu: object) -> Card:
    if (card := cards.named(gpu)) is None:
        raise ArgumentError(*cards.refusal(gpu))
    return card


def engine_for(card: Card) -> Device:
    return context.find_device("cpu:wave64" if card.family.warp_size == 64 else "cpu")


def architecture_for(card: Card, unit: Unit) -> str | None:
    """The option `arch` under which the engine compiles a source as the card would. Only CUDA's depends on it."""
    if unit.language != "cuda" or card.family.maker != "NVIDIA":
        return None
    own = architectures.nearest(card.family.architecture.name)
    return "sm_80" if own.level >= 90 and unit.mentions(_COPIES_BY_TMA) else own.name


def forecast(launch: InstrumentedLaunch, card: Card) -> Forecast:
    call, (build, sample) = launch.observe(lambda build, call: (build, _sample(build, call, card)))
    family, notes = card.family, list(_notes(build, call, card))
    held = count_registers(build, call.kernel, card) or registers.estimate(sample.code, call.kernel, family, "")
    if held.each > (most := occupancy.most_registers(family, sample.threads)):
        notes.insert(0, _too_many_registers(held, most, sample.threads, card))
        held = held.within(most)
    residence = occupancy.residence(family, sample.threads, sample.shared_bytes, held.each)
    estimate = model.estimate(sample, card, held, residence)
    if estimate.traffic.footprint and not estimate.traffic.read + estimate.traffic.written:
        size = format_bytes(round(estimate.traffic.footprint * SECTOR_BYTES))
        notes.append(f"Its {size} of data fit in the card's cache, and are taken to be there from an earlier launch.")
    spread = accuracy.of(family).spread
    return Forecast(
        kernel=call.kernel.name,
        gpu=card.name,
        grid=call.geometry.grid,
        block=call.geometry.block,
        seconds=estimate.seconds,
        low=estimate.seconds / spread,
        high=estimate.seconds * spread,
        limit=estimate.limit,
        parts=estimate.parts,
        causes=[
            Cause(span.line, span.text.strip(), span.file, share)
            for span, share in estimate.lines[estimate.limit].items()
            if span and share >= _WORTH_SHOWING
        ],
        occupancy=residence.occupancy,
        occupancy_limit=residence.cause,
        waves=estimate.waves,
        registers=held.each,
        registers_from=held.source,
        spilled_bytes=4 * held.spilled,
        shared_bytes=sample.shared_bytes,
        blocks_run=sample.metered.blocks_run,
        advice=advice.advise(sample, card, held, residence, estimate),
        notes=notes,
    )


def count_registers(build: Build, kernel: Signature, card: Card) -> Registers | None:
    """What a compiler says of them is cached."""
    if isinstance(build, CpuBuild) and build.unit and build.program.code:
        return registers.find(build.program.code, kernel, card.family, build.unit)
    return None


def _sample(build: CpuBuild, call: Call, card: Card) -> Sample:
    code, entry, name = build.program.code, build.program.entries[call.kernel.symbol], call.kernel.name
    assert code
    pieces, shared_bytes = code.kernels[call.kernel.symbol], call.shared_bytes(entry.static_shared)
    if entry.launches:
        raise LaunchError(f"`{name}` launches kernels, and a forecast is of one launch", "forecast each by itself")
    if shared_bytes > (most := card.family.architecture.most_shared):
        message = f"a block has {shared_bytes} bytes of shared memory, and the limit on the {card.name} is {most}"
        raise LaunchError(message, "use smaller tiles")
    for line, work in (pair for number in pieces for pair in code.pieces[number].work.items()):
        if "tensor" in work and not card.tensor_teraflops:
            message = f"{line or f'`{name}`'} uses NVIDIA's tensor cores, which the {card.name} does not have"
            raise LaunchError(message, "forecast it for one of NVIDIA's cards")
    grid, block, *_ = call.geometry
    own_bytes = code.own_bytes[call.kernel.symbol]
    return Sample(code, metering.count(build, call), pieces, own_bytes, grid, math.prod(block), shared_bytes)


def _too_many_registers(held: Registers, most: int, threads: int, card: Card) -> str:
    """Only an estimate goes on."""
    room = f"the {card.name} has {most} for each of {threads} threads"
    help = f"use smaller blocks, or have the compiler keep within that with `__launch_bounds__({threads})`"
    if held.source != ESTIMATED:
        raise LaunchError(f"{held.source} gives a thread {held.each} registers, and {room}", help)
    return f"A thread needs about {held.each} registers, and {room}, so the launch may be refused: {help}."


def _notes(build: CpuBuild, call: Call, card: Card) -> Iterator[str]:
    yield from (f"{warning.message}." for warning in build.warnings if warning.code == "architecture")
    if card.dies > 1:
        yield f"Each die of the {card.name} is a device of its own, so this is for one of its {card.dies}."
    if profiling.needs_every_block(build.program, call):
        yield "Its threads wait for each other through memory, and how long they do so on a GPU is not modelled."
    if card.family.maker == "AMD" and build.unit and build.unit.language == "cuda":
        yield "The source is CUDA, so this is for a port to HIP that does the same."
