"""cuRAND's host calls: generators, and the arrays that they fill."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.diagnostics import plural
from nbgpu.programs.cuda_api.libraries import data_types, operands, rand_sobol, rand_sources
from nbgpu.programs.cuda_api.libraries.calls import Choices, LibraryCall
from nbgpu.programs.cuda_api.libraries.data_types import DType
from nbgpu.programs.cuda_api.libraries.rand_engines import Mrg32k3a, Xorwow
from nbgpu.programs.cuda_api.libraries.rand_sources import Source
from nbgpu.programs.cuda_api.libraries.statuses import BAD_ADDRESS, BAD_SIZE, BAD_TYPE, BAD_VALUE
from nbgpu.programs.cuda_api.state import Refusal, serves

_KINDS: Choices = {
    "PSEUDO_DEFAULT": (100, 400),
    "PSEUDO_XORWOW": (101, 401),
    "PSEUDO_MRG32K3A": (121, 402),
    "PSEUDO_MTGP32": (141, 403),
    "PSEUDO_MT19937": (142, 404),
    "PSEUDO_PHILOX4_32_10": (161, 405),
    "QUASI_DEFAULT": (200, 500),
    "QUASI_SOBOL32": (201, 501),
    "QUASI_SCRAMBLED_SOBOL32": (202, 502),
    "QUASI_SOBOL64": (203, 503),
    "QUASI_SCRAMBLED_SOBOL64": (204, 504),
}
_ORDERINGS: Choices = {
    "PSEUDO_BEST": (100, 100),
    "PSEUDO_DEFAULT": (101, 101),
    "PSEUDO_SEEDED": (102, 102),
    "PSEUDO_LEGACY": (103, 103),
    "PSEUDO_DYNAMIC": (104, 104),
    "QUASI_DEFAULT": (201, 201),
}
_XORWOW_LANES, _MRG_LANES, _LEGACY_MRG_LANES = 4096, 81920, 4096
_MOST_DIMENSIONS = 20000
_LARGEST_MEAN = 400_000


@dataclass(eq=False)
class _Generator:
    kind: str
    on_host: bool
    stream: int = 0
    seed: int = 0
    offset: int = 0
    ordering: str = ""
    dimensions: int = 1
    source: Source | None = None

    @property
    def is_quasi(self) -> bool:
        return self.kind.startswith("QUASI")

    @property
    def is_twister(self) -> bool:
        return "_MT" in self.kind

    @property
    def has_lanes(self) -> bool:
        return not (self.is_quasi or self.is_twister or "PHILOX" in self.kind)

    def unseed(self) -> None:
        self.offset, self.source = self.source.offset if self.source else self.offset, None

    def seeded(self) -> Source:
        self.source = self.source or self._new_source()
        return self.source

    def _new_source(self) -> Source:
        if self.is_quasi:
            return rand_sources.Sobol(self.dimensions, self.offset, "64" in self.kind, "SCRAMBLED" in self.kind)
        if not self.has_lanes:
            return (rand_sources.Twister if self.is_twister else rand_sources.Philox)(self.seed, self.offset)
        if "MRG" in self.kind:
            lanes = _LEGACY_MRG_LANES if self.ordering == "PSEUDO_LEGACY" else _MRG_LANES
            return rand_sources.Lanes(Mrg32k3a(self.seed, lanes), self.offset)
        return rand_sources.Lanes(Xorwow(self.seed, _XORWOW_LANES), self.offset)

    @property
    def departure(self) -> str:
        """The setting, if there is one, with which the numbers are not cuRAND's."""
        if self.is_twister or "SCRAMBLED" in self.kind:
            return f"`{self.kind}`"
        if self.dimensions > rand_sobol.KNOWN_DIMENSIONS:
            return f"more than {rand_sobol.KNOWN_DIMENSIONS} dimensions"
        return f"`{self.ordering}`" * (self.ordering == "PSEUDO_SEEDED")


@serves("create", "create_host")
def create(call: LibraryCall) -> None:
    try:
        kind = call.choice("rng_type", _KINDS)
    except Refusal as refusal:
        refusal.code = BAD_TYPE
        raise
    call.create("generator", _Generator(kind, on_host=call.job == "create_host"))


@serves("destroy")
def destroy(call: LibraryCall) -> None:
    call.destroy("generator", _Generator)


@serves("prepare")
def prepare(call: LibraryCall) -> None:
    call.look_up("generator", _Generator).seeded()


@serves("stream")
def set_stream(call: LibraryCall) -> None:
    generator = call.look_up("generator", _Generator)
    call.runtime.streams.find(call["stream"])
    generator.stream = call["stream"]


