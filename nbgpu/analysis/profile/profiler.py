"""`.profile()`: counts under a model of a GPU's memory, line by line."""

from __future__ import annotations

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbgpu.analysis import cards, occupancy, registers
from nbgpu.analysis.instrumented import InstrumentedLaunch, stand_in
from nbgpu.analysis.profile.counts import SECTOR_BYTES, Line, MemoryRequest, Touches
from nbgpu.analysis.profile.result import Profile
from nbgpu.backends.cpu import profiling
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.device import Call, HostArray
from nbgpu.diagnostics import Span, unravel
from nbgpu.engine import build as engine
from nbgpu.engine.program import Array
from nbgpu.errors import CompileError

_FIELDS = {
    "global_loads": "loads",
    "global_stores": "stores",
    "global_sectors": "sectors",
    "fewest_sectors": "fewest_sectors",
    "global_bytes": "bytes",
    "shared_requests": "shared_requests",
    "shared_passes": "passes",
    "bank_conflicts": "conflicts",
    "atomic_collisions": "collisions",
    "branches": "branches",
    "divergent_branches": "divergent",
    "active_lanes": "lanes",
    "flops": "flops",
    "double_flops": "double_flops",
    "tensor_flops": "tensor_flops",
}
_SHARED_SPACES = ("shared", "dynamic", "local")


def profile(launch: InstrumentedLaunch, every_block: bool) -> Profile:
    call, (build, counted) = launch.observe(lambda build, call: (build, profiling.count(build, call, every_block)))
    warp_size = stand_in(launch.request.device).warp_size
    scale, source = math.prod(call.geometry.grid) / counted.blocks, launch.source

    def counts(sites: HostArray) -> dict[str, Any]:
        return {name: round(int(sites[theirs].sum()) * scale) for name, theirs in _FIELDS.items()}

    by_line: dict[Span, list[int]] = defaultdict(list)
    for number, span in enumerate(counted.spans):
        if span:
            by_line[dataclasses.replace(span, column=1, length=1)].append(number)
    texts = enumerate(source.original.splitlines(), source.first_line)
    lines, header_lines = {number: Line(number=number, text=text, file=source.name) for number, text in texts}, []
    for span, numbers in sorted(by_line.items(), key=lambda pair: (pair[0].file or "", pair[0].line)):
        own = counts(counted.sites[numbers])
        if span.file == source.name:
            lines[span.line] = Line(number=span.line, text=span.text, file=span.file, **own)
        elif any(own.values()):
            header_lines.append(Line(number=span.line, text=span.text, file=span.file, **own))
    return Profile(
        kernel=call.kernel.name,
        device=launch.request.device.id,
        warp_size=warp_size,
        grid=call.geometry.grid,
        block=call.geometry.block,
        blocks_run=counted.blocks,
        lines=lines,
        header_lines=header_lines,
        requests=sorted(_requests(counted, call, scale), key=lambda request: -request.total_waste),
        touches=list(_touches(counted, call)),
        has_all_touches=counted.has_all_touches,
        idle_threads=round(counted.idle_threads * scale),
        steps=round(counted.steps * scale),
        longest_thread=counted.most_steps,
        least_bytes=round(counted.distinct_sectors * SECTOR_BYTES),
        **_fit(build, call, warp_size),
        **counts(counted.sites),
    )


def _fit(build: CpuBuild, call: Call, warp_size: int) -> dict[str, Any]:
    """How the blocks fit on a usual card. That takes the code as a forecast has it, which need not run."""
    if build.unit is None or build.unit.keeps_instances:
        return {}
    family = cards.USUAL[warp_size].family
    options = dataclasses.replace(build.unit.options, _observer=None, _meter=(family.maker, call.kernel.name))
    try:
        program, _ = engine.build(build.unit._replace(options=options), warp_size, put_off_threads=True)
    except CompileError:  # As when a pragma unrolls too much. The counts are good without it.
        return {}
    assert program.code
    count = registers.estimate(program.code, call.kernel, family, build.unit.language).each
    shared_bytes = call.shared_bytes(program.entries[call.kernel.symbol].static_shared)
    residence = occupancy.residence(family, math.prod(call.geometry.block), shared_bytes, count)
    return {"registers": count, "occupancy": residence.occupancy, "occupancy_limit": residence.cause}


def _requests(counted: profiling.Counted, call: Call, scale: float) -> Iterator[MemoryRequest]:
    for number, which in zip(*np.nonzero(counted.sites["samples"]["lanes"]), strict=True):
        site = counted.sites[number]
        sample = site["samples"][which]
        waste = int(site["conflicts"]) if which else int(site["sectors"]) - int(site["fewest_sectors"])
        first = int(sample["offsets"][(int(sample["lanes"]) & -int(sample["lanes"])).bit_length() - 1])
        array, _ = counted.explainer.locate(int(sample["id"]), first, counted.spans[number])
        yield MemoryRequest(
            span=counted.spans[number],
            array=array.name,
            space="shared" if which else "global",
            verb=("reads", "writes", "updates")[sample["kind"]],
            block=unravel(int(sample["block"]), call.geometry.grid),
            warp=int(sample["warp"]),
            offsets={
                lane: int(offset) for lane, offset in enumerate(sample["offsets"]) if int(sample["lanes"]) >> lane & 1
            },
            length=int(sample["length"]),
            cost=int(sample["cost"]),
            waste=int(sample["waste"]),
            total_waste=round(waste * scale),
        )


def _touches(counted: profiling.Counted, call: Call) -> Iterator[Touches]:
    """The arguments in their order, and then the kernel's own arrays."""
    touches = counted.touches
    for bound in {bound.buffer: bound for bound in call.buffers}.values():
        buffer, offsets = bound.buffer, touches["offset"].astype(np.int64) - bound.buffer.offset
        inside = (touches["id"] == buffer.base) & (offsets >= 0) & (offsets < buffer.nbytes)
        if inside.any():
            size = buffer.nbytes // bound.item_size
            shape = next(
                (shape for shape in (bound.shape, bound.shape[:-1]) if shape and math.prod(shape) == size), (size,)
            )
            yield _of_array(Array(bound.name, "argument", bound.item_size, shape), touches[inside], offsets[inside])
    for id in sorted(set(map(int, np.unique(touches["id"]))) - {bound.buffer.base for bound in call.buffers}):
        if (array := counted.explainer.array(id)).name:
            own = touches[touches["id"] == id]
            yield _of_array(array, own, own["offset"].astype(np.int64))


def _of_array(array: Array, touches: HostArray, offsets: HostArray) -> Touches:
    # A wide access, such as a `float4` over floats, touches several elements.
    widths = np.maximum(touches["length"].astype(np.int64) // array.item_size, 1)
    steps = np.arange(widths.sum()) - np.repeat(widths.cumsum() - widths, widths)
    touches, elements = np.repeat(touches, widths), np.repeat(offsets, widths) // array.item_size + steps
    shape, space = array.shape or (int(elements.max()) + 1,), "shared" if array.space in _SHARED_SPACES else "global"
    return Touches(array.name, space, shape, elements, touches["block"], touches["thread"], touches["kind"] != 0)
