"""cuBLASLt's handle, and its descriptors with their attributes."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from typing import NamedTuple

from nbgpu.programs.cuda_api.libraries.calls import LibraryCall
from nbgpu.programs.cuda_api.libraries.statuses import BAD_VALUE
from nbgpu.programs.cuda_api.state import Refusal, serves


class _Attribute(NamedTuple):
    nvidia: int
    amd: int | None
    format: str
    default: int = 0


_OPERATIONS = ("transa", "transb", "transc")
_ATTRIBUTES = {
    "MatrixLayout": {
        "type": _Attribute(0, 2, "i"),
        "order": _Attribute(1, 3, "i"),
        "rows": _Attribute(2, 4, "q"),
        "cols": _Attribute(3, 5, "q"),
        "ld": _Attribute(4, 6, "q"),
        "batch_count": _Attribute(5, 0, "i", 1),
        "strided_batch_offset": _Attribute(6, 1, "q"),
        "plane_offset": _Attribute(7, None, "q"),
        "batch_mode": _Attribute(8, None, "i"),
    },
    "MatmulDesc": {
        "compute_type": _Attribute(0, None, "i"),
        "scale_type": _Attribute(1, None, "i"),
        "pointer_mode": _Attribute(2, 13, "i"),
        "transa": _Attribute(3, 0, "i"),
        "transb": _Attribute(4, 1, "i"),
        "transc": _Attribute(5, None, "i"),
        "fill_mode": _Attribute(6, None, "i", 2),
        "epilogue": _Attribute(7, 2, "i", 1),
        "bias_pointer": _Attribute(8, 3, "q"),
        "bias_batch_stride": _Attribute(10, None, "q"),
        "epilogue_aux_pointer": _Attribute(11, 10, "q"),
        "epilogue_aux_ld": _Attribute(12, 11, "q"),
        "epilogue_aux_batch_stride": _Attribute(13, 12, "q"),
        "alpha_vector_batch_stride": _Attribute(14, None, "q"),
        "sm_count_target": _Attribute(15, None, "i"),
        "a_scale_pointer": _Attribute(17, 5, "q"),
        "b_scale_pointer": _Attribute(18, 6, "q"),
        "c_scale_pointer": _Attribute(19, 7, "q"),
        "d_scale_pointer": _Attribute(20, 8, "q"),
        "amax_d_pointer": _Attribute(21, 14, "q"),
        "epilogue_aux_data_type": _Attribute(22, None, "i", -1),
        "epilogue_aux_scale_pointer": _Attribute(23, 9, "q"),
        "epilogue_aux_amax_pointer": _Attribute(24, None, "q"),
        "fast_accum": _Attribute(25, None, "b"),
        "bias_data_type": _Attribute(26, 4, "i", -1),
        "a_scale_mode": _Attribute(31, None, "i"),
        "b_scale_mode": _Attribute(32, None, "i"),
        "c_scale_mode": _Attribute(33, None, "i"),
        "d_scale_mode": _Attribute(34, None, "i"),
        "epilogue_aux_scale_mode": _Attribute(35, None, "i"),
        "d_out_scale_pointer": _Attribute(36, None, "q"),
        "d_out_scale_mode": _Attribute(37, None, "i"),
    },
    "MatrixTransformDesc": {
        "scale_type": _Attribute(0, 0, "i"),
        "pointer_mode": _Attribute(1, 1, "i"),
        "transa": _Attribute(2, 2, "i"),
        "transb": _Attribute(3, 3, "i"),
    },
    "MatmulPreference": {
        "search_mode": _Attribute(0, 0, "i"),
        "max_workspace_bytes": _Attribute(1, 1, "q"),
        "reduction_scheme_mask": _Attribute(3, None, "i", 7),
        **{f"min_alignment_{name}_bytes": _Attribute(5 + i, None, "i", 256) for i, name in enumerate("abcd")},
        "max_waves_count": _Attribute(9, None, "i"),  # The bits of a float.
        "impl_mask": _Attribute(12, None, "q", -1),
    },
}
# An algorithm's settings change nothing. They are kept in the program's own struct, each in four bytes.
_SETTING_NAMES = ("ID", "TILE_ID", "SPLITK_NUM", "REDUCTION_SCHEME", "CTA_SWIZZLING", "CUSTOM_OPTION", "STAGES_ID")
_ALGORITHM_SETTINGS = {
    name: (i, None) for i, name in enumerate((*_SETTING_NAMES, "INNER_SHAPE_ID", "CLUSTER_SHAPE_ID"))
}
ALGORITHM_BYTES = 64


class LtHandle:
    pass


@dataclass(eq=False)
class _Descriptor:
    kind: str
    values: dict[str, int]


def _kind(call: LibraryCall, name: str) -> str:
    return re.sub(r"^\w+?Lt|_t\b.*", "", call.routine.types[name])


def _find(call: LibraryCall, name: str) -> _Descriptor:
    descriptor = call.runtime.streams.handles.get(call[name])
    if not isinstance(descriptor, _Descriptor) or descriptor.kind != _kind(call, name):
        help = f"make it with {call.spelt(_kind(call, name) + 'Create')}, and do not use it after it is destroyed"
        raise Refusal(BAD_VALUE, f"was given no valid `{name}`", help=help)
    return descriptor


def attributes(call: LibraryCall, name: str) -> dict[str, int]:
    """Those that the descriptor in the argument `name` has now."""
    return dict(_find(call, name).values)


@serves("open")
def open_handle(call: LibraryCall) -> None:
    call.create("handle", LtHandle())


@serves("close")
def close_handle(call: LibraryCall) -> None:
    call.destroy("handle", LtHandle)


@serves("create", "init")
def create(call: LibraryCall) -> None:
    kind = _kind(call, "descriptor")
    values = {name: call.get(name, attribute.default) for name, attribute in _ATTRIBUTES[kind].items()}
    if call.routine.vendor == "hip":
        values |= dict.fromkeys(_OPERATIONS, 111)
    if call.job == "create":
        call.create("descriptor", _Descriptor(kind, values))
    else:
        call.require_host("descriptor")
        call.runtime.streams.handles[call["descriptor"]] = _Descriptor(kind, values)


@serves("destroy")
def destroy(call: LibraryCall) -> None:
    if call["descriptor"]:
        _find(call, "descriptor")
        call.destroy("descriptor", _Descriptor)


def _check_size(call: LibraryCall, name: str, size: int) -> None:
    """A size of zero with no buffer asks for the size."""
    if call.get("sizeWritten"):
        call.state.give(call["sizeWritten"], "q", size)
        if not call["sizeInBytes"]:
            return
    if call["sizeInBytes"] < size or (call["sizeInBytes"] > size and call.routine.vendor == "cu"):
        what, help = f"was given {call['sizeInBytes']} as `sizeInBytes`", f"keep it in an `int{8 * size}_t`"
        raise Refusal(BAD_VALUE, what, f"`{name.upper()}` has {size} bytes", help * (not name.endswith("pointer")))


@serves("set", "get")
def access(call: LibraryCall) -> None:
    descriptor = _find(call, "descriptor")
    table = _ATTRIBUTES[descriptor.kind]
    name = call.choice("attr", {name: attribute[:2] for name, attribute in table.items()})
    field = struct.Struct(table[name].format)
    _check_size(call, name, field.size)
    if call.job == "set":
        help = "pass the address of the variable that holds the pointer" * name.endswith("pointer")
        (descriptor.values[name],) = field.unpack(call.read("buf", field.size, help))
    elif call["sizeInBytes"]:
        call.write("buf", field.pack(descriptor.values[name]))


@serves("algorithms")
def list_algorithms(call: LibraryCall) -> None:
    call.look_up("handle", LtHandle)
    count = min(call.size("requestedAlgoCount"), 1)
    call.write("algoIdsArray", bytes(4 * count))
    call.state.give(call["returnAlgoCount"], "i", count)


@serves("algorithm")
def make_algorithm(call: LibraryCall) -> None:
    call.look_up("handle", LtHandle)
    call.write("algo", struct.pack("i", call["algoId"]).ljust(ALGORITHM_BYTES, b"\0"))


@serves("configure", "configuration")
def access_algorithm(call: LibraryCall) -> None:
    name = call.choice("attr", _ALGORITHM_SETTINGS)
    size, place = 2 if "SHAPE" in name else 4, 4 * call["attr"]
    _check_size(call, name, size)
    settings = bytearray(call.read("algo", ALGORITHM_BYTES))
    if call.job == "configure":
        settings[place : place + size] = call.read("buf", size)
        call.write("algo", bytes(settings))
    elif call["sizeInBytes"]:
        call.write("buf", bytes(settings[place : place + size]))