@serves("seed", "offset", "ordering", "dimensions")
def configure(call: LibraryCall) -> None:
    generator = call.look_up("generator", _Generator)
    unfit = {"seed": generator.is_quasi, "offset": generator.is_twister, "dimensions": not generator.is_quasi}
    if unfit.get(call.job):
        raise Refusal(BAD_TYPE, f"was given a generator of the type `{generator.kind}`, which has no {call.job}")
    if call.job == "seed" and generator.seed == call["seed"] % 2**64:
        return
    generator.unseed()
    if call.job == "seed":
        generator.seed = call["seed"] % 2**64
    elif call.job == "offset":
        generator.offset = call["offset"] % 2**64
    elif call.job == "ordering":
        ordering = call.choice("order", _ORDERINGS)
        is_xorwow = generator.has_lanes and "MRG" not in generator.kind
        if ordering.startswith("QUASI") != generator.is_quasi or (ordering == "PSEUDO_SEEDED" and not is_xorwow):
            raise Refusal(BAD_VALUE, f"was given the ordering `{ordering}`, which `{generator.kind}` does not have")
        generator.ordering = ordering
    elif 1 <= call["num_dimensions"] <= _MOST_DIMENSIONS:
        generator.dimensions = call["num_dimensions"]
    else:
        raise Refusal(BAD_VALUE, f"was given {call['num_dimensions']} dimensions", f"it takes 1 to {_MOST_DIMENSIONS}")


def _poisson(fractions: HostArray, mean: float) -> HostArray:
    """By the inverse of the distribution, of which all but 1e-20 lies within this reach of the mean."""
    reach = 10 * math.sqrt(mean) + 30
    counts = np.arange(max(int(mean - reach), 0), int(mean + reach))
    logarithms = np.cumsum(np.log(mean / np.maximum(counts, 1)))
    sums = np.cumsum(np.exp(logarithms - logarithms.max()))
    result: HostArray = counts[np.searchsorted(sums / sums[-1], fractions)]
    return result


def _check(call: LibraryCall, generator: _Generator, count: int, dtype: DType) -> None:
    if count < 0:
        raise Refusal(BAD_VALUE, "was given a count below zero", help="look for an `int` that overflows")
    if call.job == "bits" and (dtype.itemsize == 8) != generator.kind.endswith("64"):
        help = f"only the 64-bit Sobol generators take {call.spelt('GenerateLongLong')}, and they take no other bits"
        raise Refusal(BAD_TYPE, f"was given a generator of the type `{generator.kind}`", help=help)
    if call.job == "poisson" and not 0 < call.real("lambda") <= _LARGEST_MEAN:
        raise Refusal(BAD_VALUE, f"was given {call.real('lambda'):g} as `lambda`", f"it takes up to {_LARGEST_MEAN:,}")
    if count % generator.dimensions:
        detail = f"each point has {generator.dimensions} dimensions"
        raise Refusal(BAD_SIZE, f"was asked for {plural(count, 'number')}", detail, "ask for a multiple of that")
    if count % 2 and "normal" in call.job and generator.has_lanes:
        detail, help = "this generator makes normal numbers in pairs", "allocate one more, and ask for an even count"
        raise Refusal(BAD_SIZE, f"was asked for {plural(count, 'number')}", detail, help)


@serves("bits", "uniform", "normal", "log_normal", "poisson")
def generate(call: LibraryCall) -> None:
    generator, count = call.look_up("generator", _Generator), call["n"]
    dtype = data_types.IN_C[call.routine.types["outputPtr"].rstrip("* ")]
    _check(call, generator, count, dtype)
    if generator.departure and call.routine.vendor == "cu":
        detail = f"with {generator.departure} they are of the same kind, but are not the same numbers"
        help = "for cuRAND's very numbers, use its default generator, Philox or MRG32k3a, in their default order"
        call.remark("call", "gives other numbers here than on a GPU", detail, help * (not generator.is_quasi))

    def numbers() -> HostArray:
        source = generator.seeded()
        if call.job == "bits":
            return source.bits(count)
        if call.job == "poisson":
            return _poisson(source.uniform(count, True), call.real("lambda"))
        if call.job == "uniform":
            return source.uniform(count, dtype.itemsize == 8)
        values = call.real("mean") + call.real("stddev") * source.normal(count, dtype.itemsize == 8)
        return np.exp(values) if call.job == "log_normal" else values

    if not count:
        return
    if not generator.on_host:
        help = f"pass memory from `{call.state.prefix}Malloc`, or use {call.spelt('CreateGeneratorHost')}"
        output = operands.flat(call, "outputPtr", dtype, count, help)

        def work() -> None:
            output.check_apart()  # So that a count far too large is refused before the numbers are made.
            output.write(numbers())

        call.submit(generator.stream, work)
    elif 0 <= call.host_room < count * dtype.itemsize:
        detail = f"it takes {plural(count, 'element')}, and has {call.host_room // dtype.itemsize:,}"
        raise Refusal(BAD_ADDRESS, "writes past the end of `outputPtr`", detail, kind="out-of-bounds")
    else:
        help = f"for the device's memory, make the generator with {call.spelt('CreateGenerator')}"
        call.require_host("outputPtr", help)
        with np.errstate(all="ignore"):
            call.write("outputPtr", numbers().astype(dtype).tobytes())
