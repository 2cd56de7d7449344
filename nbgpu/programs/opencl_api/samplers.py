"""Sampler objects."""

from __future__ import annotations

from nbgpu.frontends import images
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api.calls import Info, Uint, numbered, uint, ulong
from nbgpu.programs.opencl_api.host import Host, as_list
from nbgpu.programs.opencl_api.objects import Context, InContext
from nbgpu.programs.opencl_api.statuses import Failure, Status

_ADDRESSING, _FILTERS = dict(enumerate(images.ADDRESSING, 0x1130)), dict(enumerate(images.FILTERS, 0x1140))
_DEFAULTS = {0x1152: 1, 0x1153: 0x1132, 0x1154: 0x1140}
"""Of the properties: normalized coordinates, `CL_ADDRESS_CLAMP` and `CL_FILTER_NEAREST`."""


class Sampler(InContext):
    noun, invalid = "sampler", Status.INVALID_SAMPLER

    def __init__(self, context: Context, normalized: int, addressing: int, filter: int) -> None:
        super().__init__(context)
        self.normalized, self.addressing, self.filter = normalized, addressing, filter
        self.properties: tuple[int, ...] = ()
        self.argument = images.Sampler(_ADDRESSING[addressing], _FILTERS[filter], bool(normalized)).argument


class Samplers:
    def __init__(self, host: Host) -> None:
        self._host = host

    @serves("clCreateSampler")
    def create(self, context: Context, normalized: Uint, addressing: Uint, filter: Uint) -> Sampler:
        if addressing not in _ADDRESSING or filter not in _FILTERS:
            what = f"was given {addressing:#x} as its addressing and {filter:#x} as its filter"
            help = "pass a `CL_ADDRESS_` mode, and then a `CL_FILTER_` one; those with `CLK_` are for kernels"
            raise Failure(Status.INVALID_VALUE, what, help=help)
        return self._host.handles.add(Sampler(context, normalized, addressing, filter))

    @serves("clCreateSamplerWithProperties")
    def create_with_properties(self, context: Context, properties: int) -> Sampler:
        given = self._host.properties(properties, Status.INVALID_VALUE)
        for name in given.keys() - _DEFAULTS.keys():
            help = "it takes `CL_SAMPLER_NORMALIZED_COORDS`, `CL_SAMPLER_ADDRESSING_MODE` and `CL_SAMPLER_FILTER_MODE`"
            raise Failure(Status.INVALID_VALUE, f"was given the property {name:#x}", help=help)
        sampler = self.create(context, *map(Uint, (_DEFAULTS | given).values()))
        sampler.properties = as_list(properties, given)
        return sampler

    @serves("clGetSamplerInfo")
    def info(self, sampler: Sampler) -> Info:
        return numbered(
            0x1150, REFERENCE_COUNT=uint(sampler.references), CONTEXT=ulong(sampler.context.handle),
            NORMALIZED_COORDS=uint(sampler.normalized), ADDRESSING_MODE=uint(sampler.addressing),
            FILTER_MODE=uint(sampler.filter),
        ) | numbered(0x1158, PROPERTIES=ulong(*sampler.properties))  # fmt: skip
